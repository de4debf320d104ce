//! What a caller asks of the planner.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hstore_project::Splices;
use hstore_solver::Policy;
use hstore_spec::{Build, Name, Spec, Version};

use crate::source::LocalSource;

/// The specs to plan, and every choice about how.
#[derive(Debug, Clone, Default)]
pub struct PlanRequest {
    /// The roots.
    pub specs: Vec<Spec>,
    /// The machine, and the preferences and requirements that the solver must respect.
    pub policy: Policy,
    /// Which builds may be reused.
    pub reuse: Reuse,
    /// Whose branches are resolved to commits.
    pub pinning: Pinning,
    /// The commits that a lock holds for versions that name a branch or a tag.
    pub commits: BTreeMap<(Name, Version), String>,
    /// The packages to build from a tree or archive of the user's own.
    pub local_sources: BTreeMap<Name, LocalSource>,
    /// The packages, or the virtuals, whose builds run their own tests.
    pub tested: BTreeSet<Name>,
    /// Builds of earlier plans, which may be reused though they may not exist yet.
    pub planned: Vec<Arc<Build>>,
    /// Which dependencies are replaced once the roots are solved.
    pub splices: Splices,
}

/// Which existing builds the solver may choose. Those in [`Policy::keep`] it always may.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reuse {
    /// Those whose recipes, and whose dependencies' recipes, have not been edited since.
    #[default]
    Current,
    /// All that can run here.
    Any,
    /// None. A build that has the very hash that the solve arrives at is still used.
    Never,
}

/// Whose branches and tags are resolved to commits, which may take the network.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pinning {
    /// Nobody's. Hashes above a branch are provisional, so the plan can be shown but not built.
    #[default]
    Nothing,
    /// Everyone's but the roots', for work on the roots that needs none of their sources.
    Dependencies,
    /// Everyone's.
    Everything,
}

impl PlanRequest {
    /// The same request for other roots.
    pub fn with_specs(&self, specs: &[Spec]) -> Self {
        Self {
            specs: specs.to_vec(),
            ..self.clone()
        }
    }

    /// The same request with other pinning.
    pub fn with_pinning(&self, pinning: Pinning) -> Self {
        Self {
            pinning,
            ..self.clone()
        }
    }
}
