//! What a command line asks of a compiler or a linker.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::role::Role;

/// How far a command goes, which decides the flags that it gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    /// Asks for the tool's version, and is left as it is.
    Version,
    /// `-E` or `-S`, which get only the preprocessor's flags.
    Preprocess,
    /// Anything else that links nothing. A linker flag would count as an input.
    Compile,
    /// `-r`: objects are joined into an object, which has no RPATH.
    Combine,
    Link,
}

/// A compiler's options whose value is the next word.
const COMPILER_OPTIONS_WITH_VALUE: &[&str] = &[
    "-o",
    "-x",
    "-D",
    "-U",
    "-I",
    "-L",
    "-J",
    "-B",
    "-MF",
    "-MT",
    "-MQ",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-isysroot",
    "--sysroot",
    "-target",
    "--param",
    "-Xassembler",
    "-Xclang",
    "-Xlinker",
    "-Xpreprocessor",
    "-mllvm",
];

const LINKER_OPTIONS_WITH_VALUE: &[&str] = &["-m", "-o", "-L", "-rpath", "--rpath"];

const HEADER_SUFFIXES: &[&str] = &["h", "H", "hh", "hpp", "hxx", "h++"];

/// Whether the word after `option` is its value, and so neither an input nor an option.
pub(super) fn takes_value(role: Role, option: &OsStr) -> bool {
    let options = match role {
        Role::Linker => LINKER_OPTIONS_WITH_VALUE,
        _ => COMPILER_OPTIONS_WITH_VALUE,
    };
    options.iter().any(|known| option == *known)
}

impl Mode {
    pub(super) fn of(role: Role, arguments: &[OsString]) -> Self {
        if role == Role::Preprocessor {
            return Self::Preprocess;
        }
        let is_compiler = role != Role::Linker;
        // The first option that stops short of linking decides.
        let mut stop = None;
        let (mut is_verbose, mut combines, mut language_is_header) = (false, false, false);
        let (mut inputs, mut headers) = (0, 0);
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            if takes_value(role, word) {
                let value = words.next().map(|value| value.to_string_lossy());
                language_is_header |= word == "-x" && value.is_some_and(|v| v.ends_with("-header"));
                inputs += usize::from(word == "-Xlinker");
                continue;
            }
            let word = word.to_string_lossy();
            match (is_compiler, &*word) {
                (_, "--version" | "-dumpversion") => return Self::Version,
                (_, "-v" | "-V") => is_verbose = true,
                (_, "-r") | (false, "-i" | "--relocatable") => combines = true,
                (true, "-E" | "-S") => stop = stop.or(Some(Self::Preprocess)),
                (true, "-c" | "-M" | "-MM" | "-fsyntax-only") => {
                    stop = stop.or(Some(Self::Compile));
                }
                (_, word) => {
                    language_is_header |= word.starts_with("-x") && word.ends_with("-header");
                    if is_input(word) {
                        inputs += 1;
                        headers += usize::from(language_is_header || is_header(word));
                    }
                }
            }
        }
        if inputs == 0 && (is_verbose || !is_compiler) {
            Self::Version
        } else if let Some(mode) = stop {
            mode
        } else if inputs == headers {
            // Precompiling a header takes no `-c`, and a question such as `-dumpmachine` no input.
            Self::Compile
        } else if combines {
            Self::Combine
        } else {
            Self::Link
        }
    }
}

fn is_input(word: &str) -> bool {
    let is_file = !word.is_empty() && !word.starts_with('-');
    is_file || word == "-" || word.starts_with("-l") || word.starts_with("-Wl,")
}

fn is_header(word: &str) -> bool {
    let suffix = Path::new(word).extension();
    suffix.is_some_and(|suffix| HEADER_SUFFIXES.iter().any(|header| suffix == *header))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes() {
        for (role, line, expected) in [
            (Role::C, "-v", Mode::Version),
            (Role::C, "--version a.c", Mode::Version),
            (Role::C, "--sysroot /x -print-search-dirs", Mode::Compile),
            (Role::C, "-v a.c", Mode::Link),
            (Role::C, "-Wl,--version", Mode::Link),
            (Role::C, "-E -c -", Mode::Preprocess),
            (Role::C, "-S a.c", Mode::Preprocess),
            (Role::C, "-MM a.c", Mode::Compile),
            (Role::C, "-MD -MF a.d -c a.c", Mode::Compile),
            (Role::C, "a.o -Xlinker -E", Mode::Link),
            (Role::C, "-r a.o b.o", Mode::Combine),
            (Role::Cxx, "all.hpp -o all.gch", Mode::Compile),
            (Role::Cxx, "-x c++-header all -o all.gch", Mode::Compile),
            (Role::Cxx, "@objects", Mode::Link),
            (Role::Preprocessor, "", Mode::Preprocess),
            (Role::Linker, "-m elf_x86_64 --help", Mode::Version),
            (Role::Linker, "-E -S a.o", Mode::Link),
            (Role::Linker, "-r a.o", Mode::Combine),
        ] {
            let arguments: Vec<_> = line.split_whitespace().map(OsString::from).collect();
            assert_eq!(Mode::of(role, &arguments), expected, "{role:?} {line}");
        }
    }
}
