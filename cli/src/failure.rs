//! How a command that fails ends: its message, its hints and its exit status.
//!
//! An error states the next step on a line that starts with `hint: `. Those lines are gathered
//! from the whole chain of causes and printed last, with the deepest cause's first.

use std::{io, process::ExitCode};

use crate::ui::Ui;

/// A mistake in how the command was typed. It exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) String);

/// Ends the command with this status and no further message.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
pub(crate) struct Exit(pub(crate) u8);

/// Prints `error`, and returns the status to exit with.
pub(crate) fn report(ui: &Ui, error: &anyhow::Error) -> ExitCode {
    if let Some(Exit(status)) = error.downcast_ref() {
        return ExitCode::from(*status);
    }
    print(ui, error);
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

/// Prints `error` with its causes, then its hints.
pub(crate) fn print(ui: &Ui, error: &anyhow::Error) {
    let (message, hints) = describe(error);
    ui.error(message);
    hints.iter().for_each(|hint| ui.hint(hint));
}

/// The same, for an error that does not stop the command.
pub(crate) fn warn(ui: &Ui, error: &anyhow::Error) {
    let (message, hints) = describe(error);
    ui.warn(message);
    hints.iter().for_each(|hint| ui.hint(hint));
}

/// The text of `error` with its causes, and its hints.
pub(crate) fn describe(error: &anyhow::Error) -> (String, Vec<String>) {
    let mut lines: Vec<String> = Vec::new();
    let mut hints: Vec<String> = Vec::new();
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
        let outer_hints = std::mem::take(&mut hints);
        for (number, line) in cause.lines().enumerate() {
            match line.strip_prefix("hint: ") {
                Some(hint) => hints.push(hint.to_owned()),
                None if lines.is_empty() => lines.push(line.to_owned()),
                None if number == 0 => lines.push(format!("  caused by: {line}")),
                None => lines.push(format!("{indent}{line}").trim_end().to_owned()),
            }
        }
        hints.extend(outer_hints);
        previous = cause;
    }
    hints.dedup();
    (lines.join("\n"), hints)
}

/// Turns a failure to write results into an ending. A reader that stops early, as `head` does, is
/// no fault of ours.
pub(crate) fn of_output(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Exit(0).into(),
        _ => anyhow::Error::new(error).context("cannot write to standard output"),
    }
}
