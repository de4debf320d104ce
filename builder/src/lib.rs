//! Plans graphs, and builds them in sandboxes.
//!
//! [`plan`] decides what each node needs. [`schedule`] runs the steps, each of which [`build`]
//! carries out in a [`sandbox`], from a [`source`] and with what the [`host`] lends.

#![cfg_attr(
    test,
    allow(clippy::disallowed_methods, reason = "tests write their own files")
)]

pub mod build;
pub mod host;
pub mod plan;
pub mod schedule;

pub use hstore_fetch as source;
pub use hstore_sandbox as sandbox;
pub use hstore_spack as spack;
