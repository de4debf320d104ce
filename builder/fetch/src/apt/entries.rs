//! The machine's apt sources, rewritten to ask for source packages.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

/// Names under which a distribution's own archive goes, beside its code name.
const SUITE_ALIASES: [&str; 5] = ["oldstable", "stable", "testing", "unstable", "sid"];

/// One suite of one archive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    uri: String,
    suite: String,
    components: String,
    /// What says whom apt trusts, as names and values of deb822 fields.
    trust: Vec<(&'static str, String)>,
}

/// The entries of the distribution itself, and of the same archive for each of `extra_suites`.
/// Third parties' archives rarely hold upstream sources, and are often dead.
pub(super) fn select(
    files: &[PathBuf],
    codename: &str,
    extra_suites: &[String],
) -> BTreeSet<Entry> {
    let mut entries: Vec<Entry> = files.iter().flat_map(|file| read(file)).collect();
    entries.retain(|entry| {
        let release = entry.suite.split(['-', '/']).next().unwrap_or_default();
        let has_main = entry
            .components
            .split(' ')
            .any(|name| name == "main" || name == "universe");
        has_main && (release == codename || SUITE_ALIASES.contains(&release) && is_debian(entry))
    });
    let main = entries
        .iter()
        .find(|entry| !entry.suite.contains(['-', '/']))
        .cloned();
    for suite in extra_suites {
        entries.extend(main.clone().map(|main| Entry {
            suite: suite.clone(),
            ..main
        }));
    }
    entries.into_iter().collect()
}

/// Many vendors call their only suite `stable`.
fn is_debian(entry: &Entry) -> bool {
    entry.uri.contains("debian")
}

fn read(file: &Path) -> Vec<Entry> {
    let text = fs_err::read_to_string(file).unwrap_or_default();
    match file.extension().and_then(|extension| extension.to_str()) {
        Some("list") => text.lines().filter_map(parse_line).collect(),
        Some("sources") => parse_stanzas(&text),
        _ => Vec::new(),
    }
}

/// `deb [option=value] URI SUITE COMPONENT...`
pub(super) fn parse_line(line: &str) -> Option<Entry> {
    let line = line.split('#').next()?.trim();
    let rest = line
        .strip_prefix("deb-src")
        .or_else(|| line.strip_prefix("deb"))?
        .trim_start();
    let (options, rest) = match rest.strip_prefix('[') {
        Some(rest) => rest.split_once(']')?,
        None => ("", rest),
    };
    let options: Vec<_> = options
        .split_whitespace()
        .filter_map(|option| option.split_once('='))
        .collect();
    let mut words = rest.split_whitespace();
    Some(Entry {
        uri: words.next()?.to_owned(),
        suite: words.next()?.to_owned(),
        components: words.collect::<Vec<_>>().join(" "),
        trust: trust(|name| {
            Some(
                options
                    .iter()
                    .find(|option| option.0 == name)?
                    .1
                    .replace(',', " "),
            )
        }),
    })
}

pub(super) fn parse_stanzas(text: &str) -> Vec<Entry> {
    let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let mut entries = Vec::new();
    for stanza in lines.split(|line| line.trim().is_empty()) {
        let words = |name| -> Vec<String> {
            let value = field(stanza, name).unwrap_or_default();
            value.split_whitespace().map(str::to_owned).collect()
        };
        if matches!(field(stanza, "enabled").as_deref(), Some("no" | "false")) {
            continue;
        }
        for uri in words("uris") {
            entries.extend(words("suites").into_iter().map(|suite| Entry {
                uri: uri.clone(),
                suite,
                components: words("components").join(" "),
                trust: trust(|name| field(stanza, name)),
            }));
        }
    }
    entries
}

/// A field's value, with its continuation lines.
fn field(stanza: &[&str], name: &str) -> Option<String> {
    stanza.iter().enumerate().find_map(|(position, line)| {
        let (_, first) = line
            .split_once(':')
            .filter(|(key, _)| key.eq_ignore_ascii_case(name))?;
        let rest = stanza[position + 1..]
            .iter()
            .take_while(|line| line.starts_with([' ', '\t']));
        Some(rest.fold(first.trim().to_owned(), |value, line| {
            format!("{value}\n{line}")
        }))
    })
}

fn trust(lookup: impl Fn(&str) -> Option<String>) -> Vec<(&'static str, String)> {
    let names = ["signed-by", "trusted"].into_iter();
    names
        .filter_map(|name| Some((name, lookup(name)?)))
        .collect()
}

/// A deb822 stanza, with the blank line that ends it.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Types: deb-src\nURIs: {}\nSuites: {}",
            self.uri, self.suite
        )?;
        writeln!(f, "Components: {}", self.components)?;
        for (name, value) in &self.trust {
            writeln!(f, "{name}: {value}")?;
        }
        writeln!(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_syntaxes_give_the_distributions_own_suites() {
        let directory = tempfile::tempdir().unwrap();
        let files = [
            (
                "a.list",
                "# deb http://old.test/ pine main\n\
                deb [arch=amd64 signed-by=/a.gpg] http://os.test/ pine main contrib # note\n\
                deb-src [ signed-by=/a.gpg ] http://os.test/ pine main contrib\n\
                deb http://vendor.test/ stable main\n",
            ),
            (
                "b.sources",
                "Types: deb\r\n# note\r\nURIs: http://fixes.test/\r\n\
                Suites: pine-security\r\nComponents: main\r\nTrusted: yes\r\n\r\n\
                Enabled: no\r\nURIs: http://off.test/\r\nSuites: pine\r\nComponents: main\r\n",
            ),
            ("c.list.disabled", "deb http://disabled.test/ pine main\n"),
        ]
        .map(|(name, text)| {
            fs_err::write(directory.path().join(name), text).unwrap();
            directory.path().join(name)
        });
        let entries = select(&files, "pine", &["oak".into()]);
        insta::assert_snapshot!(entries.iter().map(Entry::to_string).collect::<String>(), @r"
        Types: deb-src
        URIs: http://fixes.test/
        Suites: pine-security
        Components: main
        trusted: yes

        Types: deb-src
        URIs: http://os.test/
        Suites: oak
        Components: main contrib
        signed-by: /a.gpg

        Types: deb-src
        URIs: http://os.test/
        Suites: pine
        Components: main contrib
        signed-by: /a.gpg
        ");
    }
}
