//! What the libraries report, in plain lines.

use std::sync::{Mutex, PoisonError};

use hstore_builder::source;
use hstore_loader::Event;
use hstore_store::cache;
use indicatif::{ProgressBar, ProgressStyle};

use super::{Ui, size};

/// Fewer recipes than this are done before anyone would wonder.
const NOTICEABLE: usize = 200;

impl Ui {
    /// Shows an event of a substitution in a plain line.
    pub(crate) fn cache_event(&self, event: cache::Event) {
        match event {
            cache::Event::Started {
                entry,
                cache,
                size: bytes,
            } => {
                self.status(
                    "Fetching",
                    format!("{entry} from `{cache}` ({})", size(bytes)),
                );
            }
            cache::Event::Progress { .. } => {}
            cache::Event::Warning(message) => self.warn(message),
        }
    }

    /// Shows an event of the sources in a plain line.
    pub(crate) fn source_event(&self, event: source::Event) {
        match event {
            source::Event::Indexing => self.status("Indexing", "the sources that apt can deliver"),
            source::Event::Started {
                source, address, ..
            } => self.status("Fetching", format!("{source} from {address}")),
            source::Event::Progress { .. } => {}
            source::Event::Warning(message) => self.warn(message),
        }
    }

    /// Shows that a repository is being indexed.
    pub(crate) fn indexing_reporter(&self) -> impl Fn(Event) + Send + Sync + use<> {
        let ui = self.clone();
        let shown = Mutex::new(ProgressBar::hidden());
        move |event| match event {
            Event::Waiting(namespace) => ui.status(
                "Waiting",
                format_args!("for another hstore to index {namespace}"),
            ),
            Event::Indexing { total, .. } if total < NOTICEABLE => {}
            Event::Indexing {
                namespace,
                done,
                total,
            } => {
                let mut bar = shown.lock().unwrap_or_else(PoisonError::into_inner);
                if done == 0 {
                    ui.status("Indexing", format_args!("{total} recipes of {namespace}"));
                    let style = ProgressStyle::with_template("             [{bar:40}] {pos}/{len}");
                    let style = style.expect("the template is valid").progress_chars("=> ");
                    *bar = ui
                        .bars()
                        .add(ProgressBar::new(total as u64).with_style(style));
                }
                bar.set_position(done as u64);
                if done == total {
                    bar.finish_and_clear();
                }
            }
        }
    }
}
