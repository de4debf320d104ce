//! The store: entries, profiles, collection and binary caches.
//!
//! A [`Store`] is read with no lock and no write. Whoever changes it, or needs an entry to stay,
//! first takes a [`Lease`]. An entry is made in three steps, each consuming the last:
//! [`Lease::stage`], [`Staging::seal`] and [`Sealed::publish`].

pub mod archive;
pub mod cache;
pub mod elf;
mod entry;
mod error;
pub mod format;
pub mod gc;
pub mod profile;
mod shebang;
pub mod uninstalled;
pub mod verify;

pub use entry::{
    Entry, Item, ItemKind, Lease, MovedStore, Mover, Receiver, SealOptions, Sealed, SpliceError,
    Splicer, Staging, Store, Strictness, Summary, UNREPLACED,
};
pub use error::{Clashes, Error, Result, Unresolved};
pub use format::{EntryId, Record};
pub use hstore_fs as disk;
pub use hstore_transport as transport;
