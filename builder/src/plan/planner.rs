//! The planner, and the order in which it tries things.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use hstore_diagnostic::Diagnostic;
use hstore_loader::{CORE, Recipe, Recipes};
use hstore_project::Packages;
use hstore_solver::{Policy, Provider, Refusal};
use hstore_spec::{Build, EntryHash, Graph, Name, Node, Spec, Version};
use hstore_store::{
    Store,
    cache::{self, Caches},
    format::EntryId,
};

use super::{Error, Note, Plan, Result, offers::Offers, stock::Stock};
use crate::{
    host::Host,
    source::{self, LocalSource, Sources},
};

type Solve<'a> = &'a dyn Fn(&dyn Provider, &Policy, &[Spec]) -> std::result::Result<Graph, Refusal>;

/// What a planner looks at.
#[derive(Clone)]
#[expect(missing_docs, reason = "the types say it all")]
pub struct World {
    pub recipes: Arc<Recipes>,
    pub store: Store,
    pub caches: Arc<Caches>,
    pub host: Arc<Host>,
    pub sources: Arc<Sources>,
    pub packages: Arc<Packages>,
    /// Whether new builds will be isolated. Finding out starts a process, so it is asked late.
    pub isolated: Arc<dyn Fn() -> bool + Send + Sync>,
    /// Hears what happens while sources are looked for.
    pub report_source: Arc<dyn Fn(source::Event) + Send + Sync>,
    /// Hears what is wrong with a cache.
    pub report_cache: Arc<dyn Fn(cache::Event) + Send + Sync>,
}

/// Which existing builds the solver may choose. Those in [`Policy::keep`] it always may.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reuse {
    /// Those that no edit of a recipe has overtaken.
    #[default]
    Current,
    /// All that can run here.
    Any,
    /// None. A build that has the very hash that the solve arrives at is still used.
    Never,
}

/// How to plan.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Which builds may be reused.
    pub reuse: Reuse,
    /// Whether to ask repositories for the commits of branches, as building and locking need.
    pub pin_branches: bool,
    /// The commits that a lock holds for versions that name a branch or a tag.
    pub commits: BTreeMap<(Name, Version), String>,
    /// The packages to build from a tree or archive of the user's own.
    pub local_sources: BTreeMap<Name, LocalSource>,
}

/// Makes plans. It remembers what it has read, so use one for each command.
pub struct Planner {
    /// What the solver is held to.
    pub policy: Policy,
    /// How to plan.
    pub options: Options,
    pub(super) world: World,
    pub(super) stock: Stock,
    /// For each package, the files that requests named in its variants.
    pub(super) files: BTreeMap<Name, BTreeSet<PathBuf>>,
    /// Versions whose sources could not be fetched after all.
    pub(super) unfetchable: BTreeSet<(Name, Version)>,
    /// Builds that proved unfit.
    pub(super) shunned: BTreeSet<EntryHash>,
    /// Whether bundled recipes come before those that shadow them.
    pub(super) bundled_first: bool,
}

impl Planner {
    /// Reads nothing yet.
    pub fn new(world: World, policy: Policy, options: Options) -> Self {
        Self {
            policy,
            options,
            stock: Stock::new(world.clone()),
            world,
            files: BTreeMap::new(),
            unfetchable: BTreeSet::new(),
            shunned: BTreeSet::new(),
            bundled_first: false,
        }
    }

    /// Solves `request`, and completes the answer.
    pub fn plan(&mut self, request: &[Spec]) -> Result<Plan> {
        let plan = self.plan_with(request, &hstore_solver::solve)?;
        let is_built = |name: &&Name| {
            plan.graph
                .nodes
                .iter()
                .any(|vertex| vertex.node.name == **name && vertex.node.external.is_none())
        };
        match self
            .options
            .local_sources
            .keys()
            .find(|name| !is_built(name))
        {
            Some(name) => Err(Error::UnusedSource(name.clone())),
            None => Ok(plan),
        }
    }

    /// The same with another way to solve, which may answer only a part of the request.
    pub fn plan_with(&mut self, request: &[Spec], solve: Solve<'_>) -> Result<Plan> {
        let request = self.prepare(request)?;
        let mut plan = loop {
            match self
                .solve(&request, solve)
                .and_then(|graph| self.complete(graph))
            {
                Err(Error::Unpatched { hash, .. } | Error::Unavailable { hash, .. })
                    if self.shunned.insert(hash) => {}
                Err(Error::Withdrawn { hash, error }) if self.shunned.insert(hash) => {
                    (self.world.report_cache)(cache::Event::Warning(Diagnostic::of(&error)));
                }
                outcome => break outcome?,
            }
        };
        plan.notes.extend(self.notes(&request, &plan.graph)?);
        Ok(plan)
    }

    /// Lends what the solver needs to `use_them`. Pass it requests from [`prepare`](Self::prepare).
    pub fn with_solver<T>(&self, use_them: impl FnOnce(&dyn Provider, &Policy) -> T) -> Result<T> {
        let offers = Offers::new(self);
        let outcome = use_them(&offers, &self.policy);
        offers.finish().map(|()| outcome)
    }

    /// Lets later solves reuse builds that are planned but may not exist yet.
    pub fn offer(&mut self, builds: impl IntoIterator<Item = Build>) {
        self.stock.add_planned(builds);
    }

    /// Takes back every [offer](Self::offer).
    pub fn withdraw_offers(&mut self) {
        self.stock = Stock::new(self.world.clone());
    }

    /// What it looks at.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// Leaves a version out of later plans, since its sources cannot be had. Says whether that is news.
    pub fn leave_out(&mut self, name: &str, version: &Version) -> bool {
        self.unfetchable.insert((name.into(), version.clone()))
    }

    /// Keeps later plans from reusing a build, since its cache did not deliver it. Says whether that is news.
    pub fn shun(&mut self, hash: EntryHash) -> bool {
        self.shunned.insert(hash)
    }

    /// Looks at the store again, since `entry` has gone from it. Says whether it was counted on.
    pub fn forget(&mut self, entry: &EntryId) -> bool {
        self.stock.forget(entry)
    }

    /// The bundled recipes are a stack that is known to build from mirrors alone. Once the request
    /// itself needs one of them, or nothing else solves, they are taken together.
    fn solve(&mut self, request: &[Spec], solve: Solve<'_>) -> Result<Graph> {
        let attempt = |planner: &Self| {
            planner.with_solver(|provider, policy| solve(provider, policy, request))
        };
        let may_fall_back = self.world.sources.is_mirrors_only() && !self.bundled_first;
        if may_fall_back {
            let offers = Offers::new(self);
            let mut roots = request.iter().filter(|spec| spec.namespace.is_none());
            let falls_back = roots.any(|spec| {
                spec.name
                    .as_ref()
                    .is_some_and(|name| offers.falls_back(name))
            });
            self.bundled_first = offers.finish().map(|()| falls_back)?;
        }
        let refusal = match attempt(self)? {
            Ok(graph) => return Ok(graph),
            Err(refusal) => refusal,
        };
        if may_fall_back && !self.bundled_first && refusal.lacks_source() {
            self.bundled_first = true;
            if let Ok(graph) = attempt(self)? {
                return Ok(graph);
            }
            self.bundled_first = false;
        }
        Err(Box::new(refusal).into())
    }

    fn notes(&self, request: &[Spec], graph: &Graph) -> Result<Vec<Note>> {
        let mut notes = Vec::new();
        let without_fortran = self.without_fortran(request, graph)?;
        if !without_fortran.is_empty() {
            notes.push(Note::WithoutFortran(without_fortran));
        }
        for node in graph.roots.iter().map(|&root| &graph[root].node) {
            if self.bundled_first
                && node.namespace == CORE
                && self.world.recipes.shadowed(&node.name)?.is_some()
            {
                notes.push(Note::BundledRecipe(node.name.clone()));
            }
        }
        for (name, files) in &self.files {
            notes.extend(
                files
                    .iter()
                    .map(|file| Note::InputFile(name.clone(), file.clone())),
            );
        }
        Ok(notes)
    }

    /// Today's recipe for a node, which a reused one may no longer have.
    pub(super) fn find_recipe(&self, node: &Node) -> Result<Option<Arc<Recipe>>> {
        match self
            .world
            .recipes
            .get(&format!("{}.{}", node.namespace, node.name))
        {
            Err(hstore_loader::Error::Broken { .. }) => Ok(None),
            found => Ok(found?),
        }
    }

    /// The recipe for a node that is to be built.
    pub(super) fn recipe(&self, node: &Node) -> Result<Arc<Recipe>> {
        let name = format!("{}.{}", node.namespace, node.name);
        self.world
            .recipes
            .get(&name)?
            .ok_or_else(|| Error::NoRecipe(name.into()))
    }
}
