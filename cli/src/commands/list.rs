//! `hstore list`.

use std::{collections::HashSet, path::PathBuf};

use clap::Args;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::query;
use hstore_spec::{EntryHash, Name, Spec, Version};
use hstore_store::{Entry, EntryId, Store, format::Foreign};
use serde::Serialize;

use crate::arguments::parse_queries;
use crate::json::NodeJson;
use crate::ui::toolchain::{Differences, Toolchain};
use crate::ui::{Ui, size};

#[derive(Args)]
pub(crate) struct List {
    /// List only the entries that meet one of these specs
    #[arg(value_name = "SPEC")]
    specs: Vec<String>,
    /// Show each entry's path, and not its size and variants
    #[arg(long)]
    paths: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What is shown of an entry. A record holds a whole graph, so records are not all kept at once.
#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    node: NodeJson,
    hash: EntryHash,
    path: PathBuf,
    size: u64,
    pinned: bool,
    upstream: bool,
    relocatable: bool,
    tier: String,
    references: Vec<EntryHash>,
    #[serde(skip)]
    choices: String,
    #[serde(skip)]
    toolchain: Toolchain,
}

impl List {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let store = session.store()?;
        let pins: HashSet<_> = store.pins()?.iter().map(EntryId::hash).collect();
        let describe = |entry| Listed::new(&entry, &store, &pins);
        let mut listed = Vec::new();
        if self.specs.is_empty() {
            for name in store.names()? {
                listed.extend(store.builds(&name)?.into_iter().map(describe));
            }
        }
        for spec in parse_queries(&self.specs)? {
            listed.extend(query::installed(session, &spec)?.into_iter().map(describe));
        }
        listed.sort_by(|first, second| first.order().cmp(&second.order()));
        listed.dedup_by_key(|listed| listed.hash);
        if self.json {
            return ui.json(&listed);
        }
        let differences = Differences::among(listed.iter().map(|listed| &listed.toolchain));
        if self.paths {
            return ui.table(listed.iter().map(|listed| {
                let [hash, name] = listed.title();
                [
                    hash,
                    name,
                    listed.marks(),
                    store.shorten(&listed.path.to_string_lossy()),
                ]
            }));
        }
        ui.table(listed.iter().map(|listed| {
            let [hash, name] = listed.title();
            let details = listed.toolchain.after(&listed.choices, differences);
            [hash, name, size(listed.size), listed.marks(), details]
        }))
    }
}

impl Listed {
    fn new(entry: &Entry, store: &Store, pins: &HashSet<EntryHash>) -> Self {
        let (node, record) = (entry.node(), entry.record());
        let Spec {
            mut variants,
            flags,
            ..
        } = node.to_spec();
        variants.retain(|variant| variant.name != "build_system");
        Self {
            node: node.into(),
            hash: entry.hash(),
            path: entry.path().to_owned(),

            size: record.size,
            pinned: pins.contains(&entry.hash()),
            upstream: entry.store().root() != store.root(),
            relocatable: record.bound.is_none(),
            tier: record.provenance.tier.clone(),
            references: record.references.iter().map(EntryId::hash).collect(),
            choices: Spec {
                variants,
                flags,
                ..Spec::default()
            }
            .to_string(),
            toolchain: Toolchain::of_entry(entry),
        }
    }

    fn title(&self) -> [String; 2] {
        let NodeJson { name, version, .. } = &self.node;
        [
            format!("/{}", self.hash.short()),
            format!("{name}@{version}"),
        ]
    }

    fn order(&self) -> (&Name, &Version, EntryHash) {
        (&self.node.name, &self.node.version, self.hash)
    }

    fn marks(&self) -> String {
        let marks = [
            (self.pinned, "pinned"),
            (self.upstream, "upstream"),
            (self.tier == Foreign::TIER, "spack"),
            (!self.relocatable, "bound"),
        ];
        marks
            .into_iter()
            .filter_map(|(on, mark)| on.then_some(mark))
            .collect::<Vec<_>>()
            .join(",")
    }
}
