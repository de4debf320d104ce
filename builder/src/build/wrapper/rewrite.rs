//! Turns the build system's command line into the real tool's.
//!
//! The build system's words keep their order. Flags go before them, so that it can override those;
//! search paths go after them, so that its own tree wins over a dependency.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::invocation::Mode;
use super::role::Role;

/// gcc copies its options into one variable, which the kernel limits to 128 KiB. A list of folders
/// longer than this goes to the preprocessor or the linker in a file.
const LONGEST_INLINE_LIST: usize = 32 << 10;

/// A build system that names one of these must not thereby hide a dependency.
const SYSTEM_LIBRARY_FOLDERS: &[&str] = &[
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/local/lib64",
];

type Variables<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// Everything that the environment asks us to add for one tool.
pub(super) struct Additions<'a> {
    role: Role,
    is_gfortran: bool,
    variables: Variables<'a>,
}

impl<'a> Additions<'a> {
    pub(super) fn read(role: Role, tool: &Path, variables: Variables<'a>) -> Self {
        let name = tool.file_name().unwrap_or_default().to_string_lossy();
        Self {
            role,
            is_gfortran: name.contains("gfortran"),
            variables,
        }
    }

    pub(super) fn apply(&self, given: Vec<OsString>) -> io::Result<Vec<OsString>> {
        let mode = Mode::of(self.role, &given);
        let mut command = self.flags(mode);
        if mode == Mode::Query {
            command.extend(given);
            return Ok(command);
        }
        let includes = self.includes(&given)?;
        let rpaths = if mode == Mode::Link {
            self.rpaths()?
        } else {
            Vec::new()
        };
        // libtool learns gfortran's libraries from each line of `-v` that has a `-L`. It misreads
        // the line that echoes the command, so ours must not put one there.
        let is_probed = self.is_gfortran && given.iter().any(|word| word == "-v");
        let search = |folder| match is_probed {
            true => joined("-Wl,--library-path=", folder),
            false => joined("-L", folder),
        };
        let (own, system) = set_system_folders_aside(given);
        command.extend(own.into_iter().map(|word| self.disarm(word)));
        command.extend(includes);
        if mode >= Mode::Combine {
            let folders = self.folders(&["LINK_DIRS", "COMPILER_EXTRA_RPATHS"]);
            command.extend(folders.into_iter().map(search));
        }
        command.extend(system);
        command.extend(rpaths);
        if mode == Mode::Link {
            command.extend(self.words("LDLIBS"));
        }
        Ok(command)
    }

    fn flags(&self, mode: Mode) -> Vec<OsString> {
        let mut flags = Vec::new();
        let language = self.role.language();
        if let Some((name, _)) = language {
            flags.extend(self.words(&format!("ALWAYS_{name}")));
        }
        if mode == Mode::Query || self.role == Role::Linker {
            return flags;
        }
        flags.extend(self.words("CPPFLAGS"));
        if let Some((name, target)) = language {
            flags.extend(self.words(&format!("TARGET_ARGS_{target}")));
            flags.extend(self.words(name));
        }
        if self.is_gfortran {
            // A store path alone nearly fills the standard's 132 columns.
            flags.push("-ffree-line-length-none".into());
        }
        if mode == Mode::Link {
            flags.extend(self.words("LDFLAGS"));
        }
        flags
    }

    fn includes(&self, given: &[OsString]) -> io::Result<Vec<OsString>> {
        if self.role == Role::Linker {
            return Ok(Vec::new());
        }
        // Every `-I` is searched before any `-isystem`, wherever it stands. Fortran finds its
        // modules only through `-I`.
        let yields = !self.role.is_fortran()
            && given
                .iter()
                .any(|word| word.as_bytes().starts_with(b"-isystem"));
        let option = if yields { "-isystem" } else { "-I" };
        let folders = self.folders(&["INCLUDE_DIRS"]);
        let words: Vec<_> = folders
            .iter()
            .map(|folder| joined(option, folder))
            .collect();
        if is_long(&words) && !self.role.is_fortran() {
            return Ok(vec![joined("-Wp,@", response_file(&words)?)]);
        }
        Ok(words)
    }

    /// RPATH rather than RUNPATH, which `LD_LIBRARY_PATH` would override.
    fn rpaths(&self) -> io::Result<Vec<OsString>> {
        let mut folders = self.folders(&[
            "RPATH_DIRS",
            "COMPILER_EXTRA_RPATHS",
            "COMPILER_IMPLICIT_RPATHS",
        ]);
        // When it installs, Meson removes each RPATH that is spelled like one of its own.
        if Path::new("meson-private").is_dir() {
            folders.iter_mut().for_each(|folder| folder.push(""));
        }
        let mut words = vec![OsString::from("--disable-new-dtags")];
        words.extend(folders.iter().map(|folder| joined("-rpath=", folder)));
        let has_comma = |word: &OsString| word.as_bytes().contains(&b',');
        if is_long(&words) || words.iter().any(has_comma) {
            words = vec![joined("@", response_file(&words)?)];
        }
        Ok(words
            .into_iter()
            .flat_map(|word| self.for_linker(word))
            .collect())
    }

    fn for_linker(&self, word: OsString) -> Vec<OsString> {
        let Some(compiler) = self.role.compiler_variable() else {
            return vec![word];
        };
        let lead = (self.variables)(&format!("{compiler}_LINKER_ARG")).filter(|l| !l.is_empty());
        let lead = lead.unwrap_or_else(|| "-Wl,".into());
        match lead.as_bytes().strip_suffix(b" ") {
            Some(option) => vec![OsStr::from_bytes(option).to_owned(), word],
            None => vec![joined(lead, word)],
        }
    }

    fn disarm(&self, word: OsString) -> OsString {
        match word.as_bytes().strip_prefix(b"-Werror") {
            Some(_) if (self.variables)("HSTORE_KEEP_WERROR").is_some() => word,
            Some([]) => "-Wno-error".into(),
            Some([b'=' | b'-', warning @ ..]) => joined("-Wno-error=", OsStr::from_bytes(warning)),
            _ => word,
        }
    }

    fn value(&self, name: &str) -> OsString {
        (self.variables)(&format!("SPACK_{name}")).unwrap_or_default()
    }

    fn words(&self, name: &str) -> Vec<OsString> {
        let value = self.value(name).into_vec();
        let unquoted = || {
            value
                .split(u8::is_ascii_whitespace)
                .map(<[u8]>::to_vec)
                .collect()
        };
        let words: Vec<Vec<u8>> = shlex::bytes::split(&value).unwrap_or_else(unquoted);
        words
            .into_iter()
            .filter(|word| !word.is_empty())
            .map(OsString::from_vec)
            .collect()
    }

    fn folders(&self, names: &[&str]) -> Vec<PathBuf> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut folders = Vec::new();
        for name in names {
            folders.extend(std::env::split_paths(&self.value(name)));
        }
        folders.retain(|folder| !folder.as_os_str().is_empty() && seen.insert(folder.clone()));
        folders
    }
}

/// Splits off each `-L` that names a system folder.
fn set_system_folders_aside(given: Vec<OsString>) -> (Vec<OsString>, Vec<OsString>) {
    let (mut own, mut system) = (Vec::new(), Vec::new());
    let mut words = given.into_iter().peekable();
    while let Some(word) = words.next() {
        match word.as_bytes().strip_prefix(b"-L").map(OsStr::from_bytes) {
            Some(folder) if is_system_folder(folder) => system.push(word),
            Some(folder) if folder.is_empty() => match words.next_if(|next| is_system_folder(next))
            {
                Some(folder) => system.push(joined("-L", folder)),
                None => own.push(word),
            },
            _ => own.push(word),
        }
    }
    (own, system)
}

fn is_system_folder(folder: &OsStr) -> bool {
    let mut folder = Path::new(folder);
    if folder
        .file_name()
        .is_some_and(|name| name.as_bytes().ends_with(b"-linux-gnu"))
    {
        folder = folder.parent().unwrap_or(folder);
    }
    SYSTEM_LIBRARY_FOLDERS
        .iter()
        .any(|system| folder == Path::new(system))
}

fn joined(lead: impl Into<OsString>, rest: impl AsRef<OsStr>) -> OsString {
    let mut word = lead.into();
    word.push(rest);
    word
}

fn is_long(words: &[OsString]) -> bool {
    words.iter().map(|word| word.len() + 1).sum::<usize>() > LONGEST_INLINE_LIST
}

/// We never regain control to delete the file, so it is named by its contents and used again.
fn response_file(words: &[OsString]) -> io::Result<PathBuf> {
    let mut text = Vec::new();
    for word in words {
        for &byte in word.as_bytes() {
            if byte.is_ascii_whitespace() || b"\\'\"".contains(&byte) {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.push(b'\n');
    }
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(&text)?;
    let name = format!(
        "hstore-{}-{:.32}.rsp",
        nix::unistd::getuid(),
        blake3::hash(&text).to_hex()
    );
    let path = file.path().with_file_name(name);
    file.persist(&path)?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::*;

    const VARIABLES: &[(&str, &str)] = &[
        ("SPACK_INCLUDE_DIRS", "/z/include"),
        ("SPACK_LINK_DIRS", "/z/lib"),
        ("SPACK_RPATH_DIRS", "/own/lib:/z/lib::/z/lib"),
        ("SPACK_CFLAGS", "-O2 '-DNAME=a b'"),
        ("SPACK_TARGET_ARGS_CC", "-march=x86-64-v3"),
        ("SPACK_LDFLAGS", "-s"),
        ("SPACK_LDLIBS", "-lm"),
    ];

    fn rewritten(role: Role, tool: &str, line: &str, more: &[(&str, &str)]) -> String {
        let variables = |name: &str| {
            let found = more.iter().chain(VARIABLES).find(|(key, _)| *key == name);
            found.map(|(_, value)| OsString::from(value))
        };
        let given = line.split_whitespace().map(OsString::from).collect();
        let command = Additions::read(role, Path::new(tool), &variables)
            .apply(given)
            .unwrap();
        let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
        words.join(" | ")
    }

    fn cc(line: &str) -> String {
        rewritten(Role::C, "gcc", line, &[])
    }

    #[test]
    fn a_query_is_left_alone() {
        assert_eq!(cc("-v"), "-v");
    }

    #[test]
    fn a_compilation_gets_no_linker_flags() {
        assert_snapshot!(cc("-I. -Werror -Werror=format -c a.c"), @"-march=x86-64-v3 | -O2 | -DNAME=a b | -I. | -Wno-error | -Wno-error=format | -c | a.c | -I/z/include");
    }

    #[test]
    fn dependencies_come_between_the_tree_and_the_system() {
        assert_snapshot!(cc("-L /usr/lib/ -L/usr/lib/x86_64-linux-gnu -L . a.o -lz"), @"-march=x86-64-v3 | -O2 | -DNAME=a b | -s | -L | . | a.o | -lz | -I/z/include | -L/z/lib | -L/usr/lib/ | -L/usr/lib/x86_64-linux-gnu | -Wl,--disable-new-dtags | -Wl,-rpath=/own/lib | -Wl,-rpath=/z/lib | -lm");
        assert!(cc("-isystem bundled -c a.c").ends_with("a.c | -isystem/z/include"));
    }

    #[test]
    fn the_linker_gets_its_own_spelling() {
        assert_snapshot!(rewritten(Role::Linker, "ld", "a.o", &[]), @"a.o | -L/z/lib | --disable-new-dtags | -rpath=/own/lib | -rpath=/z/lib | -lm");
        assert_snapshot!(rewritten(Role::Linker, "ld", "-r a.o", &[]), @"-r | a.o | -L/z/lib");
    }

    #[test]
    fn only_gfortran_is_given_long_lines() {
        assert_snapshot!(rewritten(Role::Fortran, "/bin/gfortran-12", "-c a.f90", &[]), @"-ffree-line-length-none | -c | a.f90 | -I/z/include");
        assert_snapshot!(rewritten(Role::Fortran, "ifx", "-c a.f90", &[]), @"-c | a.f90 | -I/z/include");
    }

    #[test]
    fn libtool_finds_no_search_path_in_the_echo_of_its_probe() {
        assert_snapshot!(rewritten(Role::Fortran, "gfortran", "-shared -v a.o", &[]), @"-ffree-line-length-none | -s | -shared | -v | a.o | -I/z/include | -Wl,--library-path=/z/lib | -Wl,--disable-new-dtags | -Wl,-rpath=/own/lib | -Wl,-rpath=/z/lib | -lm");
    }

    #[test]
    fn werror_can_be_kept() {
        let command = rewritten(
            Role::Cxx,
            "g++",
            "-Werror -c a.cc",
            &[("HSTORE_KEEP_WERROR", "1")],
        );
        assert!(command.starts_with("-Werror |"), "{command}");
    }

    #[test]
    fn a_comma_is_kept_from_the_driver() {
        let command = rewritten(Role::Cxx, "g++", "a.o", &[("SPACK_RPATH_DIRS", "/a,b c")]);
        let file = command
            .split(" | ")
            .find_map(|word| word.strip_prefix("-Wl,@"))
            .unwrap();
        let text = fs_err::read_to_string(file).unwrap();
        assert_eq!(text, "--disable-new-dtags\n-rpath=/a,b\\ c\n");
        fs_err::remove_file(file).unwrap();
    }
}
