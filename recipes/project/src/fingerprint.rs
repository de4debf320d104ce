//! Short digests of the settings that steer a solve, by which a lock knows that it is out of date.
//!
//! They cover the project's own files as written, before any variable is filled in, so they are the
//! same on every machine and under any comments, quotes, order of keys and spelling of `true`.

use std::collections::BTreeMap;

use crate::document::{Kind, Value};

/// The sections that count as a whole. `packages` counts package by package.
const SECTIONS: [&str; 12] = [
    "allow_deprecated",
    "compiler_mixing",
    "compilers",
    "concretization",
    "concretizer",
    "develop",
    "repos",
    "reuse",
    "splice",
    "target",
    "toolchains",
    "unify",
];
const DIGITS: usize = 12;

pub(crate) fn of(file: &Value) -> BTreeMap<String, String> {
    let items = ["roots", "specs"]
        .into_iter()
        .filter_map(|key| file.get(key))
        .flat_map(Value::items);
    let groups: Vec<_> = items.filter(|item| item.get("group").is_some()).collect();
    let layers = [file]
        .into_iter()
        .chain(groups.iter().filter_map(|group| group.get("override")));

    let mut digests: BTreeMap<String, blake3::Hasher> = BTreeMap::new();
    let mut add = |key: String, value: &Value| feed(digests.entry(key).or_default(), value);
    for layer in layers {
        let mut layer = layer.clone();
        if let Some(splices) = take_explicit_splices(&mut layer) {
            add("splice".to_owned(), &splices);
        }
        for (key, value) in SECTIONS
            .into_iter()
            .filter_map(|key| Some((key, layer.get(key)?)))
        {
            add(key.to_owned(), value);
        }
        for package in layer
            .get("packages")
            .and_then(|section| section.entries().ok())
            .unwrap_or_default()
        {
            add(format!("packages.{}", package.key), &package.value);
        }
    }
    for needs in groups.iter().filter_map(|group| group.get("needs")) {
        add("needs".to_owned(), needs);
    }
    digests
        .into_iter()
        .map(|(key, digest)| (key, digest.finalize().to_hex()[..DIGITS].to_owned()))
        .collect()
}

/// They count apart from the rest of `concretizer`, since changing them keeps every choice of a solve.
fn take_explicit_splices(layer: &mut Value) -> Option<Value> {
    let concretizer = layer.get_mut("concretizer")?;
    let splice = concretizer.get_mut("splice")?;
    splice.get("explicit").filter(|list| !list.is_empty())?;
    let explicit = splice.remove("explicit")?.value;
    if splice.is_empty() {
        concretizer.remove("splice");
    }
    if concretizer.is_empty() {
        layer.remove("concretizer");
    }
    Some(explicit)
}

/// One digest for every section that can change what `sync` makes.
pub(crate) fn of_all(file: &Value) -> String {
    let mut sections = file.clone();
    for key in ["auto_sync", "jobs", "mirrors", "mirrors_only", "offline"] {
        sections.remove(key);
    }
    let mut digest = blake3::Hasher::new();
    feed(&mut digest, &sections);
    digest.finalize().to_string()
}

fn feed(digest: &mut blake3::Hasher, value: &Value) {
    match &value.kind {
        Kind::Empty => {}
        Kind::Text(text) => match value.as_flag() {
            Some(flag) => feed_text(digest, &flag.to_string()),
            None => feed_text(digest, text),
        },
        Kind::List(items) => items.iter().for_each(|item| feed(digest, item)),
        Kind::Map(entries) => {
            let sorted: BTreeMap<_, _> = entries
                .iter()
                .map(|entry| (&entry.key, &entry.value))
                .collect();
            for (key, value) in sorted {
                feed_text(digest, key);
                feed(digest, value);
            }
            digest.update(b"}");
        }
    }
}

fn feed_text(digest: &mut blake3::Hasher, text: &str) {
    digest.update(format!("{}:{text}", text.len()).as_bytes());
}
