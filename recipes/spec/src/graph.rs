//! Concrete graphs, in two forms.
//!
//! A [`Graph`] joins nodes by position, and is what the solver returns and the planner hashes. A
//! [`Build`] names its dependencies by hash, so it stands alone in a record, a cache or a lock.

use std::{
    collections::{HashMap, VecDeque},
    ops::{Index, IndexMut},
};

use hstore_diagnostic::Hint;
use serde::{Deserialize, Serialize};

use crate::{DepTypes, EntryHash, Name, Node, Version};

/// Nodes and the edges between them, with no cycle.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Graph {
    /// The position of the answer to each spec of the request.
    pub roots: Vec<usize>,
    /// The vertices.
    pub nodes: Vec<Vertex>,
}

/// A node in its place in a graph.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vertex {
    /// The package.
    pub node: Node,
    /// The solver knows it only for a build that it reuses. The planner fills in the rest.
    pub hash: Option<EntryHash>,
    /// Its direct dependencies.
    pub deps: Vec<Edge>,
}

/// A direct dependency, by position.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    /// The dependency's position in the graph.
    pub node: usize,
    /// How it is needed.
    pub types: DepTypes,
    /// The virtuals that it stands for here, sorted.
    pub virtuals: Vec<Name>,
}

/// A hashed node with its direct dependencies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    /// The hash.
    pub hash: EntryHash,
    /// The package.
    pub node: Node,
    /// Its direct dependencies, of every type.
    pub deps: Vec<Link>,
}

/// A direct dependency, by hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// The dependency's name.
    pub name: Name,
    /// Its version, so that `%gcc@12` can be tested without the compiler's own record.
    pub version: Version,
    /// Its hash.
    pub hash: EntryHash,
    /// Whether the host supplies it.
    pub external: bool,
    /// How it is needed.
    pub types: DepTypes,
    /// The virtuals that it stands for here, sorted.
    pub virtuals: Vec<Name>,
}

/// A list of builds names a hash that it does not hold, or holds a cycle.
#[derive(Debug, thiserror::Error)]
#[error("the graph lacks the build /{0}, or that build depends on itself")]
pub struct MissingBuild(pub EntryHash);

impl Hint for MissingBuild {}

impl Vertex {
    /// The hash of a vertex in a planned or stored graph.
    ///
    /// # Panics
    /// If the graph has not been hashed.
    pub fn entry_hash(&self) -> EntryHash {
        self.hash.expect("planned and stored graphs are hashed")
    }
}

impl Graph {
    /// Joins `builds` into the graph beneath `roots`.
    pub fn from_builds<'a>(
        roots: &[EntryHash],
        builds: impl IntoIterator<Item = &'a Build>,
    ) -> Result<Self, MissingBuild> {
        let builds: Vec<&Build> = builds.into_iter().collect();
        let positions: HashMap<_, _> = builds
            .iter()
            .zip(0..)
            .map(|(build, at)| (build.hash, at))
            .collect();
        let find = |hash: &EntryHash| positions.get(hash).copied().ok_or(MissingBuild(*hash));
        let edge = |link: &Link| {
            Ok(Edge {
                node: find(&link.hash)?,
                types: link.types,
                virtuals: link.virtuals.clone(),
            })
        };
        let vertex = |build: &&Build| {
            let deps = build.deps.iter().map(edge).collect::<Result<_, _>>()?;
            Ok(Vertex {
                node: build.node.clone(),
                hash: Some(build.hash),
                deps,
            })
        };
        let all = Self {
            roots: Vec::new(),
            nodes: builds.iter().map(vertex).collect::<Result<_, _>>()?,
        };
        let graph = all.into_subgraph(&roots.iter().map(find).collect::<Result<Vec<_>, _>>()?);
        let mut placed = vec![false; graph.nodes.len()];
        for position in graph.bottom_up() {
            if graph[position].deps.iter().any(|edge| !placed[edge.node]) {
                return Err(MissingBuild(graph[position].entry_hash()));
            }
            placed[position] = true;
        }
        Ok(graph)
    }

    /// The vertex at `position` of a hashed graph, with its dependencies named by hash.
    pub fn build(&self, position: usize) -> Build {
        let vertex = &self[position];
        let deps = vertex.deps.iter().map(|edge| self.link(edge)).collect();
        Build {
            hash: vertex.entry_hash(),
            node: vertex.node.clone(),
            deps,
        }
    }

    /// `edge` by the hash of the vertex that it leads to, which must have one.
    pub fn link(&self, edge: &Edge) -> Link {
        let dependency = &self[edge.node];
        Link {
            name: dependency.node.name.clone(),
            version: dependency.node.version.clone(),
            hash: dependency.entry_hash(),
            external: dependency.node.external.is_some(),
            types: edge.types,
            virtuals: edge.virtuals.clone(),
        }
    }

    /// Whether `edge` leads to the package `name`, or stands for the virtual `name`.
    pub fn leads_to(&self, edge: &Edge, name: &str) -> bool {
        self[edge.node].node.name == name || edge.virtuals.iter().any(|each| each == name)
    }

    /// `starts`, then what they reach through edges of any of `types`, nearest first.
    pub fn closure(&self, starts: &[usize], types: DepTypes) -> Vec<usize> {
        let mut seen = vec![false; self.nodes.len()];
        let mut queue = VecDeque::from(starts.to_vec());
        let mut order = Vec::new();
        while let Some(position) = queue.pop_front() {
            if !std::mem::replace(&mut seen[position], true) {
                order.push(position);
                let edges = self[position]
                    .deps
                    .iter()
                    .filter(|edge| edge.types.intersects(types));
                queue.extend(edges.map(|edge| edge.node));
            }
        }
        order
    }

    /// What a build of `position` uses: its direct dependencies, and all that those need to run.
    pub fn build_inputs(&self, position: usize) -> Vec<usize> {
        let direct: Vec<_> = self[position].deps.iter().map(|edge| edge.node).collect();
        self.closure(&direct, DepTypes::RUNTIME)
    }

    /// Every position, each after all of its dependencies.
    pub fn bottom_up(&self) -> Vec<usize> {
        let mut seen = vec![false; self.nodes.len()];
        let mut order = Vec::with_capacity(self.nodes.len());
        let mut stack: Vec<_> = (0..self.nodes.len())
            .rev()
            .map(|position| (position, false))
            .collect();
        while let Some((position, expanded)) = stack.pop() {
            if expanded {
                order.push(position);
            } else if !std::mem::replace(&mut seen[position], true) {
                stack.push((position, true));
                stack.extend(
                    self[position]
                        .deps
                        .iter()
                        .rev()
                        .map(|edge| (edge.node, false)),
                );
            }
        }
        order
    }

    /// The graph beneath `roots`, in the order of [`closure`](Self::closure): the roots come first.
    pub fn subgraph(&self, roots: &[usize]) -> Self {
        let kept = self.closure(roots, DepTypes::ALL);
        Self::renumbered(roots, &kept, |old| self[old].clone())
    }

    fn into_subgraph(self, roots: &[usize]) -> Self {
        let kept = self.closure(roots, DepTypes::ALL);
        let mut nodes = Vec::from_iter(self.nodes.into_iter().map(Some));
        Self::renumbered(roots, &kept, |old| {
            nodes[old].take().expect("each is kept once")
        })
    }

    /// The graph of the vertices at the `kept` positions of another, which `take` hands over.
    fn renumbered(roots: &[usize], kept: &[usize], take: impl FnMut(usize) -> Vertex) -> Self {
        let mut moved = vec![0; kept.iter().max().map_or(0, |last| last + 1)];
        kept.iter()
            .zip(0..)
            .for_each(|(&old, new)| moved[old] = new);
        let mut nodes: Vec<_> = kept.iter().copied().map(take).collect();
        for edge in nodes.iter_mut().flat_map(|vertex| &mut vertex.deps) {
            edge.node = moved[edge.node];
        }
        Self {
            roots: roots.iter().map(|&old| moved[old]).collect(),
            nodes,
        }
    }
}

impl Index<usize> for Graph {
    type Output = Vertex;

    fn index(&self, position: usize) -> &Vertex {
        &self.nodes[position]
    }
}

impl IndexMut<usize> for Graph {
    fn index_mut(&mut self, position: usize) -> &mut Vertex {
        &mut self.nodes[position]
    }
}
