//! `hstore list`.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
};

use anyhow::Result;
use clap::Args;
use hstore_spec::{EntryHash, Name, Spec, Value, Version};
use hstore_store::{Entry, EntryId};
use serde::Serialize;

use crate::context::Context;

#[derive(Args)]
pub(crate) struct List {
    /// List only the entries that meet one of these specs
    #[arg(value_name = "SPEC")]
    specs: Vec<String>,
    /// Show each entry's path, and not its variants
    #[arg(long)]
    paths: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    version: &'a Version,
    hash: EntryHash,
    path: &'a Path,
    variants: &'a BTreeMap<Name, Value>,
    target: &'a str,
    size: u64,
    pinned: bool,
    upstream: bool,
    relocatable: bool,
    tier: &'a str,
    references: Vec<EntryHash>,
}

impl List {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let store = context.store()?;
        let entries = self.entries(context)?;
        let pins: HashSet<_> = store.pins()?.iter().map(EntryId::hash).collect();
        let listed = entries.iter().map(|entry| {
            let (node, record) = (entry.node(), entry.record());
            Listed {
                name: &node.name,
                version: &node.version,
                hash: entry.hash(),
                path: entry.path(),
                variants: &node.variants,
                target: &node.target,
                size: record.size,
                pinned: pins.contains(&entry.hash()),
                upstream: entry.store().root() != store.root(),
                relocatable: record.bound.is_none(),
                tier: &record.provenance.tier,
                references: record.references.iter().map(EntryId::hash).collect(),
            }
        });
        if self.json {
            return context.ui.json(&listed.collect::<Vec<_>>());
        }
        context
            .ui
            .table(listed.zip(&entries).map(|(listed, entry)| {
                let marks = [
                    (listed.pinned, "pinned"),
                    (listed.upstream, "upstream"),
                    (!listed.relocatable, "bound"),
                ];
                let marks: Vec<_> = marks
                    .into_iter()
                    .filter(|(on, _)| *on)
                    .map(|(_, mark)| mark)
                    .collect();
                let details = if self.paths {
                    store.shorten(&listed.path.to_string_lossy())
                } else {
                    let Spec {
                        variants, flags, ..
                    } = entry.node().to_spec();
                    Spec {
                        variants,
                        flags,
                        ..Spec::default()
                    }
                    .to_string()
                };
                [
                    format!("/{}", listed.hash.short()),
                    entry.node().to_string(),
                    marks.join(","),
                    details,
                ]
            }))
    }

    fn entries(&self, context: &Context) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        if self.specs.is_empty() {
            entries = context.store()?.entries()?;
        }
        for spec in context.parse_queries(&self.specs)? {
            entries.extend(context.installed(&spec)?);
        }
        entries.sort_by(|first, second| order(first).cmp(&order(second)));
        entries.dedup();
        Ok(entries)
    }
}

fn order(entry: &Entry) -> (&Name, &Version, EntryHash) {
    (&entry.node().name, &entry.node().version, entry.hash())
}
