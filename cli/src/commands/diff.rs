//! `hstore diff`.

use clap::Args;
use console::style;
use hstore_builder::plan::explain::{self, Change, Difference};
use hstore_diagnostic::{Result, bail, diagnostic};
use hstore_ops::explain::side;
use hstore_ops::{Session, Usage};
use hstore_spec::{EntryHash, Name, Spec, Vertex};
use hstore_store::format::splice;
use serde::Serialize;

use crate::arguments::SolveFlags;
use crate::arguments::parse_queries;
use crate::json::ChangeJson;
use crate::ui::Ui;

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
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let options = self.solve.options();
        let sides = [
            side(session, &one_spec(&self.first)?, &options)?,
            side(session, &one_spec(&self.second)?, &options)?,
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
            return ui.json(&DiffJson {
                before: roots[0].entry_hash(),
                after: roots[1].entry_hash(),
                differences: rows.collect(),
            });
        }
        if differences.is_empty() {
            let root = roots[0];
            return ui.line(format_args!(
                "both are {} /{}",
                root.node,
                root.entry_hash().short()
            ));
        }
        differences
            .iter()
            .try_for_each(|difference| print(ui, difference, vertices(difference)))
    }
}

fn one_spec(word: &String) -> Result<Spec> {
    match <[Spec; 1]>::try_from(parse_queries(std::slice::from_ref(word))?) {
        Ok([spec]) => Ok(spec),
        Err(_) => bail!(Usage(diagnostic!(
            "`{word}` is not one spec",
            hint = "quote each side, as in `hstore diff 'hdf5 +mpi' 'hdf5 ~mpi'`"
        ))),
    }
}

fn print(ui: &Ui, difference: &Difference, vertices: [&Vertex; 2]) -> Result<()> {
    let [before, after] = vertices.map(|vertex| vertex.entry_hash().short());
    let mut lines: Vec<String> = difference.changes.iter().map(Change::to_string).collect();
    if !difference.through.is_empty() {
        let how = match splice::original(vertices[1]) {
            Some(_) => "spliced onto",
            None => "built with",
        };
        lines.push(format!("{how} another {}", difference.through.join(", ")));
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
    ui.line(format_args!(
        "{} /{before} -> /{after}",
        style(&vertices[0].node.name).bold()
    ))?;
    lines
        .iter()
        .try_for_each(|line| ui.line(format_args!("  {line}")))
}
