//! Versions, variants, targets, the spec language and concrete graphs.
//!
//! A [`Spec`] is a constraint, such as `hdf5@1.14: +mpi ^mpich`. A [`Graph`] is an answer: every
//! [`Node`] in it has one version and a value for each variant. This is the only implementation of
//! matching; recipes reach it over a pipe.

mod compare;
mod dep_types;
mod env;
mod graph;
mod hash;
mod matching;
mod node;
mod quoting;
mod spec;
pub mod suggest;
mod syntax;
pub mod target;
mod text;
mod variant;
mod version;

pub use compare::Contradiction;
pub use dep_types::DepTypes;
pub use env::EnvOp;
pub use graph::{Build, Edge, Graph, Link, MissingBuild, Vertex};
pub use hash::{EntryHash, InvalidHash};
pub use node::{External, Node};
pub use spec::{Arch, Dependency, FLAG_NAMES, FlagSpec, Spec};
pub use syntax::{ParseError, join_arguments, parse_request};
pub use target::TargetSet;
pub use variant::{Value, VariantSpec, Wanted};
pub use version::{InvalidVersion, Version, VersionRange, VersionSet};

/// The name of a package, virtual, variant or value. Nearly all fit without an allocation.
pub type Name = compact_str::CompactString;

/// The virtuals that compilers provide.
pub const LANGUAGES: [&str; 3] = ["c", "cxx", "fortran"];
