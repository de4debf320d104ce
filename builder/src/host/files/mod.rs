//! From a few of the host's files to a tree that a sandbox can have as its root.
//!
//! A [`Selection`] grows to hold all that its files need, and becomes a layer. [`Layers`] keeps a
//! copy of each layer.

mod layers;
mod libraries;
mod pool;
mod selection;

pub(super) use self::layers::{FileKind, Layers};
pub(super) use self::libraries::libc_directory;
pub use self::libraries::{system_libraries, system_library};
pub(super) use self::selection::Selection;
