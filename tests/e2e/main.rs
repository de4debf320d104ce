//! End-to-end tests: each makes a [`site::Site`], runs the binary in it, and reads its output.

#![expect(clippy::disallowed_methods, reason = "tests write their own files")]

mod api;
mod build;
mod cache;
mod explain;
mod export;
mod host;
mod interface;
mod locked;
mod profile;
mod project;
mod realise;
mod recipes;
mod safety;
mod setup;
mod shared;
mod site;
mod spack;
mod splice;
mod store;
