//! `CMakeLists.txt`, and those that it includes.

use std::path::{Path, PathBuf};

use hstore_spec::DepTypes;

use super::calls::{calls, uncommented};
use super::{Kind, Survey, Switch, Tree, at_least, is_aside};

/// How many files are followed.
const MAX_FILES: usize = 500;

/// Packages of which a build only runs a program.
const TOOLS: [(&str, &str); 12] = [
    ("BISON", "bison"),
    ("Doxygen", "doxygen"),
    ("FLEX", "flex"),
    ("Gettext", "gettext"),
    ("Perl", "perl"),
    ("PkgConfig", "pkgconfig"),
    ("Python", "python"),
    ("Python3", "python"),
    ("PythonInterp", "python"),
    ("SWIG", "swig"),
    ("Sphinx", "py-sphinx"),
    ("LATEX", "texlive"),
];

/// Which builds with the recipe's options get to a line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Always,
    Tests,
    Sometimes,
}

pub(super) fn read(tree: &Tree, survey: &mut Survey) {
    let mut files = vec![(PathBuf::from("CMakeLists.txt"), Reach::Always)];
    let mut position = 0;
    while let Some((file, of_file)) = files
        .get(position)
        .cloned()
        .filter(|_| position < MAX_FILES)
    {
        for next in read_file(tree, &file, of_file, survey) {
            if files.iter().all(|(known, _)| *known != next.0) {
                files.push(next);
            }
        }
        position += 1;
    }
    // Many of CMake's own checks compile C.
    if survey
        .needs
        .iter()
        .any(|need| need.name == "cxx" && need.is_required)
    {
        survey.need_language("c", true);
    }
}

/// Returns the files that it leads to, each with the builds that read it.
fn read_file(
    tree: &Tree,
    file: &Path,
    of_file: Reach,
    survey: &mut Survey,
) -> Vec<(PathBuf, Reach)> {
    let (text, folder) = (uncommented(&tree.read(file)), file.parent().unwrap_or(file));
    let (mut next, mut end) = (Vec::new(), 0);
    let mut blocks: Vec<Reach> = Vec::new();
    let mut enabled = vec!["UNIX".to_owned()];
    for call in calls(&text, "\"") {
        if call.start < end {
            continue;
        }
        end = call.start + call.name.len() + call.inside.len();
        let words = pattern!(r#""(?:[^"\\]|\\.)*"|\S+"#).find_iter(call.inside);
        let words: Vec<_> = words.map(|word| word.as_str().trim_matches('"')).collect();
        let first = words.first().copied().unwrap_or_default();
        let reach = blocks.iter().copied().fold(of_file, Reach::max);
        let (is_reached, earlier) = (reach != Reach::Sometimes, survey.needs.len());
        let is_required = is_reached && words.contains(&"REQUIRED");
        match &*call.name.to_lowercase() {
            "if" => {
                let is_for_tests =
                    |word: &&str| survey.switches.contains(&((*word).into(), Switch::Tests));
                let is_plain = !words.iter().any(|word| matches!(*word, "NOT" | "OR"));
                blocks.push(match &words[..] {
                    [option] if enabled.iter().any(|name| name == option) => Reach::Always,
                    _ if is_plain && words.iter().any(is_for_tests) => Reach::Tests,
                    _ => Reach::Sometimes,
                });
            }
            "function" | "macro" | "foreach" | "while" => blocks.push(Reach::Sometimes),
            "else" | "elseif" => blocks
                .last_mut()
                .into_iter()
                .for_each(|it| *it = Reach::Sometimes),
            "endif" | "endfunction" | "endmacro" | "endforeach" | "endwhile" => drop(blocks.pop()),
            "cmake_minimum_required" if folder == Path::new("") => {
                if let Some(need) = survey.need(Kind::Recipe, "cmake", true) {
                    need.versions = at_least(words.get(1).unwrap_or(&""));
                }
            }
            "project" => project(&words, is_reached || survey.name.is_none(), survey),
            "enable_language" => words
                .iter()
                .for_each(|it| survey.need_language(it, is_reached)),
            "option" => {
                let is_on = words
                    .get(2)
                    .is_some_and(|value| pattern!("(?i)^(on|true|yes|1)$").is_match(value));
                survey.offer_switch(
                    first,
                    is_on || words.get(2).is_some_and(|it| it.starts_with('$')),
                );
                if is_on && survey.switches.iter().all(|(name, _)| name != first) {
                    enabled.push(first.into());
                }
            }
            "find_package" => find_package(&words, is_required, survey),
            "pkg_check_modules" | "pkg_search_module" => {
                let is_module = |word: &&&str| !pattern!("^[A-Z_]+$").is_match(word);
                let count = if call.name.eq_ignore_ascii_case("pkg_search_module") {
                    1
                } else {
                    words.len()
                };
                for module in words.iter().skip(1).filter(is_module).take(count) {
                    survey.need_modules(module, is_required);
                }
            }
            "find_library" | "find_program" => {
                let kind = if call.name.eq_ignore_ascii_case("find_library") {
                    Kind::Library
                } else {
                    Kind::Tool
                };
                let name = words.iter().skip(1).find(|word| **word != "NAMES");
                if is_required || kind == Kind::Library && is_reached {
                    survey.need(kind, name.unwrap_or(&""), is_required);
                }
            }
            "add_subdirectory" if reach == Reach::Tests || !first.split('/').any(is_aside) => {
                next.push((folder.join(first).join("CMakeLists.txt"), reach));
            }
            "include" if first == "CTest" => survey.offer_switch("BUILD_TESTING", true),
            "include" => {
                let name = pattern!(r"^\$\{\w+\}/|\.cmake$").replace_all(first, "");
                let places =
                    ["", "cmake/"].map(|place| folder.join(format!("{place}{name}.cmake")));
                next.extend(places.map(|path| (path, reach)));
            }
            _ => {}
        }
        if reach == Reach::Tests {
            survey.needs[earlier..]
                .iter_mut()
                .for_each(|need| need.types = DepTypes::TEST);
        }
    }
    next
}

fn project(words: &[&str], is_required: bool, survey: &mut Survey) {
    let after =
        |key: &str| Some((*words.get(words.iter().position(|word| *word == key)? + 1)?).to_owned());
    if survey.name.is_none() {
        survey.name = words.first().map(ToString::to_string);
        survey.version = after("VERSION");
        survey.description = after("DESCRIPTION");
        survey.homepage = after("HOMEPAGE_URL");
    }
    let is_language =
        |word: &&str| matches!(*word, "C" | "CXX" | "Fortran" | "CUDA" | "ASM" | "NONE");
    let named: Vec<_> = words.iter().copied().skip(1).filter(is_language).collect();
    for language in if named.is_empty() {
        &["C", "CXX"][..]
    } else {
        &named
    } {
        survey.need_language(language, is_required);
    }
}

fn find_package(words: &[&str], is_required: bool, survey: &mut Survey) {
    let Some(name) = words.first() else { return };
    let need = match TOOLS.iter().find(|(theirs, _)| theirs == name) {
        Some((_, tool)) if !words.iter().any(|word| word.starts_with("Development")) => {
            survey.need(Kind::Recipe, tool, is_required)
        }
        _ => survey.need(Kind::Package, name, is_required),
    };
    if let Some(need) = need {
        need.versions = at_least(words.get(1).unwrap_or(&""));
    }
}
