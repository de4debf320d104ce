//! Our jobs in Slurm's queue. They share one listing, to keep the load on Slurm's controller low.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Error;
use super::client::{self, Cluster, JobId, Listed, State};

/// All jobs on a cluster share one `squeue` this often.
const INTERVAL: Duration = Duration::from_secs(3);
/// How long the controller may be away, as when it restarts.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct JobTracker {
    /// The jobs that we would leave behind if we ended now.
    ours: Mutex<BTreeSet<JobId>>,
    listings: Mutex<BTreeMap<Cluster, Listing>>,
    submitting: Mutex<()>,
}

#[derive(Default)]
struct Listing {
    jobs: Vec<Listed>,
    /// When `jobs` was asked for.
    answered: Option<Instant>,
    tried: Option<Instant>,
}

impl JobTracker {
    pub(super) fn one_at_a_time<T>(&self, submit: impl FnOnce() -> T) -> T {
        let _turn = locked(&self.submitting);
        submit()
    }

    pub(super) fn track(&self, id: JobId) {
        locked(&self.ours).insert(id);
    }

    /// Notes that a job has ended, or is about to.
    pub(super) fn forget(&self, id: &JobId) {
        locked(&self.ours).remove(id);
    }

    /// How many of our jobs are queued or running.
    pub(super) fn count(&self) -> usize {
        locked(&self.ours).len()
    }

    /// A job that outlives a failed `scancel` does no harm: it builds what somebody asked for.
    pub(super) fn cancel(&self, id: &JobId) {
        let mut ours = locked(&self.ours);
        client::cancel(ours.take(id));
    }

    pub(super) fn cancel_all(&self) {
        let mut ours = locked(&self.ours);
        client::cancel(std::mem::take(&mut *ours));
    }

    /// The state of a job, which is taken to be pending until a listing is new enough to hold it.
    /// `on_wait` is told when the controller stops answering.
    pub(super) fn state(
        &self,
        id: &JobId,
        submitted: Instant,
        on_wait: &dyn Fn(String),
    ) -> Result<State, Error> {
        let mut listings = locked(&self.listings);
        let listing = listings.entry(id.cluster.clone()).or_default();
        let was_answering = listing.tried == listing.answered;
        if let Err(error) = listing.refresh(&id.cluster) {
            let last_heard = listing.answered.unwrap_or(submitted).max(submitted);
            if last_heard.elapsed() > OUTAGE_TIMEOUT {
                return Err(error);
            } else if was_answering {
                let minutes = OUTAGE_TIMEOUT.as_secs() / 60;
                on_wait(format!(
                    "for Slurm to answer, for up to {minutes} minutes: {error}"
                ));
            }
        }
        let listed = listing.jobs.iter().find(|job| job.number == id.number);
        Ok(match listed {
            Some(listed) => listed.state,
            None if listing.answered > Some(submitted) => State::Forgotten,
            None => State::Pending,
        })
    }

    /// A job that is queued or running in `directory`, on `cluster`.
    pub(super) fn active_in(
        &self,
        directory: &Path,
        cluster: Cluster,
    ) -> Result<Option<JobId>, Error> {
        if !directory.exists() {
            return Ok(None);
        }
        let mut listings = locked(&self.listings);
        let listing = listings.entry(cluster.clone()).or_default();
        listing.refresh(&cluster)?;
        let mut jobs = listing.jobs.iter();
        let found = jobs.find(|job| job.state.is_active() && job.directory == directory);
        Ok(found.map(|&Listed { number, .. }| JobId { number, cluster }))
    }
}

impl Listing {
    fn refresh(&mut self, cluster: &Cluster) -> Result<(), Error> {
        if self.tried.is_none_or(|tried| tried.elapsed() >= INTERVAL) {
            self.tried = Some(Instant::now());
            self.jobs = client::list(cluster)?;
            self.answered = self.tried;
        }
        Ok(())
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
