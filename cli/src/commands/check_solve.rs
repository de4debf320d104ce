//! `hstore check-solve`, which tests/benchmarks/sweep.py runs on whole repositories.

use clap::Args;
use hstore_diagnostic::Result;
use serde::Serialize;

use crate::arguments::{SolveFlags, parse_specs};
use crate::context::Context;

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
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let mut planner = context.planner(&self.solve)?;
        let request = planner.prepare(&parse_specs(&self.specs)?)?;
        let verdict = planner.with_solver(|provider, policy| {
            match hstore_solver::solve(provider, policy, &request) {
                Ok(graph) => match hstore_solver::check(provider, policy, &request, &graph) {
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
        context.ui.json(&verdict)
    }
}
