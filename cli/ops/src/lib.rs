//! What each command does, with no parsing and no printing.
//!
//! An operation is a function that takes a [`Session`] and plain options, and returns data. On the
//! way it tells the session's [`Reporter`] what happens. Whatever builds anything does so through
//! [`realise::realise_with`], the one loop that plans, builds and plans again.

pub mod cache;
pub mod complete;
pub mod dependents;
pub mod develop;
pub mod doctor;
pub mod enter;
pub mod explain;
pub mod export;
pub mod forecast;
pub mod gc;
pub mod host;
pub mod import;
pub mod install;
pub mod job;
mod links;
pub mod mirror;
pub mod modules;
pub mod notes;
pub mod outdated;
mod permissions;
pub mod pins;
pub mod plan;
pub mod profile;
pub mod project;
mod project_file;
pub mod query;
pub mod realise;
pub mod recipe;
pub mod remotes;
pub mod repair;
pub mod repo;
mod reporter;
pub mod run;
pub mod search;
mod session;
pub mod settings;
pub mod test;
mod usage;
pub mod words;

pub use self::reporter::{Event, Reporter, WorkEvent, WorkReporter};
pub use self::session::Session;
pub use self::usage::Usage;
