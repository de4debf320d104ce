//! What a solve holds on to from a lock.
//!
//! A root whose builds can still be had keeps them. Any other keeps its versions, variants and
//! providers as preferences, which outrank reuse and give way only where they cannot be met.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hstore_project::lock::Lock;
use hstore_solver::{Policy, Requirement, Sourced};
use hstore_spec::{
    DepTypes, Dependency, EntryHash, Graph, LANGUAGES, Name, Node, Spec, Version, VersionSet,
};
use hstore_store::format::splice;

use super::follow::commits;
use super::upgrade::Upgrade;
use super::{Resolver, Result, splices};
use hstore_builder::plan::{self, Action, Plan};

/// Where the preferences come from, in words.
const LOCK: &str = "the lock";

/// Why a locked project is solved again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The project, or one of its own recipes, may have changed.
    Update,
    /// This machine cannot have the locked builds.
    Adapt,
    /// The lock is Spack's, or another project's.
    Inherit,
}

pub(super) struct LockPreferences<'a> {
    pub(super) purpose: Purpose,
    pub(super) lock: &'a Lock,
    pub(super) graph: &'a Graph,
    /// The packages and virtuals to choose afresh, since their settings differ from the lock's.
    pub(super) released: BTreeSet<Name>,
    /// Whether a setting that bears on every package has changed, so that only versions are kept.
    versions_only: bool,
    /// The plan of each root that can stay as it is, by its position in `graph`.
    pub(super) intact: HashMap<usize, Plan>,
    /// The commits that the lock holds for branches and tags.
    pub(super) commits: BTreeMap<(Name, Version), String>,
    /// Whether other splices are asked for, so that the roots start again from their originals.
    unsplices: bool,
    /// The replacements that stay, each with the spec that it answers.
    pub(super) replacements: Vec<(Spec, Plan)>,
    /// What is to move all the same.
    pub(super) upgrade: Upgrade,
}

impl Resolver<'_> {
    pub(super) fn preferences_from<'l>(
        &mut self,
        lock: &'l Lock,
        purpose: Purpose,
    ) -> Result<LockPreferences<'l>> {
        let mut changed = lock.changed_settings(self.project);
        changed.retain(|key| *key != splices::SETTING);
        changed.retain(|key| *key != hstore_project::INCLUDE_CONCRETE);
        let package = |key: &&str| {
            key.strip_prefix("packages.")
                .filter(|name| *name != "all")
                .map(Name::from)
        };
        let mut preferences = LockPreferences {
            released: changed.iter().filter_map(package).collect(),
            versions_only: changed.iter().any(|key| package(key).is_none()),
            unsplices: self.splices_differ(lock),
            ..LockPreferences::new(lock, &lock.graphs[0], purpose)
        };
        if purpose == Purpose::Adapt {
            let store = &self.planner.context().store;
            let is_absent = |vertex: &hstore_spec::Vertex| {
                !matches!(
                    store.get(&vertex.node.name, vertex.entry_hash()),
                    Ok(Some(_))
                )
            };
            preferences.released = self.unwanted(preferences.graph, |vertex| {
                vertex.node.external.is_none().then(|| is_absent(vertex))
            })?;
        } else if lock.graphs.len() > 1 {
            // An update goes on from the graph that this machine uses.
            for graph in &lock.graphs {
                if self.plan_exactly(lock, graph)?.is_some() {
                    (preferences.graph, preferences.commits) = (graph, commits(lock, graph));
                    break;
                }
            }
        }
        if preferences.versions_only {
            return Ok(preferences);
        }
        if !preferences.unsplices {
            preferences.replacements = self.locked_replacements(&preferences)?;
        }
        let spliced_out = self.names_spliced_out(preferences.graph, lock);
        (preferences.released).retain(|name| !spliced_out.contains(name));
        for ((_, spec), &root) in lock.roots.iter().zip(&preferences.graph.roots) {
            let root = preferences.start_for(root, spec);
            let graph = preferences.graph.subgraph(&[root]);
            // It was built upon a splice, which may be the one that has gone.
            if preferences.unsplices && graph.nodes.iter().any(splice::is_made_by_splicing) {
                continue;
            }
            if let Some(plan) = self.plan_exactly(lock, &graph)?
                && self.is_intact(&plan, &preferences)?
            {
                preferences.intact.insert(root, plan);
            }
        }

        Ok(preferences)
    }

    pub(super) fn is_intact(&self, plan: &Plan, preferences: &LockPreferences<'_>) -> Result<bool> {
        let spliced_out = self.spliced_out(&plan.graph, preferences.lock);
        for (position, step) in plan.steps.iter().enumerate() {
            let node = &plan.graph[position].node;
            if !matches!(step.action, Action::Unneeded) && preferences.releases(node)
                || self
                    .project
                    .develop
                    .iter()
                    .any(|tree| tree.name == node.name)
            {
                return Ok(false);
            }
            if let Action::Build(build) = &step.action
                && preferences.purpose == Purpose::Update
                && !self.with_provider(|provider| {
                    provider.can_fetch(&build.recipe.rules, &node.version)
                })?
            {
                return Ok(false);
            }
            if step.older_recipe
                && preferences.purpose == Purpose::Update
                && !spliced_out.contains(&position)
            {
                let recipe = self
                    .planner
                    .context()
                    .recipes
                    .get(&format!("{}.{}", node.namespace, node.name));
                if recipe
                    .map_err(plan::Error::from)?
                    .is_some_and(|recipe| recipe.editable)
                {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

impl<'a> LockPreferences<'a> {
    /// Holds on to all of one of the graphs of `lock`.
    pub(super) fn new(lock: &'a Lock, graph: &'a Graph, purpose: Purpose) -> Self {
        Self {
            purpose,
            lock,
            graph,
            released: BTreeSet::new(),
            versions_only: false,
            intact: HashMap::new(),
            commits: commits(lock, graph),
            unsplices: false,
            replacements: Vec::new(),
            upgrade: Upgrade::default(),
        }
    }

    /// The position of the locked answer to a root.
    pub(super) fn answer(&self, group: &str, spec: &Spec) -> Option<usize> {
        Some(self.start_for(self.lock.answer(self.graph, group, spec)?, spec))
    }

    /// What a solve for `spec` should arrive at, before any splice, if the lock has `root` for it.
    fn start_for(&self, root: usize, spec: &Spec) -> usize {
        let original = splice::as_built(self.graph, root);
        match original == root || !self.unsplices && self.graph.satisfies(root, spec) {
            true => root,
            false => original,
        }
    }

    pub(super) fn intact(&self, answer: usize) -> Option<&Plan> {
        self.intact.get(&answer)
    }

    /// Whether the lock holds this version, which then stays though no mirror may have its source.
    pub(super) fn holds(&self, name: &str, version: &Version) -> bool {
        self.purpose != Purpose::Update
            && self
                .graph
                .nodes
                .iter()
                .any(|vertex| vertex.node.name == name && vertex.node.version == *version)
    }

    fn releases(&self, node: &Node) -> bool {
        self.released.contains(&node.name)
            || node
                .provides
                .keys()
                .any(|name| self.released.contains(name))
    }

    /// The positions beneath `answers` that are not to be chosen afresh.
    fn beneath(&self, answers: &[usize]) -> Vec<usize> {
        let mut beneath = self.graph.closure(answers, DepTypes::ALL);
        beneath.retain(|&position| {
            let node = &self.graph[position].node;
            !self.releases(node) && !splice::is_bridge(node)
        });
        beneath
    }

    /// The builds beneath `answers` that should stay.
    pub(super) fn hashes(&self, answers: &[usize]) -> Vec<EntryHash> {
        let kept = self
            .beneath(answers)
            .into_iter()
            .filter(|_| !self.versions_only);
        kept.map(|position| self.graph[position].entry_hash())
            .collect()
    }

    /// Makes `policy` prefer and keep what lies beneath `answers`.
    pub(super) fn steer(&self, policy: &mut Policy, answers: &[usize]) {
        let (graph, beneath) = (self.graph, self.beneath(answers));
        let mut namesakes: BTreeMap<&Name, Vec<&Node>> = BTreeMap::new();
        for node in beneath.iter().map(|&position| &graph[position].node) {
            namesakes.entry(&node.name).or_default().push(node);
        }
        // Today's recipes may give these roots what Spack's gave only to others.
        if self.purpose == Purpose::Inherit {
            let others = graph.nodes.iter().map(|vertex| &vertex.node);
            for node in
                others.filter(|it| it.external.is_none() && !namesakes.contains_key(&it.name))
            {
                crate::plan::prefer(policy, node);
            }
        }
        for (name, nodes) in namesakes {
            self.prefer_nodes(policy, name, &nodes);
        }
        policy.allow_deprecated |= self.purpose != Purpose::Update;
        if !self.versions_only {
            self.prefer_providers(policy, &beneath);
        }
        policy.keep.extend(self.hashes(answers));
        self.upgrade.require(policy, answers);
    }

    /// A virtual with one provider is steered as a whole, and any other edge by edge.
    fn prefer_providers(&self, policy: &mut Policy, beneath: &[usize]) {
        let mut uses: BTreeMap<&Name, Vec<(&Name, &Node)>> = BTreeMap::new();
        for vertex in beneath.iter().map(|&position| &self.graph[position]) {
            for edge in vertex.deps.iter().filter(|edge| !splice::is_marked(edge)) {
                let provider = &self.graph[edge.node].node;
                for name in edge
                    .virtuals
                    .iter()
                    .filter(|name| *name != "libc" && !self.releases(provider))
                {
                    uses.entry(name)
                        .or_default()
                        .push((&vertex.node.name, provider));
                }
            }
        }
        for (name, uses) in uses {
            let exactly = |node: &Node| Spec {
                versions: VersionSet::exact(node.version.clone()),
                ..Spec::named(&node.name)
            };
            let first = uses[0].1;
            if uses
                .iter()
                .all(|(_, provider)| exactly(provider) == exactly(first))
            {
                hold(policy, name, vec![Spec::named(&first.name)]);
                // A compiler is never built, so its version is no preference of its own.
                if LANGUAGES.contains(&name.as_str()) {
                    hold(policy, name, vec![exactly(first)]);
                }
                continue;
            }
            for (dependent, provider) in uses {
                let edge = Dependency {
                    spec: exactly(provider),
                    direct: true,
                    virtuals: vec![name.clone()],
                    ..Dependency::default()
                };
                hold(
                    policy,
                    dependent,
                    vec![Spec {
                        deps: vec![edge],
                        ..Spec::default()
                    }],
                );
            }
        }
    }

    fn prefer_nodes(&self, policy: &mut Policy, name: &Name, nodes: &[&Node]) {
        let version = |node: &&Node| VersionSet::exact(node.version.clone());
        policy
            .packages
            .entry(name.clone())
            .or_default()
            .versions
            .splice(..0, nodes.iter().map(version));
        // Another machine's externals should not keep this one's from being used.
        if nodes.iter().any(|node| node.external.is_some()) {
            return;
        }
        hold(
            policy,
            name,
            nodes
                .iter()
                .map(|node| Spec {
                    versions: version(node),
                    ..Spec::default()
                })
                .collect(),
        );
        if !self.versions_only {
            let variants = |node: &&Node| Spec {
                variants: node.to_spec().variants,
                ..Spec::default()
            };
            hold(policy, name, nodes.iter().map(variants).collect());
            // If one variant has to give, the others should still stay.
            policy.packages.entry(name.clone()).or_default().variants = variants(&nodes[0]);
        }
    }
}

/// Holds on to any one of `specs`.
fn hold(policy: &mut Policy, name: &Name, specs: Vec<Spec>) {
    let mut alternatives = Vec::new();
    for spec in specs {
        if !alternatives.contains(&spec) {
            alternatives.push(spec);
        }
    }
    let value = Requirement {
        alternatives,
        ..Requirement::default()
    };
    let source = LOCK.into();
    let held = &mut policy.packages.entry(name.clone()).or_default().held;
    held.push(Sourced { value, source });
}
