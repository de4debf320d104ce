//! The terminal. Results go to stdout; progress and messages go to stderr.

mod events;
pub(crate) mod tree;
mod words;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use console::{Color, style};
use hstore_diagnostic::{Error, Result};
use indicatif::{MultiProgress, ProgressDrawTarget};
use serde::Serialize;

pub(crate) use self::words::{count, label, size};
use crate::failure;

/// Prints for the whole program. Clones share one set of progress bars.
#[derive(Clone)]
pub(crate) struct Ui {
    quiet: bool,
    verbose: bool,
    bars: MultiProgress,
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
        }
    }

    /// Whether a person is watching, so that progress can be redrawn in place.
    pub(crate) fn is_live(&self) -> bool {
        !self.quiet && io::stderr().is_terminal()
    }

    /// Whether `--verbose` was given.
    pub(crate) fn is_verbose(&self) -> bool {
        self.verbose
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
            .map_err(failure::of_output)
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
            let cells = row.iter().zip(widths).map(|(cell, width)| {
                console::pad_str(cell, width, console::Alignment::Left, None).into_owned()
            });
            text += cells.collect::<Vec<_>>().join("  ").trim_end();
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
    pub(crate) fn note(&self, message: impl Display) {
        if !self.quiet {
            self.labelled("note", Color::Cyan, message);
        }
    }

    /// Says that something is wrong, though the command goes on.
    pub(crate) fn warn(&self, message: impl Display) {
        self.labelled("warning", Color::Yellow, message);
    }

    /// Says why something failed.
    pub(crate) fn error(&self, message: impl Display) {
        self.labelled("error", Color::Red, message);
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

    fn labelled(&self, label: &str, colour: Color, message: impl Display) {
        self.message(format!(
            "{}: {message:#}",
            style(label).for_stderr().fg(colour).bold()
        ));
    }
}
