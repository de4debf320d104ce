//! `hstore graph`.

use clap::{Args, ValueEnum};

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::plan::plan;
use hstore_spec::DepTypes;

use crate::arguments::{SolveFlags, parse_specs};
use crate::json::GraphJson;
use crate::ui::Ui;
use crate::ui::picture::Picture;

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
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let plan = plan(session, &parse_specs(&self.specs)?, &self.solve.options())?;
        let picture = Picture::new(
            plan.graph.clone(),
            if self.runtime {
                DepTypes::RUNTIME
            } else {
                DepTypes::ALL
            },
        );
        if self.json {
            return ui.json(&GraphJson::part(&plan, picture.graph()));
        }
        let format = match (self.dot, self.svg) {
            (true, _) => Format::Dot,
            (_, true) => Format::Svg,
            _ => self.format,
        };
        let text = match format {
            Format::Tree => picture.tree(),
            Format::Dot => picture.dot(),
            Format::Svg => picture.svg(),
        };
        ui.write(text.as_bytes())
    }
}
