//! Where builds run.

use std::io;

use hstore_store::Entry;
use serde::{Deserialize, Serialize};

use crate::build::{Failure, Job, LocalExecutor, Phase};

/// How far one job has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// It waits in a cluster's queue under this number.
    Queued(u64),
    /// It is held up: the text says for what it waits.
    Waiting(String),
    /// It has begun, on this node of a cluster or else here.
    Started(Option<String>),
    /// It has entered a phase.
    Phase(Phase),
    /// It was cut short through no fault of its own, for this reason, and runs again.
    Retrying(String),
    /// Its result is kept, but has this flaw.
    Warning(String),
}

/// Runs jobs, and says how many may be under way at once.
pub trait Executor: Sync {
    /// Takes a slot for one more job beside those that are `running`, if there is one.
    fn try_reserve(&self, running: usize) -> bool;

    /// Returns a slot, which leaves `running` jobs under way.
    fn release(&self, _running: usize) -> io::Result<()> {
        Ok(())
    }

    /// Gives up the jobs that have not begun.
    fn wind_down(&self) {}

    /// Builds and publishes one entry.
    fn run(&self, job: &Job, report: &dyn Fn(Progress)) -> Result<Entry, Failure>;
}

/// On this machine, a slot is a token of the jobserver.
impl Executor for LocalExecutor<'_> {
    fn try_reserve(&self, running: usize) -> bool {
        running == 0 || self.jobserver.try_take()
    }

    fn release(&self, running: usize) -> io::Result<()> {
        if running == 0 {
            self.jobserver.refill()
        } else {
            self.jobserver.give_back()
        }
    }

    fn run(&self, job: &Job, report: &dyn Fn(Progress)) -> Result<Entry, Failure> {
        report(Progress::Started(None));
        self.build(job, &|phase| report(Progress::Phase(phase)), &|warning| {
            report(Progress::Warning(warning))
        })
    }
}

/// For a plan that only substitutes, which needs no sandbox and no cluster.
pub struct NoBuilds;

impl Executor for NoBuilds {
    fn try_reserve(&self, _running: usize) -> bool {
        true
    }

    fn run(&self, _job: &Job, _report: &dyn Fn(Progress)) -> Result<Entry, Failure> {
        Err(Failure::Outside {
            cause: "builds are not allowed".into(),
        })
    }
}
