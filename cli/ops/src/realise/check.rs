//! `realise --check`: build again, and compare.

use hstore_builder::build::Report;
use hstore_builder::build::{Change, Difference};
use hstore_builder::plan::{PinnedPlan, Plan};
use hstore_builder::schedule::{Event, Progress};
use hstore_diagnostic::{Result, bail};

use super::execute::{execute, local_executor, refuse_network_when_offline, with_scheduler};
use super::{BuildOptions, interrupt::stoppable, output};
use crate::forecast::Forecast;
use crate::{Session, WorkEvent};

/// Builds the installed roots of `plan` again, on this machine, and fails if a file differs.
/// The plan must be one whose roots are to be built.
pub(super) fn check(session: &Session, plan: &PinnedPlan, options: &BuildOptions) -> Result<()> {
    refuse_network_when_offline(session, plan, &plan.graph.roots)?;
    execute(session, plan, options)?;
    let (lease, sandbox) = (session.lease()?, session.sandbox()?);
    let report =
        session
            .reporter
            .start_work(plan, Forecast::of(session, plan), plan.graph.roots.len());
    let mut complaints = Vec::new();
    stoppable(session, |stop| {
        let executor = local_executor(session, &lease, &sandbox, stop, options)?;
        output::follow(session, plan, &*report, |report| {
            with_scheduler(session, &executor, stop, options, report, |scheduler| {
                for &position in &plan.graph.roots {
                    let Some(job) = scheduler.job(plan, position)? else {
                        continue;
                    };
                    let advance =
                        |progress| report(WorkEvent::Node(position, Event::Progress(progress)));
                    advance(Progress::Started(None));
                    let differences =
                        executor.check(&job, &|phase| advance(Progress::Phase(phase)));
                    let recipes = scheduler.job_context.recipes;
                    let differences = differences.map_err(|failure| {
                        Report::new(failure, &plan.graph, position, lease.store(), recipes)
                    })?;
                    report(WorkEvent::Rebuilt {
                        position,
                        is_identical: differences.is_empty(),
                    });
                    complaints.extend(complaint(plan, position, &differences));
                }
                Ok(())
            })
        })
    })?;
    if !complaints.is_empty() {
        bail!(
            "{}",
            complaints.join("\n"),
            hint = "the usual causes are a time, a random number or the order of a directory"
        );
    }
    Ok(())
}

fn complaint(plan: &Plan, root: usize, differences: &[Difference]) -> Option<String> {
    let line = |Difference { path, change }: &Difference| {
        let change = match change {
            Change::Added => "added  ",
            Change::Removed => "removed",
            Change::Changed => "changed",
        };
        format!("\n{change} {}", path.display())
    };
    let lines: String = differences.iter().map(line).collect();
    (!lines.is_empty())
        .then(|| format!("a second build of {} differs{lines}", plan.graph[root].node))
}
