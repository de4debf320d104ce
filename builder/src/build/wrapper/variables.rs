//! The wrapper's variables, as words, folders and rules.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const SYSTEM_PREFIXES: &[&str] = &["/", "/usr", "/usr/local"];
const SYSTEM_FOLDERS: &[&str] = &["", "bin", "bin64", "include", "lib", "lib64"];

/// Whose a folder is. Search paths are sorted in this order, so that the system hides nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    /// The build's own tree, or a store.
    Managed,
    External,
    System,
}

/// Reads the variables whose names start with `SPACK_`.
pub(super) struct Variables<'a> {
    lookup: &'a dyn Fn(&str) -> Option<OsString>,
    managed: Vec<PathBuf>,
}

impl<'a> Variables<'a> {
    pub(super) fn new(lookup: &'a dyn Fn(&str) -> Option<OsString>) -> Self {
        // It is written as a shell's pattern: `"/a/"*|"/b/"*`.
        let pattern = lookup("SPACK_MANAGED_DIRS").unwrap_or_default();
        let quoted = pattern.as_bytes().split(|&byte| byte == b'"');
        let managed = quoted.skip(1).step_by(2).map(OsStr::from_bytes);
        Self {
            lookup,
            managed: managed.map(PathBuf::from).collect(),
        }
    }

    pub(super) fn value(&self, name: &str) -> OsString {
        (self.lookup)(&format!("SPACK_{name}")).unwrap_or_default()
    }

    /// Splits as a shell would, or at white space if the quotes do not match.
    pub(super) fn words(&self, name: &str) -> Vec<OsString> {
        let value = self.value(name).into_vec();
        let words = shlex::bytes::split(&value).unwrap_or_else(|| {
            let words = value.split(u8::is_ascii_whitespace);
            words.map(<[u8]>::to_vec).collect()
        });
        let words = words.into_iter().filter(|word| !word.is_empty());
        words.map(OsString::from_vec).collect()
    }

    pub(super) fn folders(&self, name: &str) -> Vec<OsString> {
        let value = self.value(name);
        let folders = std::env::split_paths(&value).map(PathBuf::into_os_string);
        folders.filter(|folder| !folder.is_empty()).collect()
    }

    pub(super) fn owner(&self, folder: &OsStr) -> Owner {
        let folder = Path::new(folder);
        if folder.is_relative() || self.managed.iter().any(|top| folder.starts_with(top)) {
            Owner::Managed
        } else if is_system_folder(folder) {
            Owner::System
        } else {
            Owner::External
        }
    }

    /// Applies `COMPILER_FLAGS_REPLACE`, a list of `OLD|NEW` beginnings, to an option that no
    /// pattern of `COMPILER_FLAGS_KEEP` matches. That is how `-Werror` is disarmed.
    pub(super) fn replacer(&self) -> impl Fn(OsString) -> OsString {
        let text = |name| self.value(name).to_string_lossy().into_owned();
        let (keep, replace) = (text("COMPILER_FLAGS_KEEP"), text("COMPILER_FLAGS_REPLACE"));
        move |word| {
            let replaced = word.to_str().and_then(|option| {
                let matches = |pattern: &str| match pattern.strip_suffix('*') {
                    Some(start) => option.starts_with(start),
                    None => option == pattern,
                };
                if keep.split('|').any(matches) {
                    return None;
                }
                let mut rules = replace.split(' ').filter_map(|rule| rule.split_once('|'));
                rules.find_map(|(old, new)| Some(format!("{new}{}", option.strip_prefix(old)?)))
            });
            replaced.map_or(word, OsString::from)
        }
    }
}

fn is_system_folder(mut folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    // Debian's `/usr/lib/x86_64-linux-gnu`.
    if name.as_bytes().ends_with(b"-linux-gnu") {
        folder = folder.parent().unwrap_or(folder);
    }
    let prefixes = SYSTEM_PREFIXES.iter();
    let mut names = prefixes.filter_map(|prefix| folder.strip_prefix(prefix).ok());
    names.any(|name| SYSTEM_FOLDERS.iter().any(|known| name == Path::new(known)))
}
