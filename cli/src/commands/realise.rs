//! `hstore realise`.

use clap::Args;

use hstore_diagnostic::Result;

use crate::arguments::{BuildFlags, SolveFlags, parse_specs};
use crate::context::Context;
use crate::json::GraphJson;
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
    build: BuildFlags,
}

impl Realise {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let specs = parse_specs(&self.specs)?;
        if self.dry_run {
            let plan = context.plan(&specs, &self.solve)?;
            return tree::print(&context.ui, &plan, self.json);
        }
        let mut planner = context.planner(&self.solve)?;
        let (plan, entries) = context.plan_and_realise(&mut planner, &specs, &self.build)?;
        if !self.no_pin {
            let store = context.store()?;
            entries
                .iter()
                .try_for_each(|entry| store.pin(entry).map(drop))?;
        }
        if self.check {
            context.check(&planner.rebuild_roots(plan.clone())?, &self.build)?;
        }
        if self.json {
            return context.ui.json(&GraphJson::new(&plan));
        }
        plan.graph
            .roots
            .iter()
            .try_for_each(|&root| context.ui.line(plan.steps[root].path.display()))
    }
}
