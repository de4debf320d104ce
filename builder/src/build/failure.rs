//! A failed build, as data that can cross machines.

use std::path::PathBuf;

use hstore_diagnostic::{Diagnostic, Hint};
use serde::{Deserialize, Serialize};

use super::{Error, Phase};

/// Why a job gave no entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// It was stopped, through no fault of its own.
    Withdrawn,
    /// It failed before or around the build, so there is no log to read.
    Outside {
        /// The error and its causes, a line each.
        cause: Diagnostic,
    },
    /// The build itself failed.
    Inside {
        /// The error and its causes, a line each.
        cause: Box<Diagnostic>,
        /// How far it came.
        phase: Phase,
        /// Its log.
        log: PathBuf,
        /// Its directory, if that was kept.
        kept: Option<PathBuf>,
        /// A library that the result needs, and would not find.
        unresolved: Option<String>,
    },
}

impl Failure {
    /// A failure that is not the build's own.
    pub fn outside(error: &dyn Hint) -> Self {
        Self::Outside {
            cause: Diagnostic::with_causes(error),
        }
    }

    pub(super) fn inside(error: &Error, phase: Phase, log: PathBuf, kept: Option<PathBuf>) -> Self {
        let unresolved = match error {
            Error::Store(hstore_store::Error::Unresolved(needs)) => {
                needs.libraries.keys().next().cloned()
            }
            _ => None,
        };
        Self::Inside {
            cause: Diagnostic::with_causes(error).into(),
            phase,
            log,
            kept,
            unresolved,
        }
    }
}
