//! `hstore cache prune`.

use std::{path::PathBuf, time::Duration};

use hstore_diagnostic::Result;
use hstore_ops::{Session, cache, words::count};
use hstore_spec::EntryHash;
use hstore_store::cache::{Dropped, Pruned};
use serde::Serialize;

use crate::arguments::AccessFlags;
use crate::ui::{Ui, size};

const DEFAULT_DAYS: u32 = 30;

#[derive(clap::Args)]
pub(crate) struct Prune {
    /// A directory, an s3:// URL, or the name of a cache
    #[arg(value_name = "URL")]
    cache: String,
    /// Keep all that this lock holds; a project's file or folder stands for its lock
    #[arg(
        long = "lock",
        value_name = "PATH",
        required_unless_present = "older_than"
    )]
    locks: Vec<PathBuf>,
    /// Keep all that was pushed in the last DAYS days [default: 30]
    #[arg(long, value_name = "DAYS")]
    older_than: Option<u32>,
    /// How long an entry stays after it has left the index, for those who are about to fetch it
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    wait: u32,
    /// List what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    access: AccessFlags,
}

#[derive(Serialize)]
struct Outcome<'a> {
    dry_run: bool,
    size: u64,
    kept: usize,
    entries: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    version: Option<&'a str>,
    hash: EntryHash,
    size: u64,
}

impl Prune {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let options = cache::Prune {
            cache: self.cache,
            locks: self.locks,
            days: self.older_than.unwrap_or(DEFAULT_DAYS),
            wait: Duration::from_secs(self.wait.into()),
            dry_run: self.dry_run,
            access: self.access.options(),
        };
        let Pruned { dropped, kept } = cache::prune(session, &options)?;
        let bytes = dropped.iter().map(|entry| entry.size).sum();
        if self.json {
            let entries = dropped.iter().map(|entry| Row {
                name: &entry.name,
                version: entry.version.as_deref(),
                hash: entry.hash,
                size: entry.size,
            });
            ui.json(&Outcome {
                dry_run: self.dry_run,
                size: bytes,
                kept,
                entries: entries.collect(),
            })?;
        } else if self.dry_run {
            let row = |entry: &Dropped| {
                [
                    format!("/{}", entry.hash.short()),
                    label(entry),
                    size(entry.size),
                ]
            };
            ui.table(dropped.iter().map(row))?;
        } else {
            dropped
                .iter()
                .for_each(|entry| ui.status("Deleted", label(entry)));
        }
        let verb = if self.dry_run { "Would free" } else { "Freed" };
        let entries = count(dropped.len(), "entry", "entries");
        ui.status(
            verb,
            format!("{} in {entries}, leaving {kept}", size(bytes)),
        );
        Ok(())
    }
}

fn label(entry: &Dropped) -> String {
    match &entry.version {
        Some(version) => format!("{}@{version}", entry.name),
        None => entry.name.clone(),
    }
}
