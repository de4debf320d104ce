//! The splices of a project: those of its file, and those that `--splice` has put in its lock.

use hstore_builder::plan::{self, Plan};
use hstore_project::lock::Lock;
use hstore_project::{Group, Splice, Splices};
use hstore_spec::{DepTypes, Graph, Name, Node, Spec};
use hstore_store::format::splice;

use super::preferences::LockPreferences;
use super::{Resolver, Result};

/// The key of a lock's settings under which the file's explicit splices count.
pub(super) const SETTING: &str = "splice";

/// The splices of a lock that follows `earlier`: `flags`, then the earlier ones of other packages.
pub(crate) fn recorded(flags: &[Splice], earlier: Option<&Lock>) -> Vec<Splice> {
    let mut splices = earlier.map_or_else(Vec::new, |lock| lock.splices.clone());
    let flags = Vec::from_iter(flags.iter().map(|flag| Splice {
        is_required: false,
        ..flag.clone()
    }));
    if !flags.iter().all(|flag| splices.contains(flag)) {
        splices.retain(|old| flags.iter().all(|it| it.target.name != old.target.name));
        splices.splice(..0, flags);
    }
    splices
}

impl Resolver<'_> {
    /// The lock of `plan`, which was solved with `earlier` in mind.
    pub(super) fn new_lock(&self, plan: &mut Plan, earlier: Option<&Lock>) -> Result<Lock> {
        let notes = plan::check_splices(self.flags, &plan.graph)?;
        plan.notes.extend(notes);
        let lock = Lock::new(
            self.project,
            plan.graph.clone(),
            self.inputs(plan, earlier)?,
        );
        Ok(Lock {
            splices: recorded(self.flags, earlier),
            ..lock
        })
    }

    /// Whether other splices are asked for than `lock` was made with.
    pub(super) fn splices_differ(&self, lock: &Lock) -> bool {
        recorded(self.flags, Some(lock)) != lock.splices
            || lock.changed_settings(self.project).contains(&SETTING)
    }

    /// The splices for a solve of `group`, each with the very replacement that is locked, if it can stay.
    pub(super) fn splices(&self, group: &Group, kept: Option<&LockPreferences<'_>>) -> Splices {
        let mut splices = group.solving.splices.clone();
        let earlier = kept.map(|preferences| preferences.lock);
        (splices.explicit).splice(..0, recorded(self.flags, earlier));
        for (asked, plan) in kept.iter().flat_map(|it| &it.replacements) {
            let locked = &plan.graph[plan.graph.roots[0]];
            for splice in (splices.explicit.iter_mut()).filter(|it| it.replacement == *asked) {
                splice.replacement = Spec {
                    hash: Some(locked.entry_hash().to_string().into()),
                    ..Spec::named(&locked.node.name)
                };
            }
        }
        splices
    }

    fn every_splice(&self, lock: &Lock) -> Vec<Splice> {
        let groups = self.project.groups.iter();
        let written = groups.flat_map(|group| group.solving.splices.explicit.clone());
        (recorded(self.flags, Some(lock)).into_iter().chain(written)).collect()
    }

    /// The plan of each replacement in the lock that can stay as it is, with the spec that it answers.
    pub(super) fn locked_replacements(
        &mut self,
        preferences: &LockPreferences<'_>,
    ) -> Result<Vec<(Spec, Plan)>> {
        let (lock, graph, mut found) = (preferences.lock, preferences.graph, Vec::new());
        let mut running = graph.closure(&graph.roots, DepTypes::RUNTIME);
        running.retain(|&it| graph[it].node.external.is_none());
        for Splice { replacement, .. } in self.every_splice(lock) {
            let mut built = running.iter().map(|&it| splice::as_built(graph, it));
            if let Some(position) = built.find(|&it| graph.satisfies(it, &replacement))
                && let Some(plan) = self.plan_exactly(lock, &graph.subgraph(&[position]))?
                && self.is_intact(&plan, preferences)?
            {
                found.push((replacement, plan));
            }
        }
        Ok(found)
    }

    /// The positions in `graph`, a part of the lock's, that are or will be spliced out. Neither an edit to
    /// the recipe of such a build nor a change to its settings is a reason to build its dependents again.
    pub(super) fn spliced_out(&self, graph: &Graph, lock: &Lock) -> Vec<usize> {
        let splices = self.every_splice(lock);
        if splices.is_empty() {
            return Vec::new();
        }
        let staying = match self.splices_differ(lock) {
            true => Vec::new(),
            false => graph.closure(&graph.roots, DepTypes::RUNTIME),
        };
        let is_target = |it: &usize| splices.iter().any(|of| graph.satisfies(*it, &of.target));
        let targets = (0..graph.nodes.len()).filter(is_target);
        targets.filter(|it| !staying.contains(it)).collect()
    }

    /// The names under which settings speak of what is spliced out of `graph`.
    pub(super) fn names_spliced_out(&self, graph: &Graph, lock: &Lock) -> Vec<Name> {
        let names = |node: &Node| Vec::from_iter(node.provides.keys().chain([&node.name]).cloned());
        let positions = self.spliced_out(graph, lock).into_iter();
        positions.flat_map(|it| names(&graph[it].node)).collect()
    }
}
