//! Looking into the store, and keeping it in order.

mod gc;
mod list;
mod pin;
mod repair;
mod verify;

use std::sync::Arc;

use anyhow::Result;
use clap::Subcommand;
use hstore_spec::Spec;
use hstore_store::{Entry, Lease, Store};

use crate::{context::Context, failure::Usage};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the installed entries
    List(list::List),
    /// Delete the entries that no pin, generation or running command needs
    Gc(gc::Gc),
    /// Keep entries from being collected
    #[command(subcommand)]
    Pin(pin::Pin),
    /// Check entries and generations against their records
    Verify(verify::Verify),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List(command) => command.run(context),
            Self::Gc(command) => command.run(context),
            Self::Pin(command) => command.run(context),
            Self::Verify(command) => command.run(context),
        }
    }
}

impl Context {
    /// The home's store. Opening it writes nothing.
    pub(crate) fn store(&self) -> Result<Store> {
        let open = || {
            let flush = self.settings.switch("flush").unwrap_or(true);
            Ok(Store::open(self.home())?
                .with_flush(flush)
                .with_upstreams(self.upstreams()?))
        };
        self.component(open).map(Arc::unwrap_or_clone)
    }

    /// This command's lease. What it holds is safe from collection until the command ends.
    pub(crate) fn lease(&self) -> Result<Lease> {
        self.component(|| Ok(self.store()?.lease()?))
            .map(Arc::unwrap_or_clone)
    }

    /// The installed entries that meet a spec, which may be just `/hash`.
    pub(crate) fn installed(&self, spec: &Spec) -> Result<Vec<Entry>> {
        let store = self.store()?;
        let mut entries = match (&spec.hash, &spec.name) {
            (Some(start), _) => store.find(start)?,
            (None, Some(name)) => store.builds(name)?,
            (None, None) => Vec::new(),
        };
        // Any entry may provide a virtual, or meet a spec with no name.
        if entries.is_empty() && spec.hash.is_none() {
            entries = store.entries()?;
        }
        entries.retain(|entry| satisfies(entry, spec));
        Ok(entries)
    }

    /// The specs in `words`, for a command that only looks things up. A store path is its hash.
    pub(crate) fn parse_queries(&self, words: &[String]) -> Result<Vec<Spec>> {
        let words: Vec<_> = words
            .iter()
            .map(|word| hash_of_path(word).unwrap_or(word.clone()))
            .collect();
        let (hashes, rest): (Vec<_>, Vec<_>) =
            words.into_iter().partition(|word| word.starts_with('/'));
        let texts = hashes
            .into_iter()
            .chain([hstore_spec::join_arguments(&rest)]);
        let parse =
            |text: String| Spec::parse_many(&text).map_err(|error| Usage(error.to_string()));
        Ok(texts
            .filter(|text| !text.is_empty())
            .map(parse)
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }
}

fn satisfies(entry: &Entry, spec: &Spec) -> bool {
    entry.node().satisfies(spec)
        && entry
            .record()
            .graph()
            .is_ok_and(|graph| graph.satisfies(0, spec))
}

/// `/hash`, if `word` is the path of an entry in any form.
fn hash_of_path(word: &str) -> Option<String> {
    let (hash, _) = word
        .trim_end_matches('/')
        .rsplit_once('/')?
        .1
        .split_once('-')?;
    Some(format!("/{}", hash.parse::<hstore_spec::EntryHash>().ok()?))
}

/// A number of bytes as people read it.
pub(crate) fn size(bytes: u64) -> String {
    indicatif::BinaryBytes(bytes).to_string()
}

/// `1 entry` or `3 entries`.
pub(crate) fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
