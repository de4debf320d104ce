//! Our jobs in Slurm's queue. They share one listing, to keep the load on Slurm's controller low.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Error;
use super::client::{self, JobId, Listed, State};

/// All jobs share one `squeue` this often.
const INTERVAL: Duration = Duration::from_secs(3);
/// How long the controller may be away, as when it restarts.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct JobTracker {
    /// The jobs that we would leave behind if we ended now.
    ours: Mutex<BTreeSet<JobId>>,
    listing: Mutex<Listing>,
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
    pub(super) fn forget(&self, id: JobId) {
        locked(&self.ours).remove(&id);
    }

    /// A job that outlives a failed `scancel` does no harm: it builds what somebody asked for.
    pub(super) fn cancel(&self, id: JobId) {
        let mut ours = locked(&self.ours);
        let _ = client::cancel(ours.take(&id));
    }

    pub(super) fn cancel_all(&self) {
        let mut ours = locked(&self.ours);
        let _ = client::cancel(std::mem::take(&mut *ours));
    }

    /// The state of a job, which is taken to be pending until a listing is new enough to hold it.
    pub(super) fn state(&self, id: JobId, submitted: Instant) -> Result<State, Error> {
        let mut listing = locked(&self.listing);
        if let Err(error) = listing.refresh()
            && listing
                .answered
                .unwrap_or(submitted)
                .max(submitted)
                .elapsed()
                > OUTAGE_TIMEOUT
        {
            return Err(error);
        }
        Ok(match listing.jobs.iter().find(|listed| listed.id == id) {
            Some(listed) => listed.state,
            None if listing.answered > Some(submitted) => State::Forgotten,
            None => State::Pending,
        })
    }

    /// A job that is queued or running in `directory`.
    pub(super) fn active_in(&self, directory: &Path) -> Result<Option<JobId>, Error> {
        if !directory.exists() {
            return Ok(None);
        }
        let mut listing = locked(&self.listing);
        listing.refresh()?;
        let mut active = listing
            .jobs
            .iter()
            .filter(|listed| listed.state.is_active());
        Ok(active
            .find(|listed| listed.directory == directory)
            .map(|listed| listed.id))
    }
}

impl Listing {
    fn refresh(&mut self) -> Result<(), Error> {
        if self.tried.is_none_or(|tried| tried.elapsed() >= INTERVAL) {
            self.tried = Some(Instant::now());
            self.jobs = client::list()?;
            self.answered = self.tried;
        }
        Ok(())
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
