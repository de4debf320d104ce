//! `hstore graph`.

use clap::{Args, ValueEnum};
use hstore_builder::explain::Picture;
use hstore_diagnostic::Result;
use hstore_spec::DepTypes;

use crate::arguments::{SolveFlags, parse_specs};
use crate::context::Context;
use crate::json::GraphJson;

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

impl Graph {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let plan = context.plan(&parse_specs(&self.specs)?, &self.solve)?;
        let picture = Picture::new(
            plan.graph.clone(),
            if self.runtime {
                DepTypes::RUNTIME
            } else {
                DepTypes::ALL
            },
        );
        let text = match self.format {
            _ if self.json => return context.ui.json(&GraphJson::part(&plan, picture.graph())),
            _ if self.dot => picture.dot(),
            _ if self.svg => picture.svg(),
            Format::Tree => picture.tree(),
            Format::Dot => picture.dot(),
            Format::Svg => picture.svg(),
        };
        context.ui.write(text.as_bytes())
    }
}
