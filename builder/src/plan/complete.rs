//! From the solver's graph to a plan: hash what is new, join it to what is reused, and decide what
//! each vertex needs.

use std::sync::Arc;

use hstore_loader::Checksum;
use hstore_spec::{Build, DepTypes, EntryHash, Graph, Vertex};
use hstore_store::{Entry, EntryId, cache::Offer, format::splice};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Action, Error, Inputs, Plan, Planning, Result, Step, index::Location, inputs::Patches,
    splice::require_genuine,
};

/// Checksums that take the place of the recipes' own, by position in the graph.
pub(super) type LockedSources = std::collections::BTreeMap<usize, Checksum>;

/// What was learnt about the vertices that had no hash.
#[derive(Default)]
pub(super) struct NewVertices {
    pub(super) inputs: FxHashMap<EntryHash, Inputs>,
    pub(super) provisional: FxHashSet<EntryHash>,
}

impl NewVertices {
    /// Adds what another plan knows.
    pub(super) fn extend(&mut self, plan: &Plan) {
        for (vertex, step) in plan.graph.nodes.iter().zip(&plan.steps) {
            let hash = vertex.entry_hash();
            self.provisional.extend(step.provisional.then_some(hash));
            if let Action::Build(inputs) = &step.action {
                self.inputs.insert(hash, Inputs::clone(inputs));
            }
        }
    }

    /// Takes note that a vertex has another hash, since its dependencies have.
    pub(super) fn rename(&mut self, old: EntryHash, new: EntryHash) {
        if let Some(inputs) = self.inputs.get(&old).cloned() {
            self.inputs.insert(new, inputs);
        }
        if self.provisional.contains(&old) {
            self.provisional.insert(new);
        }
    }
}

enum Existing {
    Installed(Entry),
    Cached(Offer),
}

impl Planning<'_> {
    /// Hashes the vertices that are new, and decides what each vertex needs.
    pub(super) fn complete(&self, mut graph: Graph) -> Result<Plan> {
        self.add_toolchain(&mut graph)?;
        self.complete_with(graph, &LockedSources::new())
    }

    /// The same for a graph that has its toolchain.
    pub(super) fn complete_with(&self, mut graph: Graph, locked: &LockedSources) -> Result<Plan> {
        let reused: Vec<bool> = graph
            .nodes
            .iter()
            .map(|vertex| vertex.hash.is_some())
            .collect();
        let mut fresh = self.hash(&mut graph, locked)?;
        self.prefetch_records(&graph)?;
        self.prefetch_signatures(&graph)?;
        let graph = self.with_recorded_graphs(&graph, &reused)?;
        let graph = self.splice(graph, &mut fresh)?;
        self.decide(graph, fresh, false)
    }

    /// The same graph, with its roots built even if they exist, so that their inputs are needed.
    /// A root that was spliced is built against its new dependencies.
    pub(super) fn rebuild_roots(&self, plan: Plan) -> Result<Plan> {
        let mut graph = plan.graph.clone();
        for &root in &plan.graph.roots {
            if splice::original(&graph[root]).is_some() {
                graph[root].deps.retain(|edge| !splice::is_marked(edge));
                graph[root].hash = None;
            }
        }
        let mut fresh = self.hash(&mut graph, &LockedSources::new())?;
        fresh.extend(&plan);
        self.decide(graph, fresh, true)
    }

    fn hash(&self, graph: &mut Graph, locked: &LockedSources) -> Result<NewVertices> {
        let new: Vec<usize> = (0..graph.nodes.len())
            .filter(|&position| graph[position].hash.is_none())
            .collect();
        (self.context).read_recipes(new.iter().map(|&position| &graph[position].node));
        let mut foreign = self.foreign_patches(graph, &new, None)?;
        let mut fresh = NewVertices::default();
        for position in graph.bottom_up() {
            let (vertex, patches) = (
                &graph[position],
                foreign.remove(&position).unwrap_or_default(),
            );
            if let Some(hash) = vertex.hash {
                let lacks = |(_, patch): &(_, hstore_loader::Patch)| {
                    !vertex.node.patches.contains(&patch.sha256)
                };
                if vertex.node.external.is_none() && patches.iter().any(lacks) {
                    return Err(Error::Unpatched {
                        node: vertex.node.to_string(),
                        hash,
                    });
                }
                continue;
            }
            let inputs = self.inputs(graph, position, patches, locked.get(&position))?;
            graph[position].node.patches = inputs
                .patches
                .iter()
                .map(|(_, patch)| patch.sha256.clone())
                .collect();
            let hash = hash_of(graph, position, &inputs);
            let mut deps = graph[position]
                .deps
                .iter()
                .map(|edge| graph[edge.node].entry_hash());
            if !inputs.is_pinned() || deps.any(|dep| fresh.provisional.contains(&dep)) {
                fresh.provisional.insert(hash);
            }
            graph[position].hash = Some(hash);
            fresh.inputs.insert(hash, inputs);
        }
        Ok(fresh)
    }

    /// The patches that `dependents` need in their dependencies, by the position of the dependency.
    /// `only` may name the one dependency that matters.
    fn foreign_patches(
        &self,
        graph: &Graph,
        dependents: &[usize],
        only: Option<usize>,
    ) -> Result<FxHashMap<usize, Patches>> {
        let mut foreign = FxHashMap::<usize, Patches>::default();
        let mut dependents = dependents.to_vec();
        dependents.sort_by_key(|&position| &graph[position].node.name);
        for position in dependents {
            let Some(recipe) = self.find_recipe(&graph[position].node)? else {
                continue;
            };
            let edges = graph[position].deps.iter();
            for edge in edges.filter(|edge| only.is_none_or(|only| only == edge.node)) {
                for patch in recipe.patches_for(graph, position, edge.node) {
                    foreign
                        .entry(edge.node)
                        .or_default()
                        .push((Arc::clone(&recipe), patch.clone()));
                }
            }
        }
        Ok(foreign)
    }

    /// The solver keeps only the run-time edges of what it reuses. The records have the rest.
    fn with_recorded_graphs(&self, graph: &Graph, reused: &[bool]) -> Result<Graph> {
        let mut builds: FxHashMap<EntryHash, Build> = self
            .request
            .planned
            .iter()
            .map(|build| (build.hash, Build::clone(build)))
            .collect();
        // From the top down, so that one record serves for everything beneath it.
        for position in graph.bottom_up().into_iter().rev() {
            let Vertex { node, .. } = &graph[position];
            let hash = graph[position].entry_hash();
            if !reused[position] || node.external.is_some() {
                builds.insert(hash, graph.build(position));
            } else if !builds.contains_key(&hash) {
                let existing = self.builds_with(&node.name, hash)?;
                let recorded: Vec<Build> = match existing
                    .get(hash)
                    .map(|found| (&found.location, &found.build))
                {
                    Some((Location::Store { .. }, build)) => {
                        let gone = || Error::Unavailable {
                            node: node.to_string(),
                            hash,
                        };
                        self.index
                            .entry(build)?
                            .ok_or_else(gone)?
                            .record()
                            .builds()
                            .cloned()
                            .collect()
                    }
                    Some((Location::Cache(offer), _)) => {
                        self.record(offer)?.builds().cloned().collect()
                    }
                    Some((Location::Spack(found), _)) => {
                        found.record()?.builds().cloned().collect()
                    }
                    Some((Location::Plan, _)) | None => vec![graph.build(position)],
                };
                for build in recorded {
                    builds.entry(build.hash).or_insert(build);
                }
            }
        }
        let roots: Vec<_> = graph
            .roots
            .iter()
            .map(|&root| graph[root].entry_hash())
            .collect();
        Ok(Graph::from_builds(&roots, builds.values())?)
    }

    /// Walks down from the roots. A build needs all of its dependencies, and a download only those
    /// that it refers to.
    fn decide(&self, graph: Graph, mut fresh: NewVertices, rebuild_roots: bool) -> Result<Plan> {
        let unneeded = |vertex: &Vertex| Step {
            path: match &vertex.node.external {
                Some(external) => external.prefix.clone(),
                None => self.context.store.path_of(&EntryId::from(vertex)),
            },
            action: Action::Unneeded,
            provisional: fresh.provisional.contains(&vertex.entry_hash()),
            older_recipe: false,
        };
        let mut steps: Vec<Step> = graph.nodes.iter().map(unneeded).collect();
        let positions: FxHashMap<_, _> = graph
            .nodes
            .iter()
            .map(Vertex::entry_hash)
            .zip(0..)
            .collect();
        let mut dependents = None;
        let mut needed = graph.roots.clone();
        while let Some(position) = needed.pop() {
            let (vertex, step) = (&graph[position], &mut steps[position]);
            if !matches!(step.action, Action::Unneeded) {
                continue;
            }
            let inputs = fresh.inputs.remove(&vertex.entry_hash());
            let is_rebuilt = rebuild_roots && graph.roots.contains(&position);
            let existing = if is_rebuilt {
                None
            } else {
                self.existing(vertex)?
            };
            if let (Some((_, fingerprint)), None) = (&existing, &inputs) {
                step.older_recipe = self.has_older_recipe(&vertex.node, fingerprint)?;
            }
            if let Some((Existing::Cached(offer), _)) = &existing
                && let Some(prefix) = offer.foreign().and_then(|build| build.prefix)
            {
                step.path = prefix;
            }
            step.action = match (existing, inputs) {
                (None, _) if vertex.node.external.is_some() => Action::External,
                (Some((Existing::Installed(entry), _)), _) => {
                    step.path = entry.path().to_owned();
                    Action::Installed
                }
                (Some((Existing::Cached(offer), _)), _) => {
                    let record = self.record(&offer)?;
                    needed.extend(
                        record
                            .references
                            .iter()
                            .filter_map(|id| positions.get(&id.hash())),
                    );
                    Action::Substitute(offer)
                }
                (None, _) if splice::is_made_by_splicing(vertex) => {
                    require_genuine(&graph, position)?;
                    needed.extend(splice::needs(vertex));
                    Action::Splice
                }
                (None, Some(inputs)) => Action::Build(Box::new(inputs)),
                (None, None) => {
                    let dependents =
                        &dependents.get_or_insert_with(|| dependents_in(&graph))[position];
                    Action::Build(Box::new(
                        self.inputs_for_hash(&graph, position, dependents)?,
                    ))
                }
            };
            let types = if matches!(step.action, Action::Build(_)) {
                DepTypes::ALL
            } else {
                DepTypes::RUNTIME
            };
            needed.extend(
                vertex
                    .deps
                    .iter()
                    .filter(|edge| edge.types.intersects(types))
                    .map(|edge| edge.node),
            );
        }
        Ok(Plan {
            notes: super::network::notes(&graph, &steps),
            graph,
            steps,
        })
    }

    /// Whether the store or a cache has the vertex.
    pub(super) fn exists(&self, vertex: &Vertex) -> Result<bool> {
        Ok(self.existing(vertex)?.is_some())
    }

    /// The vertex as the store or a cache has it, with the fingerprint that it was built from.
    fn existing(&self, vertex: &Vertex) -> Result<Option<(Existing, String)>> {
        if vertex.node.external.is_some() {
            return Ok(None);
        }
        let builds = self.builds_with(&vertex.node.name, vertex.entry_hash())?;
        let Some(found) = builds.get(vertex.entry_hash()) else {
            return Ok(None);
        };
        let existing = match &found.location {
            Location::Store { .. } => self.index.entry(&found.build)?.map(Existing::Installed),
            Location::Cache(offer) if !self.learnt.excludes_build(found.build.hash) => {
                Some(Existing::Cached(offer.clone()))
            }
            Location::Spack(theirs) if self.is_usable(found, theirs) => {
                Some(Existing::Cached(self.foreign_offer(theirs)?))
            }
            Location::Cache(_) | Location::Spack(_) | Location::Plan => None,
        };
        Ok(existing.map(|existing| (existing, found.fingerprint.clone())))
    }

    /// The inputs that a vertex of a finished graph would have if it were built now.
    pub(super) fn todays_inputs(&self, graph: &Graph, position: usize) -> Result<Inputs> {
        self.inputs_beneath(graph, position, &dependents_in(graph)[position])
    }

    fn inputs_beneath(
        &self,
        graph: &Graph,
        position: usize,
        dependents: &[usize],
    ) -> Result<Inputs> {
        let foreign = self
            .foreign_patches(graph, dependents, Some(position))?
            .remove(&position)
            .unwrap_or_default();
        self.inputs(graph, position, foreign, None)
    }

    /// The inputs of a vertex that came with its hash, if today's arrive at the same one.
    fn inputs_for_hash(
        &self,
        graph: &Graph,
        position: usize,
        dependents: &[usize],
    ) -> Result<Inputs> {
        let mut inputs = self.inputs_beneath(graph, position, dependents)?;
        let hash = graph[position].entry_hash();
        if hash_of(graph, position, &inputs) != hash {
            // Only its hash tells whether it was built with `--test`.
            inputs.set_tested(!inputs.runs_tests);
        }
        let patches = inputs.patches.iter().map(|(_, patch)| &patch.sha256);
        if hash_of(graph, position, &inputs) != hash || !patches.eq(&graph[position].node.patches) {
            return Err(Error::Unavailable {
                node: graph[position].node.to_string(),
                hash,
            });
        }
        Ok(inputs)
    }
}

/// For each vertex, the positions of those that depend on it, in order.
fn dependents_in(graph: &Graph) -> Vec<Vec<usize>> {
    let mut dependents = vec![Vec::new(); graph.nodes.len()];
    for (position, vertex) in graph.nodes.iter().enumerate() {
        for edge in &vertex.deps {
            dependents[edge.node].push(position);
        }
    }
    dependents.iter_mut().for_each(Vec::dedup);
    dependents
}

fn hash_of(graph: &Graph, position: usize, inputs: &Inputs) -> EntryHash {
    let links: Vec<_> = graph[position]
        .deps
        .iter()
        .map(|edge| graph.link(edge))
        .collect();
    inputs.hashed.hash(&graph[position].node, &links)
}
