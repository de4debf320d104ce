//! Project files, Spack's settings files and lock files.
//!
//! `hstore.toml` and `spack.yaml` are read into one tree, laid over what they include, and turned
//! into a [`Project`]. Nothing here looks at a recipe, so a file can be read on any machine.

mod document;
mod environment;
mod error;
mod fingerprint;
mod layers;
pub mod lock;
pub mod modules;
mod packages;
mod pattern;
mod project;
mod remarks;
mod roots;
mod solving;
mod sources;
mod specs;
mod surroundings;
mod text;
mod view;

pub use error::{Error, Place};
pub use packages::{AddedDependency, DeclaredExternal, Import, Packages};
pub use pattern::{Pattern, Projections, Subject};
pub use project::Project;
pub use remarks::Remarks;
pub use roots::{Group, Root};
pub use solving::{Reuse, ReuseSource, Solving, Unify};
pub use sources::{Develop, GitRef, Repository, RepositorySource};
pub use surroundings::{Condition, Surroundings};
pub use text::read_settings;
pub use view::View;
