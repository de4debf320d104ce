//! Turns the build system's command line into the real tool's.
//!
//! The order is Spack's, which recipes count on: the target, the search paths, the build system's
//! other words, the spec's flags, and its libraries. So a `-lm` of the spec follows the objects
//! that need it, and its `-std` beats a Makefile's.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hstore_store::disk;

use super::arguments::Arguments;
use super::invocation::Mode;
use super::role::Role;
use super::variables::{Owner, Variables};

/// gcc copies its options into one variable, which the kernel limits to 128 KiB. A list of folders
/// longer than this goes to the preprocessor or the linker in a file.
const MAX_INLINE_BYTES: usize = 32 << 10;

/// A search path whose folders are sorted by their owners.
type SearchPath = Vec<(Owner, OsString)>;

/// The real tool's command line.
pub(super) struct Rewritten {
    pub(super) arguments: Vec<OsString>,
    /// The program or library that it links, if it does.
    pub(super) linked: Option<PathBuf>,
}

/// One call of a tool, and what the environment adds to it.
struct Call<'a> {
    role: Role,
    mode: Mode,
    is_gfortran: bool,
    variables: &'a Variables<'a>,
    given: Arguments,
    /// The spec's flags.
    injected: Arguments,
}

pub(super) fn rewrite(
    role: Role,
    tool: &Path,
    variables: &Variables<'_>,
    given: Vec<OsString>,
) -> io::Result<Rewritten> {
    let mode = Mode::of(role, &given);
    if mode == Mode::Version {
        let always = role.language().map(|(flags, _)| format!("ALWAYS_{flags}"));
        let mut arguments = always.map_or_else(Vec::new, |name| variables.words(&name));
        arguments.extend(given.into_iter().filter(|word| !word.is_empty()));
        return Ok(Rewritten {
            arguments,
            linked: None,
        });
    }
    let name = tool.file_name().unwrap_or_default().to_string_lossy();
    let parse = |words| Arguments::parse(role, words, variables.replacer());
    let call = Call {
        role,
        mode,
        is_gfortran: name.contains("gfortran"),
        variables,
        given: parse(given),
        injected: parse(injected_flags(role, mode, variables)),
    };
    let output = call.given.output().unwrap_or(OsStr::new("a.out"));
    Ok(Rewritten {
        linked: (mode == Mode::Link).then(|| output.into()),
        arguments: call.command()?,
    })
}

/// The spec's flags, in the order of make's own rules.
fn injected_flags(role: Role, mode: Mode, variables: &Variables<'_>) -> Vec<OsString> {
    if role == Role::Linker {
        return Vec::new();
    }
    let mut kinds = vec!["CPPFLAGS"];
    if let Some((flags, _)) = role.language()
        && mode >= Mode::Compile
    {
        kinds.insert(usize::from(!role.is_fortran()), flags);
    }
    let mut words = Vec::new();
    for kind in kinds {
        words.extend(variables.words(&format!("ALWAYS_{kind}")));
        words.extend(variables.words(kind));
    }
    if mode == Mode::Link {
        words.extend(variables.words("LDFLAGS"));
    }
    words
}

impl Call<'_> {
    fn command(self) -> io::Result<Vec<OsString>> {
        let mut command = Vec::new();
        if let Some((_, target)) = self.role.language()
            && self.mode >= Mode::Compile
        {
            command.extend(self.variables.words(&format!("TARGET_ARGS_{target}")));
        }
        if self.is_gfortran {
            // A store path alone nearly fills the standard's 132 columns.
            command.push("-ffree-line-length-none".into());
        }
        command.extend(self.includes()?);
        command.extend(self.library_folders());
        command.extend(self.rpaths()?);
        command.extend(self.given.others);
        command.extend(self.injected.others);
        if self.mode == Mode::Link {
            // Old configure scripts mistake Intel's `-loopopt=0` for a library.
            command.retain(|word| !word.as_bytes().starts_with(b"-loopopt"));
            command.extend(self.variables.words("LDLIBS").into_iter().map(library));
        }
        Ok(command)
    }

    /// Within each owner: the spec's folders, the build system's, and then those of the `added`
    /// variables.
    fn search_path(&self, of: fn(&Arguments) -> &[OsString], added: Vec<OsString>) -> SearchPath {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut path: SearchPath = [of(&self.injected), of(&self.given), &added]
            .into_iter()
            .flatten()
            .filter(|folder| !folder.is_empty() && seen.insert(*folder))
            .map(|folder| (self.variables.owner(folder), folder.clone()))
            .collect();
        path.sort_by_key(|(owner, _)| *owner);
        path
    }

    fn added(&self, names: &[&str]) -> Vec<OsString> {
        let folders = names.iter().map(|name| self.variables.folders(name));
        folders.flatten().collect()
    }

    fn includes(&self) -> io::Result<Vec<OsString>> {
        let (mut plain, mut system) = (Vec::new(), Vec::new());
        if self.role != Role::Linker {
            plain = self.added(&["STORE_INCLUDE_DIRS", "INCLUDE_DIRS"]);
        }
        // Every `-I` is searched before any `-isystem`, wherever it stands, so ours would hide the
        // build system's. Fortran finds its modules only through `-I`.
        let uses_isystem = |arguments: &Arguments| !arguments.system_includes.is_empty();
        if (uses_isystem(&self.given) || uses_isystem(&self.injected)) && !self.role.is_fortran() {
            std::mem::swap(&mut plain, &mut system);
        }
        let plain = self.search_path(|arguments| &arguments.includes, plain);
        let system = self.search_path(|arguments| &arguments.system_includes, system);
        let mut words = Vec::new();
        for of_system in [false, true] {
            let is_due = |(owner, _): &&(Owner, OsString)| (*owner == Owner::System) == of_system;
            let plain = plain.iter().filter(is_due);
            words.extend(plain.map(|(_, folder)| joined("-I", folder)));
            for (_, folder) in system.iter().filter(is_due) {
                words.extend(["-isystem".into(), folder.clone()]);
            }
        }
        if is_long(&words) && !self.role.is_fortran() {
            return Ok(vec![joined("-Wp,@", response_file(&words)?)]);
        }
        Ok(words)
    }

    /// Whether this is a verbose link, from whose echo libtool and configure scripts learn the
    /// compiler's own libraries. They take any folder there for the compiler's, so ours go in a file.
    fn is_probe(&self) -> bool {
        self.mode == Mode::Link && self.given.has("-v")
    }

    fn added_library_folders(&self) -> Vec<OsString> {
        self.added(&["STORE_LINK_DIRS", "LINK_DIRS", "COMPILER_EXTRA_RPATHS"])
    }

    fn library_folders(&self) -> Vec<OsString> {
        let mut added = Vec::new();
        if self.mode >= Mode::Combine && !self.is_probe() {
            added = self.added_library_folders();
        }
        let path = self.search_path(|arguments| &arguments.library_folders, added);
        path.iter()
            .map(|(_, folder)| joined("-L", folder))
            .collect()
    }

    /// RPATH rather than RUNPATH, which `LD_LIBRARY_PATH` would override.
    fn rpaths(&self) -> io::Result<Vec<OsString>> {
        if self.mode != Mode::Link {
            return Ok(Vec::new());
        }
        let mut added = self.added(&[
            "STORE_RPATH_DIRS",
            "RPATH_DIRS",
            "COMPILER_EXTRA_RPATHS",
            "COMPILER_IMPLICIT_RPATHS",
        ]);
        // When it installs, Meson removes each RPATH that is spelled like one of its own.
        if Path::new("meson-private").is_dir() {
            added.iter_mut().for_each(|folder| folder.push("/"));
        }
        // glibc's start-up code crashes in a static PIE that has an RPATH.
        let is_static_pie = [&self.given, &self.injected]
            .iter()
            .any(|arguments| arguments.has("-static-pie") || arguments.has("--no-dynamic-linker"));
        let mut path = Vec::new();
        if !is_static_pie {
            path = self.search_path(|arguments| &arguments.rpaths, added);
        }
        let folders = path.into_iter().map(|(_, folder)| folder);
        let (mut inline, mut in_file): (Vec<_>, Vec<_>) =
            folders.partition(|folder| !self.is_probe() || self.given.rpaths.contains(folder));
        if is_long(&inline)
            || inline
                .iter()
                .any(|folder| folder.as_bytes().contains(&b','))
        {
            in_file.splice(..0, inline.drain(..));
        }
        let mut words = self.for_linker(&[OsStr::new("--disable-new-dtags")]);
        for folder in &inline {
            words.extend(self.for_linker(&[OsStr::new("-rpath"), folder]));
        }
        let mut lines: Vec<_> = in_file
            .iter()
            .map(|folder| joined("-rpath=", folder))
            .collect();
        if self.is_probe() {
            let folders = self.added_library_folders();
            lines.extend(folders.iter().map(|folder| joined("-L", folder)));
        }
        if !lines.is_empty() {
            words.extend(self.for_linker(&[&joined("@", response_file(&lines)?)]));
        }
        Ok(words)
    }

    /// An option of the linker, with its value if it has one, as the tool wants it.
    fn for_linker(&self, option: &[&OsStr]) -> Vec<OsString> {
        let Some(compiler) = self.role.compiler_variable() else {
            return option.iter().map(OsString::from).collect();
        };
        let lead = self.variables.value(&format!("{compiler}_LINKER_ARG"));
        if lead.is_empty() || lead == "-Wl," {
            return vec![joined("-Wl,", option.join(OsStr::new(",")))];
        }
        let word = option.join(OsStr::new("="));
        match lead.as_bytes().strip_suffix(b" ") {
            Some(lead) => vec![OsStr::from_bytes(lead).to_owned(), word],
            None => vec![joined(lead, word)],
        }
    }
}

/// `ldlibs=m` means `-lm`.
fn library(word: OsString) -> OsString {
    let bytes = word.as_bytes();
    if bytes.starts_with(b"-") || bytes.contains(&b'/') {
        word
    } else {
        joined("-l", word)
    }
}

fn joined(lead: impl Into<OsString>, rest: impl AsRef<OsStr>) -> OsString {
    let mut word = lead.into();
    word.push(rest);
    word
}

fn is_long(words: &[OsString]) -> bool {
    words.iter().map(|word| word.len() + 1).sum::<usize>() > MAX_INLINE_BYTES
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
    let name = format!(
        "hstore-{}-{:.32}.rsp",
        nix::unistd::getuid(),
        blake3::hash(&text).to_hex()
    );
    let path = std::env::temp_dir().join(name);
    disk::write_unflushed(&path, text)?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::*;

    const VARIABLES: &[(&str, &str)] = &[
        ("SPACK_MANAGED_DIRS", r#""/own/"*|"/z/"*"#),
        ("SPACK_INCLUDE_DIRS", "/z/include"),
        ("SPACK_LINK_DIRS", "/z/lib"),
        ("SPACK_RPATH_DIRS", "/own/lib:/z/lib::/z/lib"),
        ("SPACK_CFLAGS", "-O2 '-DNAME=a b'"),
        ("SPACK_TARGET_ARGS_CC", "-march=x86-64-v3"),
        ("SPACK_LDFLAGS", "-s"),
        ("SPACK_LDLIBS", "m"),
        (
            "SPACK_COMPILER_FLAGS_REPLACE",
            "-Werror-|-Wno-error= -Werror|-Wno-error",
        ),
    ];

    fn rewritten(role: Role, tool: &str, line: &str, more: &[(&str, &str)]) -> String {
        let lookup = |name: &str| {
            let found = more.iter().chain(VARIABLES).find(|(key, _)| *key == name);
            found.map(|(_, value)| OsString::from(value))
        };
        let given = line.split(' ').map(OsString::from).collect();
        let command = rewrite(role, Path::new(tool), &Variables::new(&lookup), given).unwrap();
        let words = command.arguments.join(OsStr::new(" | "));
        words.into_string().unwrap()
    }

    fn cc(line: &str) -> String {
        rewritten(Role::C, "gcc", line, &[])
    }

    fn cxx(line: &str) -> String {
        rewritten(Role::Cxx, "g++", line, &[])
    }

    #[test]
    fn a_question_for_the_version_is_left_alone() {
        assert_eq!(cc("-v "), "-v");
    }

    #[test]
    fn the_flags_of_the_spec_come_last_and_a_compilation_gets_none_for_the_linker() {
        assert_snapshot!(cc("-I. -O0  -c a.c"), @"-march=x86-64-v3 | -I. | -I/z/include | -O0 | -c | a.c | -O2 | -DNAME=a b");
        assert_snapshot!(cc("-E a.c"), @"-I/z/include | -E | a.c");
    }

    #[test]
    fn dependencies_come_between_the_tree_and_the_system() {
        assert_snapshot!(cxx("-L /usr/lib/ -L/opt/lib -L/usr/lib/x86_64-linux-gnu -L . a.o -lz"), @"-I/z/include | -L. | -L/z/lib | -L/opt/lib | -L/usr/lib/ | -L/usr/lib/x86_64-linux-gnu | -Wl,--disable-new-dtags | -Wl,-rpath,/own/lib | -Wl,-rpath,/z/lib | a.o | -lz | -s | -lm");
        assert_snapshot!(cxx("-I/usr/include -isystem bundled -c a.c"), @"-isystem | bundled | -isystem | /z/include | -I/usr/include | -c | a.c");
    }

    #[test]
    fn every_spelling_of_an_rpath_is_put_in_its_place() {
        assert_snapshot!(cxx("-Wl,-z,now,-rpath,/usr/lib64,--enable-new-dtags -Xlinker -rpath -Xlinker /opt a.o -Wl,--rpath -Wl,$ORIGIN"), @"-I/z/include | -L/z/lib | -Wl,--disable-new-dtags | -Wl,-rpath,$ORIGIN | -Wl,-rpath,/own/lib | -Wl,-rpath,/z/lib | -Wl,-rpath,/opt | -Wl,-rpath,/usr/lib64 | -Wl,-z,now | a.o | -s | -lm");
        assert_snapshot!(cxx("-static-pie -Wl,-rpath,/opt a.o"), @"-I/z/include | -L/z/lib | -Wl,--disable-new-dtags | -static-pie | a.o | -s | -lm");
    }

    #[test]
    fn a_list_of_rpaths_is_taken_apart_unless_cmake_has_padded_it() {
        assert_snapshot!(cxx("-Wl,-rpath,$ORIGIN:/usr/lib -Wl,-rpath,/own/b:/opt::: a.o"), @"-I/z/include | -L/z/lib | -Wl,--disable-new-dtags | -Wl,-rpath,$ORIGIN | -Wl,-rpath,/own/b:/opt::: | -Wl,-rpath,/own/lib | -Wl,-rpath,/z/lib | -Wl,-rpath,/usr/lib | a.o | -s | -lm");
    }

    #[test]
    fn the_linker_gets_its_own_spelling() {
        assert_snapshot!(rewritten(Role::Linker, "ld", "-rpath /lib a.o", &[]), @"-L/z/lib | --disable-new-dtags | -rpath | /own/lib | -rpath | /z/lib | -rpath | /lib | a.o | -lm");
        assert_snapshot!(rewritten(Role::Linker, "ld", "-r a.o", &[]), @"-L/z/lib | -r | a.o");
    }

    #[test]
    fn only_gfortran_is_given_long_lines() {
        assert_snapshot!(rewritten(Role::Fortran, "/bin/gfortran-12", "-c a.f90", &[]), @"-ffree-line-length-none | -I/z/include | -c | a.f90");
        assert_snapshot!(rewritten(Role::Fortran, "ifx", "-c a.f90", &[]), @"-I/z/include | -c | a.f90");
    }

    #[test]
    fn werror_is_disarmed_unless_it_is_kept() {
        let line = "-Werror -Werror=format -Werror-implicit -c a.cc";
        assert_snapshot!(cxx(line), @"-I/z/include | -Wno-error | -Wno-error=format | -Wno-error=implicit | -c | a.cc");
        let specific = [("SPACK_COMPILER_FLAGS_KEEP", "-Werror=*|-Werror-*")];
        assert_snapshot!(rewritten(Role::Cxx, "g++", line, &specific), @"-I/z/include | -Wno-error | -Werror=format | -Werror-implicit | -c | a.cc");
    }

    /// The command with `@FILE` for its response file, and that file's text.
    fn with_file(command: String) -> (String, String) {
        let mut words = command.split(" | ");
        let file = words.find_map(|word| word.strip_prefix("-Wl,@")).unwrap();
        let text = fs_err::read_to_string(file).unwrap();
        fs_err::remove_file(file).unwrap();
        (command.replace(file, "FILE"), text)
    }

    #[test]
    fn the_echo_of_a_verbose_link_shows_only_the_folders_that_were_given() {
        let (command, text) = with_file(cxx("-v -L/mpi -Wl,-rpath,/mpi a.o"));
        assert_snapshot!(command, @"-I/z/include | -L/mpi | -Wl,--disable-new-dtags | -Wl,-rpath,/mpi | -Wl,@FILE | -v | a.o | -s | -lm");
        assert_eq!(text, "-rpath=/own/lib\n-rpath=/z/lib\n-L/z/lib\n");
    }

    #[test]
    fn a_comma_is_kept_from_the_driver() {
        let command = rewritten(Role::Cxx, "g++", "a.o", &[("SPACK_RPATH_DIRS", "/a,b c")]);
        assert_eq!(with_file(command).1, "-rpath=/a,b\\ c\n");
    }
}
