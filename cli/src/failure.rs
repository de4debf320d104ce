//! How a command that fails ends: its message and its exit status.

use std::process::ExitCode;

use hstore_diagnostic::{Error, Hint};
use hstore_ops::Usage;

use crate::ui::{OutputClosed, Ui};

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
    // A reader that stops early, as `head` does, is no fault of ours.
    if error.is::<OutputClosed>() {
        return ExitCode::SUCCESS;
    }
    ui.error(error);
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}
