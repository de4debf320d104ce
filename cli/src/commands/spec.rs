//! `hstore spec`.

use clap::Args;

use hstore_diagnostic::Result;

use crate::arguments::{SolveFlags, parse_specs};
use crate::context::Context;
use crate::json::GraphJson;
use crate::ui::tree;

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
}

impl Spec {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let plan = context.plan(&parse_specs(&self.specs)?, &self.solve)?;
        let arguments = self
            .args
            .then(|| context.build_arguments(&plan, plan.graph.roots[0]))
            .transpose()?;
        if self.json {
            let mut graph = GraphJson::new(&plan);
            graph.build_args = arguments;
            return context.ui.json(&graph);
        }
        tree::print(&context.ui, &plan, false)?;
        for (method, arguments) in arguments.unwrap_or_default() {
            context.ui.line(format_args!("\n{method}:"))?;
            arguments
                .iter()
                .try_for_each(|argument| context.ui.line(format_args!("  {argument}")))?;
        }
        Ok(())
    }
}
