//! Why a graph is as it is: what brings a package in, what sets two hashes apart, and pictures.

mod columns;
mod diff;
mod picture;
mod svg;
mod why;

pub use diff::{Change, Difference, Side, diff};
pub use picture::Picture;
pub use why::{Demand, VersionChoice, Why, why};
