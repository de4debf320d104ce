//! `hstore gc`.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use hstore_diagnostic::Result;
use hstore_spec::EntryHash;
use hstore_store::{
    disk,
    gc::{self, Event, Garbage},
};
use serde::Serialize;

use crate::context::Context;
use crate::ui::label;
use crate::ui::{count, size};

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
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let store = context.store()?;
        let garbage = if self.dry_run {
            gc::garbage(&store)?
        } else {
            let options = gc::Options {
                cache_lifetime: self.wait.map(Duration::from_secs),
            };
            gc::collect(&store, &options, &|event| report(context, event))?
        };
        for Garbage { id, .. } in garbage.iter().filter(|_| !self.dry_run) {
            disk::remove_file(context.logs().path(id))?;
        }
        let bytes = garbage.iter().map(|garbage| garbage.size).sum();
        if self.json {
            let entries = garbage.iter().map(|Garbage { id, size }| Collected {
                name: id.name(),
                version: id.version(),
                hash: id.hash(),
                path: store.path_of(id),
                size: *size,
            });
            context.ui.json(&Outcome {
                dry_run: self.dry_run,
                size: bytes,
                entries: entries.collect(),
            })?;
        } else if self.dry_run {
            context
                .ui
                .table(garbage.iter().map(|Garbage { id, size: bytes }| {
                    [format!("/{}", id.hash().short()), label(id), size(*bytes)]
                }))?;
        }
        let verb = if self.dry_run { "Would free" } else { "Freed" };
        context.ui.status(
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

fn report(context: &Context, event: Event<'_>) {
    match event {
        Event::Waiting(time) => {
            context.ui.status(
                "Waiting",
                format!(
                    "{} s, until other hosts have seen what is to go",
                    time.as_secs()
                ),
            );
        }
        Event::Deleted(Garbage { id, .. }) => context.ui.status("Deleted", label(id)),
        Event::Stuck(error) => {
            let what = error.to_string();
            context.ui.warn(format!(
                "{} ({}); the next `gc` tries again",
                what.lines().next().unwrap_or_default(),
                error.kind()
            ));
        }
    }
}
