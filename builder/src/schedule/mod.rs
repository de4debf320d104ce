//! Carries a plan out: many nodes at once, on this machine or on a cluster.
//!
//! Every source is fetched before any build starts, so that a plan which cannot be met is known
//! early and a cluster's nodes need no network. Only what a lock file names may have to wait, for the
//! tool that fetches it. Each node starts as soon as what it needs is there. A lock on each entry keeps
//! two commands from making it twice.

mod dispatch;
mod error;
mod executor;
mod fetch;
mod queue;
pub mod slurm;

use std::time::Instant;

use hstore_store::cache::{self, Caches};
use hstore_store::{Entry, EntryId, Lease, Splicer};
use tracing::debug;

use self::dispatch::Dispatch;
pub use self::error::{Error, FetchFailure, is_avoidable};
pub use self::executor::{Executor, NoBuilds, Progress};
use crate::build::{CancelToken, ForeignBuilds, Job, JobContext, Vendor};
use crate::plan::{Action, PinnedPlan, Step};
use crate::source::{self, Sources};

/// What happens to a node.
#[derive(Clone, Debug)]
pub enum Event {
    /// Another process is making it, on the host that is named.
    Waiting(Option<String>),
    /// It is being taken from this cache.
    Substituting(String),
    /// Its build has advanced.
    Progress(Progress),
    /// It has been taken from a cache.
    Substituted,
    /// It is being made by splicing.
    Splicing,
    /// It has been made by splicing.
    Spliced,
    /// It has been built.
    Built,
    /// Another process has made it.
    Appeared,
    /// It could not be made. The error comes when all work has ended.
    Failed,
    /// It was cancelled, or its cache did not deliver it.
    Withdrawn,
}

/// Carries plans out with one executor.
pub struct Scheduler<'a> {
    /// Holds every entry of the plan.
    pub lease: &'a Lease,
    /// Delivers sources.
    pub sources: &'a Sources,
    /// Delivers what their lock files name.
    pub vendor: Vendor<'a>,
    /// Delivers substitutes.
    pub caches: &'a Caches,
    /// Delivers what Spack built.
    pub foreign: ForeignBuilds<'a>,
    /// What jobs are made from.
    pub job_context: JobContext<'a>,
    /// Runs the jobs.
    pub executor: &'a dyn Executor,
    /// Ends the work early.
    pub stop: &'a CancelToken,
    /// Whether a failure leaves the nodes that do not need it to go on.
    pub keep_going: bool,
    /// Receives the events of each node, by its position in the plan.
    pub report: &'a (dyn Fn(usize, Event) + Sync),
    /// Receives the events of downloads.
    pub report_source: source::Report<'a>,
    /// Receives the events of caches.
    pub report_cache: cache::Report<'a>,
}

/// Keeps all of a plan from collection, and returns the positions that are still to be made.
///
/// A plan with nothing to make is left to [`roots`], which spares reading every record twice.
pub fn hold(plan: &PinnedPlan, lease: &Lease) -> Result<Vec<usize>, Error> {
    if !plan.steps.iter().any(|step| step.action.is_work()) {
        return Ok(Vec::new());
    }
    let positions: Vec<usize> = (0..plan.steps.len())
        .filter(|&position| is_stored(&plan.steps[position]))
        .collect();
    let ids: Vec<EntryId> = positions
        .iter()
        .map(|&position| (&plan.graph[position]).into())
        .collect();
    let mut missing = Vec::new();
    for (position, entry) in positions.into_iter().zip(lease.hold_all(&ids)?) {
        match (entry, &plan.steps[position].action) {
            (Some(_), _) => {}
            (None, Action::Installed) => {
                return Err(absent(lease, (&plan.graph[position]).into()));
            }
            (None, _) => missing.push(position),
        }
    }
    Ok(missing)
}

/// Holds and returns the entries of a realised plan's roots, but for those that are externals.
pub fn roots(plan: &PinnedPlan, lease: &Lease) -> Result<Vec<Entry>, Error> {
    let roots = plan.graph.roots.iter();
    let ids: Vec<EntryId> = roots
        .filter(|&&root| is_stored(&plan.steps[root]))
        .map(|&root| (&plan.graph[root]).into())
        .collect();
    let held = lease.hold_all(&ids)?.into_iter().zip(ids);
    held.map(|(entry, id)| entry.ok_or_else(|| absent(lease, id)))
        .collect()
}

fn absent(lease: &Lease, id: EntryId) -> Error {
    let closed = lease.store().closed_part(&id);
    closed.map_or(Error::Vanished(id), Error::from)
}

fn is_stored(step: &Step) -> bool {
    !matches!(step.action, Action::External | Action::Unneeded)
}

impl Scheduler<'_> {
    /// Makes the nodes at `missing`, which [`hold`] gave.
    pub fn realise(&self, plan: &PinnedPlan, missing: &[usize]) -> Result<(), Error> {
        self.retain_recipes(plan, missing);
        let started = Instant::now();
        let (layouts, unfetched) = self.fetch_all(plan, missing);
        debug!("fetching sources took {:.1?}", started.elapsed());
        if self.stop.is_requested() {
            return Err(Error::Stopped);
        }
        if unfetched
            .iter()
            .any(|failure| !self.keep_going || is_avoidable(&failure.error))
        {
            return Err(Error::Fetch(unfetched));
        }
        let offers = missing
            .iter()
            .filter_map(|&position| match &plan.steps[position].action {
                Action::Substitute(offer) => Some(offer),
                _ => None,
            });
        (self.caches).prefetch_archives(self.lease, &Vec::from_iter(offers), self.report_cache);
        let splicer = Splicer::new(self.lease, &plan.graph);
        Dispatch::new(self, plan, &splicer, missing, layouts, unfetched).run()
    }

    /// Fetches the sources of the build at `position`, and returns its job.
    pub fn job(&self, plan: &PinnedPlan, position: usize) -> Result<Option<Job>, Error> {
        let (mut layouts, unfetched) = self.fetch_all(plan, &[position]);
        if !unfetched.is_empty() {
            return Err(Error::Fetch(unfetched));
        }
        match (&plan.steps[position].action, layouts.remove(&position)) {
            (Action::Build(inputs), Some(layout)) => Ok(Some(Job::new(
                plan,
                position,
                inputs,
                layout,
                self.job_context,
            )?)),
            _ => Ok(None),
        }
    }
}
