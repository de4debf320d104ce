//! Binary caches: entries that others have built and signed.
//!
//! A cache is a set of static files, or another user's home. [`Caches`] reads them all, in three
//! steps of rising cost: [hints](Caches::offers) for the solver, the [signed record](Caches::record)
//! of what it chose, and then [the files](Caches::substitute). [`Destination`] writes one.

mod ahead;
mod backend;
mod error;
mod files;
mod index;
mod keys;
mod layout;
mod offers;
mod prune;
mod push;
mod receipts;
mod reindex;
mod substitute;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use backend::{CacheOptions, is_home};
pub use error::{Error, Fault};
pub use index::Summary;
pub use keys::{Keys, KeysError};
pub use offers::{Caches, Offer};
pub use prune::{Dropped, PruneOptions, Pruned};
pub use push::{Destination, PushOptions, Pushed};
pub use reindex::Reindexed;

use hstore_diagnostic::Diagnostic;

use crate::format::EntryId;

/// What happens during a transfer, in either direction.
#[derive(Debug, Clone)]
pub enum Event {
    /// A transfer starts.
    Started {
        /// What is sent or received.
        entry: EntryId,
        /// The cache's name.
        cache: String,
        /// The size of the whole transfer, in bytes.
        size: u64,
    },
    /// A transfer has made progress.
    Progress {
        /// What is sent or received.
        entry: EntryId,
        /// The bytes so far.
        done: u64,
    },
    /// The cache is being pruned, from the host that is named.
    Waiting(String),
    /// A cache or an entry failed, and the work went on without it.
    Warning(Diagnostic),
}

/// A callback for each [`Event`].
pub type Report<'a> = &'a (dyn Fn(Event) + Sync);

type Progress<'a> = &'a dyn Fn(u64);

/// Our locks guard tables that stay whole if a holder panics.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
