//! Adding spliced vertices and bridges to a hashed graph.

use hstore_spec::{DepTypes, Edge, EntryHash, Graph, Vertex};
use hstore_store::format::splice;
use rustc_hash::FxHashMap;

use crate::plan::toolchain::RUNTIME;
use crate::plan::{Error, Result};

/// What takes the place of each vertex, by position. One that is not listed stays.
#[derive(Default)]
pub(super) struct Images(pub(super) FxHashMap<usize, usize>);

impl Images {
    pub(super) fn of(&self, position: usize) -> usize {
        self.0.get(&position).copied().unwrap_or(position)
    }
}

/// A graph that only grows, and has one vertex for each hash.
pub(super) struct Editor {
    pub(super) graph: Graph,
    positions: FxHashMap<EntryHash, usize>,
}

impl Editor {
    pub(super) fn new(graph: Graph) -> Self {
        let hashes = graph.nodes.iter().map(Vertex::entry_hash);
        Self {
            positions: hashes.zip(0..).collect(),
            graph,
        }
    }

    /// The graph beneath `roots`.
    pub(super) fn finish(&self, roots: &[usize]) -> Graph {
        self.graph.subgraph(roots)
    }

    /// Adds a hashed vertex, and returns its position.
    pub(super) fn add(&mut self, vertex: Vertex) -> usize {
        let nodes = &mut self.graph.nodes;
        *(self.positions.entry(vertex.entry_hash())).or_insert_with(|| {
            nodes.push(vertex);
            nodes.len() - 1
        })
    }

    /// Adds all of another graph, and returns the position of its first root.
    pub(super) fn import(&mut self, other: &Graph) -> usize {
        let mut moved = vec![0; other.nodes.len()];
        for position in other.bottom_up() {
            let mut vertex = other[position].clone();
            (vertex.deps.iter_mut()).for_each(|edge| edge.node = moved[edge.node]);
            moved[position] = self.add(vertex);
        }
        moved[other.roots[0]]
    }

    /// The copy of `original` that links and runs the images of its dependencies, or `original` itself
    /// if it does already. What it was only built with stays as it was.
    pub(super) fn copy(&mut self, original: usize, images: &Images) -> Result<usize> {
        let mut before = self.graph[original].deps.clone();
        before.retain(|edge| !splice::leads_back(edge));
        let (mut deps, mut bridges) = (before.clone(), Vec::new());
        for (index, edge) in deps.iter_mut().enumerate() {
            let old = edge.node;
            if let Some((_, end)) = splice::ends(&self.graph[old]) {
                if images.of(end) != end {
                    edge.node = self.bridge(old, images.of(end));
                }
            } else if edge.types.intersects(DepTypes::RUNTIME) && images.of(old) != old {
                edge.node = images.of(old);
                if splice::original(&self.graph[edge.node]) != Some(old) {
                    self.require_rewritable(original, index)?;
                    bridges.extend(self.bridges(old, edge.node, images));
                }
            }
        }
        if deps == before {
            return Ok(original);
        }
        for bridge in bridges {
            if deps.iter().all(|edge| edge.node != bridge) {
                deps.push(splice::marked(bridge, splice::BRIDGE));
            }
        }
        deps.push(splice::marked(original, splice::ORIGINAL));
        Ok(self.add_unhashed(Vertex {
            node: self.graph[original].node.clone(),
            hash: None,
            deps,
        }))
    }

    /// `position`, then all that it links or runs.
    pub(super) fn runtime(&self, position: usize) -> Vec<usize> {
        self.graph.closure(&[position], DepTypes::RUNTIME)
    }

    /// The one among `others` that is another build of the package at `position`. One graph may hold
    /// several of gcc's libraries, each for some languages, so those have none.
    pub(super) fn namesake(&self, position: usize, others: &[usize]) -> Option<usize> {
        let name = &self.graph[position].node.name;
        let mut others = others.iter().copied().filter(|_| name != RUNTIME);
        others.find(|&other| self.graph[other].node.name == *name)
    }

    /// An external's path is no entry's, so nothing can take its place in a binary. If an earlier
    /// splice brought the external in, the binary names a bridge to it.
    fn require_rewritable(&self, dependent: usize, index: usize) -> Result<()> {
        let built = &self.graph[splice::as_built(&self.graph, dependent)];
        let linked = (built.deps.get(index)).map(|edge: &Edge| &self.graph[edge.node].node);
        match linked.filter(|node| node.external.is_some()) {
            Some(external) => Err(Error::SpliceOutExternal {
                dependent: built.node.to_string(),
                external: external.to_string(),
            }),
            None => Ok(()),
        }
    }

    /// The bridges that replacing `old` takes. A dependent's search path also names what lies beneath
    /// `old`, and none of its edges will lead to the successors of those.
    fn bridges(&mut self, old: usize, new: usize, images: &Images) -> Vec<usize> {
        let fits = splice::fits(&self.graph[old].node, &self.graph[new].node);
        let mut pairs = Vec::from_iter((!fits).then_some((old, new)));
        let beneath_new = self.runtime(new);
        for &below in &self.runtime(old)[1..] {
            if !beneath_new.contains(&below) {
                let successor = self.namesake(below, &beneath_new);
                pairs.push((below, successor.unwrap_or(images.of(below))));
            }
        }
        pairs.retain(|&(old, new)| old != new && self.graph[old].node.external.is_none());
        Vec::from_iter(pairs.into_iter().map(|(old, new)| self.bridge(old, new)))
    }

    fn bridge(&mut self, old: usize, new: usize) -> usize {
        self.add_unhashed(splice::bridge(&self.graph, old, new))
    }

    fn add_unhashed(&mut self, mut vertex: Vertex) -> usize {
        vertex.hash = Some(splice::hash(&self.graph, &vertex));
        self.add(vertex)
    }
}
