//! Why a graph is as it is: what brings a package in, and what sets two hashes apart.

mod diff;
mod why;

pub use diff::{Change, Difference, Side, diff};
pub use why::{Demand, VersionChoice, Why, why};

pub(super) use diff::node_changes;
