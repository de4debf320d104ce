//! `hstore graph`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use hstore_builder::explain::Picture;
use hstore_spec::{DepTypes, EntryHash, Name, Version};
use serde::Serialize;

use crate::arguments::{SolveFlags, parse_specs};
use crate::context::Context;

#[derive(Args)]
pub(crate) struct Graph {
    /// The packages, such as `hdf5 ^mpich`, or `/HASH` for an installed one
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<String>,
    /// How to draw it
    #[arg(long, value_enum, default_value_t, group = "output")]
    format: Format,
    /// The same as `--format dot`
    #[arg(long, group = "output")]
    dot: bool,
    /// The same as `--format svg`
    #[arg(long, group = "output")]
    svg: bool,
    /// Print JSON
    #[arg(long, group = "output")]
    json: bool,
    /// Leave out what only builds need
    #[arg(long)]
    runtime: bool,
    #[command(flatten)]
    solve: SolveFlags,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// For a terminal
    #[default]
    Tree,
    /// For Graphviz
    Dot,
    /// For a browser
    Svg,
}

#[derive(Serialize)]
struct PictureJson<'a> {
    roots: &'a [usize],
    nodes: Vec<NodeJson<'a>>,
}

#[derive(Serialize)]
struct NodeJson<'a> {
    name: &'a Name,
    version: &'a Version,
    hash: EntryHash,
    external: bool,
    deps: Vec<EdgeJson<'a>>,
}

#[derive(Serialize)]
struct EdgeJson<'a> {
    node: usize,
    types: Vec<&'static str>,
    virtuals: &'a [Name],
}

impl Graph {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let plan = context.plan(&parse_specs(&self.specs)?, &self.solve)?;
        let picture = Picture::new(
            plan.graph,
            if self.runtime {
                DepTypes::RUNTIME
            } else {
                DepTypes::ALL
            },
        );
        let text = match self.format {
            _ if self.json => return context.ui.json(&to_json(&picture)),
            _ if self.dot => picture.dot(),
            _ if self.svg => picture.svg(),
            Format::Tree => picture.tree(),
            Format::Dot => picture.dot(),
            Format::Svg => picture.svg(),
        };
        context.ui.write(text.as_bytes())
    }
}

fn to_json(picture: &Picture) -> PictureJson<'_> {
    let nodes = picture.graph().nodes.iter().map(|vertex| {
        let deps = vertex.deps.iter().map(|edge| EdgeJson {
            node: edge.node,
            types: edge.types.names().collect(),
            virtuals: &edge.virtuals,
        });
        let node = &vertex.node;
        NodeJson {
            name: &node.name,
            version: &node.version,
            hash: vertex.entry_hash(),
            external: node.external.is_some(),
            deps: deps.collect(),
        }
    });
    PictureJson {
        roots: &picture.graph().roots,
        nodes: nodes.collect(),
    }
}
