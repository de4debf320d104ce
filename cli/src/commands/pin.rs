//! `hstore pin`.

use std::path::PathBuf;

use clap::Subcommand;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::pins;
use hstore_spec::EntryHash;
use serde::Serialize;

use crate::arguments::parse_queries;
use crate::ui::Ui;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the pinned entries
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Pin installed entries
    Add {
        /// A spec that one installed entry meets, its /hash, or its path
        #[arg(value_name = "SPEC", required = true)]
        specs: Vec<String>,
    },
    /// Let `gc` collect entries that nothing else needs
    Remove {
        /// Unpin every entry that meets this spec, /hash or path
        #[arg(value_name = "SPEC", required_unless_present = "all")]
        specs: Vec<String>,
        /// Remove every pin
        #[arg(long, conflicts_with = "specs")]
        all: bool,
    },
}

#[derive(Serialize)]
struct Pinned<'a> {
    name: &'a str,
    version: &'a str,
    hash: EntryHash,
    /// None if the entry is missing.
    path: Option<PathBuf>,
}

impl Command {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        match self {
            Self::List { json } => list(session, ui, json),
            Self::Add { specs } => pins::add(session, &parse_queries(&specs)?),
            Self::Remove { specs, all } => pins::remove(session, &parse_queries(&specs)?, all),
        }
    }
}

fn list(session: &Session, ui: &Ui, json: bool) -> Result<()> {
    let store = session.store()?;
    let pins = store.pins()?;
    let describe = |id| -> Result<Pinned<'_>> {
        let path = store.locate(id)?.map(|entry| entry.path().to_owned());
        Ok(Pinned {
            name: id.name(),
            version: id.version(),
            hash: id.hash(),
            path,
        })
    };
    let pinned = pins.iter().map(describe).collect::<Result<Vec<_>>>()?;
    if json {
        return ui.json(&pinned);
    }
    ui.table(pinned.iter().map(|pin| {
        let place = pin.path.as_ref().map_or("missing".into(), |path| {
            store.shorten(&path.to_string_lossy())
        });
        [
            format!("/{}", pin.hash.short()),
            format!("{}@{}", pin.name, pin.version),
            place,
        ]
    }))
}
