//! Whether a locked graph can be had here, hash for hash.

use std::collections::{BTreeMap, BTreeSet};

use hstore_project::lock::Lock;
use hstore_solver::{Policy, Provider, Requirement};
use hstore_spec::{DepTypes, Graph, Name, Version, Vertex, target};
use hstore_store::format::Foreign;

use super::{Resolver, Result};
use hstore_builder::plan::{self, Action, Plan, PlanRequest};

impl Resolver<'_> {
    /// Whether any graph of `lock` can be had with its very hashes.
    pub(crate) fn can_follow(&mut self, lock: &Lock) -> bool {
        let mut graphs = lock.graphs.iter();
        graphs.any(|graph| matches!(self.plan_exactly(lock, graph), Ok(Some(_))))
    }

    /// The plan for a graph of `lock`, if each build that it needs is installed, is cached, or would
    /// come out with the same hash.
    pub(super) fn plan_exactly(&mut self, lock: &Lock, graph: &Graph) -> Result<Option<Plan>> {
        let request = self.locked_request(lock, graph);
        let plan = match self.planner.complete(&request, graph.clone()) {
            Err(
                plan::Error::Unavailable { .. }
                | plan::Error::Withdrawn { .. }
                | plan::Error::NoRecipe(_),
            ) => return Ok(None),
            Err(error) if self.stop_pinning_after(&error) => return self.plan_exactly(lock, graph),
            // No recipe can say how a build of Spack's that has gone would be made.
            Err(_) if holds_foreign(lock) => return Ok(None),
            plan => plan?,
        };
        Ok(self.suits_machine(lock, &plan)?.then_some(plan))
    }

    /// The plan for a graph that an earlier release of hstore locked, if only hstore's own part of
    /// its hashes differs.
    pub(super) fn plan_rehashed(&self, lock: &Lock, graph: &Graph) -> Result<Option<Plan>> {
        match self
            .planner
            .rehash(&self.locked_request(lock, graph), lock, graph)?
        {
            Some(plan) if self.suits_machine(lock, &plan)? => Ok(Some(plan)),
            _ => Ok(None),
        }
    }

    fn locked_request(&self, lock: &Lock, graph: &Graph) -> PlanRequest {
        PlanRequest {
            commits: commits(lock, graph),
            ..self.base.clone()
        }
    }

    /// Whether this machine has the externals of a locked graph's plan, and can run its builds.
    fn suits_machine(&self, lock: &Lock, plan: &Plan) -> Result<bool> {
        let libc = self.planner.context().host.libc_version();
        let fits = |provider: &dyn Provider, vertex: &Vertex, action: &Action| match action {
            Action::Unneeded => true,
            Action::External if vertex.node.provides.contains_key("libc") => {
                vertex.node.version <= libc
            }
            Action::External => provider
                .externals(&vertex.node.name)
                .iter()
                .any(|offer| Some(offer.hash) == vertex.hash),
            // An edit of its directives leaves a hash alone, but may call for another graph.
            Action::Build(build) if build.recipe.editable => {
                let locked = lock
                    .inputs
                    .get(&vertex.entry_hash())
                    .and_then(|inputs| inputs.recipe.as_ref());
                locked.is_none_or(|fingerprint| *fingerprint == build.recipe_fingerprint)
            }
            _ => true,
        };
        let runs = |(vertex, step): (&Vertex, &plan::Step)| {
            matches!(step.action, Action::Unneeded | Action::External)
                || target::runs(&self.base.policy.cpu, &vertex.node.target)
                || self.asks_for_target(&vertex.node.target)
        };
        let steps = || plan.graph.nodes.iter().zip(&plan.steps);
        let all_fit = self.with_provider(|provider| {
            steps().all(|(vertex, step)| fits(provider, vertex, &step.action))
        })?;
        let lacks_dependency = |position: usize| {
            matches!(plan.steps[position].action, Action::Build(_))
                && !self.has_added_dependencies(&plan.graph, position)
        };
        Ok(all_fit && steps().all(runs) && !(0..plan.steps.len()).any(lacks_dependency))
    }

    /// Whether a vertex has each dependency that the settings add to its recipe.
    fn has_added_dependencies(&self, graph: &Graph, position: usize) -> bool {
        let added = self.planner.added_dependencies(&graph[position].node.name);
        let mut needed = added
            .iter()
            .filter(|added| graph.satisfies(position, &added.when));
        needed.all(|added| {
            graph[position].deps.iter().any(|edge| {
                let name = added.spec.name.as_ref();
                edge.types.contains(added.types)
                    && name.is_some_and(|name| graph.leads_to(edge, name))
            })
        })
    }

    /// Whether the project itself names a CPU, as a centre does for its compute nodes.
    fn asks_for_target(&self, name: &str) -> bool {
        let names_it = |spec: &hstore_spec::Spec| {
            spec.parts()
                .iter()
                .any(|part| part.target().is_some_and(|set| set.contains(name)))
        };
        let is_set = |policy: Policy| {
            [&policy.all]
                .into_iter()
                .chain(policy.packages.values())
                .any(|package| {
                    let rules = package.require.iter().chain(&package.prefer);
                    package.targets.iter().any(|target| target == name)
                        || rules
                            .flat_map(|rule| &rule.value.alternatives)
                            .any(names_it)
                })
        };
        self.base.policy.target == name
            || self.project.roots().any(|root| names_it(&root.spec))
            || self
                .project
                .groups
                .iter()
                .any(|group| is_set(self.policy(group)))
    }

    /// The packages of a plan that break one of this machine's settings.
    ///
    /// The roots of `locked` are in the project's order, and the plan is for that graph.
    pub(super) fn conflicts_with_settings(
        &self,
        locked: &Graph,
        plan: &Plan,
    ) -> Result<BTreeSet<Name>> {
        let actions: BTreeMap<_, _> = plan
            .graph
            .nodes
            .iter()
            .zip(&plan.steps)
            .map(|(vertex, step)| (vertex.hash, &step.action))
            .collect();
        self.unwanted(locked, |vertex| {
            actions.get(&vertex.hash).and_then(|action| match action {
                Action::Unneeded | Action::External => None,
                action => Some(matches!(action, Action::Build(_))),
            })
        })
    }

    /// The same for any graph. `is_built` tells whether a vertex is to be built, or gives `None` for
    /// one that is not to be checked.
    pub(super) fn unwanted(
        &self,
        graph: &Graph,
        is_built: impl Fn(&Vertex) -> Option<bool>,
    ) -> Result<BTreeSet<Name>> {
        let mut names = BTreeSet::new();
        let mut roots = graph.roots.as_slice();
        for group in &self.project.groups {
            let own = roots.split_off(..group.roots.len()).unwrap_or_default();
            let policy = self.policy(group);
            self.with_provider(|provider| {
                for position in graph.closure(own, DepTypes::ALL) {
                    let is_unwanted =
                        |built| is_unwanted(provider, &policy, graph, position, built);
                    if is_built(&graph[position]).is_some_and(is_unwanted) {
                        names.insert(graph[position].node.name.clone());
                    }
                }
            })?;
        }
        Ok(names)
    }
}

fn holds_foreign(lock: &Lock) -> bool {
    let mut recipes = lock.inputs.values().filter_map(|it| it.recipe.as_ref());
    recipes.any(|fingerprint| Foreign::from_fingerprint(fingerprint).is_some())
}

fn is_unwanted(
    provider: &dyn Provider,
    policy: &Policy,
    graph: &Graph,
    position: usize,
    is_built: bool,
) -> bool {
    let node = &graph[position].node;
    let is_external = |name: &Name| !provider.externals(name).is_empty();
    let is_met = |rule: &Requirement| {
        !graph.satisfies(position, &rule.when)
            || rule
                .alternatives
                .iter()
                .any(|spec| graph.satisfies(position, spec))
    };
    let stands_for = |name: &&Name| {
        graph
            .nodes
            .iter()
            .flat_map(|other| &other.deps)
            .any(|edge| edge.node == position && edge.virtuals.contains(name))
    };
    let set = [&node.name].into_iter().chain(
        node.provides
            .keys()
            .filter(|name| policy.packages.contains_key(*name))
            .filter(stands_for),
    );
    let objects = set
        .filter_map(|name| Some((name, policy.packages.get(name)?)))
        .any(|(name, own)| {
            let is_barred = own
                .buildable
                .as_ref()
                .is_some_and(|buildable| !buildable.value);
            is_barred
                && (is_built
                    || is_external(name)
                    || provider.providers(name).iter().any(is_external))
                || !own.require.iter().all(|rule| is_met(&rule.value))
        });
    // A cluster's own MPI knows its network and its scheduler, which one built from source does not.
    objects || is_built && node.provides.contains_key("mpi") && is_external(&node.name)
}

/// The commits that `lock` holds for the versions in `graph`.
pub(super) fn commits(lock: &Lock, graph: &Graph) -> BTreeMap<(Name, Version), String> {
    let commit = |vertex: &Vertex| {
        let commit = lock.inputs.get(&vertex.entry_hash())?.commit()?;
        Some((
            (vertex.node.name.clone(), vertex.node.version.clone()),
            commit.to_owned(),
        ))
    };
    graph.nodes.iter().filter_map(commit).collect()
}
