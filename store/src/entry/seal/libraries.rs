//! The check that every program will find its libraries without the host's help.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use globset::{Glob, GlobSet};
use hstore_spec::{EnvOp, Graph};

use super::elf::Needs;
use super::{SealOptions, Strictness};
use crate::Unresolved;
use crate::entry::{Entry, Item, Staging};
use crate::format::METADATA_DIRECTORY;

/// What every host with glibc has, and the drivers that only the host can supply.
const ALWAYS_ALLOWED: &[&str] = &[
    "ld-linux*.so.*",
    "ld64.so.*",
    "lib{c,m,mvec,dl,rt,pthread,util,resolv,anl,nsl,BrokenLocale,thread_db,c_malloc_debug}.so.[0-9]",
    "libnss_*.so.2",
    // It left glibc, but is in the base with libc's headers.
    "libcrypt.so.1",
    "lib{cuda,nvidia-*,nvcuvid,nvoptix,cudadebugger}.so*",
    "lib{amdocl64,ze_intel_gpu}.so*",
];

/// What the makers of prebuilt programs expect of every host. The base has them too.
const PREBUILT_ALLOWED: &[&str] = &["libgcc_s.so.1", "libstdc++.so.6"];

/// The folders that a run environment puts on `LD_LIBRARY_PATH`.
pub(super) fn library_path(environment: &[EnvOp]) -> Vec<PathBuf> {
    let mut variables = BTreeMap::new();
    for operation in environment {
        operation.apply(&mut variables);
    }
    let value = variables.remove("LD_LIBRARY_PATH").unwrap_or_default();
    std::env::split_paths(&value).collect()
}

/// The places where an entry's libraries may come from.
pub(super) struct Search<'a> {
    /// The entry's final path.
    prefix: PathBuf,
    own_names: HashSet<&'a OsStr>,
    /// The prefixes of its closure, and of the externals that have one to themselves.
    prefixes: Vec<&'a Path>,
    /// Where libraries are that a run environment makes visible: the entry's, or an external's.
    library_path: Vec<PathBuf>,
    host_names: HashSet<&'a str>,
    allowed: GlobSet,
    strict: &'a Strictness,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        staging: &Staging,
        items: &'a [Item],
        closure: &'a [Entry],
        graph: &'a Graph,
        mut library_path: Vec<PathBuf>,
        options: &'a SealOptions,
    ) -> Self {
        let inputs = graph.build_inputs(0).into_iter();
        let externals: Vec<_> = inputs
            .filter_map(|at| graph[at].node.external.as_deref())
            .collect();
        let is_private = |prefix: &&Path| !["/", "/usr"].map(Path::new).contains(prefix);
        let private: Vec<_> = externals
            .iter()
            .map(|external| external.prefix.as_path())
            .filter(is_private)
            .collect();
        let extra = externals.iter().flat_map(|external| &external.extra_rpaths);
        let sonames = externals.iter().flat_map(|external| &external.sonames);
        let patterns = options.unresolved_libraries.iter().map(String::as_str);
        let globs = patterns
            .chain(ALWAYS_ALLOWED.iter().copied())
            .filter_map(|text| Glob::new(text).ok());
        library_path
            .extend((private.iter()).flat_map(|prefix| [prefix.join("lib"), prefix.join("lib64")]));
        Self {
            prefix: staging.lease.store().path_of(&staging.id),
            own_names: items
                .iter()
                .filter_map(|item| item.path.file_name())
                .collect(),
            library_path,
            prefixes: closure
                .iter()
                .map(Entry::path)
                .chain(private)
                .chain(extra.map(PathBuf::as_path))
                .collect(),
            host_names: sonames
                .chain(&options.host_libraries)
                .map(String::as_str)
                .collect(),
            allowed: GlobSet::new(globs).unwrap_or_default(),
            strict: &options.strict,
        }
    }

    /// Fails with the missing libraries that are errors, or else returns those that are not.
    pub(super) fn check<'f>(
        &self,
        files: impl Iterator<Item = (&'f Path, &'f Needs)>,
    ) -> Result<Unresolved, Unresolved> {
        let (mut fatal, mut tolerated) = (Unresolved::default(), Unresolved::default());
        for (file, needs) in files.filter(|(file, _)| !file.starts_with(METADATA_DIRECTORY)) {
            let is_strict = self.is_strict(file, needs);
            let missing = if is_strict {
                &mut fatal
            } else {
                &mut tolerated
            };
            for library in &needs.libraries {
                let is_usual = !is_strict && PREBUILT_ALLOWED.contains(&library.as_str());
                if !is_usual && !self.finds(file, needs, library) {
                    let files = missing.libraries.entry(library.clone()).or_default();
                    files.push(file.to_owned());
                }
            }
        }
        if fatal.libraries.is_empty() {
            Ok(tolerated)
        } else {
            Err(fatal)
        }
    }

    fn is_strict(&self, file: &Path, needs: &Needs) -> bool {
        // The wrapper names both folders, whether they exist or not. `patchelf` is told of one.
        let is_searched = |name| {
            let own = self.prefix.join(name);
            needs
                .search_path
                .iter()
                .any(|folder| own == Path::new(folder))
        };
        match self.strict {
            Strictness::All => true,
            Strictness::Linked(names) => {
                file.file_name().is_some_and(|name| names.contains(name))
                    || (is_searched("lib") && is_searched("lib64"))
            }
            Strictness::None => false,
        }
    }

    fn finds(&self, file: &Path, needs: &Needs, library: &str) -> bool {
        let name = library.rsplit('/').next().unwrap_or(library);
        // A library of the entry's own may be found through the program that loads it, or a script.
        if self.own_names.contains(OsStr::new(name))
            || self.host_names.contains(name)
            || self.allowed.is_match(name)
        {
            return true;
        }
        let origin = self.prefix.join(file.parent().unwrap_or(file));
        let origin = origin.to_string_lossy();
        let expand = |path: &str| {
            PathBuf::from(
                path.replace("${ORIGIN}", &origin)
                    .replace("$ORIGIN", &origin),
            )
        };
        let directories = needs.search_path.iter().map(|directory| expand(directory));
        // Joining an absolute name gives that name, so one empty directory covers that case.
        let mut candidates = directories
            .chain(self.library_path.iter().cloned())
            .chain([PathBuf::new()])
            .map(|directory| without_dots(&directory.join(expand(library))));
        candidates.any(|path| {
            self.prefixes.iter().any(|prefix| path.starts_with(prefix)) && path.exists()
        })
    }
}

/// Resolves `..` by the text alone, since the entry is not at its final path yet.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}
