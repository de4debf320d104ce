//! How a graph records a splice.
//!
//! A spliced vertex has its original's node, and its original's edges in the same order, leading to
//! their replacements. After those come marked edges: one to each new *bridge*, and the last to the
//! original. Records, caches and locks therefore hold a splice as they hold any graph.
//!
//! A path can be rewritten in a binary only by one of the same length. A bridge is an entry of links
//! that has the path length and the library names of a replaced entry, and leads into its replacement.

use hstore_spec::{Build, DepTypes, Edge, EntryHash, Graph, Link, Name, Node, Vertex};

use super::{EntryId, HashInputs};

/// Marks the edge from a spliced vertex to the one that it is a copy of.
pub const ORIGINAL: &str = "splice:original";
/// Marks an edge from a spliced vertex to a bridge.
pub const BRIDGE: &str = "splice:bridge";
/// Marks the edge from a bridge to the vertex whose paths it takes over.
pub const REPLACED: &str = "splice:replaced";

/// The namespace of bridges, which no repository can have.
const BRIDGES: &str = "hstore:splice";

fn has_mark(virtuals: &[Name], mark: &str) -> bool {
    virtuals.iter().any(|name| name == mark)
}

fn follow(vertex: &Vertex, mark: &str) -> Option<usize> {
    let edge = (vertex.deps.iter()).find(|edge| has_mark(&edge.virtuals, mark));
    edge.map(|edge| edge.node)
}

/// An edge that only records something, and that nothing needs in order to run.
pub fn marked(node: usize, mark: &str) -> Edge {
    Edge {
        node,
        types: DepTypes::BUILD,
        virtuals: vec![mark.into()],
    }
}

/// Whether an edge is one that a splice has added.
pub fn is_marked(edge: &Edge) -> bool {
    leads_back(edge) || has_mark(&edge.virtuals, BRIDGE)
}

/// The positions of what must be in the store before a spliced vertex or a bridge can be made.
pub fn needs(vertex: &Vertex) -> impl Iterator<Item = usize> {
    let is_needed = |edge: &&Edge| edge.types.intersects(DepTypes::RUNTIME) || is_marked(edge);
    vertex.deps.iter().filter(is_needed).map(|edge| edge.node)
}

/// Whether an edge leads to what a splice has replaced.
pub fn leads_back(edge: &Edge) -> bool {
    has_mark(&edge.virtuals, ORIGINAL) || has_mark(&edge.virtuals, REPLACED)
}

/// The position of the vertex that a spliced one is a copy of.
pub fn original(vertex: &Vertex) -> Option<usize> {
    follow(vertex, ORIGINAL)
}

/// The same for a build.
pub fn original_of(build: &Build) -> Option<&Link> {
    (build.deps.iter()).find(|link| has_mark(&link.virtuals, ORIGINAL))
}

/// The position of the vertex that was compiled, however often it has been spliced since.
pub fn as_built(graph: &Graph, mut position: usize) -> usize {
    while let Some(earlier) = original(&graph[position]) {
        position = earlier;
    }
    position
}

/// `graph` as if each spliced vertex had been built against what it has now.
pub fn without_history(graph: &Graph) -> Graph {
    let mut graph = graph.clone();
    (graph.nodes.iter_mut()).for_each(|vertex| vertex.deps.retain(|edge| !is_marked(edge)));
    graph.subgraph(&graph.roots)
}

/// Whether a node is a bridge's.
pub fn is_bridge(node: &Node) -> bool {
    node.namespace == BRIDGES
}

/// The positions of what a bridge stands in for, and of what it leads to.
pub fn ends(vertex: &Vertex) -> Option<(usize, usize)> {
    Some((follow(vertex, REPLACED)?, vertex.deps.first()?.node))
}

/// Whether splicing makes a vertex, and not a recipe.
pub fn is_made_by_splicing(vertex: &Vertex) -> bool {
    original(vertex).is_some() || ends(vertex).is_some()
}

/// Whether the path of `new` can take the place of that of `old` with no bridge.
pub fn fits(old: &Node, new: &Node) -> bool {
    (&old.name, old.version.as_str()) == (&new.name, new.version.as_str())
        && old.external.is_none()
        && new.external.is_none()
}

/// The bridge from the entry at `old` to the vertex at `new`, not yet hashed.
pub fn bridge(graph: &Graph, old: usize, new: usize) -> Vertex {
    let id = EntryId::from(&graph[old]);
    let room = id.name().len() + id.version().len();
    let mut names = ["bridge", "link", "ln"].into_iter();
    let name = names.find(|name| name.len() < room).unwrap_or("l");
    let version = format!("{:1<1$}", "", room - name.len());
    let node = &graph[old].node;
    Vertex {
        node: Node {
            os: node.os.clone(),
            target: node.target.clone(),
            ..Node::new(
                BRIDGES,
                name,
                version.parse().expect("digits are a version"),
            )
        },
        hash: None,
        deps: vec![
            Edge {
                node: new,
                types: DepTypes::LINK,
                virtuals: Vec::new(),
            },
            marked(old, REPLACED),
        ],
    }
}

/// The hash of a spliced vertex or a bridge. Its edges cover the original and the replacement.
pub fn hash(graph: &Graph, vertex: &Vertex) -> EntryHash {
    let links = Vec::from_iter(vertex.deps.iter().map(|edge| graph.link(edge)));
    let inputs = HashInputs {
        code: [("splice".into(), "1".into())].into(),
        ..HashInputs::default()
    };
    inputs.hash(&vertex.node, &links)
}

/// What stands in the spliced vertex at `position` for each entry that its original may name, as
/// pairs of positions. The first is the original itself. Both paths of a pair have one length.
pub fn moves(graph: &Graph, position: usize) -> Vec<(usize, usize)> {
    let mut moves = Vec::from_iter(original(&graph[position]).map(|old| (old, position)));
    let mut seen = vec![false; graph.nodes.len()];
    let mut next = 0;
    while let Some(&(old, new)) = moves.get(next) {
        next += 1;
        if original(&graph[new]) != Some(old) {
            continue;
        }
        let before = Vec::from_iter(graph[old].deps.iter().filter(|edge| !leads_back(edge)));
        let mut after = graph[new].deps.iter().filter(|edge| !leads_back(edge));
        let kept = before.iter().zip(after.by_ref().take(before.len()));
        let mut pairs = Vec::from_iter(kept.map(|(old, new)| (old.node, new.node)));
        pairs.extend(after.filter_map(|edge| Some((ends(&graph[edge.node])?.0, edge.node))));
        moves.extend(pairs.into_iter().filter(|&(old, new)| {
            let is_bridge = ends(&graph[new]).is_some_and(|ends| ends.0 == old);
            let (from, to) = (&graph[old], &graph[new]);
            let has_room = from.node.external.is_none()
                && EntryId::from(from).directory().len() == EntryId::from(to).directory().len();
            old != new
                && has_room
                && (is_bridge || fits(&from.node, &to.node))
                && !std::mem::replace(&mut seen[old], true)
        }));
    }
    moves
}
