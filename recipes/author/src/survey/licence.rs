//! Telling a licence by its file.

use super::Tree;

/// Each licence with phrases that its text has, the more particular first.
const LICENCES: [(&str, &[&str]); 16] = [
    ("Apache-2.0", &["apache license", "version 2 0"]),
    ("MPL-2.0", &["mozilla public license", "2 0"]),
    ("EPL-2.0", &["eclipse public license v 2 0"]),
    ("BSL-1.0", &["boost software license"]),
    ("CC0-1.0", &["cc0 1 0"]),
    ("Artistic-2.0", &["artistic license 2 0"]),
    ("PSF-2.0", &["python software foundation license"]),
    ("Unlicense", &["free and unencumbered software"]),
    (
        "BSD-4-Clause",
        &[
            "redistribution and use in source",
            "all advertising materials",
        ],
    ),
    (
        "BSD-3-Clause",
        &["redistribution and use in source", "endorse or promote"],
    ),
    (
        "BSD-2-Clause",
        &[
            "redistribution and use in source",
            "binary form must reproduce",
        ],
    ),
    (
        "MIT",
        &[
            "permission is hereby granted free of charge",
            "shall be included",
        ],
    ),
    (
        "ISC",
        &[
            "distribute this software for any purpose with or without fee",
            "appear in all copies",
        ],
    ),
    (
        "0BSD",
        &["distribute this software for any purpose with or without fee"],
    ),
    ("Zlib", &["altered source versions must be plainly marked"]),
    ("MIT", &["mit license"]),
];

/// The licences of the files at the top of `tree`, as one SPDX expression.
pub(super) fn of(tree: &Tree) -> Option<String> {
    let names = fs_err::read_dir(&tree.0)
        .ok()?
        .flatten()
        .map(|item| item.file_name());
    let is_licence = pattern!(r"(?i)^(un)?licen[cs]e|^copying|^copyright");
    let mut found: Vec<_> = names
        .filter(|name| is_licence.is_match(&name.to_string_lossy()))
        .filter_map(|name| identify(&tree.read(name), tree))
        .collect();
    found.sort();
    found.dedup();
    // The third LGPL is a supplement to the GPL, and comes with a copy of it.
    if found.iter().any(|name| name.starts_with("LGPL-3")) {
        found.retain(|name| !name.starts_with("GPL-3"));
    }
    (!found.is_empty()).then(|| found.join(" AND "))
}

fn identify(text: &str, tree: &Tree) -> Option<String> {
    let text = words(text);
    let start: String = text.chars().take(600).collect();
    let gnu = pattern!(
        r"gnu (affero |lesser |library )?general public license.{0,70}?version (3|2 1|2)\b"
    );
    if let Some(found) = gnu.captures(&start) {
        let kind = match found.get(1).map(|word| word.as_str()) {
            None => "GPL",
            Some("affero ") => "AGPL",
            Some(_) => "LGPL",
        };
        let version = if &found[2] == "2 1" {
            "2.1".into()
        } else {
            format!("{}.0", &found[2])
        };
        let scope = if allows_later(tree) {
            "or-later"
        } else {
            "only"
        };
        return Some(format!("{kind}-{version}-{scope}"));
    }
    let has_all = |(_, phrases): &&(_, &[&str])| phrases.iter().all(|phrase| text.contains(phrase));
    LICENCES
        .iter()
        .find(has_all)
        .map(|(name, _)| (*name).to_owned())
}

/// The text of a GNU licence does not say whether later versions apply. The sources' notices do.
fn allows_later(tree: &Tree) -> bool {
    let is_code = |file: &std::path::PathBuf| {
        pattern!(r"(?i)(\.(c|h|cc|cpp|f90|py|ac)|readme.*)$").is_match(&file.to_string_lossy())
    };
    tree.files().filter(is_code).take(20).any(|file| {
        let notice = words(&tree.read(file).chars().take(3000).collect::<String>());
        notice.contains("any later version")
            || notice.contains("0 or later")
            || notice.contains("1 or later")
    })
}

/// `text` in small letters, with one space for whatever is between words.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    Vec::from_iter(words.filter(|word| !word.is_empty()))
        .join(" ")
        .to_lowercase()
}
