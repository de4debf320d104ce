//! `hstore realise`.

use clap::Args;

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::plan::plan;
use hstore_ops::realise::{RootOptions, realise};

use crate::arguments::{BuildFlags, SolveFlags, TestFlag, parse_specs};
use crate::json::GraphJson;
use crate::ui::Ui;
use crate::ui::tree;

#[derive(Args)]
pub(crate) struct Realise {
    /// The packages, such as `hdf5@1.10 +mpi ^mpich`
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<String>,
    /// Show what would be downloaded and built, and do neither
    #[arg(long, conflicts_with = "check")]
    dry_run: bool,
    /// Do not pin the results, so that `gc` may collect them
    #[arg(long)]
    no_pin: bool,
    /// Build the roots once more, and name the files that differ
    #[arg(long)]
    check: bool,
    /// Print the graph as JSON, and not the paths
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    test: TestFlag,
    #[command(flatten)]
    build: BuildFlags,
}

impl Realise {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let specs = parse_specs(&self.specs)?;
        let solve = self.test.apply(&specs, self.solve.options())?;
        if self.dry_run {
            return tree::print(session, ui, &plan(session, &specs, &solve)?, self.json);
        }
        let roots = RootOptions {
            pin: !self.no_pin,
            check: self.check,
        };
        let plan = realise(session, &specs, &solve, &self.build.options(), roots)?.plan;
        if self.json {
            return ui.json(&GraphJson::new(&plan));
        }
        plan.graph
            .roots
            .iter()
            .try_for_each(|&root| ui.line(plan.steps[root].path.display()))
    }
}
