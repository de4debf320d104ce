//! `realise --check`: build again, and compare.

use hstore_builder::build::{Change, Difference};
use hstore_builder::plan::Plan;
use hstore_builder::schedule::{Event, Progress as News, Scheduler};
use hstore_diagnostic::{Result, bail};

use super::progress::Progress;
use super::stoppable;
use crate::arguments::BuildFlags;
use crate::context::Context;

impl Context {
    /// Builds the installed roots of `plan` again, on this machine, and fails if a file differs.
    /// The plan must be one whose roots are to be built.
    pub(crate) fn check(&self, plan: &Plan, flags: &BuildFlags) -> Result<()> {
        self.make(plan, &self.hold(plan)?, flags)?;
        let lease = self.lease()?;
        let progress = Progress::new(&self.ui, plan, plan.graph.roots.len());
        let mut complaints = Vec::new();
        stoppable(&self.ui, |stop| {
            self.with_workshop(&lease, stop, flags, |workshop| {
                let check_roots = |scheduler: &Scheduler<'_>| {
                    for &root in &plan.graph.roots {
                        let Some(job) = scheduler.job(plan, root)? else {
                            continue;
                        };
                        let tell = |news| progress.node(root, Event::Progress(news));
                        tell(News::Started(None));
                        let differences = workshop
                            .check(&job, &|phase| tell(News::Phase(phase)))
                            .map_err(|failure| {
                            failure.report(job.id(), lease.store(), scheduler.supplies.recipes)
                        })?;
                        progress.done(
                            root,
                            if differences.is_empty() {
                                "Reproduced"
                            } else {
                                "Rebuilt"
                            },
                        );
                        complaints.extend(complaint(plan, root, &differences));
                    }
                    Ok(())
                };
                self.with_scheduler(workshop, stop, flags, &progress, check_roots)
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
