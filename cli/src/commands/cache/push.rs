//! `hstore cache push`.

use std::{collections::HashMap, sync::Mutex};

use hstore_diagnostic::{Result, diagnostic};
use hstore_ops::cache;
use hstore_ops::{Reporter as _, Session};
use hstore_store::{
    Entry, EntryId,
    cache::{Event, Pushed},
};
use indicatif::{BinaryBytes, ProgressBar, ProgressStyle};

use crate::arguments::AccessFlags;
use crate::arguments::parse_queries;
use crate::ui::Ui;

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
    /// Send even what `permissions` or a recipe restricts, because the cache stays within your licence
    #[arg(long)]
    private: bool,
    #[command(flatten)]
    access: AccessFlags,
}

impl Push {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let push = cache::Push {
            cache: self.cache,
            specs: parse_queries(&self.specs)?,
            all: self.all,
            key: self.key,
            force: self.force,
            private: self.private,
            access: self.access.options(),
        };
        let display = Display {
            ui,
            bars: Mutex::default(),
        };
        cache::push(
            session,
            &push,
            &|event| display.event(event),
            &|entry, pushed| display.finished(entry, pushed),
        )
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
            Event::Waiting(_) | Event::Warning(_) => {
                self.ui.report(hstore_ops::Event::Cache(event))
            }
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
            Pushed::Restricted | Pushed::Closed => {
                let reason = match pushed {
                    Pushed::Closed => "not everybody may read it",
                    _ => "its recipe forbids passing it on",
                };
                return self.ui.warn(diagnostic!(
                    "{entry} is left out, since {reason}",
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
