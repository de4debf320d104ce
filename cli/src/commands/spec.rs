//! `hstore spec`.

use clap::Args;

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::plan::{build_arguments, plan};

use crate::arguments::{SolveFlags, TestFlag, parse_specs};
use crate::json::GraphJson;
use crate::ui::Ui;
use crate::ui::{toolchain::Toolchain, tree};

#[derive(Args)]
pub(crate) struct Spec {
    /// The packages, such as `hdf5@1.10 +mpi ^mpich`
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<String>,
    /// Also show the first root's configure, CMake or Meson arguments
    #[arg(long)]
    args: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    test: TestFlag,
}

impl Spec {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let specs = parse_specs(&self.specs)?;
        let solve = self.test.apply(&specs, self.solve.options())?;
        let plan = plan(session, &specs, &solve)?;
        let arguments = self
            .args
            .then(|| build_arguments(session, &plan))
            .transpose()?;
        if self.json {
            let mut graph = GraphJson::new(&plan);
            graph.build_args = arguments;
            return ui.json(&graph);
        }
        // A reused root does not show what compiled it, and there may be several to choose from.
        let (store, mut rivals) = (session.store()?, Vec::new());
        for &root in &plan.graph.roots {
            let installed = store.summaries(&plan.graph[root].node.name)?;
            rivals.extend(
                installed
                    .iter()
                    .map(|each| Toolchain::of_build(&each.build)),
            );
        }
        tree::print_beside(session, ui, &plan, &rivals)?;
        for (method, arguments) in arguments.unwrap_or_default() {
            ui.line(format_args!("\n{method}:"))?;
            arguments
                .iter()
                .try_for_each(|argument| ui.line(format_args!("  {argument}")))?;
        }
        Ok(())
    }
}
