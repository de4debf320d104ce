//! What the libraries report, in plain lines.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::PoisonError;

use console::Color;
use hstore_builder::{plan::Plan, source};
use hstore_ops::forecast::Forecast;
use hstore_ops::{Event, Reporter, WorkReporter};
use hstore_store::cache;
use indicatif::{ProgressBar, ProgressStyle};

use super::{Ui, echo, progress::WorkProgress, size, tree};
use indicatif::ProgressDrawTarget;

/// Fewer recipes than this are done before anyone would wonder.
const NOTICEABLE: usize = 200;
/// The same for the roots of a project.
const NOTICEABLE_ROOTS: usize = 25;

impl Reporter for Ui {
    fn report(&self, event: Event<'_>) {
        match event {
            Event::Status(verb, subject) => self.status(verb, subject),
            Event::Note(note) => self.note(note),
            Event::Warning(warning) => self.warn(warning),
            Event::Hint(hint) => self.hint(hint),
            Event::Error(error) => self.error(error),
            Event::Index(event) => self.index_event(event),
            Event::Solving { total, .. } if total < NOTICEABLE_ROOTS => {}
            Event::Solving { done, total } => {
                self.count("Solving", format_args!("{total} roots"), done, total);
            }
            Event::Preview(plan, forecast) => tree::list_work(self, plan, &forecast),
            Event::Source(event) => self.source_event(event),
            Event::Cache(event) => self.cache_event(event),
            Event::Interrupted => {
                echo::restore();
                let _ = self.bars.clear();
                self.bars.set_draw_target(ProgressDrawTarget::hidden());
                self.labelled(
                    "error",
                    Color::Red,
                    "interrupted; what had finished is kept",
                );
            }
        }
    }

    fn is_verbose(&self) -> bool {
        self.verbose
    }

    fn is_watched(&self) -> bool {
        self.is_live()
    }

    fn confirm(&self, question: &str) -> bool {
        if !self.is_live() || !io::stdin().is_terminal() {
            return false;
        }
        let mut answer = String::new();
        let asked = self.bars.suspend(|| {
            write!(io::stderr(), "{question} [y/N] ")?;
            io::stdin().read_line(&mut answer)
        });
        asked.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    fn start_work<'a>(
        &'a self,
        plan: &'a Plan,
        forecast: Forecast,
        steps: usize,
    ) -> WorkReporter<'a> {
        let progress = WorkProgress::new(self, plan, forecast, steps);
        Box::new(move |event| progress.report(event))
    }
}

impl Ui {
    /// Shows an event of a substitution in a plain line.
    fn cache_event(&self, event: cache::Event) {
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
            cache::Event::Waiting(host) => {
                self.status("Waiting", format!("for a prune of the cache, on {host}"));
            }
            cache::Event::Warning(message) => self.warn(message),
        }
    }

    /// Shows an event of the sources in a plain line.
    fn source_event(&self, event: source::Event) {
        match event {
            source::Event::Indexing => self.status("Indexing", "the sources that apt can deliver"),
            source::Event::Started {
                source, address, ..
            } => self.status("Fetching", format!("{source} from {address}")),
            source::Event::Downloading { lock, tool } => self.status(
                "Fetching",
                format_args!("the packages in {lock}, with {}", tool.program()),
            ),
            source::Event::Progress { .. } => {}
            source::Event::Warning(message) => self.warn(message),
        }
    }

    /// Shows that a repository is being indexed.
    fn index_event(&self, event: hstore_loader::Event) {
        use hstore_loader::Event;
        match event {
            Event::Waiting(namespace) => self.status(
                "Waiting",
                format_args!("for another hstore to index {namespace}"),
            ),
            Event::RepairedRuntime => self.status("Repaired", "hstore's Python package"),
            Event::Indexing { total, .. } if total < NOTICEABLE => {}
            Event::Indexing {
                namespace,
                done,
                total,
            } => {
                let subject = format_args!("{total} recipes of {namespace}");
                self.count("Indexing", subject, done, total);
            }
        }
    }

    /// Announces some work when none of it is done, and shows a bar until all is.
    fn count(&self, verb: &'static str, subject: impl Display, done: usize, total: usize) {
        let mut bars = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = bars.entry(verb).or_insert_with(|| {
            self.status(verb, subject);
            let style = ProgressStyle::with_template("             [{bar:40}] {pos}/{len}");
            let style = style.expect("the template is valid").progress_chars("=> ");
            self.bars()
                .add(ProgressBar::new(total as u64).with_style(style))
        });
        bar.set_position(done as u64);
        if done == total {
            bar.finish_and_clear();
            bars.remove(verb);
        }
    }
}
