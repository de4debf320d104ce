//! Running our Python package in a child process.

mod channel;
mod questions;
mod runtime;

use std::{
    io,
    path::PathBuf,
    process::{Command, ExitStatus},
    time::Duration,
};

pub use channel::Channel;
use hstore_diagnostic::{Hint, hints};
pub use runtime::Runtime;
use serde::Deserialize;

/// Starts Python so that it can do as little harm as the host allows: no network, no writes.
pub trait Confine: Send + Sync {
    /// The interpreter, with no arguments yet, able to read `readable` at the same paths.
    fn python(&self, readable: &[PathBuf]) -> io::Result<Command>;
}

/// This interpreter with an empty environment, and no other protection.
#[derive(Debug, Clone)]
pub struct Unconfined(pub PathBuf);

impl Confine for Unconfined {
    fn python(&self, _readable: &[PathBuf]) -> io::Result<Command> {
        let mut command = Command::new(&self.0);
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        Ok(command)
    }
}

/// Why a call gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The function raised an exception.
    #[error(transparent)]
    Raised(Box<Exception>),
    /// The process could not be started.
    #[error("cannot start Python")]
    Start(#[source] io::Error),
    /// The process ended.
    #[error("Python ended unexpectedly ({0})")]
    Ended(ExitStatus),
    /// The process took longer than allowed, and was killed.
    #[error("Python did not answer within {} s", .0.as_secs())]
    TimedOut(Duration),
    /// The process sent what is not a message, or not the one expected.
    #[error("cannot understand Python: {0}")]
    Protocol(String),
    /// The pipe failed.
    #[error("cannot talk to Python")]
    Pipe(#[from] io::Error),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Raised(error) => error.hints(),
            Self::Start(error) => [
                error.hints(),
                hints!["`hstore doctor` shows what this machine lacks"],
            ]
            .concat(),
            Self::Pipe(error) => error.hints(),
            Self::Ended(_) | Self::TimedOut(_) | Self::Protocol(_) => Vec::new(),
        }
    }
}

/// A Python exception. It displays as `file:line: Kind: message`.
#[derive(Debug, Clone, Deserialize, thiserror::Error)]
#[error("{}{kind}: {message}", self.place())]
pub struct Exception {
    /// Its class, such as `InstallError`.
    pub kind: String,
    /// Its text.
    pub message: String,
    /// What to do about it, if our own package raised it and knows.
    pub hint: Option<String>,
    /// The whole report, as Python would print it.
    pub traceback: String,
    /// The innermost recipe or build system that was running.
    pub file: Option<PathBuf>,
    /// The line in that file.
    pub line: Option<u32>,
}

impl Hint for Exception {
    fn hints(&self) -> Vec<String> {
        Vec::from_iter(self.hint.clone())
    }
}

impl Exception {
    fn place(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{}:{line}: ", file.display()),
            (Some(file), None) => format!("{}: ", file.display()),
            (None, _) => String::new(),
        }
    }
}
