//! From a request to a plan: a hashed graph, and what each of its nodes needs.
//!
//! The [`Planner`] offers the solver what the recipes, the host, the store and the caches hold. It
//! then completes the answer with the toolchain, sources, patches and hashes. Nothing is written.

mod availability;
mod complete;
mod context;
mod error;
pub mod explain;
mod externals;
mod fingerprint;
mod folder;
mod foreign;
mod index;
mod inputs;
mod learnt;
mod log;
mod mixing;
mod network;
mod pinned;
mod planner;
mod prefetch;
mod prepare;
mod provider;
mod rehash;
mod request;
mod splice;
mod tested;
mod toolchain;
mod unsolved;

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use hstore_loader::{Patch, Recipe, Resource};
use hstore_solver::Policy;
use hstore_spec::{EntryHash, Graph, Name, Spec};
use hstore_store::format::HashInputs;
use rustc_hash::FxHashMap;

pub(crate) use self::foreign::refused;
pub use self::{
    context::PlanContext,
    error::Error,
    mixing::mixed_compilers,
    pinned::PinnedPlan,
    planner::Planner,
    request::{Pinning, PlanRequest, Reuse},
    splice::check_splices,
    unsolved::Unsolved,
};
use self::{
    index::{BuildIndex, PackageBuilds},
    learnt::Learnt,
};
use crate::host::ImpliedCompiler;
use crate::source::{LocalSource, Source};

type Result<T> = std::result::Result<T, Error>;

/// What the planner keeps behind a lock stays valid even if a thread panics while it holds that.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One request while it is being planned. The files of this module each add a stage to it.
struct Planning<'a> {
    context: &'a PlanContext,
    index: &'a BuildIndex,
    learnt: &'a Learnt,
    request: &'a PlanRequest,
    /// The request's specs, with `native`, hashes and files resolved.
    specs: Vec<Spec>,
    /// The request's policy, with what those specs add to it.
    policy: Cow<'a, Policy>,
    /// For each package, the files that the specs name in its variants.
    files: BTreeMap<Name, BTreeSet<PathBuf>>,
    /// The only builds of Spack's to consider, unless all are.
    shortlist: Option<foreign::Shortlist>,
    /// The answers of `builds_of`, if there are planned builds or a shortlist.
    with_planned: Mutex<FxHashMap<Name, Arc<PackageBuilds>>>,
    /// The plan for the replacement in each of the request's explicit splices.
    replacements: Vec<Plan>,
    /// The answers of `asks_for`.
    asked_for: Mutex<FxHashMap<EntryHash, bool>>,
}

/// What it takes to realise a request.
#[derive(Clone)]
pub struct Plan {
    /// The graph, hashed, with the roots first. A reused build brings all of its recorded graph.
    pub graph: Graph,
    /// The step for each vertex of the graph.
    pub steps: Vec<Step>,
    /// What the user should know.
    pub notes: Vec<Note>,
}

/// What one vertex needs.
#[derive(Clone)]
pub struct Step {
    /// Its prefix.
    pub path: PathBuf,
    /// How it gets there.
    pub action: Action,
    /// Whether its hash will change when a branch beneath it is pinned to a commit.
    pub provisional: bool,
    /// Whether it is reused though its recipe has changed since.
    pub older_recipe: bool,
}

/// How a vertex comes to be at its path.
#[derive(Clone)]
pub enum Action {
    /// The host has it.
    External,
    /// The store has it.
    Installed,
    /// A cache has it.
    Substitute(hstore_store::cache::Offer),
    /// It is built from source.
    Build(Box<Inputs>),
    /// It is a copy of another build with other dependencies, or a bridge that such a copy needs.
    Splice,
    /// It served only to build something that exists already.
    Unneeded,
}

/// All that a build is made from, besides its dependencies and the host.
#[derive(Clone)]
pub struct Inputs {
    /// The recipe that builds it.
    pub recipe: Arc<Recipe>,
    /// The state of the recipe, which the entry records so that an edit is noticed.
    pub recipe_fingerprint: String,
    /// The source, unless the package has none.
    pub source: Option<Code>,
    /// Further sources.
    pub resources: Vec<(Resource, Source)>,
    /// The patches in order, each with the recipe that declares it.
    pub patches: Vec<(Arc<Recipe>, Patch)>,
    /// Files of the host that the request named in variants.
    pub files: Vec<PathBuf>,
    /// Whether the build must see only what it declares.
    pub isolated: bool,
    /// Whether it has the host's network. Its hash and its record then call it not isolated.
    pub has_network: bool,
    /// The compiler for languages that the recipe may use without saying so.
    pub implied_compiler: Option<ImpliedCompiler>,
    /// Whether a library that the result would not find is only a warning. It is in no hash.
    pub tolerates_missing_libraries: bool,
    /// Whether the build runs the package's own tests.
    pub runs_tests: bool,
    /// The checksums of all these, as they went into the hash.
    pub hashed: HashInputs,
}

/// Where a package's main source comes from.
#[derive(Clone)]
pub enum Code {
    /// From the recipe.
    Remote(Source),
    /// From `--source`, or from a folder that the recipe names.
    Local(LocalSource),
}

/// Something about a plan that its user may not expect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Note {
    /// These packages have Fortran by default, but there is no compiler for it.
    WithoutFortran(Vec<Name>),
    /// The request named a file in a variant, so its contents are an input of this package.
    InputFile(Name, PathBuf),
    /// The source of this package's first recipe is not at hand, so the bundled one is used.
    BundledRecipe(Name),
    /// The first package is built with the second, which downloads as it builds, and has no network.
    NeedsNetwork(Name, Name),
    /// The dependents of this replacement were built with it, so it replaces nothing.
    NothingSpliced(String),
    /// Spack has built this package, which is built again for this reason.
    PassedOver(String, String),
    /// A root and what it links or runs have several compilers for one language.
    MixedCompilers {
        /// The first such root.
        root: Name,
        /// Each of its compilers, with the packages that have it.
        compilers: Vec<(String, Vec<Name>)>,
        /// How many more such roots there are.
        other_roots: usize,
    },
}

impl Action {
    /// Whether the store has yet to get the vertex.
    pub fn is_work(&self) -> bool {
        matches!(self, Self::Substitute(_) | Self::Build(_) | Self::Splice)
    }

    /// The bytes to download from a cache.
    pub fn download_size(&self) -> Option<u64> {
        match self {
            Self::Substitute(offer) if !offer.is_in_place() => Some(offer.size),
            _ => None,
        }
    }
}
