//! Recipe repositories, their evaluation by Python, and the index.
//!
//! A recipe is a Spack `package.py`. A confined Python evaluates it once, against our own
//! `spack.package` (in `python/`), and what it declares goes into an index. [`Recipes`] answers
//! from there for as long as the files that the recipe imported, and what it learnt of the host,
//! stay the same.

mod attributes;
mod detect;
mod digest;
mod error;
mod evaluate;
mod event;
mod fetch;
mod files;
mod index;
mod inspect;
mod os_release;
mod probe;
pub mod python;
mod recipe;
mod recipes;
mod record;
mod repository;
mod snapshot;

pub use detect::{Detected, Facts, Search};
pub use digest::Digest;
pub use error::Error;
pub use evaluate::Limits;
pub use event::Event;
pub use fetch::{Algorithm, Archive, Checksum, Fetch, Git, InvalidChecksum, Submodules};
pub use index::{Summary, fuzz::fuzz_index};
pub use inspect::{Addresses, Inspection};
pub use os_release::OsRelease;
pub use python::{Confine, Runtime, Unconfined};
pub use recipe::{
    About, CanSplice, DependencyPatch, Patch, PatchSource, Placement, Recipe, Resource,
};
pub use recipes::{Options, Recipes};
pub use repository::{CORE, LOOSE, Repository};
pub use snapshot::Snapshot;
