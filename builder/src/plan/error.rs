//! Why there is no plan.

use hstore_spec::{EntryHash, MissingBuild, Name};

/// Why there is no plan.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No graph meets the request.
    #[error(transparent)]
    Refused(#[from] Box<hstore_solver::Refusal>),
    /// A graph that came from elsewhere names a package that no repository has.
    #[error(
        "no repository has a recipe for `{0}`\nhint: add its repository with `hstore repo add`"
    )]
    NoRecipe(Name),
    /// A hash in the request matches no entry.
    #[error(
        "no installed entry has a hash that starts with `{0}`\nhint: `hstore list` shows the hashes"
    )]
    UnknownHash(Name),
    /// A hash in the request matches several entries.
    #[error("`/{start}` could be {}\nhint: type more of the hash", .entries.join(" or "))]
    AmbiguousHash {
        /// What was typed.
        start: Name,
        /// What it matches.
        entries: Vec<String>,
    },
    /// `--source` names a package that the plan does not hold.
    #[error(
        "`--source` names `{0}`, which is not built for this request\nhint: `hstore spec` shows the names in the graph"
    )]
    UnusedSource(Name),
    /// A build is wanted by its hash, and nothing can supply that very build.
    #[error(
        "{node} /{hash:.7} is neither installed nor cached, and a build here would have another hash\n\
         hint: `--fresh` solves without it"
    )]
    Unavailable {
        /// Its name and version.
        node: String,
        /// Its hash.
        hash: EntryHash,
    },
    /// A reused build lacks a patch that a new dependent needs in it.
    #[error(
        "{node} /{hash:.7} lacks a patch that a dependent needs\nhint: `--fresh` builds it again"
    )]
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
    /// A cache listed a build, and cannot vouch for it.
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
