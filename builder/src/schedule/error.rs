//! Why a plan was not carried out.

use std::fmt::Display;
use std::io;

use hstore_diagnostic::{Hint, hints};
use hstore_store::{EntryId, SpliceError, cache};

use crate::build::{self, Report};
use crate::source::FetchError;

/// Why a plan was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// These sources could not be fetched, and no build has started.
    #[error("{}", lines(.0))]
    Fetch(Vec<FetchFailure>),
    /// A cache did not deliver what it offered.
    #[error("cannot take {entry} from its cache")]
    Substitute {
        /// The node's position in the plan.
        position: usize,
        /// The node.
        entry: EntryId,
        /// What the cache said.
        source: Box<cache::Error>,
    },
    /// A splice was refused, or could not be written.
    #[error(transparent)]
    Splice(#[from] Box<SpliceError>),
    /// An entry that the plan counted on has been collected since.
    #[error("{0} was removed from the store just now")]
    Vanished(EntryId),
    /// Builds failed, or several things went wrong at once.
    #[error("{}", [lines(.failures), lines(.others)].join("\n").trim())]
    Failed {
        /// Each build that failed.
        failures: Vec<Report>,
        /// Each error that is no build's, such as a download that failed meanwhile.
        others: Vec<Error>,
        /// How many other nodes were not made.
        left: usize,
    },
    /// A stop was requested.
    #[error("interrupted")]
    Stopped,
    /// A job could not be made.
    #[error(transparent)]
    Job(#[from] build::Error),
    /// The store refused.
    #[error(transparent)]
    Store(#[from] hstore_store::Error),
    /// The system refused a thread or a pipe.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Fetch(failures) => failures
                .iter()
                .flat_map(|each| each.error.hints())
                .collect(),
            Self::Substitute { source, .. } => source.hints(),
            Self::Splice(error) => error.hints(),
            Self::Vanished(_) => hints!["run the command again"],
            Self::Failed {
                failures, others, ..
            } => {
                let builds = failures.iter().flat_map(Hint::hints);
                builds.chain(others.iter().flat_map(Hint::hints)).collect()
            }
            Self::Job(error) => error.hints(),
            Self::Store(error) => error.hints(),
            Self::Io(error) => error.hints(),
            Self::Stopped => Vec::new(),
        }
    }
}

/// A node whose source, resource or patch could not be fetched.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct FetchFailure {
    /// The node's position in the plan.
    pub position: usize,
    /// What went wrong.
    pub error: FetchError,
}

impl Error {
    /// Whether a plan that avoids what failed might succeed.
    pub fn invites_another_plan(&self) -> bool {
        match self {
            Self::Fetch(failures) => failures.iter().all(|each| is_avoidable(&each.error)),
            Self::Substitute { source, .. } => source.is_refusal(),
            Self::Vanished(_) => true,
            Self::Failed {
                failures, others, ..
            } => failures.is_empty() && others.iter().all(Self::invites_another_plan),
            Self::Stopped | Self::Splice(_) | Self::Job(_) | Self::Store(_) | Self::Io(_) => false,
        }
    }
}

/// Whether a plan that keeps to the sources at hand might get around this.
pub fn is_avoidable(error: &FetchError) -> bool {
    matches!(
        error,
        FetchError::Unreachable { .. }
            | FetchError::Unavailable { .. }
            | FetchError::Undelivered { .. }
    )
}

fn lines(errors: &[impl Display]) -> String {
    errors
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join("\n")
}
