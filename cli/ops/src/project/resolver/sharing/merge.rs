//! Joins the graphs of single roots, before they are hashed.
//!
//! New builds that differ only in the tools that would build them become one, with the tools of the
//! first root that has it.

use std::collections::HashMap;

use hstore_spec::{DepTypes, Edge, EntryHash, Graph, LANGUAGES, Name, Spec, Vertex};

#[derive(Default)]
pub(super) struct MergedGraph {
    graph: Graph,
    positions: HashMap<Key, Vec<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Existing(EntryHash),
    /// A package, and the dependencies that tell its builds apart.
    New(Name, Vec<(usize, DepTypes, Vec<Name>)>),
}

impl MergedGraph {
    /// Adds the answer to `spec`.
    pub(super) fn add(&mut self, spec: &Spec, graph: Graph) {
        let (order, root) = (graph.bottom_up(), graph.roots[0]);
        let mut vertices: Vec<_> = graph.nodes.into_iter().map(Some).collect();
        let mut moved = vec![0; vertices.len()];
        let mut particular = spec.parts();
        particular.retain(|part| !part.deps.is_empty());
        for position in order {
            let mut vertex = vertices[position].take().expect("each comes once");
            for edge in &mut vertex.deps {
                edge.node = moved[edge.node];
            }
            // `app ^cmake@3` must keep that tool.
            let parts = particular.iter().filter(|part| {
                let name = part.name.as_deref().unwrap_or_default();
                vertex.node.name == name || vertex.node.provides.contains_key(name)
            });
            let deps = parts.flat_map(|part| &part.deps);
            let named: Vec<_> = deps.filter_map(|dep| dep.spec.name.as_ref()).collect();
            moved[position] = self.place(vertex, &named);
        }
        self.graph.roots.push(moved[root]);
    }

    pub(super) fn finish(self) -> Graph {
        self.graph.subgraph(&self.graph.roots)
    }

    /// The position of `vertex` or of one that can stand for it, which has the same `named` tools.
    fn place(&mut self, vertex: Vertex, named: &[&Name]) -> usize {
        let nodes = &mut self.graph.nodes;
        let counts = |edge: &&Edge| {
            edge.types.intersects(DepTypes::RUNTIME)
                || edge
                    .virtuals
                    .iter()
                    .any(|name| LANGUAGES.contains(&name.as_str()))
        };
        let key = vertex.hash.map_or_else(
            || {
                let edges = vertex.deps.iter().filter(counts);
                let edges = edges.map(|edge| (edge.node, edge.types, edge.virtuals.clone()));
                Key::New(vertex.node.name.clone(), edges.collect())
            },
            Key::Existing,
        );
        let is_named = |edge: &&Edge| {
            let mut names = edge.virtuals.iter().chain([&nodes[edge.node].node.name]);
            names.any(|name| named.contains(&name))
        };
        let can_stand = |other: &Vertex| {
            let mut tools = vertex.deps.iter().filter(is_named);
            vertex.hash.is_some()
                || other.node == vertex.node && tools.all(|edge| other.deps.contains(edge))
        };
        let alike = self.positions.entry(key).or_default();
        if let Some(&position) = alike.iter().find(|&&position| can_stand(&nodes[position])) {
            return position;
        }
        alike.push(nodes.len());
        nodes.push(vertex);
        nodes.len() - 1
    }
}
