//! Builds that are known to need the network, so that a plan can say so before the first starts.

use hstore_spec::{DepTypes, Graph};

use super::{Action, Note, Step};

/// Build tools that download what no checksum in the source names.
const DOWNLOADERS: [&str; 5] = ["bazel", "gradle", "leiningen", "maven", "sbt"];

/// A note for each such build that has not been given the network.
pub(super) fn notes(graph: &Graph, steps: &[Step]) -> Vec<Note> {
    let mut notes = Vec::new();
    for (vertex, step) in graph.nodes.iter().zip(steps) {
        if matches!(&step.action, Action::Build(inputs) if !inputs.has_network) {
            let edges = vertex.deps.iter();
            let tools = edges.filter(|edge| edge.types.intersects(DepTypes::BUILD));
            let mut tools = tools.map(|edge| &graph[edge.node].node.name);
            let tool = tools.find(|tool| DOWNLOADERS.contains(&tool.as_str()));
            notes.extend(
                tool.map(|tool| Note::NeedsNetwork(vertex.node.name.clone(), tool.clone())),
            );
        }
    }
    notes
}
