//! `hstore check-solve`, which tests/benchmarks/sweep.py runs on whole repositories.

use clap::Args;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::plan::{planner, request};
use serde::Serialize;

use crate::arguments::{SolveFlags, parse_specs};
use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct CheckSolve {
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<String>,
    #[command(flatten)]
    solve: SolveFlags,
}

#[derive(Serialize)]
#[serde(tag = "verdict", rename_all = "lowercase")]
enum Verdict {
    Valid { nodes: usize },
    Invalid { violation: String },
    Refused { reasons: Vec<String> },
}

impl CheckSolve {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let options = self.solve.options();
        let request = request(session, &parse_specs(&self.specs)?, &options)?;
        let verdict =
            planner(session, &options)?.with_solver(&request, |provider, policy, specs| {
                match hstore_solver::solve(provider, policy, specs) {
                    Ok(graph) => match hstore_solver::check(provider, policy, specs, &graph) {
                        Ok(()) => Verdict::Valid {
                            nodes: graph.nodes.len(),
                        },
                        Err(violation) => Verdict::Invalid {
                            violation: violation.to_string(),
                        },
                    },
                    Err(refusal) => Verdict::Refused {
                        reasons: refusal.reasons.iter().map(ToString::to_string).collect(),
                    },
                }
            })?;
        ui.json(&verdict)
    }
}
