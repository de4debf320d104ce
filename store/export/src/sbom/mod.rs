//! A bill of materials in SPDX 2.3 JSON, from the records of a closure.

mod ingredient;
mod licence;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use data_encoding::HEXLOWER;
use hstore_diagnostic::Result;
use hstore_spec::{Build, DepTypes, EntryHash, Node};
use hstore_store::Entry;
use hstore_store::format::{Origins, splice};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::licence::Unlisted;

const UNKNOWN: &str = "NOASSERTION";
const DOCUMENT: &str = "SPDXRef-DOCUMENT";

/// What a bill describes.
pub struct Subject<'a> {
    /// What it is called.
    pub name: &'a str,
    /// The hashes of what was asked for.
    pub roots: &'a [EntryHash],
    /// Their closure.
    pub entries: &'a [Entry],
    /// The externals among what was asked for, which no record describes.
    pub externals: &'a [Build],
    /// When the bill counts as made, in seconds since 1970.
    pub created: i64,
    /// Today's recipe's licences, for an external, or for an entry that recorded none.
    pub licenses: &'a dyn Fn(&Node) -> Vec<String>,
}

#[derive(Default)]
struct Bill {
    packages: BTreeMap<String, Value>,
    /// Each is a subject, a relation and an object.
    relationships: BTreeSet<(String, &'static str, String)>,
    unlisted: Unlisted,
}

/// The document's text.
pub fn document(subject: &Subject<'_>) -> Result<String> {
    let mut bill = Bill::default();
    let mut entries = Vec::from_iter(subject.entries);
    entries.retain(|entry| !splice::is_bridge(entry.node()));
    entries.sort_by_key(|entry| entry.id());
    for entry in &entries {
        bill.add_entry(entry, subject)?;
    }
    let present = HashSet::from_iter(entries.iter().map(|entry| entry.hash()));
    for entry in &entries {
        bill.add_dependencies(entry, &present, subject);
    }
    for external in subject.externals {
        bill.add_mention(external, subject);
    }
    for &root in subject.roots {
        bill.relate(DOCUMENT, "DESCRIBES", &id_of(root));
    }

    let relationships = bill.relationships.iter().map(|(subject, relation, object)| {
        json!({ "spdxElementId": subject, "relationshipType": relation, "relatedSpdxElement": object })
    });
    let unlisted = (bill.unlisted.0.iter())
        .map(|(id, text)| json!({ "licenseId": id, "name": text, "extractedText": text }));
    let mut document = json!({
        "spdxVersion": "SPDX-2.3",
        "dataLicense": "CC0-1.0",
        "SPDXID": DOCUMENT,
        "name": subject.name,
        "creationInfo": {
            "created": timestamp(subject.created),
            "creators": [concat!("Tool: hstore-", env!("CARGO_PKG_VERSION"))],
        },
        "packages": Vec::from_iter(bill.packages.values()),
        "relationships": Vec::from_iter(relationships),
        "hasExtractedLicensingInfos": Vec::from_iter(unlisted),
    });
    // This is the address that SPDX sets aside for documents that have no site.
    document["documentNamespace"] = json!(format!(
        "https://spdx.org/spdxdocs/{}-{}",
        identifier(subject.name),
        digest(&document)
    ));
    Ok(format!("{document:#}\n"))
}

impl Bill {
    fn add_entry(&mut self, entry: &Entry, subject: &Subject<'_>) -> Result<()> {
        let record = entry.record();
        let origins = entry.origins()?.unwrap_or_else(|| Origins {
            format: Origins::FORMAT,
            licenses: (subject.licenses)(entry.node()),
            homepage: None,
            ingredients: ingredient::in_record(record),
        });
        let id = id_of(entry.hash());
        let mut package = self.package(&record.build, &origins.licenses);
        if let Some(homepage) = origins.homepage.as_deref().filter(|url| is_web(url)) {
            package["homepage"] = json!(homepage);
        }
        for item in &origins.ingredients {
            let (part, described) = ingredient::package(item, entry.node());
            match ingredient::relation(item.kind) {
                ingredient::Relation::Outward(relation) => self.relate(&id, relation, &part),
                ingredient::Relation::Inward(relation) => self.relate(&part, relation, &id),
            }
            if item.kind == hstore_store::format::IngredientKind::Source {
                package["downloadLocation"] = described["downloadLocation"].clone();
            }
            self.packages.insert(part, described);
        }
        self.packages.insert(id, package);
        Ok(())
    }

    fn add_dependencies(&mut self, entry: &Entry, present: &HashSet<EntryHash>, of: &Subject<'_>) {
        let (record, id) = (entry.record(), id_of(entry.hash()));
        let build_of = |hash| record.builds().find(|build| build.hash == hash);
        let mut compiled = &record.build;
        while let Some(earlier) = splice::original_of(compiled).and_then(|it| build_of(it.hash)) {
            // A forged record may have a cycle.
            if !(self.relationships).insert((id.clone(), "VARIANT_OF", id_of(earlier.hash))) {
                break;
            }
            self.add_mention(earlier, of);
            compiled = earlier;
        }
        for link in &record.build.deps {
            if link.types.intersects(DepTypes::RUNTIME) {
                self.relate(&id, "DEPENDS_ON", &id_of(link.hash));
                build_of(link.hash).inspect(|build| self.add_mention(build, of));
            }
        }
        for reference in &record.references {
            if present.contains(&reference.hash()) {
                self.relate(&id, "DEPENDS_ON", &id_of(reference.hash()));
            }
        }
        // What a splice has replaced is among these: its headers were compiled in.
        for link in &compiled.deps {
            let is_needed = (id.clone(), "DEPENDS_ON", id_of(link.hash));
            if !self.relationships.contains(&is_needed) {
                self.relate(&id_of(link.hash), "BUILD_DEPENDENCY_OF", &id);
                build_of(link.hash).inspect(|build| self.add_mention(build, of));
            }
        }
    }

    /// Adds a package that is not in the closure, unless it is known already.
    fn add_mention(&mut self, build: &Build, subject: &Subject<'_>) {
        let id = id_of(build.hash);
        if !self.packages.contains_key(&id) {
            let mut package = self.package(build, &(subject.licenses)(&build.node));
            package["comment"] = json!(match &build.node.external {
                Some(external) => format!("External, in {}", external.prefix.display()),
                None => "Not included: it served only to make another package".into(),
            });
            self.packages.insert(id, package);
        }
    }

    fn package(&mut self, build: &Build, licenses: &[String]) -> Value {
        let node = &build.node;
        let url = ingredient::purl("generic", &node.name, node.version.as_str());
        let declared = self.unlisted.expression(licenses);
        let mut package = blank(&id_of(build.hash), &node.name);
        package["versionInfo"] = json!(node.version.as_str());
        package["licenseDeclared"] = json!(declared.as_deref().unwrap_or(UNKNOWN));
        package["sourceInfo"] = json!(format!("{} /{}", node.to_spec(), build.hash));
        package["externalRefs"] = url;
        package
    }

    fn relate(&mut self, subject: &str, relation: &'static str, object: &str) {
        (self.relationships).insert((subject.into(), relation, object.into()));
    }
}

/// A package of which nothing is known but its name.
fn blank(id: &str, name: &str) -> Value {
    json!({
        "SPDXID": id,
        "name": name,
        "downloadLocation": UNKNOWN,
        "filesAnalyzed": false,
        "licenseConcluded": UNKNOWN,
        "licenseDeclared": UNKNOWN,
        "copyrightText": UNKNOWN,
    })
}

fn id_of(hash: EntryHash) -> String {
    format!("SPDXRef-Package-{hash}")
}

fn digest(value: &Value) -> String {
    HEXLOWER.encode(&Sha256::digest(value.to_string())[..16])
}

/// `text` with only the characters that an identifier may have.
fn identifier(text: &str) -> String {
    text.replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-")
}

/// Whether an address is one that SPDX takes: on the web, under a name that has a domain.
fn is_web(url: &str) -> bool {
    let rest = ["https://", "http://", "ftp://"].map(|scheme| url.strip_prefix(scheme));
    let host = rest
        .into_iter()
        .flatten()
        .flat_map(|it| it.split(['/', ':']))
        .next();
    let domain = host.and_then(|host| host.rsplit_once('.'));
    !url.contains(char::is_whitespace)
        && domain
            .is_some_and(|(_, end)| end.len() > 1 && end.chars().all(|it| it.is_ascii_alphabetic()))
}

pub(crate) fn timestamp(seconds: i64) -> String {
    let time = jiff::Timestamp::from_second(seconds).unwrap_or_default();
    time.to_string()
}
