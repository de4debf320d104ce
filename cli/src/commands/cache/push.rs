//! `hstore cache push`.

use std::{collections::HashMap, sync::Mutex};

use hstore_diagnostic::{Result, bail, diagnostic, ensure};
use hstore_store::{
    Entry, EntryId,
    cache::{Destination, Event, Keys, PushOptions, Pushed},
    format::SecretKey,
};
use indicatif::{BinaryBytes, ProgressBar, ProgressStyle};

use crate::arguments::parse_queries;
use crate::context::Context;
use crate::context::places::{AccessFlags, Kind};
use crate::failure::Usage;
use crate::ui::{Ui, count};

#[derive(clap::Args)]
pub(crate) struct Push {
    /// A directory, an s3:// URL, or the name of a cache
    #[arg(value_name = "URL")]
    cache: String,
    /// Every installed entry that meets one of these is sent
    #[arg(value_name = "SPEC", required_unless_present = "all")]
    specs: Vec<String>,
    /// Send every entry of this store
    #[arg(long, conflicts_with = "specs")]
    all: bool,
    /// The key to sign with, by name or as a file [default: your only key]
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// Send even what the cache seems to have
    #[arg(long)]
    force: bool,
    /// Send even what a recipe forbids passing on, because the cache stays within your licence
    #[arg(long)]
    private: bool,
    #[command(flatten)]
    access: AccessFlags,
}

impl Push {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let (location, access) = Kind::Cache.target(context, &self.cache, &self.access)?;
        let key = self.signing_key(context)?;
        let entries = self.closure(context)?;
        let destination = Destination::open(&location, &access, &*context.network()?)?;
        let options = PushOptions {
            key: &key,
            force: self.force,
            private: self.private,
        };
        let display = Display {
            ui: &context.ui,
            bars: Mutex::default(),
        };
        let outcomes = destination.push_all(
            &entries,
            &options,
            &|event| display.event(event),
            &|entry, pushed| display.finished(entry, pushed),
        )?;
        let sent = outcomes
            .iter()
            .filter(|pushed| matches!(pushed, Pushed::Sent(_)))
            .count();
        let present = outcomes
            .iter()
            .filter(|pushed| **pushed == Pushed::Present)
            .count();
        let summary = format!(
            "{} sent to {location}, {present} already there",
            count(sent, "entry", "entries")
        );
        context.ui.status("Finished", summary);
        Ok(())
    }

    fn signing_key(&self, context: &Context) -> Result<SecretKey> {
        let keys = Keys::in_home(context.home());
        if let Some(name) = &self.key {
            return Ok(keys.secret(name)?);
        }
        match keys.names()?.as_slice() {
            [only] => Ok(keys.secret(only)?),
            [] => bail!(
                "a push must be signed, and you have no key",
                hint = "`hstore key generate NAME` makes one"
            ),
            several => bail!(Usage(diagnostic!(
                "you have several keys: {}",
                several.join(", "),
                hint = "choose one with `--key`"
            ))),
        }
    }

    /// The entries to send, held against collection until the command ends.
    fn closure(&self, context: &Context) -> Result<Vec<Entry>> {
        let store = context.store()?;
        let mut roots = Vec::new();
        if self.all {
            let mut own = store.entries()?;
            own.retain(|entry| entry.store().root() == store.root());
            roots = context.lease()?.hold_survivors(&own)?;
        }
        for spec in parse_queries(&self.specs)? {
            let found = context.hold_installed(&spec)?;
            ensure!(
                !found.is_empty(),
                "nothing installed meets `{spec}`",
                hint = "`hstore realise` builds it, and `hstore list` shows what is there"
            );
            roots.extend(found);
        }
        let mut closure = store.closure(&roots)?;
        // An entry may lie both here and in a store that is used in place.
        let mut seen = std::collections::HashSet::new();
        closure.retain(|entry| seen.insert(entry.hash()));
        Ok(closure)
    }
}

/// A bar for each transfer on a terminal, and a line for each entry everywhere.
struct Display<'a> {
    ui: &'a Ui,
    bars: Mutex<HashMap<EntryId, ProgressBar>>,
}

impl Display<'_> {
    fn bars(&self) -> std::sync::MutexGuard<'_, HashMap<EntryId, ProgressBar>> {
        self.bars
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn event(&self, event: Event) {
        match event {
            Event::Started { entry, size, .. } if self.ui.is_live() => {
                let style = ProgressStyle::with_template(
                    "{prefix:>12.cyan.bold} {msg} {bar:30} {binary_bytes}/{binary_total_bytes}",
                );
                let bar = ProgressBar::new(size).with_style(style.expect("the template is valid"));
                let bar = bar.with_prefix("Pushing").with_message(entry.to_string());
                self.bars().insert(entry, self.ui.bars().add(bar));
            }
            Event::Started { .. } => {}
            Event::Progress { entry, done } => self
                .bars()
                .get(&entry)
                .into_iter()
                .for_each(|bar| bar.set_position(done)),
            Event::Warning(message) => self.ui.warn(message),
        }
    }

    fn finished(&self, entry: &Entry, pushed: Pushed) {
        self.bars()
            .remove(entry.id())
            .inspect(|bar| bar.finish_and_clear());
        match pushed {
            Pushed::Sent(size) => self
                .ui
                .status("Pushed", format!("{entry} ({})", BinaryBytes(size))),
            Pushed::Present => {}
            Pushed::Restricted => {
                return self.ui.warn(diagnostic!(
                    "{entry} is left out, since its recipe forbids passing it on",
                    hint = "if this cache stays within your licence, use `--private`"
                ));
            }
        }
        if let Some(binding) = &entry.record().bound {
            self.ui.warn(format!(
                "{entry} is bound to its store's root, so any other store will build it: `{}` names that root in a form that cannot be rewritten",
                binding.file
            ));
        }
    }
}
