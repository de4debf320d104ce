//! `configure.ac`, and the script that is made of it.

use super::calls::{arguments, calls};
use super::{Kind, Survey, Tree};

/// Macros that ask for one package, with or without arguments.
const MACROS: [(&str, Kind, &str); 12] = [
    (
        r"AC_PROG_CC|LT_INIT|A[CM]_PROG_LIBTOOL|AC_CHECK_(LIB|HEADER|FUNC)S?",
        Kind::Recipe,
        "c",
    ),
    (r"AC_PROG_CXX", Kind::Recipe, "cxx"),
    (r"AC_PROG_(FC|F77)", Kind::Recipe, "fortran"),
    (r"PKG_PROG_PKG_CONFIG", Kind::Recipe, "pkgconfig"),
    (r"AM_PATH_PYTHON", Kind::Recipe, "python"),
    (
        r"(AX|ACX|LX_FIND)_MPI|AX_PROG_(CC|CXX|FC)_MPI",
        Kind::Package,
        "mpi",
    ),
    (r"AC?X_BLAS", Kind::Package, "blas"),
    (r"AC?X_LAPACK", Kind::Package, "lapack"),
    (r"AX_LIB_HDF5", Kind::Package, "hdf5"),
    (r"AX_BOOST_BASE|BOOST_REQUIRE", Kind::Package, "boost"),
    (r"AX_CHECK_ZLIB", Kind::Package, "zlib"),
    (r"AX_PATH_GSL", Kind::Package, "gsl"),
];

/// The tools that generate the script, each with the macros that call for it.
const GENERATORS: [(&str, &str); 8] = [
    ("autoconf", "AC_INIT"),
    // Spack's build system insists on these two, whatever the source uses.
    ("automake", "AC_INIT"),
    ("libtool", "AC_INIT"),
    ("pkgconfig", r"PKG_\w+"),
    ("gettext", "AM_GNU_GETTEXT|AM_ICONV"),
    ("bison", "AC_PROG_YACC"),
    ("flex", "A[CM]_PROG_LEX"),
    ("gtk-doc", "GTK_DOC_CHECK"),
];

pub(super) fn read(tree: &Tree, survey: &mut Survey) {
    let text = tree.read("configure.ac") + &tree.read("configure.in");
    let text = pattern!(r"(?m)\bdnl\b.*|^\s*#.*").replace_all(&text, "");
    let uses = |macros: &str| {
        let pattern =
            regex::Regex::new(&format!(r"\b({macros})\b")).expect("the patterns are valid");
        Vec::from_iter(pattern.find_iter(&text).map(|found| found.start()))
    };
    for (macros, kind, name) in MACROS {
        for start in uses(macros) {
            // A compiler is cheap to have, and Automake often fails without one that it never uses.
            survey.need(
                kind,
                name,
                matches!(name, "c" | "cxx" | "pkgconfig") || !is_conditional(&text[..start]),
            );
        }
    }
    if !tree.has("configure") {
        for (tool, macros) in GENERATORS {
            if !uses(macros).is_empty() {
                survey.need(Kind::Recipe, tool, true);
            }
        }
    }
    for call in calls(&text, "") {
        let all = arguments(call.inside, "");
        let argument = |position: usize| {
            all.get(position)
                .map_or("", |it| it.trim_matches(['[', ']', ' ', '"', '\n', '\t']))
        };
        let is_reached = || !is_conditional(&text[..call.start]);
        let is_fatal = |position| {
            pattern!(r"^(AC_MSG_ERROR|AC_MSG_FAILURE|AC_ERROR)\b").is_match(argument(position))
        };
        // With no action of its own, a check adds what it finds to every link.
        let is_needed = |position| {
            is_reached()
                && (is_fatal(position)
                    || argument(position - 1).is_empty() && argument(position).is_empty())
        };
        let first_word = |position| {
            argument(position)
                .split_whitespace()
                .next()
                .unwrap_or_default()
        };
        match call.name {
            "AC_INIT" if all.len() > 1 => {
                survey.name = Some(argument(0).trim_start_matches("GNU ").into());
                (survey.version, survey.homepage) =
                    (Some(argument(1).into()), Some(argument(4).into()));
            }
            "PKG_CHECK_MODULES" => survey.need_modules(
                argument(1),
                is_reached() && (argument(3).is_empty() || is_fatal(3)),
            ),
            "AC_CHECK_LIB" => _ = survey.need(Kind::Library, argument(0), is_needed(3)),
            "AC_SEARCH_LIBS" if is_fatal(3) => {
                _ = survey.need(Kind::Library, first_word(1), is_reached())
            }
            "AC_CHECK_HEADER" | "AC_CHECK_HEADERS" if is_fatal(2) => {
                _ = survey.need(Kind::Header, first_word(0), is_reached())
            }
            _ => {}
        }
    }
    // The script has the values that macros compute.
    let script = tree.read("configure");
    for found in pattern!(r"(?m)^PACKAGE_(VERSION|URL)='(.+)'$").captures_iter(&script) {
        let field = if &found[1] == "URL" {
            &mut survey.homepage
        } else {
            &mut survey.version
        };
        *field = Some(found[2].into());
    }
    if text.is_empty() {
        survey.need_languages_of(tree);
    }
}

/// Whether what follows `before` stands in an `if`, a `case` or another macro's arguments.
fn is_conditional(before: &str) -> bool {
    let opened = pattern!(r"(?m)^\s*(if|case)\s|\[")
        .find_iter(before)
        .count();
    opened
        > pattern!(r"(?m)(^|;)\s*(fi|esac)\b|\]")
            .find_iter(before)
            .count()
}
