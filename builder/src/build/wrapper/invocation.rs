//! What a command line asks of a compiler or a linker.

use std::ffi::OsString;
use std::path::Path;

use super::role::Role;

/// How far a command goes, which decides the flags that it can bear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    /// No input, as in `cc -v`. A linker flag would count as one.
    Query,
    Preprocess,
    Compile,
    /// `-r`: objects are joined into an object, which has no RPATH.
    Combine,
    Link,
}

/// Options whose value is the next word, which is therefore neither an input nor an option.
const TAKES_VALUE: &[&str] = &[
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

const HEADER_SUFFIXES: &[&str] = &["h", "H", "hh", "hpp", "hxx", "h++"];

impl Mode {
    pub(super) fn of(role: Role, arguments: &[OsString]) -> Self {
        let mut words = arguments.iter().map(|word| word.to_string_lossy());
        let mut mode = Self::Link;
        let (mut inputs, mut headers, mut language_is_header) = (0, 0, false);
        while let Some(word) = words.next() {
            match (role, &*word) {
                (_, "-r") | (Role::Linker, "-i" | "--relocatable") => {
                    mode = mode.min(Self::Combine)
                }
                (Role::Linker, "-m" | "-o" | "-L") => drop(words.next()),
                (Role::Linker, _) => inputs += usize::from(is_input(&word)),
                (_, "-E" | "-M" | "-MM") => mode = Self::Preprocess,
                (_, "-c" | "-S" | "-fsyntax-only") => mode = mode.min(Self::Compile),
                (_, option) if TAKES_VALUE.contains(&option) => {
                    let value = words.next().unwrap_or_default();
                    language_is_header |= option == "-x" && value.ends_with("-header");
                    inputs += usize::from(option == "-Xlinker");
                }
                (_, option) if option.starts_with("-x") => {
                    language_is_header |= option.ends_with("-header");
                }
                (_, input) if is_input(input) => {
                    inputs += 1;
                    headers += usize::from(language_is_header || is_header(input));
                }
                _ => {}
            }
        }
        match role {
            Role::Preprocessor => Self::Preprocess,
            _ if inputs == 0 => Self::Query,
            // Precompiling a header takes no `-c`, and links nothing.
            _ if inputs == headers => mode.min(Self::Compile),
            _ => mode,
        }
    }
}

fn is_input(word: &str) -> bool {
    word == "-" || !word.starts_with('-') || word.starts_with("-l") || word.starts_with("-Wl,")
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
            (Role::C, "-v", Mode::Query),
            (Role::C, "--sysroot /x -print-search-dirs", Mode::Query),
            (Role::C, "-v a.c", Mode::Link),
            (Role::C, "-Wl,--version", Mode::Link),
            (Role::C, "-c -E -", Mode::Preprocess),
            (Role::C, "-MD -MF a.d -c a.c", Mode::Compile),
            (Role::C, "a.o -Xlinker -E", Mode::Link),
            (Role::C, "-r a.o b.o", Mode::Combine),
            (Role::Cxx, "all.hpp -o all.gch", Mode::Compile),
            (Role::Cxx, "-x c++-header all -o all.gch", Mode::Compile),
            (Role::Cxx, "@objects", Mode::Link),
            (Role::Preprocessor, "", Mode::Preprocess),
            (Role::Linker, "-m elf_x86_64 --help", Mode::Query),
            (Role::Linker, "-E -S a.o", Mode::Link),
            (Role::Linker, "-r a.o", Mode::Combine),
        ] {
            let arguments: Vec<_> = line.split_whitespace().map(OsString::from).collect();
            assert_eq!(Mode::of(role, &arguments), expected, "{role:?} {line}");
        }
    }
}
