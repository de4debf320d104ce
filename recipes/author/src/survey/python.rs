//! `pyproject.toml`, `PKG-INFO` and the files of setuptools.

use hstore_spec::DepTypes;
use toml::{Table, Value};

use super::calls::{arguments, calls, strings, uncommented};
use super::{Kind, Survey, Tree};

pub(super) fn read(tree: &Tree, survey: &mut Survey) {
    let file = Value::Table(
        tree.read("pyproject.toml")
            .parse::<Table>()
            .unwrap_or_default(),
    );
    let at = |path: &str| path.split('.').try_fold(&file, |value, key| value.get(key));
    let list = |path| {
        let items = at(path)?.as_array()?.iter();
        Some(Vec::from_iter(
            items.filter_map(|item| Some(item.as_str()?.to_owned())),
        ))
    };
    let metadata = tree.read("PKG-INFO");
    let headers = |name: &str| {
        let lines = metadata.lines().take_while(|line| !line.is_empty());
        let values =
            lines.filter_map(|line| Some(line.strip_prefix(name)?.strip_prefix(": ")?.to_owned()));
        Vec::from_iter(values.filter(|value| value != "UNKNOWN"))
    };
    let setup = Setup {
        script: uncommented(&tree.read("setup.py")),
        settings: tree.read("setup.cfg"),
    };
    let field = |header: &str, key: &str, argument: &str| {
        let stated = || {
            Some(
                at(&format!("project.{key}"))
                    .or(at(&format!("tool.poetry.{key}")))?
                    .as_str()?
                    .to_owned(),
            )
        };
        headers(header)
            .pop()
            .or_else(stated)
            .or_else(|| setup.values(argument).into_iter().next())
    };
    survey.name = field("Name", "name", "name");
    survey.version = field("Version", "version", "version");
    survey.description = field("Summary", "description", "description");
    let page = |link: String| {
        Some(
            link.split_once(", ")
                .filter(|(label, _)| pattern!("(?i)home|source|repo").is_match(label))?
                .1
                .to_owned(),
        )
    };
    survey.homepage = field("Home-page", "urls.Homepage", "url")
        .or_else(|| headers("Project-URL").into_iter().find_map(page));
    survey.licence = headers("License-Expression")
        .pop()
        .or_else(|| Some(at("project.license")?.as_str()?.to_owned()));

    let runtime = DepTypes::BUILD | DepTypes::RUN;
    let interpreter = field("Requires-Python", "requires-python", "python_requires");
    if let Some(versions) = interpreter
        .map(|text| range(&text))
        .filter(|it| !it.is_empty())
        && let Some(need) = survey.need(Kind::Recipe, "python", true)
    {
        (need.versions, need.types) = (versions, runtime);
    }
    let tools = list("build-system.requires");
    let tools = tools
        .unwrap_or_else(|| [vec!["setuptools".into()], setup.values("setup_requires")].concat());
    tools
        .iter()
        .for_each(|text| require(text, DepTypes::BUILD, survey));
    let sources = [
        list("project.dependencies").unwrap_or_default(),
        headers("Requires-Dist"),
        recorded_requirements(tree),
        setup.values("install_requires"),
    ];
    for text in sources
        .iter()
        .find(|texts| !texts.is_empty())
        .into_iter()
        .flatten()
    {
        require(text, runtime, survey);
    }
    survey.need_languages_of(tree);
}

/// `setup.py` and `setup.cfg`.
struct Setup {
    script: String,
    settings: String,
}

impl Setup {
    /// The texts that either gives a key outright.
    fn values(&self, key: &str) -> Vec<String> {
        let call = calls(&self.script, "\"'")
            .filter(|call| call.name == "setup")
            .last();
        let given = call
            .map(|call| arguments(call.inside, "\"'"))
            .unwrap_or_default();
        let value = |text: &'_ str| {
            Some(
                text.strip_prefix(key)?
                    .trim_start()
                    .strip_prefix('=')?
                    .trim()
                    .to_owned(),
            )
        };
        if let Some(literal) = given
            .into_iter()
            .find_map(value)
            .filter(|it| it.starts_with(['"', '\'', '[']))
        {
            return strings(&literal).map(Into::into).collect();
        }
        let mut lines = self.settings.lines();
        let first = lines.find_map(value);
        let rest = lines
            .take_while(|line| line.starts_with([' ', '\t']))
            .map(|line| line.trim().to_owned());
        first
            .into_iter()
            .chain(rest)
            .filter(|line| !line.is_empty())
            .collect()
    }
}

/// What setuptools has noted in a source distribution. A heading there holds a marker or an extra.
fn recorded_requirements(tree: &Tree) -> Vec<String> {
    let is_record =
        |file: &std::path::PathBuf| file.to_string_lossy().ends_with(".egg-info/requires.txt");
    let text = tree
        .files()
        .find(is_record)
        .map(|file| tree.read(file))
        .unwrap_or_default();
    let (mut marker, mut requirements) = (Some(""), Vec::new());
    for line in text.lines().filter(|line| !line.is_empty()) {
        match line.strip_prefix('[') {
            Some(heading) => marker = heading.trim_end_matches(']').strip_prefix(':'),
            None => requirements.extend(marker.map(|marker| format!("{line};{marker}"))),
        }
    }
    requirements
}

/// Notes a requirement such as `numpy>=1.20; python_version < "3.12"`.
fn require(text: &str, types: DepTypes, survey: &mut Survey) {
    let (requirement, marker) = text.split_once(';').unwrap_or((text, ""));
    if let Some(found) = pattern!(r"^\s*([\w.-]+)\s*(?:\[.*?\])?(.*)").captures(requirement)
        && let Some(when) = condition(marker)
        && let Some(need) = survey.need(Kind::Python, &found[1], true)
    {
        (need.versions, need.types, need.when) = (range(&found[2]), types, when);
    }
}

/// The spec that stands for a marker. `None` if it never holds for CPython on Linux, or needs an extra.
fn condition(marker: &str) -> Option<String> {
    marker.split(" or ").find_map(|alternative| {
        let mut limits = Vec::new();
        for found in
            pattern!(r#"([\w.]+)\s*(==|!=|[<>~]=?)\s*["'](.*?)["']"#).captures_iter(alternative)
        {
            let is_ours = matches!(&*found[3].to_lowercase(), "linux" | "posix" | "cpython");
            match &found[1] {
                "extra" => return None,
                "python_version" | "python_full_version" => {
                    limits.push(format!("{}{}", &found[2], &found[3]))
                }
                "platform_machine" => {}
                _ if is_ours != (&found[2] == "==") => return None,
                _ => {}
            }
        }
        match &*range(&limits.join(",")) {
            "" => Some(String::new()),
            "@:2" | "@2.7" => None,
            versions => Some(format!("^python{versions}")),
        }
    })
}

/// The range that holds all that Python's comparisons admit: `@1.2:1` for `>=1.2,<2`.
fn range(comparisons: &str) -> String {
    let (mut low, mut high) = (String::new(), String::new());
    for found in pattern!(r"(===?|!=|[<>~]=?)\s*(\d+(?:\.\d+)*)").captures_iter(comparisons) {
        let number = found[2].to_owned();
        let mut parts: Vec<u64> = number
            .split('.')
            .filter_map(|part| part.parse().ok())
            .collect();
        let join = |parts: &[u64]| Vec::from_iter(parts.iter().map(u64::to_string)).join(".");
        match &found[1] {
            ">=" | ">" => low = number,
            "<=" => high = number,
            "==" | "===" => return format!("@{number}"),
            "~=" => (low, high) = (number, join(&parts[..parts.len().saturating_sub(1)])),
            "<" => {
                while parts.pop_if(|last| *last == 0).is_some() {}
                parts.last_mut().into_iter().for_each(|last| *last -= 1);
                high = join(&parts);
            }
            _ => {}
        }
    }
    // To Python 2.0 is 2, and to a spec it is newer.
    let low = pattern!(r"(\.0)+$").replace(&low, "");
    if low.is_empty() && high.is_empty() {
        String::new()
    } else {
        format!("@{low}:{high}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comparisons_and_markers_become_specs() {
        for (text, expected) in [
            (">=1.2, <2", "@1.2:1"),
            ("<1.5.0,!=1.3", "@:1.4"),
            ("~=2.1.3", "@2.1.3:2.1"),
            ("(==1.4.*)", "@1.4"),
            (">=61.0", "@61:"),
            ("", ""),
        ] {
            assert_eq!(range(text), expected);
        }
        for (marker, expected) in [
            ("python_version < '3.11'", Some("^python@:3.10")),
            ("sys_platform != 'win32' and os_name == 'posix'", Some("")),
            ("platform_system == \"Windows\"", None),
            ("python_version >= '3' and extra == 'docs'", None),
        ] {
            assert_eq!(condition(marker).as_deref(), expected);
        }
    }
}
