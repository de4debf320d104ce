//! Why a splice is refused.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;

use hstore_diagnostic::{Hint, hints};

/// How many files, and how many names for each, a refusal lists.
const MAX_LISTED: usize = 8;

/// Why a splice is refused.
#[derive(Debug, thiserror::Error)]
pub enum SpliceError {
    /// Some of its paths cannot be rewritten.
    #[error("cannot splice {entry}, since {file} holds a store's path in pieces, or compressed")]
    Bound {
        /// The entry.
        entry: String,
        /// The first such file.
        file: String,
    },
    /// Only paths in the store are rewritten.
    #[error("cannot splice with {0}, since it lies in a tree of Spack's")]
    InPlace(String),
    /// The replacement lacks libraries or symbols.
    #[error("{new} cannot replace {old} in {dependent}, which needs:{}", list(.missing))]
    Missing {
        /// The package that is spliced.
        dependent: String,
        /// What it was built against.
        old: String,
        /// The replacement.
        new: String,
        /// What each file would not find.
        missing: BTreeMap<PathBuf, BTreeSet<String>>,
    },
    /// The two MPIs have the same functions, with other types.
    #[error(
        "{new} cannot replace {old}: it has {new_abi}, and the dependents were compiled for {old_abi}\n\
         The functions have the same names, but MPI_Comm and the other handles and constants differ."
    )]
    OtherMpi {
        /// What the dependents were built against.
        old: String,
        /// Its binary interface.
        old_abi: &'static str,
        /// The replacement.
        new: String,
        /// Its binary interface.
        new_abi: &'static str,
    },
    /// The files of an external are not on this machine.
    #[error("cannot splice in {0}, since none of its libraries is there")]
    NoLibraries(String),
    /// The original is not what its record describes.
    #[error("cannot splice {0}, since its files have been altered")]
    Damaged(String),
    /// The store refused.
    #[error(transparent)]
    Store(#[from] crate::Error),
    /// A file could not be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

fn list(missing: &BTreeMap<PathBuf, BTreeSet<String>>) -> String {
    let mut text = String::new();
    for (file, names) in missing.iter().take(MAX_LISTED) {
        let shown = Vec::from_iter(names.iter().take(MAX_LISTED).map(String::as_str));
        let _ = write!(text, "\n  {}: {}", file.display(), shown.join(", "));
        if names.len() > MAX_LISTED {
            let _ = write!(text, " and {} more", names.len() - MAX_LISTED);
        }
    }
    if missing.len() > MAX_LISTED {
        let _ = write!(text, "\n  and {} more files", missing.len() - MAX_LISTED);
    }
    text
}

impl Hint for SpliceError {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Bound { .. }
            | Self::InPlace(_)
            | Self::Missing { .. }
            | Self::OtherMpi { .. } => {
                hints!["to build against the replacement, ask for it with `^` and not as a splice"]
            }
            Self::NoLibraries(_) => hints!["`hstore host list` shows where it was declared"],
            Self::Damaged(_) => hints!["`hstore verify --repair` restores it"],
            Self::Store(error) => error.hints(),
            Self::Io(error) => error.hints(),
        }
    }
}
