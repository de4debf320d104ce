//! Builds as Slurm jobs, over a home that the nodes share.
//!
//! A node is submitted once its dependencies are in the store, so Slurm needs no graph. Success is
//! judged by the store alone, and failure by the state that Slurm reports: a job that lost its node
//! may run on beside its retry, and whichever publishes first wins.

mod client;
mod job_dir;
mod settings;
mod tracker;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hstore_diagnostic::{Hint, hints};
use hstore_store::{Entry, EntryId, Lease};

pub use self::client::fuzz_answer;
use self::client::{JobId, State};
pub use self::job_dir::{JobDir, JobSpec};
pub use self::settings::Settings;
use self::tracker::JobTracker;
use super::{Executor, Progress};
use crate::build::{self, CancelToken, Failure, Job};
use crate::sandbox;

/// How often a job is submitted before preemptions and lost nodes count as a failure.
const MAX_ATTEMPTS: usize = 5;
const JOURNAL_INTERVAL: Duration = Duration::from_millis(250);
/// The pauses between attempts to submit to a full queue double from the first to the last.
const FIRST_SUBMIT_PAUSE: Duration = Duration::from_secs(1);
const MAX_SUBMIT_PAUSE: Duration = Duration::from_secs(60);
/// How long the queue may stay full of jobs that are not this command's.
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// NFS can hide what another node wrote for a minute.
const VISIBILITY_DELAY: Duration = Duration::from_secs(75);

/// Why a job did not give its entry.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot find Slurm's `{0}`")]
    NotInstalled(&'static str),
    #[error("{program} failed: {message}")]
    Refused {
        program: &'static str,
        message: String,
    },
    #[error("Slurm has taken no job for {minutes} minutes ({0})", minutes = SUBMIT_TIMEOUT.as_secs() / 60)]
    QueueFull(String),
    #[error("Slurm job {0} was cancelled")]
    Cancelled(JobId),
    #[error("Slurm job {0} ran out of time")]
    OutOfTime(JobId),
    #[error("Slurm job {0} ran out of memory")]
    OutOfMemory(JobId),
    #[error("its Slurm job was cut short {MAX_ATTEMPTS} times")]
    TooManyRetries,
    #[error("Slurm job {id} ended without its entry\n{output}")]
    NoEntry { id: JobId, output: String },
    #[error("the job was withdrawn")]
    Withdrawn,
    #[error("the build failed")]
    Build(Box<Failure>),
    #[error(transparent)]
    Store(#[from] hstore_store::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::NotInstalled(_) => {
                hints!["load your site's Slurm module, or use `--executor local`"]
            }
            Self::Refused { .. } => {
                hints!["the `[slurm]` settings name the partition, account and limits"]
            }
            Self::QueueFull(_) => {
                hints!["wait for your other jobs to end, or name another `slurm.account`"]
            }
            Self::OutOfTime(_) => {
                hints!["allow more, as in `hstore config set slurm.time 8:00:00`"]
            }
            Self::OutOfMemory(_) => hints![
                "allow more, as in `hstore config set slurm.memory 32G`, or lower `slurm.cpus`"
            ],
            Self::NoEntry { .. } => hints![
                "the nodes must see hstore's binary and its home at the same paths as this machine"
            ],
            Self::Store(error) => error.hints(),
            Self::Io(error) => error.hints(),
            Self::Cancelled(_) | Self::TooManyRetries | Self::Withdrawn | Self::Build(_) => {
                Vec::new()
            }
        }
    }
}

/// How a node is to run hstore.
pub struct Options {
    /// The `[slurm]` settings.
    pub settings: Settings,
    /// The shared home.
    pub home: PathBuf,
    /// Our binary, where the nodes see it.
    pub hstore: PathBuf,
    /// How the nodes build.
    pub build: build::Options,
    /// How they confine builds.
    pub sandbox: sandbox::Options,
}

/// Runs each build as a Slurm job.
pub struct Slurm<'a> {
    options: Options,
    lease: &'a Lease,
    stop: &'a CancelToken,
    tracker: JobTracker,
    winding_down: AtomicBool,
}

/// How one submission ended, short of an error.
enum Attempt {
    Built(Entry),
    CutShort(&'static str),
}

impl<'a> Slurm<'a> {
    /// An executor whose entries `lease` holds, and whose jobs `stop` cancels.
    pub fn new(options: Options, lease: &'a Lease, stop: &'a CancelToken) -> Self {
        Self {
            options,
            lease,
            stop,
            tracker: JobTracker::default(),
            winding_down: AtomicBool::new(false),
        }
    }

    fn run_with_retries(
        &self,
        job: &Job,
        job_dir: &JobDir,
        report: &dyn Fn(Progress),
    ) -> Result<Entry, Error> {
        // A live submitter would hold the entry's lock, which is ours: this job's submitter died.
        let mut inherited = self.tracker.active_in(job_dir.path(), job_dir.cluster())?;
        for _ in 0..MAX_ATTEMPTS {
            let _cleanup = self.stop.guard_cleanup();
            let id = inherited
                .take()
                .map_or_else(|| self.submit(job, job_dir, report), Ok)?;
            self.tracker.track(id.clone());
            report(Progress::Queued(id.number));
            let attempt = self.follow(job, &id, job_dir, report);
            if self.stop.is_requested() {
                self.tracker.cancel_all()
            } else {
                self.tracker.cancel(&id)
            }
            match attempt? {
                Attempt::Built(entry) => return Ok(entry),
                Attempt::CutShort(how) => report(Progress::Retrying(format!("job {id} {how}"))),
            }
        }
        Err(Error::TooManyRetries)
    }

    fn submit(
        &self,
        job: &Job,
        job_dir: &JobDir,
        report: &dyn Fn(Progress),
    ) -> Result<JobId, Error> {
        let Options {
            settings,
            home,
            hstore,
            build,
            sandbox,
        } = &self.options;
        job_dir.write(JobSpec {
            job: job.clone(),
            build: build.clone(),
            sandbox: sandbox.clone(),
            restriction: self.lease.restriction(&job.id()),
        })?;
        let mut options = settings.sbatch_options();
        options.push(format!("--job-name=hstore-{}", job.id().name()));
        options.extend(job_dir::OUTPUT_OPTIONS.map(String::from));
        let script = job_dir.script(hstore, home)?;
        let submit = || client::submit(&options, job_dir.path(), &script);
        let id = self.tracker.one_at_a_time(|| {
            let id = self.submit_when_allowed(&submit, report)?;
            self.tracker.track(id.clone());
            Ok::<_, Error>(id)
        })?;
        if let Some(name) = &id.cluster {
            // Without the note, a second submitter would only queue the job again.
            let _ = job_dir.set_cluster(name);
        }
        Ok(id)
    }

    /// Waits while the site's limit on queued jobs is reached. Each of ours that ends makes room.
    fn submit_when_allowed(
        &self,
        submit: &dyn Fn() -> Result<JobId, Error>,
        report: &dyn Fn(Progress),
    ) -> Result<JobId, Error> {
        let is_withdrawn = || self.stop.is_requested() || self.winding_down.load(Ordering::Relaxed);
        let (mut pause, mut last_busy) = (FIRST_SUBMIT_PAUSE, Instant::now());
        while !is_withdrawn() {
            let ours = self.tracker.count();
            let outcome = submit();
            let limit = match &outcome {
                Err(Error::Refused { message, .. }) => client::submit_limit(message),
                _ => None,
            };
            let Some(limit) = limit else {
                return outcome;
            };
            if ours == 0 && last_busy.elapsed() > SUBMIT_TIMEOUT {
                return Err(Error::QueueFull(limit.to_owned()));
            }
            if pause == FIRST_SUBMIT_PAUSE {
                let name = format!("for room in Slurm's queue ({limit})");
                report(Progress::Waiting(name));
            }
            let refused = Instant::now();
            while refused.elapsed() < pause && self.tracker.count() >= ours && !is_withdrawn() {
                self.stop.sleep(JOURNAL_INTERVAL);
            }
            if ours > 0 {
                last_busy = Instant::now();
            }
            pause = MAX_SUBMIT_PAUSE.min(pause * 2);
        }
        Err(Error::Withdrawn)
    }

    fn follow(
        &self,
        job: &Job,
        id: &JobId,
        job_dir: &JobDir,
        report: &dyn Fn(Progress),
    ) -> Result<Attempt, Error> {
        let submitted = Instant::now();
        let mut journal = job_dir.journal();
        let (mut previous, mut requeued) = (State::Pending, false);
        while !self.stop.is_requested() {
            // The journal is read second, so that it is complete if the job has ended.
            let state = self
                .tracker
                .state(id, submitted, &|what| report(Progress::Waiting(what)))?;
            journal.relay(report)?;
            if (previous, state) == (State::Running, State::Pending) {
                requeued = true;
                report(Progress::Retrying(format!("Slurm requeued job {id}")));
            }
            previous = state;
            match (&journal.outcome, state) {
                (Some(Ok(())), _) => {
                    if !requeued {
                        self.tracker.forget(id);
                    }
                    return Ok(Attempt::Built(
                        await_entries(&[job.id()], self.lease, self.stop)?.remove(0),
                    ));
                }
                (None, State::Pending)
                    if self.winding_down.load(Ordering::Relaxed) && !journal.started =>
                {
                    break;
                }
                (_, State::Pending | State::Running) => self.stop.sleep(JOURNAL_INTERVAL),
                _ => {
                    // A job that is only hidden from us must not run on beside its retry.
                    if state != State::Forgotten {
                        self.tracker.forget(id);
                    }
                    return match self.lease.hold(&job.id())? {
                        Some(entry) => Ok(Attempt::Built(entry)),
                        None => classify_ending(
                            id.clone(),
                            state,
                            journal.outcome.and_then(Result::err),
                            job_dir,
                        ),
                    };
                }
            }
        }
        Err(Error::Withdrawn)
    }
}

/// Waits for entries that another node has published to show here.
fn await_entries(
    ids: &[EntryId],
    lease: &Lease,
    stop: &CancelToken,
) -> hstore_store::Result<Vec<Entry>> {
    let started = Instant::now();
    loop {
        match lease.require(ids) {
            Err(_) if started.elapsed() < VISIBILITY_DELAY && !stop.is_requested() => {
                stop.sleep(JOURNAL_INTERVAL)
            }
            outcome => return outcome,
        }
    }
}

/// Why a job ended without its entry. Slurm's state comes first: a build that it kills also fails.
fn classify_ending(
    id: JobId,
    state: State,
    failure: Option<Failure>,
    job_dir: &JobDir,
) -> Result<Attempt, Error> {
    match (state, failure) {
        (State::OutOfTime, _) => Err(Error::OutOfTime(id)),
        (State::OutOfMemory, _) => Err(Error::OutOfMemory(id)),
        (State::Cancelled, _) => Err(Error::Cancelled(id)),
        (State::Preempted, _) => Ok(Attempt::CutShort("was preempted")),
        (State::NodeLost, _) => Ok(Attempt::CutShort("lost its node")),
        (_, Some(failure)) => Err(Error::Build(failure.into())),
        (State::Forgotten, None) => Ok(Attempt::CutShort("left no trace")),
        (_, None) => Err(Error::NoEntry {
            id,
            output: job_dir.output(),
        }),
    }
}

impl Executor for Slurm<'_> {
    fn try_reserve(&self, running: usize) -> bool {
        running < self.options.settings.max_jobs.get()
    }

    fn wind_down(&self) {
        self.winding_down.store(true, Ordering::Relaxed);
    }

    fn run(&self, job: &Job, report: &dyn Fn(Progress)) -> Result<Entry, Failure> {
        let job_dir = JobDir::at(
            self.options
                .home
                .join("jobs")
                .join(job.id().hash().to_string()),
        );
        let outcome = self.run_with_retries(job, &job_dir, report);
        job_dir.discard();
        outcome.map_err(|error| match error {
            Error::Build(failure) => *failure,
            Error::Withdrawn => Failure::Withdrawn,
            error => Failure::outside(&error),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(state: State, failure: Option<Failure>) -> String {
        let id = JobId {
            number: 7,
            cluster: None,
        };
        match classify_ending(id, state, failure, &JobDir::at("/nowhere".into())) {
            Ok(Attempt::CutShort(how)) => format!("retry: {how}"),
            Ok(Attempt::Built(_)) => unreachable!(),
            Err(error) => error.to_string().lines().next().unwrap().to_owned(),
        }
    }

    #[test]
    fn the_state_that_slurm_reports_outranks_the_builds_own_failure() {
        let killed = || Some(Failure::outside(&io::Error::other("make was killed")));
        assert_eq!(
            verdict(State::OutOfTime, killed()),
            "Slurm job 7 ran out of time"
        );
        assert_eq!(
            verdict(State::OutOfMemory, killed()),
            "Slurm job 7 ran out of memory"
        );
        assert_eq!(verdict(State::Preempted, killed()), "retry: was preempted");
        assert_eq!(verdict(State::Exited, killed()), "the build failed");
        assert_eq!(
            verdict(State::Exited, None),
            "Slurm job 7 ended without its entry"
        );
    }
}
