//! `hstore diff`.

use clap::Args;
use console::style;
use hstore_builder::{
    explain::{self, Change, Difference, Side},
    plan::Action,
};
use hstore_diagnostic::{Result, bail, diagnostic};
use hstore_spec::{EntryHash, Graph, Name, Spec, Vertex};
use hstore_store::format::HashInputs;
use serde::Serialize;

use crate::arguments::SolveFlags;
use crate::arguments::parse_queries;
use crate::context::Context;
use crate::failure::Usage;
use crate::json::ChangeJson;

#[derive(Args)]
pub(crate) struct Diff {
    /// A `/HASH`, a store path, or one quoted spec, which is solved
    #[arg(value_name = "SPEC")]
    first: String,
    /// The same, to compare it with
    #[arg(value_name = "SPEC")]
    second: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solve: SolveFlags,
}

#[derive(Serialize)]
struct DiffJson<'a> {
    before: EntryHash,
    after: EntryHash,
    differences: Vec<DifferenceJson<'a>>,
}

#[derive(Serialize)]
struct DifferenceJson<'a> {
    name: &'a Name,
    before: EntryHash,
    after: EntryHash,
    changes: Vec<ChangeJson<'a>>,
    through: &'a [String],
}

impl Diff {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let sides = [
            self.side(context, &self.first)?,
            self.side(context, &self.second)?,
        ];
        let differences = explain::diff(&sides[0], &sides[1]);
        let vertices = |difference: &Difference| {
            [0, 1].map(|side| &sides[side].graph[difference.positions[side]])
        };
        let roots = sides
            .each_ref()
            .map(|side| &side.graph[side.graph.roots[0]]);
        if self.json {
            let rows = differences.iter().map(|difference| DifferenceJson {
                name: &vertices(difference)[0].node.name,
                before: vertices(difference)[0].entry_hash(),
                after: vertices(difference)[1].entry_hash(),
                changes: difference.changes.iter().map(ChangeJson::from).collect(),
                through: &difference.through,
            });
            return context.ui.json(&DiffJson {
                before: roots[0].entry_hash(),
                after: roots[1].entry_hash(),
                differences: rows.collect(),
            });
        }
        if differences.is_empty() {
            let root = roots[0];
            return context.ui.line(format_args!(
                "both are {} /{}",
                root.node,
                root.entry_hash().short()
            ));
        }
        differences
            .iter()
            .try_for_each(|difference| print(context, difference, vertices(difference)))
    }

    fn side(&self, context: &Context, word: &String) -> Result<Side> {
        let specs = parse_queries(std::slice::from_ref(word))?;
        let [spec] = specs.as_slice() else {
            bail!(Usage(diagnostic!(
                "`{word}` is not one spec",
                hint = "quote each side, as in `hstore diff 'hdf5 +mpi' 'hdf5 ~mpi'`"
            )));
        };
        // An installed entry is taken as it was built, even if its recipe has changed since.
        if let Some(graph) = installed(context, spec)? {
            let inputs = graph
                .nodes
                .iter()
                .map(|vertex| recorded_inputs(context, vertex))
                .collect::<Result<_>>()?;
            return Ok(Side { graph, inputs });
        }
        let plan = context.plan(&specs, &self.solve)?;
        let inputs = plan
            .graph
            .nodes
            .iter()
            .zip(plan.steps)
            .map(|(vertex, step)| match step.action {
                Action::Build(inputs) => Ok(Some(inputs.hashed)),
                _ => recorded_inputs(context, vertex),
            });
        Ok(Side {
            inputs: inputs.collect::<Result<_>>()?,
            graph: plan.graph,
        })
    }
}

fn installed(context: &Context, spec: &Spec) -> Result<Option<Graph>> {
    let Some(start) = &spec.hash else {
        return Ok(None);
    };
    match context.installed(spec)?.as_slice() {
        [] => Ok(None),
        [entry] => Ok(Some(entry.record().graph()?)),
        _ => bail!(
            "several entries have a hash that starts with /{start}",
            hint = "`hstore list` shows more of each"
        ),
    }
}

fn recorded_inputs(context: &Context, vertex: &Vertex) -> Result<Option<HashInputs>> {
    let entry = context
        .store()?
        .get(&vertex.node.name, vertex.entry_hash())?;
    Ok(entry.map(|entry| entry.record().inputs.clone()))
}

fn print(context: &Context, difference: &Difference, vertices: [&Vertex; 2]) -> Result<()> {
    let [before, after] = vertices.map(|vertex| vertex.entry_hash().short());
    let mut lines: Vec<String> = difference.changes.iter().map(Change::to_string).collect();
    if !difference.through.is_empty() {
        lines.push(format!(
            "built with another {}",
            difference.through.join(", ")
        ));
    }
    if lines.is_empty() {
        lines.push(match vertices[0].node.external {
            Some(_) => "the host has another copy in the same place".to_owned(),
            None => {
                "its recipe, sources or base differ; the record that says which is not in the store"
                    .to_owned()
            }
        });
    }
    context.ui.line(format_args!(
        "{} /{before} -> /{after}",
        style(&vertices[0].node.name).bold()
    ))?;
    lines
        .iter()
        .try_for_each(|line| context.ui.line(format_args!("  {line}")))
}
