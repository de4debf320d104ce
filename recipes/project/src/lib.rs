//! Project files, Spack's settings files and lock files.
//!
//! `hstore.toml` and `spack.yaml` are read into one tree, laid over what they include, and turned
//! into a [`Project`]. Nothing here looks at a recipe, so a file can be read on any machine.

mod concrete;
mod document;
mod edit;
mod environment;
mod error;
mod fingerprint;
mod ignored;
mod interpolation;
mod layers;
pub mod lock;
pub mod modules;
mod packages;
mod pattern;
mod project;
mod remote;
mod roots;
mod solving;
mod sources;
pub mod spack;
mod specs;
mod splices;
mod text;
mod view;

pub use concrete::{INCLUDE_CONCRETE, IncludedLock};
pub use edit::RootEditor;
pub use error::{Error, Position};
pub use ignored::IgnoredKeys;
pub use interpolation::{Condition, Interpolation};
pub use packages::{
    AddedDependency, Attributes, DeclaredExternal, ExternalDependency, Import, Packages,
    Permissions, Readers,
};
pub use pattern::{Pattern, Projections, Subject};
pub use project::Project;
pub use remote::{Fetch, PinnedInclude, Remote};
pub use roots::{Group, RootSpec};
pub use solving::{Reuse, ReuseSource, Solving, Unify};
pub use sources::{Develop, GitRef, Repository, RepositorySource};
pub use splices::{Splice, Splices};
pub use text::{FileStates, read_settings, state_of};
pub use view::View;
