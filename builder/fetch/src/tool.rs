//! Running git and apt.

use std::io;
use std::process::{Command, Stdio};

use hstore_diagnostic::Logged;

/// Why a program of the host's did not do its job.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ToolError {
    /// It could not be started.
    #[error("cannot run `{program}`: {cause}")]
    Missing {
        /// The program's name.
        program: String,
        /// What the system said.
        cause: io::Error,
    },
    /// It failed, and said this.
    #[error("{0}")]
    Failed(String),
    /// A file of ours could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Runs a program, and returns what it printed without the last newline.
pub(crate) fn run(command: &mut Command) -> Result<String, ToolError> {
    let output = run_for_bytes(command)?;
    Ok(String::from_utf8_lossy(&output).trim_end().to_owned())
}

pub(crate) fn run_for_bytes(command: &mut Command) -> Result<Vec<u8>, ToolError> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = match command
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .logged()
        .output()
    {
        Ok(output) => output,
        Err(cause) => return Err(ToolError::Missing { program, cause }),
    };
    if output.status.success() {
        return Ok(output.stdout);
    }
    let complaints = String::from_utf8_lossy(&output.stderr);
    let complaint = complaints.lines().find_map(|line| {
        ["fatal: ", "error: ", "E: "]
            .into_iter()
            .find_map(|mark| line.strip_prefix(mark))
    });
    let silent = || format!("`{program}` failed ({})", output.status);
    Err(ToolError::Failed(
        complaint.map_or_else(silent, str::to_owned),
    ))
}
