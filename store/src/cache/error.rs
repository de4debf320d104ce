//! Why an entry did not come from a cache, or go to one.

use std::io;

use hstore_diagnostic::{Diagnostic, Hint, hints};

use crate::format::{EntryId, FormatError};
use crate::transport::TransportError;

const PUSH_AGAIN: &str = "the cache's owner can mend it with `hstore cache push --force`";

/// A failure with a cache. Its text is whole, and needs no chain of causes.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message is its variant's documentation")]
pub enum Error {
    #[error("cannot use {entry} from the cache `{cache}`: {fault}")]
    Refused {
        entry: Box<EntryId>,
        cache: String,
        fault: Box<Fault>,
    },
    #[error("no cache has {0}")]
    NotCached(Box<EntryId>),
    #[error("cannot push {entry}: {fault}")]
    NotPushed {
        entry: Box<EntryId>,
        fault: Box<Fault>,
    },
    #[error("cannot use the cache `{cache}`: {fault}")]
    Unusable { cache: String, fault: Box<Fault> },
    #[error(transparent)]
    Store(#[from] crate::Error),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Refused { fault, .. } => fault.hints(),
            Self::NotPushed { fault, .. } => fault.hints(),
            Self::Unusable { fault, .. } => fault.hints(),
            Self::Store(error) => error.hints(),
            Self::NotCached(_) => Vec::new(),
        }
    }
}

impl Error {
    /// Whether the caches are at fault and no longer offer the entry, so that a new plan may do.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::NotCached(_))
    }
}

/// What is wrong with one cache, or with one entry in it.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message is its variant's documentation")]
pub enum Fault {
    #[error("it is not signed")]
    Unsigned,
    #[error("it is signed by the unknown key `{0}`")]
    UnknownKey(String),
    #[error("its {0} was altered after it was signed")]
    Altered(&'static str),
    #[error("its archive is truncated: it has {found} of {expected} bytes")]
    Truncated { found: u64, expected: u64 },
    #[error("it was swapped for {0}")]
    Swapped(Box<EntryId>),
    #[error("its {0} is missing")]
    Missing(&'static str),
    #[error("the index does not match its signed record")]
    Misdescribed,
    #[error("it was built without full isolation, and this cache is set to `isolated_only`")]
    NotIsolated,
    #[error("cannot read {address}: {cause}")]
    Unreadable { address: String, cause: FormatError },
    #[error("{0}")]
    Foreign(Diagnostic),
    #[error("a web server can only be read")]
    ReadOnly,
    #[error("it is a home, which only its owner's builds write")]
    IsHome,
    #[error("its files have changed since it was built")]
    Damaged,
    #[error("the prune was silent for too long, and another command has taken its lock")]
    LockLost,
    #[error("{}", with_causes(.0))]
    Transport(#[from] TransportError),
    #[error("{}", with_causes(.0))]
    Store(#[from] crate::Error),
}

impl Hint for Fault {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Unsigned => hints![
                "its owner signs a home with `hstore key sign`, and a cache by pushing again"
            ],
            Self::UnknownKey(_) => hints![
                "if you trust that key, ask its owner for it, and give it to `hstore cache add --key`"
            ],
            Self::Altered(_) | Self::Truncated { .. } | Self::Swapped(_) => vec![PUSH_AGAIN.into()],
            Self::Missing(_) => hints!["the cache's owner can restore it with `hstore cache push`"],
            Self::Misdescribed => {
                hints!["the cache's owner can mend that with `hstore cache reindex`"]
            }
            Self::Unreadable { cause, .. } => cause.hints(),
            Self::Foreign(cause) => cause.hints(),
            Self::ReadOnly => hints!["push to the directory or bucket that it serves"],
            Self::IsHome => hints!["to share a home, run `hstore key sign` in it"],
            Self::Damaged => hints!["`hstore verify --repair` mends it"],
            Self::LockLost => hints!["run it again"],
            Self::Transport(error) => error.hints(),
            Self::Store(error) => error.hints(),
            Self::NotIsolated => Vec::new(),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match TransportError::from_io(error) {
            TransportError::Io(error) => Self::Store(error.into()),
            error => Self::Transport(error),
        }
    }
}

/// An error with each of its causes, on one line.
fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        text = format!("{text}: {cause}");
    }
    text
}
