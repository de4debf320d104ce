//! The planner, and the order in which it tries things.

use std::{borrow::Cow, sync::Arc, time::Instant};

use hstore_diagnostic::Diagnostic;
use hstore_loader::{CORE, Recipe};
use hstore_project::{AddedDependency, lock::Lock};
use hstore_solver::{Policy, Provider, Refusal};
use hstore_spec::{EntryHash, Graph, Name, Node, Spec, Version, Vertex};
use hstore_store::format::{EntryId, splice};
use hstore_store::{cache, disk::parallel};
use tracing::{debug, info};

use super::{
    Error, Inputs, Note, PinnedPlan, Pinning, Plan, PlanContext, PlanRequest, Planning, Result,
    index::{BuildIndex, PackageBuilds},
    learnt::Learnt,
    locked,
    provider::SolverProvider,
    splice::check_splices,
};

pub(super) type Solve<'a> =
    &'a dyn Fn(&dyn Provider, &Policy, &[Spec]) -> std::result::Result<Graph, Refusal>;

/// Makes plans. It caches what it reads of the store and the caches, so use one for each command.
pub struct Planner {
    context: PlanContext,
    index: BuildIndex,
    learnt: Learnt,
}

impl Planner {
    /// Reads nothing yet.
    pub fn new(context: PlanContext) -> Self {
        Self {
            index: BuildIndex::new(context.clone()),
            context,
            learnt: Learnt::default(),
        }
    }

    /// What it looks at.
    pub fn context(&self) -> &PlanContext {
        &self.context
    }

    /// How many plans may be made at once, with the same answers as one after another.
    ///
    /// With mirrors alone, one plan's falling back on the bundled recipes holds for the next.
    pub fn threads(&self) -> usize {
        let may_fall_back =
            self.context.sources.is_mirrors_only() && self.context.recipes.repositories().len() > 1;
        if may_fall_back {
            1
        } else {
            parallel::cpu_threads()
        }
    }

    /// Solves `request`, and completes the answer.
    pub fn plan(&self, request: &PlanRequest) -> Result<Plan> {
        let mut plan = self.plan_with(request, &hstore_solver::solve)?;
        let is_built = |name: &&Name| {
            plan.graph
                .nodes
                .iter()
                .any(|vertex| vertex.node.name == **name && vertex.node.external.is_none())
        };
        if let Some(name) = request.local_sources.keys().find(|name| !is_built(name)) {
            return Err(Error::UnusedSource(name.clone()));
        }
        let notes = check_splices(&request.splices.explicit, &plan.graph)?;
        plan.notes.extend(notes);
        Ok(plan)
    }

    /// The same with every branch pinned, so that the plan can be carried out.
    pub fn plan_pinned(&self, request: &PlanRequest) -> Result<PinnedPlan> {
        self.plan(&request.with_pinning(Pinning::Everything))?
            .try_into()
    }

    /// [`plan`](Self::plan) with another way to solve, which may answer only a part of the request.
    pub fn plan_with(&self, request: &PlanRequest, solve: Solve<'_>) -> Result<Plan> {
        self.start(request)?.plan(solve)
    }

    /// Makes a plan of a graph, with no solve. A vertex with no hash is new. One with a hash is
    /// external, installed, cached or [planned](PlanRequest::planned), or must be built to that hash.
    pub fn complete(&self, request: &PlanRequest, graph: Graph) -> Result<Plan> {
        self.start(request)?.complete(graph)
    }

    /// Makes a plan of a graph that an earlier release of hstore locked, with new hashes for all that
    /// has to be built. It is `None` if more than hstore's own part of them would differ.
    pub fn rehash(
        &self,
        request: &PlanRequest,
        lock: &Lock,
        graph: &Graph,
    ) -> Result<Option<Plan>> {
        self.start(request)?.rehash(graph, &lock.inputs)
    }

    /// A plan for `request`, changed so that its roots are built even if they exist.
    pub fn rebuild_roots(&self, request: &PlanRequest, plan: Plan) -> Result<Plan> {
        self.start(request)?.rebuild_roots(plan)
    }

    /// What the vertex at `position` would be built from, even if it exists.
    pub fn inputs(&self, request: &PlanRequest, graph: &Graph, position: usize) -> Result<Inputs> {
        self.start(request)?.todays_inputs(graph, position)
    }

    /// Calls `work` with what the solver would be given for `request`.
    pub fn with_solver<T>(
        &self,
        request: &PlanRequest,
        work: impl FnOnce(&dyn Provider, &Policy, &[Spec]) -> T,
    ) -> Result<T> {
        self.start(request)?.with_solver(work)
    }

    /// Leaves a version out of later plans, since its sources cannot be fetched. Returns `false` if
    /// it was left out already.
    pub fn exclude_version(&self, name: &str, version: &Version) -> bool {
        self.learnt.exclude_version(name, version)
    }

    /// Keeps later plans from reusing a build, since its cache did not deliver it. Returns `false`
    /// if it was excluded already.
    pub fn exclude_build(&self, hash: EntryHash) -> bool {
        self.learnt.exclude_build(hash)
    }

    /// Gives `package` one more dependency in later plans, as the setting `dependencies` does.
    pub fn add_dependency(&self, package: &str, dependency: AddedDependency) {
        self.learnt.add_dependency(package, dependency);
    }

    /// The dependencies that `package` has beside those of its recipe.
    pub fn added_dependencies(&self, package: &str) -> Vec<AddedDependency> {
        self.learnt
            .added_dependencies(&self.context.packages, package)
    }

    /// Our hash for the build to which Spack gave `hash`, if a tree or cache of the settings knows it.
    pub fn foreign_hash(&self, name: &str, hash: EntryHash) -> Result<Option<EntryHash>> {
        let found = self.index.translate(name, hash)?;
        Ok(found.map(|found| found.build.hash))
    }

    /// Reads the store again, since `entry` has gone from it. Returns whether to plan again: the
    /// first time always, since another process may have made it anew by now.
    pub fn forget(&self, entry: &EntryId) -> bool {
        self.index.forget(entry) | self.learnt.note_vanished(entry.hash())
    }

    fn start<'a>(&'a self, request: &'a PlanRequest) -> Result<Planning<'a>> {
        let replacement =
            |splice| self.plan_with(&request.for_replacement(splice), &hstore_solver::solve);
        let replacements = request.splices.explicit.iter().map(replacement);
        let mut planning = Planning {
            replacements: replacements.collect::<Result<_>>()?,
            asked_for: Default::default(),
            context: &self.context,
            index: &self.index,
            learnt: &self.learnt,
            request,
            specs: Vec::new(),
            policy: Cow::Borrowed(&request.policy),
            files: Default::default(),
            shortlist: None,
            with_planned: Default::default(),
        };
        planning.prepare()?;
        Ok(planning)
    }
}

impl Planning<'_> {
    pub(super) fn added_dependencies(&self, package: &str) -> Vec<AddedDependency> {
        self.learnt
            .added_dependencies(&self.context.packages, package)
    }

    fn plan(&self, solve: Solve<'_>) -> Result<Plan> {
        let mut plan = match self.plan_from_shortlist(solve) {
            Some(plan) => plan,
            None => self.solve_until_complete(solve)?,
        };
        plan.notes.extend(self.notes(&plan.graph)?);
        plan.notes.extend(self.passed_over(&plan)?);
        self.log_decisions(&plan);
        Ok(plan)
    }

    fn solve_until_complete(&self, solve: Solve<'_>) -> Result<Plan> {
        loop {
            match self.solve_and_complete(solve) {
                Err(error @ (Error::Unpatched { hash, .. } | Error::Unavailable { hash, .. }))
                    if self.learnt.exclude_build(hash) =>
                {
                    info!("solving again, since {error}")
                }
                Err(Error::Withdrawn { hash, error }) if self.learnt.exclude_build(hash) => {
                    (self.context.report_cache)(cache::Event::Warning(Diagnostic::of(&error)));
                }
                outcome => return outcome,
            }
        }
    }

    fn solve_and_complete(&self, solve: Solve<'_>) -> Result<Plan> {
        let started = Instant::now();
        let graph = self.solve(solve);
        debug!("solving took {:.1?}", started.elapsed());
        let started = Instant::now();
        let graph = graph?;
        self.require_vouched_externals(&graph)?;
        let plan = self.complete(graph);
        debug!("hashing and pinning took {:.1?}", started.elapsed());
        plan
    }

    pub(super) fn with_solver<T>(
        &self,
        work: impl FnOnce(&dyn Provider, &Policy, &[Spec]) -> T,
    ) -> Result<T> {
        let provider = SolverProvider::new(self);
        let outcome = work(&provider, &self.policy, &self.specs);
        provider.finish().map(|()| outcome)
    }

    /// The bundled recipes are a stack that is known to build from mirrors alone. Once the request
    /// itself needs one of them, or nothing else solves, they are taken together.
    fn solve(&self, solve: Solve<'_>) -> Result<Graph> {
        let learnt = self.learnt;
        let may_fall_back = || self.context.sources.is_mirrors_only() && !learnt.prefers_bundled();
        if may_fall_back() {
            let provider = SolverProvider::new(self);
            let mut roots = self.specs.iter().filter(|spec| spec.namespace.is_none());
            let falls_back = roots.any(|spec| {
                spec.name
                    .as_ref()
                    .is_some_and(|name| provider.falls_back(name))
            });
            provider.finish()?;
            learnt.prefer_bundled(falls_back);
        }
        let (outcome, provider) = self.solve_with_known_sources(solve)?;
        let refusal = match outcome {
            Ok(graph) => return Ok(graph),
            Err(refusal) => refusal,
        };
        if may_fall_back() && refusal.lacks_source() {
            info!("a source is not at hand, so the bundled recipes are tried first");
            learnt.prefer_bundled(true);
            if let (Ok(graph), _) = self.solve_with_known_sources(solve)? {
                return Ok(graph);
            }
            learnt.prefer_bundled(false);
        }
        Err(Box::new(self.unsolved(refusal, &provider, solve)?).into())
    }

    /// Solves until the answer rests on no [assumption](super::availability) that is false.
    fn solve_with_known_sources(
        &self,
        solve: Solve<'_>,
    ) -> Result<(std::result::Result<Graph, Refusal>, SolverProvider<'_>)> {
        loop {
            let provider = SolverProvider::new(self).assuming();
            let outcome = solve(&provider, &self.policy, &self.specs);
            provider.finish()?;
            let exists = |vertex: &Vertex| vertex.hash.is_some();
            let builds_nothing = outcome.as_ref().is_ok_and(|it| it.nodes.iter().all(exists));
            if builds_nothing || self.confirm(&provider.take_assumptions()) {
                return Ok((outcome, provider));
            }
            debug!("solving again, since a mirror lacks a source");
        }
    }

    /// The builds of a package that exist, and then those that the request says are planned.
    pub(super) fn builds_of(&self, name: &str) -> Result<Arc<PackageBuilds>> {
        if self.request.planned.is_empty() && self.shortlist.is_none() {
            return self.index.builds_of(name);
        }
        if let Some(builds) = locked(&self.with_planned).get(name) {
            return Ok(Arc::clone(builds));
        }
        let mut builds = match &self.shortlist {
            None => self.index.builds_of(name)?,
            Some(_) => self.index.own_builds(name)?,
        };
        if let Some(foreign) = self.shortlist.as_ref().and_then(|all| all.get(name)) {
            Arc::make_mut(&mut builds).add_foreign(foreign);
        }
        let planned = self.request.planned.iter();
        let planned: Vec<_> = planned
            .filter(|build| build.node.name == name && build.node.external.is_none())
            .collect();
        if !planned.is_empty() {
            Arc::make_mut(&mut builds).add_planned(&planned);
        }
        locked(&self.with_planned).insert(name.into(), Arc::clone(&builds));
        Ok(builds)
    }

    /// Builds of a package that include the one with `hash`, if it exists. An index of Spack's is
    /// read only if that is needed.
    pub(super) fn builds_with(&self, name: &str, hash: EntryHash) -> Result<Arc<PackageBuilds>> {
        let own = self.index.own_builds(name)?;
        match own.get(hash) {
            Some(_) => Ok(own),
            None => self.builds_of(name),
        }
    }

    fn notes(&self, graph: &Graph) -> Result<Vec<Note>> {
        let mut notes = Vec::new();
        let without_fortran = self.without_fortran(&self.specs, graph)?;
        if !without_fortran.is_empty() {
            notes.push(Note::WithoutFortran(without_fortran));
        }
        for node in graph.roots.iter().map(|&root| &graph[root].node) {
            if self.learnt.prefers_bundled()
                && node.namespace == CORE
                && self.context.recipes.shadowed(&node.name)?.is_some()
            {
                notes.push(Note::BundledRecipe(node.name.clone()));
            }
        }
        notes.extend(super::mixed_compilers(graph));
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
        if splice::is_bridge(node) {
            return Ok(None);
        }
        match self
            .context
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
        self.context
            .recipes
            .get(&name)?
            .ok_or_else(|| Error::NoRecipe(name.into()))
    }
}
