//! Reads Spack's install trees and build caches.
//!
//! A [`Catalog`] answers in three steps of rising cost: what there is of a package, from a digest
//! of each index that is kept between commands; whether a trusted key has signed a build; and its
//! files, which are then [relocated](Unpacked::relocate). Nothing here knows the store or recipes.

#![cfg_attr(
    test,
    allow(clippy::disallowed_methods, reason = "tests write their own files")
)]

mod archive;
mod blob;
mod cache;
mod catalog;
mod database;
mod elf;
mod fuzz;
mod keys;
mod pack;
mod relocate;
mod signing;
pub mod tree;

pub use self::archive::Unpacked;
pub use self::cache::{Address, CacheOptions};
pub use self::catalog::{Catalog, Listed, Origin, Refusal, Signed, Source, Supply};
pub use self::fuzz::fuzz_file;
pub use self::keys::Key;
pub use self::signing::sign_images;

/// Whether a folder holds an install tree or a build cache.
pub fn is_spacks(folder: &std::path::Path) -> bool {
    let marks = ["v3/layout.json", "build_cache"];
    marks.iter().any(|mark| folder.join(mark).exists()) || tree::database(folder).is_ok()
}
