//! Plans graphs, and builds them in sandboxes.
//!
//! [`plan`] decides what each node needs. [`schedule`] runs the steps, each of which [`build`]
//! carries out in a [`sandbox`], from a [`source`] and with what the [`host`] lends.

pub mod build;
pub mod explain;
pub mod host;
pub mod plan;
pub mod sandbox;
pub mod schedule;
pub mod source;
pub mod sync;
