//! From a few of the host's files to a tree that a sandbox can have as its root.
//!
//! A [`Selection`] grows to hold all that its files need, and becomes a layer. [`Layers`] keeps a
//! copy of each layer, and checks it before a build is shown it.

mod inventory;
mod layers;
mod libraries;
mod pool;
mod repair;
mod selection;

pub use self::inventory::Damage;
pub(super) use self::layers::{FileKind, Layers};
pub(super) use self::libraries::libc_directory;
pub use self::libraries::{system_libraries, system_library};
pub(super) use self::selection::Selection;
