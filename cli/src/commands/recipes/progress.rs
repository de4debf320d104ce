//! Showing that a repository is being indexed.

use std::sync::{Mutex, PoisonError};

use hstore_loader::Event;
use indicatif::{ProgressBar, ProgressStyle};

use crate::ui::Ui;

/// Fewer recipes than this are done before anyone would wonder.
const NOTICEABLE: usize = 200;

pub(super) fn reporter(ui: Ui) -> impl Fn(Event) + Send + Sync {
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
