//! Entries as images, archives and bills of materials.
//!
//! An [`Image`] is a closure as it would lie under one fixed root, with its environment and the
//! host's libraries that it needs. Each format writes that out. Nothing here reads a clock, a user's
//! name or a home's path, so the same entries give the same bytes.

mod compress;
mod host;
mod image;
mod members;
pub mod oci;
pub mod sbom;
pub mod squashfs;
pub mod tarball;

pub use self::compress::Codec;
pub use self::image::{Contents, Image};
