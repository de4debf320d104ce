//! Giving finished builds other dependencies.
//!
//! A request is solved as if it had no splices, and each replacement by itself. The hashed graphs are
//! then joined, in the [form](hstore_store::format::splice) that records and locks hold too.

mod automatic;
mod editor;
mod explicit;

use hstore_project::Splice;
use hstore_spec::{DepTypes, Graph, Node};
use hstore_store::format::splice;

use super::complete::NewVertices;
use super::index::{ExistingBuild, Location};
use super::{Error, Note, Plan, PlanRequest, Planning, Result, locked};

impl PlanRequest {
    /// The request that finds the replacement of one of its splices.
    pub(super) fn for_replacement(&self, splice: &Splice) -> Self {
        let mut request = self.with_specs(std::slice::from_ref(&splice.replacement));
        request.splices = Default::default();
        // What a profile or a lock holds is what is to be replaced.
        request.policy.keep.clear();
        if splice.replacement.hash.is_none() {
            request.planned.clear();
        }
        request
    }

    /// Whether a splice may replace `node`, so that it need not be what would be built today.
    pub fn splices_out(&self, node: &Node) -> bool {
        let mut splices = self.splices.explicit.iter();
        splices.any(|splice| node.satisfies(&splice.target))
    }
}

impl Planning<'_> {
    /// Makes the request's splices in a graph that is hashed and whole.
    pub(super) fn splice(&self, mut graph: Graph, fresh: &mut NewVertices) -> Result<Graph> {
        if self.request.splices.automatic {
            graph = self.splice_automatically(graph, fresh)?;
        }
        if self.replacements.is_empty() {
            return Ok(graph);
        }
        (self.replacements.iter()).for_each(|plan| fresh.extend(plan));
        let graph = self.splice_explicitly(graph)?;
        for position in graph.bottom_up() {
            let vertex = &graph[position];
            let mut hashes = vertex.deps.iter().map(|it| graph[it.node].entry_hash());
            if hashes.any(|hash| fresh.provisional.contains(&hash)) {
                fresh.provisional.insert(vertex.entry_hash());
            }
        }
        Ok(graph)
    }

    fn splice_explicitly(&self, graph: Graph) -> Result<Graph> {
        let graphs = self.replacements.iter().map(|plan: &Plan| &plan.graph);
        let splices = self.request.splices.explicit.iter().zip(graphs);
        explicit::apply(graph, &Vec::from_iter(splices))
    }

    /// Whether a spliced build is just what the request's splices would make of its original. It can
    /// then be reused even where that original has gone, or never was.
    pub(super) fn asks_for(&self, found: &ExistingBuild) -> Result<bool> {
        let hash = found.build.hash;
        if self.replacements.is_empty() || splice::is_bridge(&found.build.node) {
            return Ok(false);
        }
        if let Some(&known) = locked(&self.asked_for).get(&hash) {
            return Ok(known);
        }
        let Some(recorded) = self.recorded_graph(found)? else {
            return Ok(false);
        };
        let original = recorded.subgraph(&[splice::as_built(&recorded, 0)]);
        let again = self.splice_explicitly(original);
        let is_asked_for = again.is_ok_and(|graph| graph[0].hash == Some(hash));
        let mut known = locked(&self.asked_for);
        known.insert(hash, is_asked_for);
        if is_asked_for {
            known.extend(recorded.nodes.iter().map(|it| (it.entry_hash(), true)));
        }
        Ok(is_asked_for)
    }

    /// The whole graph of an existing build, unless its record cannot be had.
    fn recorded_graph(&self, found: &ExistingBuild) -> Result<Option<Graph>> {
        Ok(match &found.location {
            Location::Store { .. } => {
                let entry = self.index.entry(&found.build)?;
                entry.and_then(|entry| entry.record().graph().ok())
            }
            Location::Cache(offer) => self.record(offer).ok().and_then(|it| it.graph().ok()),
            Location::Spack(theirs) => theirs.record()?.graph().ok(),
            Location::Plan => {
                let planned = self.request.planned.iter().map(AsRef::as_ref);
                Graph::from_builds(&[found.build.hash], planned).ok()
            }
        })
    }
}

/// Refuses a splice from the command line that has no bearing on `graph`, which is the result of
/// splicing, and notes one that was not needed.
pub fn check_splices(splices: &[Splice], graph: &Graph) -> Result<Vec<Note>> {
    let (running, mut notes) = (graph.closure(&graph.roots, DepTypes::RUNTIME), Vec::new());
    let is_spliced = graph.nodes.iter().any(splice::is_made_by_splicing);
    for splice in splices.iter().filter(|splice| splice.is_required) {
        let meets = |spec| {
            running
                .iter()
                .copied()
                .find(|&it| graph.satisfies(it, spec))
        };
        let is_replaced = || (0..graph.nodes.len()).any(|it| graph.satisfies(it, &splice.target));
        let new = meets(&splice.replacement).filter(|it| is_replaced() || graph.roots.contains(it));
        let Some(new) = new else {
            return Err(Error::UnusedSplice(splice.target.to_string()));
        };
        if !is_spliced && !graph.roots.contains(&new) {
            let (node, hash) = (&graph[new].node, graph[new].entry_hash());
            notes.push(Note::NothingSpliced(format!("{node} /{}", hash.short())));
        }
    }
    Ok(notes)
}

/// A graph may come from a lock, which anybody can edit, so a splice is made only under its own hash.
pub(super) fn require_genuine(graph: &Graph, position: usize) -> Result<()> {
    let vertex = &graph[position];
    let expected = match (splice::original(vertex), splice::ends(vertex)) {
        (Some(original), _) => Some(graph[original].node.clone()),
        (None, ends) => ends.map(|(old, new)| splice::bridge(graph, old, new).node),
    };
    let hash = vertex.entry_hash();
    if expected.as_ref() == Some(&vertex.node) && splice::hash(graph, vertex) == hash {
        return Ok(());
    }
    let node = vertex.node.to_string();
    Err(Error::Unavailable { node, hash })
}
