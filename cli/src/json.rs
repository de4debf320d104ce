//! The JSON that several commands print. Programs depend on these names: docs/formats.md lists them.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use hstore_builder::plan::{Action, Plan, Step, explain::Change};
use hstore_spec::{Edge, EntryHash, Graph, Name, Node, Value, Version, Vertex};
use hstore_store::format::splice;
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct GraphJson<'a> {
    roots: &'a [usize],
    nodes: Vec<VertexJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) build_args: Option<BTreeMap<String, Vec<String>>>,
}

#[derive(Serialize)]
struct VertexJson<'a> {
    #[serde(flatten)]
    node: NodeJson,
    hash: EntryHash,
    provisional: bool,
    path: &'a Path,
    external: bool,
    status: &'static str,
    download_size: Option<u64>,
    older_recipe: bool,
    spliced_from: Option<usize>,
    deps: Vec<EdgeJson<'a>>,
}

/// What a package is, whether it is planned or installed.
#[derive(Serialize)]
pub(crate) struct NodeJson {
    pub(crate) name: Name,
    namespace: Name,
    pub(crate) version: Version,
    git_ref: Option<Name>,
    variants: BTreeMap<Name, VariantJson>,
    flags: BTreeMap<Name, Vec<Name>>,
    platform: Name,
    os: Name,
    target: Name,
    patches: Vec<String>,
}

/// A variant that is not boolean is a list, however many values it may have.
#[derive(Serialize)]
#[serde(untagged)]
enum VariantJson {
    Switch(bool),
    Values(Vec<Name>),
}

#[derive(Serialize)]
struct EdgeJson<'a> {
    node: usize,
    types: Vec<&'static str>,
    virtuals: &'a [Name],
}

/// One thing that differs between two builds of a package.
#[derive(Serialize)]
pub(crate) struct ChangeJson<'a> {
    what: &'a str,
    before: Option<&'a str>,
    after: Option<&'a str>,
}

impl<'a> GraphJson<'a> {
    pub(crate) fn new(plan: &'a Plan) -> Self {
        Self::part(plan, &plan.graph)
    }

    /// A graph that has only vertices of `plan`.
    pub(crate) fn part(plan: &'a Plan, graph: &'a Graph) -> Self {
        let hashes = plan.graph.nodes.iter().map(Vertex::entry_hash);
        let steps: HashMap<_, _> = hashes.zip(&plan.steps).collect();
        let describe = |vertex: &'a Vertex| VertexJson::new(vertex, steps[&vertex.entry_hash()]);
        Self {
            roots: &graph.roots,
            nodes: graph.nodes.iter().map(describe).collect(),
            build_args: None,
        }
    }
}

impl<'a> VertexJson<'a> {
    fn new(vertex: &'a Vertex, step: &'a Step) -> Self {
        let edge = |edge: &'a Edge| EdgeJson {
            node: edge.node,
            types: edge.types.names().collect(),
            virtuals: &edge.virtuals,
        };
        Self {
            node: NodeJson::from(&vertex.node),
            hash: vertex.entry_hash(),
            provisional: step.provisional,
            path: &step.path,
            external: vertex.node.external.is_some(),
            status: status(&step.action),
            download_size: step.action.download_size(),
            older_recipe: step.older_recipe,
            spliced_from: splice::original(vertex),
            deps: vertex.deps.iter().map(edge).collect(),
        }
    }
}

impl From<&Node> for NodeJson {
    fn from(node: &Node) -> Self {
        let variant = |(name, value): (&Name, &Value)| match value {
            Value::Bool(on) => (name.clone(), VariantJson::Switch(*on)),
            _ => (name.clone(), VariantJson::Values(value.names().to_vec())),
        };
        Self {
            name: node.name.clone(),
            namespace: node.namespace.clone(),
            version: node.version.clone(),
            git_ref: node.git_ref.clone(),
            variants: node.variants.iter().map(variant).collect(),
            flags: node.flags.clone(),
            platform: node.platform.clone(),
            os: node.os.clone(),
            target: node.target.clone(),
            patches: node.patches.clone(),
        }
    }
}

impl<'a> From<&'a Change> for ChangeJson<'a> {
    fn from(change: &'a Change) -> Self {
        Self {
            what: &change.what,
            before: change.before.as_deref(),
            after: change.after.as_deref(),
        }
    }
}

/// The word for an action, in JSON and in the tree.
pub(crate) fn status(action: &Action) -> &'static str {
    match action {
        Action::External => "external",
        Action::Installed => "installed",
        Action::Substitute(offer) if offer.is_in_place() => "installed",
        Action::Substitute(_) => "cached",
        Action::Build(_) => "build",
        Action::Splice => "splice",
        Action::Unneeded => "unneeded",
    }
}
