//! `hstore spec`.

use anyhow::Result;
use clap::Args;

use super::{SolveFlags, json::GraphJson, parse_specs, tree};
use crate::context::Context;

#[derive(Args)]
pub(crate) struct Spec {
    /// The packages, such as `hdf5@1.10 +mpi ^mpich`
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solve: SolveFlags,
}

impl Spec {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let plan = context.plan(&parse_specs(&self.specs)?, &self.solve)?;
        if self.json {
            return context.ui.json(&GraphJson::new(&plan));
        }
        tree::print(&context.ui, &plan)
    }
}
