//! Help for whoever writes a recipe.
//!
//! [`survey`] reads a source tree without running any of it, and a [`Draft`] is the recipe that
//! follows. [`text`] edits a recipe that exists, [`releases`] finds its other versions among links,
//! and [`check`] finds its mistakes. Nothing here writes a file or uses the network.

/// A pattern that is compiled when it is first used.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}

pub mod check;
mod draft;
pub mod names;
pub mod releases;
pub mod survey;
pub mod text;

pub use self::draft::{Dependency, Draft, Origin};
