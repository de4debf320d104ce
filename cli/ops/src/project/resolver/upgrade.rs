//! Moving some packages of a lock, and with them only what must move.
//!
//! A solve from nothing says how far each can go under each root. Those versions are then required,
//! in a solve that holds on to the rest of the lock.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use hstore_builder::plan::{Plan, Reuse};
use hstore_project::lock::{Inputs, Lock};
use hstore_solver::{Policy, Requirement, Sourced};
use hstore_spec::{Build, DepTypes, EntryHash, Graph, Name, Spec, Version, VersionSet};

use super::preferences::Purpose;
use super::{Resolver, Result};

/// What has to change in a locked graph.
#[derive(Default)]
pub(super) struct Upgrade {
    /// The builds that get another version or commit.
    moved: HashSet<EntryHash>,
    /// Those, and all that depend on them.
    overtaken: HashSet<EntryHash>,
    /// For each root, by its position, the versions that the named packages are to have beneath it.
    versions: HashMap<usize, BTreeMap<Name, BTreeSet<Version>>>,
}

impl Resolver<'_> {
    /// Solves the project as if nothing were locked, installed or cached.
    pub(crate) fn solve_afresh(&mut self) -> Result<Plan> {
        let reuse = std::mem::replace(&mut self.base.reuse, Reuse::Never);
        let outcome = self.solve(None);
        self.base.reuse = reuse;
        outcome
    }

    /// Like [`lock`](Self::lock), with the packages called `names` as new as they can be.
    pub(crate) fn upgrade(&mut self, earlier: &Lock, names: &[Name]) -> Result<(Lock, Plan)> {
        let fresh = self.solve_afresh()?;
        let inputs = self.inputs(&fresh, None)?;
        let fresh = Lock::new(self.project, fresh.graph, inputs);
        let mut preferences = self.preferences_from(earlier, Purpose::Update)?;
        let (upgrade, wished) = Upgrade::new(earlier, preferences.graph, &fresh, names);
        if upgrade.moved.is_empty() {
            return self.lock(Some(earlier));
        }
        let is_overtaken = |root: usize| upgrade.overtaken.contains(&wished[root].entry_hash());
        preferences.intact.retain(|&root, _| !is_overtaken(root));
        let stays = |plan: &Plan| !upgrade.rules_out(&plan.graph.build(plan.graph.roots[0]));
        preferences.replacements.retain(|(_, plan)| stays(plan));
        let moved = upgrade.moved(&wished);
        (preferences.commits).retain(|(name, _), _| !moved.contains(&name));
        (preferences.graph, preferences.upgrade) = (&wished, upgrade);
        let mut plan = self.solve(Some(&preferences))?;
        Ok((self.new_lock(&mut plan, Some(earlier))?, plan))
    }
}

impl Upgrade {
    /// Also returns `graph`, one of `lock`, with the new versions written over the old.
    fn new(lock: &Lock, graph: &Graph, fresh: &Lock, names: &[Name]) -> (Self, Graph) {
        let (mut upgrade, mut wished, new) = (Self::default(), graph.clone(), &fresh.graphs[0]);
        for ((group, spec), &root) in lock.roots.iter().zip(&graph.roots) {
            let Some(answer) = fresh.answer(new, group, spec) else {
                continue;
            };
            let beneath = new.closure(&[answer], DepTypes::ALL);
            for position in graph.closure(&[root], DepTypes::ALL) {
                let old = &graph[position];
                if !names.contains(&old.node.name) {
                    continue;
                }
                let namesakes = beneath.iter().map(|&other| &new[other]);
                let namesakes = namesakes.filter(|other| other.node.name == old.node.name);
                let best = namesakes.max_by_key(|other| {
                    (other.node.version == old.node.version, &other.node.version)
                });
                let best = best.filter(|best| best.node.version >= old.node.version);
                let version = &best.unwrap_or(old).node.version;
                let [was, is] =
                    [(lock, old), (fresh, best.unwrap_or(old))].map(|(lock, vertex)| {
                        lock.inputs
                            .get(&vertex.entry_hash())
                            .and_then(Inputs::commit)
                    });
                if *version != old.node.version || is.is_some() && is != was {
                    upgrade.moved.insert(old.entry_hash());
                    wished.nodes[position].node.version = version.clone();
                }
                let versions = upgrade.versions.entry(root).or_default();
                let versions = versions.entry(old.node.name.clone()).or_default();
                versions.insert(version.clone());
            }
        }
        upgrade.overtaken.clone_from(&upgrade.moved);
        for position in graph.bottom_up() {
            if upgrade.rules_out(&graph.build(position)) {
                upgrade.overtaken.insert(graph[position].entry_hash());
            }
        }
        (upgrade, wished)
    }

    /// Whether reusing `build` would keep something that is to move.
    pub(super) fn rules_out(&self, build: &Build) -> bool {
        let mut hashes = build.deps.iter().map(|link| link.hash).chain([build.hash]);
        !self.overtaken.is_empty() && hashes.any(|hash| self.overtaken.contains(&hash))
    }

    /// The packages whose locked commits no longer hold.
    fn moved<'g>(&self, graph: &'g Graph) -> Vec<&'g Name> {
        let vertices = graph.nodes.iter();
        let moved = vertices.filter(|vertex| self.moved.contains(&vertex.entry_hash()));
        moved.map(|vertex| &vertex.node.name).collect()
    }

    /// Makes `policy` require the versions that the roots at `answers` are to have.
    pub(super) fn require(&self, policy: &mut Policy, answers: &[usize]) {
        let mut wanted: BTreeMap<&Name, BTreeSet<&Version>> = BTreeMap::new();
        for (name, versions) in answers
            .iter()
            .filter_map(|root| self.versions.get(root))
            .flatten()
        {
            wanted.entry(name).or_default().extend(versions);
        }
        for (name, versions) in wanted {
            let exactly = |version: &Version| Spec {
                versions: VersionSet::exact(version.clone()),
                ..Spec::default()
            };
            let required = &mut policy.packages.entry(name.clone()).or_default().require;
            if required.is_empty() {
                required.clone_from(&policy.all.require);
            }
            required.push(Sourced {
                value: Requirement {
                    alternatives: versions.into_iter().rev().map(exactly).collect(),
                    ..Requirement::default()
                },
                source: "`--upgrade-package`".into(),
            });
        }
    }
}
