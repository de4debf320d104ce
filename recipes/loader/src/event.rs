//! What the loader reports while it works.

use hstore_spec::Name;

/// Progress of work that can take seconds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// Recipes of a repository are being evaluated. It comes first with `done` at 0.
    Indexing {
        /// The repository.
        namespace: Name,
        /// How many are done.
        done: usize,
        /// How many there are to do.
        total: usize,
    },
    /// Another process is indexing this repository.
    Waiting(Name),
    /// The copy of our Python package and the bundled recipes was damaged, and has been repaired.
    RepairedRuntime,
}
