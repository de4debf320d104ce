//! Sources, patches and locked packages, each as a package of the bill.

use hstore_spec::Node;
use hstore_store::Record;
use hstore_store::format::{Ingredient, IngredientKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{blank, digest, is_web};

/// What a package URL has to escape.
const RESERVED: &AsciiSet = &(NON_ALPHANUMERIC.remove(b'-').remove(b'.'))
    .remove(b'_')
    .remove(b'~')
    .remove(b'/');

/// Each hash function, by the number of its digits.
const ALGORITHMS: [(usize, &str); 6] = [
    (32, "MD5"),
    (40, "SHA1"),
    (56, "SHA224"),
    (64, "SHA256"),
    (96, "SHA384"),
    (128, "SHA512"),
];

/// How a build and an ingredient are related.
pub(super) enum Relation {
    /// The build is the subject.
    Outward(&'static str),
    /// The ingredient is.
    Inward(&'static str),
}

pub(super) fn relation(kind: IngredientKind) -> Relation {
    match kind {
        IngredientKind::Source | IngredientKind::Resource => Relation::Outward("GENERATED_FROM"),
        IngredientKind::Patch => Relation::Inward("PATCH_APPLIED"),
        IngredientKind::Crate | IngredientKind::GoModule | IngredientKind::NpmPackage => {
            Relation::Outward("CONTAINS")
        }
    }
}

/// The identifier and the description. What several builds share is listed once.
pub(super) fn package(item: &Ingredient, owner: &Node) -> (String, Value) {
    let (purpose, ecosystem) = match item.kind {
        IngredientKind::Source | IngredientKind::Resource => ("SOURCE", None),
        IngredientKind::Patch => ("FILE", None),
        IngredientKind::Crate => ("LIBRARY", Some("cargo")),
        IngredientKind::GoModule => ("LIBRARY", Some("golang")),
        IngredientKind::NpmPackage => ("LIBRARY", Some("npm")),
    };
    let mut package = blank("", &item.name);
    package["primaryPackagePurpose"] = json!(purpose);
    if item.kind == IngredientKind::Source {
        package["name"] = json!(format!("{}-source", item.name));
        package["versionInfo"] = json!(owner.version.as_str());
    }
    if let Some(version) = &item.version {
        package["versionInfo"] = json!(version);
        if let Some(ecosystem) = ecosystem {
            package["externalRefs"] = purl(ecosystem, &item.name, version);
        }
    }
    if let Some(sum) = &item.checksum
        && let Some((_, algorithm)) = ALGORITHMS.iter().find(|(digits, _)| *digits == sum.len())
    {
        package["checksums"] = json!([{ "algorithm": algorithm, "checksumValue": sum }]);
    }
    let url = item.url.as_deref();
    if let Some(url) = url.filter(|url| is_web(url)) {
        package["downloadLocation"] = json!(match &item.commit {
            Some(commit) => format!("git+{url}@{commit}"),
            None => url.to_owned(),
        });
    }
    let facts = [
        url.filter(|url| !is_web(url))
            .map(|url| format!("from {url}")),
        item.commit
            .as_ref()
            .map(|commit| format!("git commit {commit}")),
        item.go_sum.as_deref().and_then(go_sum),
    ];
    let facts = Vec::from_iter(facts.into_iter().flatten());
    if !facts.is_empty() {
        package["sourceInfo"] = json!(facts.join(", "));
    }
    let id = format!("SPDXRef-Part-{}", digest(&package));
    package["SPDXID"] = json!(id);
    (id, package)
}

/// The sum as `go.sum` spells it.
fn go_sum(digits: &str) -> Option<String> {
    let bytes = data_encoding::HEXLOWER.decode(digits.as_bytes()).ok()?;
    Some(format!("h1:{}", data_encoding::BASE64.encode(&bytes)))
}

/// The references of a package that scanners know by this package URL.
pub(super) fn purl(ecosystem: &str, name: &str, version: &str) -> Value {
    let [name, version] = [name, version].map(|text| utf8_percent_encode(text, RESERVED));
    json!([{
        "referenceCategory": "PACKAGE-MANAGER",
        "referenceType": "purl",
        "referenceLocator": format!("pkg:{ecosystem}/{name}@{version}"),
    }])
}

/// What the hash of an entry tells of its ingredients, for one that recorded no more.
pub(super) fn in_record(record: &Record) -> Vec<Ingredient> {
    let ingredient = |(label, described): (&String, &String)| {
        let own = &record.build.node.name;
        let mut item = match label.split(' ').next()? {
            "source" | "local" => Ingredient::new(IngredientKind::Source, own),
            "resource" => Ingredient::new(IngredientKind::Resource, &format!("{own} {label}")),
            "patch" => Ingredient::new(IngredientKind::Patch, &format!("{own} {label}")),
            _ => return None,
        };
        let first = described.split([' ', ',']).next()?;
        if !label.starts_with("local") && first.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            // No recipe pins a file by SHA-1, which has as many digits as a commit.
            let is_commit = first.len() == 40;
            *(if is_commit {
                &mut item.commit
            } else {
                &mut item.checksum
            }) = Some(first.into());
        }
        Some(item)
    };
    record
        .inputs
        .sources
        .iter()
        .filter_map(ingredient)
        .collect()
}
