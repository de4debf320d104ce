//! Recognises, in the words of common build tools, what a build could not find.

use std::fmt;

use regex::Regex;

use self::MissingRequirement::*;

/// Something that the sandbox did not offer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MissingRequirement {
    /// A header, as it was included.
    Header(String),
    /// A library, as named after `-l`.
    Library(String),
    /// A program.
    Tool(String),
    /// A compiler for `c`, `cxx` or `fortran`.
    Language(String),
    /// A package, as pkg-config, CMake or Meson name it.
    Package(String),
    /// Packages that a build system asks for by name, as it does to generate a configure script.
    BuildTools(Vec<String>),
    /// A Perl module.
    PerlModule(String),
    /// A Python module.
    PythonModule(String),
    /// The network.
    Network,
    /// Room on a disk.
    Space,
    /// Memory.
    Memory,
}

type Sign = (&'static str, fn(String) -> MissingRequirement);

/// Messages that state the cause. Under Landlock a hidden file is denied rather than absent.
const CAUSES: &[Sign] = &[
    (r"No space left on device|Disk quota exceeded", |_| Space),
    (
        r"Killed signal terminated program|virtual memory exhausted",
        |_| Memory,
    ),
    (
        r"(?i)could(n't| not) resolve host|unable to resolve host|network is unreachable|temporary failure in name resolution|name or service not known|UnknownHostException|dial (tcp|udp)|EAI_AGAIN",
        |_| Network,
    ),
    // What cargo, go, npm and yarn say of a package that no lock file has named.
    (
        r"no matching package named|you're using offline mode|in (the )?offline mode|reading file://\S*/vendored/go/|ENOTCACHED|blocked because of your configuration",
        |_| Network,
    ),
    (
        r"fatal error: (?:/usr/include/)?(\S+): (?:No such file or directory|Permission denied)",
        Header,
    ),
    (r"fatal error: '(\S+)' file not found", Header),
    (
        r"(?:cannot find|unable to find library) -l:?([\w+.-]*[\w+])",
        Library,
    ),
    (
        r"error while loading shared libraries: lib([\w+.-]+?)\.so",
        Library,
    ),
    (r"^Can't locate (\S+)\.pm in @INC", |path| {
        PerlModule(path.replace('/', "::"))
    }),
    (r"ModuleNotFoundError: No module named '(\w+)", PythonModule),
    (
        r"The pkg-config script could not be found|Could NOT find PkgConfig",
        |_| Tool("pkg-config".into()),
    ),
    (r"Error: .*missing dependencies: ([\w, -]+)\.$", |names| {
        BuildTools(names.split(", ").map(String::from).collect())
    }),
    (r"No package '(\S+)' found", Package),
    (r"Package '(\S+)', required by .* not found", Package),
    (r"^\s*Could NOT find (\w+)", Package),
    (r#"package configuration file provided by "(\S+)""#, Package),
    (r#"ERROR: Dependency "(\S+)" not found"#, Package),
    (r"ERROR: Unknown compiler\(s\): \[\['([\w+]+)'", Tool),
    (r"ERROR: Program '(\S+)' not found", Tool),
    (
        r"ERROR: C\S* (?:shared or static )?library '(\S+)' not found",
        Library,
    ),
    (r"ERROR: C\S* header '(\S+)' not found", Header),
    (r"configure: error: .*?([\w/+-]+\.h)\b", Header),
    (
        r"configure: error: no acceptable (\w\w+) could be found",
        Tool,
    ),
    (
        r"C compiler cannot create|no acceptable C compiler|No CMAKE_C_COMPILER",
        |_| Tool("cc".into()),
    ),
    (
        r"No CMAKE_CXX_COMPILER|C\+\+ preprocessor .* fails sanity|C\+\+ compiler cannot create",
        |_| Tool("c++".into()),
    ),
    (
        r"error: the recipe does not depend on the language `(\w+)`",
        Language,
    ),
    (r"No CMAKE_Fortran_COMPILER", |_| Tool("gfortran".into())),
    (r#"Can't exec "(\S+)": No such file"#, Tool),
    (
        r"^(?:g?make(?:\[\d+\])?|\S*env): ['‘]?([^\s'’]+)['’]?: (?:No such file or directory|Command not found|Permission denied)$",
        Tool,
    ),
    (
        r"(?:line \d+|\d+|sh): ([^\s:]+): (?:(?:command )?not found|Permission denied)$",
        Tool,
    ),
    (
        r"(?:ProcessError|CommandNotFoundError): (\S+): command not found",
        Tool,
    ),
    (
        r"(?i)\b(?:no|(?:cannot|can't|could not|unable to) find) (?:acceptable )?['`]?([\w+.-]+).* in (?:your |the )?\$?path\b",
        Tool,
    ),
];

/// What configure was looking for when it gave up.
const LAST_CHECKS: &[Sign] = &[
    (r"^checking for (\S+\.h(?:pp)?)\.\.\. no$", Header),
    (r"^checking for \S+ in -l(\S+)\.\.\. no$", Library),
    (
        r"^checking for ([\w+.-]+)(?: >= \S+)?\.\.\. (?:no|not found)$",
        Package,
    ),
];

/// How many lines before its error configure's last check may stand.
const CHECK_DISTANCE: usize = 3;

/// Lines further than this before a configure script's error are probes that it survived.
const CONFIGURE_REACH: usize = 8;

impl MissingRequirement {
    /// The library behind a name such as `libz.so.1`.
    pub(crate) fn of_soname(soname: &str) -> Self {
        let stem = soname.split(".so").next().unwrap_or(soname);
        Self::Library(stem.strip_prefix("lib").unwrap_or(stem).to_owned())
    }

    /// The cause that the log names last, since builds survive many a failed probe.
    pub(super) fn find(lines: &[String]) -> Option<Self> {
        let gave_up = lines
            .iter()
            .position(|line| line.starts_with("configure: error:"));
        let start = gave_up.map_or(0, |error| error.saturating_sub(CONFIGURE_REACH));
        let fatal = lines[start..]
            .iter()
            .filter(|line| !line.starts_with("-- "));
        last_sign(CAUSES, fatal).or_else(|| {
            let error = gave_up?;
            last_sign(
                LAST_CHECKS,
                lines[error.saturating_sub(CHECK_DISTANCE)..error].iter(),
            )
        })
    }
}

fn last_sign<'a>(
    signs: &[Sign],
    lines: impl DoubleEndedIterator<Item = &'a String>,
) -> Option<MissingRequirement> {
    let compile = |(pattern, missing): &Sign| {
        (
            Regex::new(pattern).expect("the patterns are valid"),
            *missing,
        )
    };
    let signs: Vec<_> = signs.iter().map(compile).collect();
    lines.rev().find_map(|line| {
        signs.iter().find_map(|(pattern, missing)| {
            let name = pattern.captures(line)?.iter().skip(1).flatten().next();
            Some(missing(name.map_or("", |name| name.as_str()).to_owned()))
        })
    })
}

impl fmt::Display for MissingRequirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => write!(f, "the header `{name}`"),
            Self::Library(name) => write!(f, "the library `-l{name}`"),
            Self::Tool(name) => write!(f, "the program `{name}`"),
            Self::Language(name) => write!(f, "a compiler for `{name}`"),
            Self::Package(name) => write!(f, "`{name}`"),
            Self::BuildTools(names) => write!(f, "`{}`", names.join("`, `")),
            Self::PerlModule(name) => write!(f, "the Perl module `{name}`"),
            Self::PythonModule(name) => write!(f, "the Python module `{name}`"),
            Self::Network => f.write_str("the network"),
            Self::Space => f.write_str("disk space"),
            Self::Memory => f.write_str("memory"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::MissingRequirement::{self, *};

    fn missing(log: &str) -> Option<MissingRequirement> {
        MissingRequirement::find(&log.lines().map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn tools_are_understood() {
        for (log, expected) in [
            (
                "a.c:1:10: fatal error: zlib.h: No such file or directory",
                Header("zlib.h".into()),
            ),
            (
                "a.c:1:10: fatal error: /usr/include/zlib.h: Permission denied",
                Header("zlib.h".into()),
            ),
            (
                "a.c:1:10: fatal error: 'X11/Xlib.h' file not found",
                Header("X11/Xlib.h".into()),
            ),
            (
                "/usr/bin/ld: cannot find -lz: No such file or directory",
                Library("z".into()),
            ),
            (
                "meson.build:9:4: ERROR: Unknown compiler(s): [['c++'], ['g++']]",
                Tool("c++".into()),
            ),
            ("/bin/sh: 1: bison: not found", Tool("bison".into())),
            ("looking... no g++ c++ in your path", Tool("g++".into())),
            ("Cannot find 'flex' in $PATH", Tool("flex".into())),
            (
                "configure: error: C++ preprocessor \"/lib/cpp\" fails sanity check",
                Tool("c++".into()),
            ),
            (
                "./missing: line 81: makeinfo: command not found",
                Tool("makeinfo".into()),
            ),
            (
                "make[2]: g++: No such file or directory",
                Tool("g++".into()),
            ),
            (
                "/usr/bin/env: 'python': No such file or directory",
                Tool("python".into()),
            ),
            ("No package 'glib-2.0' found", Package("glib-2.0".into())),
            (
                "  Could NOT find ZLIB (missing: ZLIB_LIBRARY)",
                Package("ZLIB".into()),
            ),
            (
                "Can't locate XML/Parser.pm in @INC (you may",
                PerlModule("XML::Parser".into()),
            ),
            (
                "ModuleNotFoundError: No module named 'mako.template'",
                PythonModule("mako".into()),
            ),
            ("curl: (6) Could not resolve host: example.org", Network),
            (
                "cc: fatal error: Killed signal terminated program cc1",
                Memory,
            ),
            (
                "checking for gzopen in -lz... no\nconfigure: error: no way",
                Library("z".into()),
            ),
        ] {
            assert_eq!(missing(log), Some(expected), "{log}");
        }
    }

    #[test]
    fn a_probe_that_the_build_survived_is_no_cause() {
        let checks = "checking for stdio.h... yes\n".repeat(20);
        let log = format!(
            "./configure: line 9: git: command not found\n{checks}configure: error: bad option"
        );
        assert_eq!(missing(&log), None);
        assert_eq!(
            missing("-- Could NOT find Doxygen\nCMake Error: bad option"),
            None
        );
    }
}
