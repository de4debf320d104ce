//! `hstore gc`.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::words::{count, label};
use hstore_spec::EntryHash;
use hstore_store::gc::{self, Garbage};
use serde::Serialize;

use crate::ui::Ui;
use crate::ui::size;

#[derive(Args)]
pub(crate) struct Gc {
    /// List what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// How long other hosts may cache a directory [default: 65 on NFS, 3 on FUSE, else 0]
    #[arg(long, value_name = "SECONDS")]
    wait: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Outcome<'a> {
    dry_run: bool,
    size: u64,
    entries: Vec<Collected<'a>>,
}

#[derive(Serialize)]
struct Collected<'a> {
    name: &'a str,
    version: &'a str,
    hash: EntryHash,
    path: PathBuf,
    size: u64,
}

impl Gc {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let store = session.store()?;
        let garbage = if self.dry_run {
            gc::garbage(&store)?
        } else {
            hstore_ops::gc::collect(session, self.wait.map(Duration::from_secs))?
        };
        let bytes = garbage.iter().map(|garbage| garbage.size).sum();
        if self.json {
            let entries = garbage.iter().map(|Garbage { id, size }| Collected {
                name: id.name(),
                version: id.version(),
                hash: id.hash(),
                path: store.path_of(id),
                size: *size,
            });
            ui.json(&Outcome {
                dry_run: self.dry_run,
                size: bytes,
                entries: entries.collect(),
            })?;
        } else if self.dry_run {
            ui.table(garbage.iter().map(|Garbage { id, size: bytes }| {
                [format!("/{}", id.hash().short()), label(id), size(*bytes)]
            }))?;
        }
        let verb = if self.dry_run { "Would free" } else { "Freed" };
        ui.status(
            verb,
            format!(
                "{} in {}",
                size(bytes),
                count(garbage.len(), "entry", "entries")
            ),
        );
        Ok(())
    }
}
