//! The store through its own interface, with entries made by hand and no builder.

#![expect(clippy::disallowed_methods, reason = "tests write their own files")]

mod collecting;
mod formats;
mod merging;
mod publishing;
mod relocating;
mod sealing;
mod support;
