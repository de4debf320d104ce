//! What can be wrong with a file, and where.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use hstore_diagnostic::Hint;

/// Where something was written: a line of a file, or a key of hstore's own settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Position {
    /// A line, counted from 1.
    Line(Arc<Path>, usize),
    /// A whole file.
    File(Arc<Path>),
    /// A dotted key of the settings, whose layers are merged before they come here.
    Setting(Arc<str>),
}

impl Position {
    /// The file, if this is in one.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Line(file, _) | Self::File(file) => Some(file),
            Self::Setting(_) => None,
        }
    }

    /// A fault found here.
    pub fn error(&self, cause: impl fmt::Display) -> Error {
        Error {
            place: self.clone(),
            cause: cause.to_string(),
            hint: None,
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(file, line) => write!(f, "{}:{line}", file.display()),
            Self::File(file) => write!(f, "{}", file.display()),
            Self::Setting(key) => write!(f, "setting `{key}`"),
        }
    }
}

/// A fault in a project's file, in Spack's settings or in a lock.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    /// Where it is.
    pub place: Position,
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub hint: Option<String>,
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        Vec::from_iter(self.hint.clone())
    }
}

impl Error {
    /// Adds the next step.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }
}

/// The result of reading a file.
pub(crate) type Result<T> = std::result::Result<T, Error>;
