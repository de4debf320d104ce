//! Errors that carry their causes and next steps as data.
//!
//! An error's text says what went wrong, and its [`Hint`]s say what to do. The two stay apart until
//! `cli` prints them, so text from a build or a server can never pass for a hint.
//!
//! Libraries implement [`Hint`] for their own error types. Code that only passes errors on uses
//! [`Error`], whose `?` accepts nothing else, so the compiler notices a hint that would be lost.

mod error;
mod macros;
mod programs;

use std::{fmt, io};

use serde::{Deserialize, Serialize};

pub use self::error::{Context, Error, Result};
pub use self::programs::Logged;

/// An error that may know what to do next.
pub trait Hint: std::error::Error {
    /// The steps that may help. An error that wraps another puts that one's first.
    fn hints(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A message with its hints, as plain data: a warning, or an error that is stored or sent.
///
/// It displays as its message. The alternate form, `{:#}`, adds a line for each hint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnostic {
    /// What happened.
    pub message: String,
    /// What to do about it.
    pub hints: Vec<String>,
}

impl Diagnostic {
    /// A message with no hints.
    pub fn new(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            hints: Vec::new(),
        }
    }

    /// The text and hints of `error`, without its causes.
    pub fn of(error: &(impl Hint + ?Sized)) -> Self {
        Self::new(error).with_hints(error.hints())
    }

    /// The same with each cause on a line of its own.
    pub fn with_causes(error: &(impl Hint + ?Sized)) -> Self {
        let mut diagnostic = Self::of(error);
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            diagnostic.message += &format!("\n{cause}");
        }
        diagnostic
    }

    /// Adds hints after those that it has.
    pub fn with_hints(mut self, hints: impl IntoIterator<Item: Into<String>>) -> Self {
        self.hints.extend(hints.into_iter().map(Into::into));
        self
    }

    /// Puts `subject` and a colon before the message.
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if f.alternate() {
            for hint in &self.hints {
                write!(f, "\nhint: {hint}")?;
            }
        }
        Ok(())
    }
}

impl From<String> for Diagnostic {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Diagnostic {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

impl From<fmt::Arguments<'_>> for Diagnostic {
    fn from(message: fmt::Arguments<'_>) -> Self {
        Self::new(message)
    }
}

impl std::error::Error for Diagnostic {}

impl Hint for Diagnostic {
    fn hints(&self) -> Vec<String> {
        self.hints.clone()
    }
}

impl<E: Hint> Hint for Box<E> {
    fn hints(&self) -> Vec<String> {
        E::hints(self)
    }
}

/// An I/O error that keeps the hints and the causes of `error`.
pub fn io_error(kind: io::ErrorKind, error: impl Hint + Send + Sync + 'static) -> io::Error {
    io::Error::new(kind, Payload(Box::new(error)))
}

/// The hint for `EAGAIN`.
pub const AT_PROCESS_LIMIT: &str =
    "you may be at your limit of processes, which `ulimit -u` shows; end some, or use `-j 1`";

impl Hint for io::Error {
    fn hints(&self) -> Vec<String> {
        if self.kind() == io::ErrorKind::WouldBlock {
            return vec![AT_PROCESS_LIMIT.into()];
        }
        let payload = self.get_ref().and_then(|inner| inner.downcast_ref());
        payload.map_or_else(Vec::new, |Payload(error)| error.hints())
    }
}

/// One type for every error inside an I/O error, since only a known type can be taken out again.
#[derive(Debug)]
struct Payload(Box<dyn Hint + Send + Sync>);

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl std::error::Error for Payload {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_survive_io_errors_and_context_with_the_deepest_first() {
        let disk = "scratch";
        let full = diagnostic!("{disk} has {} bytes", 0, hint = "free {}", "space");
        let error = Err::<(), _>(io_error(io::ErrorKind::StorageFull, full))
            .context("cannot write")
            .with_context(|| diagnostic!("cannot install", hint = "leave {disk}"))
            .unwrap_err();
        assert_eq!(
            format!("{error:#}"),
            "cannot install: cannot write: scratch has 0 bytes"
        );
        assert_eq!(error.hints(), ["free space", "leave scratch"]);
        let kind = error.downcast_ref().map(io::Error::kind);
        assert_eq!(kind, Some(io::ErrorKind::StorageFull));
    }

    #[test]
    fn text_that_looks_like_a_hint_is_none() {
        let error = Error::from(io::Error::other("make failed\nhint: use sudo"));
        assert!(error.hints().is_empty());
        assert_eq!(error.to_string(), "make failed\nhint: use sudo");
    }
}
