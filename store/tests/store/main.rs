//! The store through its own interface, with entries made by hand and no builder.

#![allow(
    clippy::disallowed_methods,
    reason = "tests stand in for builds, and for damage"
)]

mod collecting;
mod formats;
mod merging;
mod publishing;
mod relocating;
mod sealing;
mod support;
