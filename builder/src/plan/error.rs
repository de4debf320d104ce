//! Why there is no plan.

use hstore_diagnostic::{Hint, hints};
use hstore_spec::{EntryHash, MissingBuild, Name};

/// Why there is no plan.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No graph meets the request.
    #[error(transparent)]
    Refused(#[from] Box<super::Unsolved>),
    /// A graph that came from elsewhere names a package that no repository has.
    #[error("no repository has a recipe for `{0}`")]
    NoRecipe(Name),
    /// A hash in the request matches no entry.
    #[error("no installed entry has a hash that starts with `{0}`")]
    UnknownHash(Name),
    /// A hash in the request matches several entries.
    #[error("`/{start}` could be {}", .entries.join(" or "))]
    AmbiguousHash {
        /// What was typed.
        start: Name,
        /// What it matches.
        entries: Vec<String>,
    },
    /// `--source` names a package that the plan does not hold.
    #[error("`--source` names `{0}`, which is not built for this request")]
    UnusedSource(Name),
    /// `--splice` names a package that the roots do not need in order to run.
    #[error("`--splice` names `{0}`, which nothing here links or runs")]
    UnusedSplice(String),
    /// A splice's replacement has nothing to do with its target.
    #[error("{new} cannot replace {old}: it is another package, and they share no virtual")]
    SpliceUnrelated {
        /// What is to be replaced.
        old: String,
        /// The replacement.
        new: String,
    },
    /// A splice's target is an external.
    #[error("cannot splice {dependent}, since it was built against the external {external}")]
    SpliceOutExternal {
        /// The package that would be spliced.
        dependent: String,
        /// What would be replaced in it.
        external: String,
    },
    /// A build is wanted by its hash, and nothing can supply that very build.
    #[error(
        "{node} /{hash:.7} is neither installed nor cached, and a build here would have another hash"
    )]
    Unavailable {
        /// Its name and version.
        node: String,
        /// Its hash.
        hash: EntryHash,
    },
    /// A reused build lacks a patch that a new dependent needs in it.
    #[error("{node} /{hash:.7} lacks a patch that a dependent needs")]
    Unpatched {
        /// Its name and version.
        node: String,
        /// Its hash.
        hash: EntryHash,
    },
    /// A branch could not be pinned.
    #[error("{error}")]
    Pin {
        /// The package and version whose source it is.
        package: Box<(Name, hstore_spec::Version)>,
        /// What went wrong.
        error: Box<crate::source::FetchError>,
    },
    /// A plan with a provisional hash was about to be carried out.
    #[error("cannot build {0} before every branch beneath it is pinned to a commit")]
    Unpinned(String),
    /// A recorded graph has a hole.
    #[error(transparent)]
    Graph(#[from] MissingBuild),
    /// A recipe could not be read.
    #[error(transparent)]
    Recipe(#[from] hstore_loader::Error),
    /// The host could not be read.
    #[error(transparent)]
    Host(#[from] crate::host::Error),
    /// The store could not be read.
    #[error(transparent)]
    Store(#[from] hstore_store::Error),
    /// A cache listed a build, and has no valid signed record of it.
    #[error("{error}")]
    Withdrawn {
        /// The build's hash.
        hash: EntryHash,
        /// What is wrong.
        error: Box<hstore_store::cache::Error>,
    },
    /// A file that the request names could not be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Refused(error) => error.hints(),
            Self::NoRecipe(_) => hints!["add its repository with `hstore repo add`"],
            Self::UnknownHash(_) => hints!["`hstore list` shows the hashes"],
            Self::AmbiguousHash { .. } => hints!["type more of the hash"],
            Self::UnusedSource(_) | Self::UnusedSplice(_) => {
                hints!["`hstore spec` shows the names in the graph"]
            }
            Self::SpliceUnrelated { .. } => {
                hints!["name another build of it, or another provider of what it provides"]
            }
            Self::SpliceOutExternal { .. } => hints![
                "only a path in the store can be rewritten; to build against the replacement, ask for it with `^`"
            ],
            Self::Unavailable { .. } => hints!["`--fresh` solves without it"],
            Self::Unpatched { .. } => hints!["`--fresh` builds it again"],
            Self::Pin { error, .. } => error.hints(),
            Self::Unpinned(_) => Vec::new(),
            Self::Graph(error) => error.hints(),
            Self::Recipe(error) => error.hints(),
            Self::Host(error) => error.hints(),
            Self::Store(error) => error.hints(),
            Self::Withdrawn { error, .. } => error.hints(),
            Self::Io(error) => error.hints(),
        }
    }
}
