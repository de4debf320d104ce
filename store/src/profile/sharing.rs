//! Which dependencies the roots of a profile have to share.
//!
//! Two unrelated tools may link different builds of a library. They may not bring two MPIs, two
//! builds of an interpreter, or two builds of a package whose files are on view.

use std::collections::BTreeMap;

use hstore_spec::{DepTypes, Graph, Spec, Vertex};

use super::ProfileRoot;

/// Virtuals of which a profile holds one provider.
const SINGLE_VIRTUALS: [&str; 1] = ["mpi"];

/// Interpreters, whose extensions work with one build only.
const INTERPRETERS: [&str; 8] = [
    "python", "perl", "r", "ruby", "lua", "tcl", "octave", "julia",
];

/// A request of a profile, with the graph that answers it.
#[derive(Debug, Clone)]
pub struct Member {
    /// What was asked for.
    pub request: Spec,
    /// The hashed graph, with the answer at position 0.
    pub graph: Graph,
}

/// Something that a profile may hold once, and that its members hold in several builds.
#[derive(Debug, Clone)]
pub struct Conflict<'a> {
    /// The package or virtual.
    pub name: &'a str,
    /// The position of each member that needs it, and the build that it needs.
    pub holders: Vec<(usize, &'a Vertex)>,
}

impl Member {
    /// The node that satisfies the request.
    pub fn vertex(&self) -> &Vertex {
        &self.graph[0]
    }

    /// What a generation records of it.
    pub fn root(&self) -> ProfileRoot {
        ProfileRoot::new(self.request.clone(), self.vertex())
    }

    /// What it needs of the things that a profile may hold once.
    fn exclusive(&self) -> impl Iterator<Item = (&str, &Vertex)> {
        let on_view = self.graph.closure(&[0], DepTypes::RUN);
        self.graph
            .closure(&[0], DepTypes::RUNTIME)
            .into_iter()
            .flat_map(move |position| {
                let vertex = &self.graph[position];
                let name = vertex.node.name.as_str();
                let is_single = on_view.contains(&position) || INTERPRETERS.contains(&name);
                let virtuals = SINGLE_VIRTUALS
                    .into_iter()
                    .filter(|name| vertex.node.provides.contains_key(*name));
                virtuals
                    .chain(is_single.then_some(name))
                    .map(move |name| (name, vertex))
            })
    }
}

/// What keeps `members` from being one profile, virtuals first.
pub fn conflicts(members: &[Member]) -> Vec<Conflict<'_>> {
    let mut holders: BTreeMap<&str, Vec<(usize, &Vertex)>> = BTreeMap::new();
    for (position, member) in members.iter().enumerate() {
        for (name, vertex) in member.exclusive() {
            holders.entry(name).or_default().push((position, vertex));
        }
    }
    holders.retain(|_, holders| {
        holders
            .iter()
            .any(|(_, vertex)| vertex.hash != holders[0].1.hash)
    });
    let mut conflicts: Vec<_> = holders
        .into_iter()
        .map(|(name, holders)| Conflict { name, holders })
        .collect();
    conflicts.sort_by_key(|conflict| !SINGLE_VIRTUALS.contains(&conflict.name));
    conflicts
}
