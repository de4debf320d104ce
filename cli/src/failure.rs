//! How a command that fails ends: its message, its hints and its exit status.

use std::{io, process::ExitCode};

use hstore_diagnostic::{Diagnostic, Error, Hint};

use crate::ui::Ui;

/// A mistake in how the command was typed. It exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) Diagnostic);

impl Hint for Usage {
    fn hints(&self) -> Vec<String> {
        self.0.hints()
    }
}

/// Ends the command with this status and no further message.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
pub(crate) struct Exit(pub(crate) u8);

impl Hint for Exit {}

/// Prints `error`, and returns the status to exit with.
pub(crate) fn report(ui: &Ui, error: &Error) -> ExitCode {
    if let Some(Exit(status)) = error.downcast_ref() {
        return ExitCode::from(*status);
    }
    print(ui, error);
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

/// Prints `error` with its causes, then its hints.
pub(crate) fn print(ui: &Ui, error: &Error) {
    let (message, hints) = describe(error);
    ui.error(message);
    hints.iter().for_each(|hint| ui.hint(hint));
}

/// The same, for an error that does not stop the command.
pub(crate) fn warn(ui: &Ui, error: &Error) {
    let (message, hints) = describe(error);
    ui.warn(message);
    hints.iter().for_each(|hint| ui.hint(hint));
}

/// The text of `error` with its causes, and its hints.
pub(crate) fn describe(error: &Error) -> (String, Vec<String>) {
    let mut lines: Vec<String> = Vec::new();

    let mut previous = String::new();
    for cause in error.chain().map(ToString::to_string) {
        // Some errors quote their cause as well as naming it as their source.
        if !previous.is_empty() && previous.contains(&cause) {
            continue;
        }
        let is_indented = cause
            .lines()
            .nth(1)
            .is_some_and(|line| line.starts_with(' '));
        let indent = if is_indented { "" } else { "  " };
        for (number, line) in cause.lines().enumerate() {
            lines.push(match number {
                0 if lines.is_empty() => line.to_owned(),
                0 => format!("  caused by: {line}"),
                _ => format!("{indent}{line}").trim_end().to_owned(),
            });
        }
        previous = cause;
    }
    let mut hints = error.hints().to_vec();
    hints.dedup();
    (lines.join("\n"), hints)
}

/// Turns a failure to write results into an ending. A reader that stops early, as `head` does, is
/// no fault of ours.
pub(crate) fn of_output(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Exit(0).into(),
        _ => Error::from(error).context("cannot write to standard output"),
    }
}
