//! The terminal. Results go to stdout; progress and messages go to stderr.

mod echo;
mod events;
pub(crate) mod picture;
mod progress;
pub(crate) mod toolchain;
pub(crate) mod tree;

use std::{
    collections::HashMap,
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::{Arc, Mutex},
    time::Duration,
};

use console::{Color, style};
use hstore_builder::schedule;
use hstore_diagnostic::{Diagnostic, Error, Hint, Result};
use hstore_ops::forecast::Estimate;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget};
use serde::Serialize;

/// Whoever read stdout has stopped.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub(crate) struct OutputClosed;

impl Hint for OutputClosed {}

/// A number of bytes as people read it.
pub(crate) fn size(bytes: u64) -> String {
    indicatif::BinaryBytes(bytes).to_string()
}

/// A time as people read it.
fn clock(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f32()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// `about 3m 10s`, or `over 3m 10s` if some builds are not counted.
fn roughly(estimate: Estimate) -> String {
    let word = if estimate.is_complete {
        "about"
    } else {
        "over"
    };
    format!("{word} {}", clock(estimate.time))
}

/// Prints for the whole program. Clones share one set of progress bars.
#[derive(Clone)]
pub(crate) struct Ui {
    quiet: bool,
    verbose: bool,
    bars: MultiProgress,
    /// The bars that count indexed recipes and solved roots, by their verb.
    counts: Arc<Mutex<HashMap<&'static str, ProgressBar>>>,
}

impl Ui {
    pub(crate) fn new(quiet: bool, verbose: bool) -> Self {
        let target = if quiet {
            ProgressDrawTarget::hidden()
        } else {
            ProgressDrawTarget::stderr()
        };
        Self {
            quiet,
            verbose,
            bars: MultiProgress::with_draw_target(target),
            counts: Arc::default(),
        }
    }

    /// Whether a person is watching, so that progress can be redrawn in place.
    pub(crate) fn is_live(&self) -> bool {
        !self.quiet && io::stderr().is_terminal()
    }

    /// Where progress bars are added, so that messages scroll above them.
    pub(crate) fn bars(&self) -> &MultiProgress {
        &self.bars
    }

    /// Writes one line of the result.
    pub(crate) fn line(&self, line: impl Display) -> Result<()> {
        self.write(format!("{line}\n").as_bytes())
    }

    /// Writes part of the result as it is.
    pub(crate) fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut stdout = io::stdout().lock();
        stdout
            .write_all(bytes)
            .and_then(|()| stdout.flush())
            .map_err(|error| match error.kind() {
                io::ErrorKind::BrokenPipe => OutputClosed.into(),
                _ => Error::from(error).context("cannot write to standard output"),
            })
    }

    /// Writes the result as JSON.
    pub(crate) fn json(&self, value: &impl Serialize) -> Result<()> {
        self.line(serde_json::to_string_pretty(value).map_err(Error::foreign)?)
    }

    /// Writes the result as aligned columns.
    pub(crate) fn table<const N: usize>(
        &self,
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<()> {
        let rows: Vec<_> = rows.into_iter().collect();
        let width = |column: usize| {
            rows.iter()
                .map(|row| console::measure_text_width(&row[column]))
                .max()
        };
        let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
        let mut text = String::new();
        for row in &rows {
            // Padding after the last text would only be trimmed again.
            let last = row.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
            let mut line = String::new();
            for (cell, &width) in row[..last].iter().zip(&widths) {
                line += &console::pad_str(cell, width, console::Alignment::Left, None);
                line += "  ";
            }
            line += &row[last];
            text += line.trim_end();
            text.push('\n');
        }
        self.write(text.as_bytes())
    }

    /// Reports an event, led by a verb: `Built zlib@1.3`.
    pub(crate) fn status(&self, verb: &str, message: impl Display) {
        if !self.quiet {
            self.message(format!(
                "{:>12} {message}",
                style(verb).for_stderr().green().bold()
            ));
        }
    }

    /// Says something that is good to know.
    pub(crate) fn note(&self, note: impl Into<Diagnostic>) {
        if !self.quiet {
            self.diagnostic("note", Color::Cyan, note.into());
        }
    }

    /// Says that something is wrong, though the command goes on.
    pub(crate) fn warn(&self, warning: impl Into<Diagnostic>) {
        self.diagnostic("warning", Color::Yellow, warning.into());
    }

    /// Says why something failed. Where several builds or downloads did, each is an error of its
    /// own, followed by its own hints.
    pub(crate) fn error(&self, error: &Error) {
        let Some(
            all @ schedule::Error::Failed {
                failures,
                others,
                left,
            },
        ) = error.downcast_ref()
        else {
            return self.diagnostic("error", Color::Red, error.describe());
        };
        for failure in failures {
            self.error(&Diagnostic::of(failure).into());
        }
        for other in others {
            self.error(&Error::copy_of(other));
        }
        match left {
            0 => {}
            1 => self.note("1 other package was not built"),
            _ => self.note(format_args!("{left} other packages were not built")),
        }
        let shown = all.hints();
        let further = error.hints().iter().filter(|hint| !shown.contains(hint));
        further.for_each(|hint| self.hint(hint));
    }

    /// Says what to do next.
    pub(crate) fn hint(&self, message: impl Display) {
        self.labelled("hint", Color::Cyan, message);
    }

    /// Writes a line to stderr as it is.
    pub(crate) fn message(&self, line: impl Display) {
        let line = format!("{line}\n");
        // With stderr gone there is nowhere left to say so, and the work should go on.
        let _ = self
            .bars
            .suspend(|| io::stderr().write_all(line.as_bytes()));
    }

    fn diagnostic(&self, label: &str, colour: Color, diagnostic: Diagnostic) {
        self.labelled(label, colour, diagnostic.message);
        diagnostic.hints.iter().for_each(|hint| self.hint(hint));
    }

    fn labelled(&self, label: &str, colour: Color, message: impl Display) {
        self.message(format!(
            "{}: {message}",
            style(label).for_stderr().fg(colour).bold()
        ));
    }
}
