//! A plan as JSON. Programs depend on these names.

use std::{collections::BTreeMap, path::Path};

use hstore_builder::plan::{Action, Plan, Step};
use hstore_spec::{Edge, EntryHash, Name, Value, Vertex};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct GraphJson<'a> {
    pub(crate) roots: &'a [usize],
    pub(crate) nodes: Vec<NodeJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) build_args: Option<BTreeMap<String, Vec<String>>>,
}

#[derive(Serialize)]
pub(crate) struct NodeJson<'a> {
    name: &'a str,
    namespace: &'a str,
    version: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    git_ref: Option<&'a str>,
    hash: EntryHash,
    provisional: bool,
    path: &'a Path,
    external: bool,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    download_size: Option<u64>,
    older_recipe: bool,
    variants: BTreeMap<&'a str, VariantJson<'a>>,
    flags: &'a BTreeMap<Name, Vec<Name>>,
    platform: &'a str,
    os: &'a str,
    target: &'a str,
    patches: &'a [String],
    deps: Vec<EdgeJson<'a>>,
}

/// A variant that is not boolean is a list, however many values it may have.
#[derive(Serialize)]
#[serde(untagged)]
enum VariantJson<'a> {
    Switch(bool),
    Values(&'a [Name]),
}

#[derive(Serialize)]
struct EdgeJson<'a> {
    node: usize,
    types: Vec<&'static str>,
    virtuals: &'a [Name],
}

impl<'a> GraphJson<'a> {
    pub(crate) fn new(plan: &'a Plan) -> Self {
        let nodes = plan
            .graph
            .nodes
            .iter()
            .zip(&plan.steps)
            .map(NodeJson::new)
            .collect();
        Self {
            roots: &plan.graph.roots,
            nodes,
            build_args: None,
        }
    }
}

impl<'a> NodeJson<'a> {
    fn new((vertex, step): (&'a Vertex, &'a Step)) -> Self {
        let node = &vertex.node;
        let variant = |(name, value): (&'a Name, &'a Value)| match value {
            Value::Bool(on) => (name.as_str(), VariantJson::Switch(*on)),
            _ => (name.as_str(), VariantJson::Values(value.names())),
        };
        let edge = |edge: &'a Edge| EdgeJson {
            node: edge.node,
            types: edge.types.names().collect(),
            virtuals: &edge.virtuals,
        };
        Self {
            name: &node.name,
            namespace: &node.namespace,
            version: node.version.as_str(),
            git_ref: node.git_ref.as_deref(),
            hash: vertex.entry_hash(),
            provisional: step.provisional,
            path: &step.path,
            external: node.external.is_some(),
            status: status(&step.action),
            download_size: step.action.download_size(),
            older_recipe: step.older_recipe,
            variants: node.variants.iter().map(variant).collect(),
            flags: &node.flags,
            platform: &node.platform,
            os: &node.os,
            target: &node.target,
            patches: &node.patches,
            deps: vertex.deps.iter().map(edge).collect(),
        }
    }
}

/// The word for an action, in JSON and in the tree.
pub(crate) fn status(action: &Action) -> &'static str {
    match action {
        Action::External => "external",
        Action::Installed => "installed",
        Action::Substitute(_) => "cached",
        Action::Build(_) => "build",
        Action::Unneeded => "unneeded",
    }
}
