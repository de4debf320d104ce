//! The loop that starts each node when it is ready and there is room, on a thread of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use hstore_spec::DepTypes;
use hstore_store::disk::{Lock, parallel::ration};
use hstore_store::format::splice;
use hstore_store::{EntryId, Splicer};
use tracing::debug;

use super::fetch::TRANSFERS;
use super::queue::{Needs, Queue};
use super::{Error, Event, FetchFailure, Progress, Scheduler};
use crate::build::{Failure, ForeignInstall, Job, Report};
use crate::plan::{Action, Plan};
use crate::source::StageLayout;

/// How often we look for a token that a running `make` has returned.
const TICK: Duration = Duration::from_millis(20);
/// How often we look at a node that another process is making.
const LOCK_INTERVAL: Duration = Duration::from_millis(200);

type Finished = (usize, thread::Result<Result<Outcome, Error>>);

enum Outcome {
    Made(Event),
    /// Another process has the lock.
    Taken,
    Failed(Failure),
}

pub(super) struct Dispatch<'a> {
    scheduler: &'a Scheduler<'a>,
    plan: &'a Plan,
    splicer: &'a Splicer<'a>,
    layouts: BTreeMap<usize, StageLayout>,
    queue: Queue,
    building: usize,
    copying: usize,
    /// Nodes that others are making, and when to look at each again.
    parked: Vec<(usize, Instant)>,
    announced: BTreeSet<usize>,
    failures: Vec<Report>,
    /// What ends the run even when it is to keep going.
    errors: Vec<Error>,
}

impl<'a> Dispatch<'a> {
    pub(super) fn new(
        scheduler: &'a Scheduler<'a>,
        plan: &'a Plan,
        splicer: &'a Splicer<'a>,
        missing: &[usize],
        layouts: BTreeMap<usize, StageLayout>,
        unfetched: Vec<FetchFailure>,
    ) -> Self {
        let mut needs: Vec<Needs> = vec![None; plan.steps.len()];
        for &position in missing {
            needs[position] = Some(needs_of(plan, position));
        }
        let mut dispatch = Self {
            scheduler,
            plan,
            splicer,
            layouts,
            queue: Queue::new(&plan.graph, &needs),
            building: 0,
            copying: 0,
            parked: Vec::new(),
            announced: BTreeSet::new(),
            failures: Vec::new(),
            errors: Vec::new(),
        };
        for failure in unfetched {
            dispatch.fail(failure.position, Failure::outside(&failure.error));
        }
        dispatch
    }

    pub(super) fn run(mut self) -> Result<(), Error> {
        let (sender, receiver) = mpsc::channel::<Finished>();
        thread::scope(|scope| {
            loop {
                if self.is_winding_down() {
                    self.parked.clear();
                    self.scheduler.executor.wind_down();
                } else {
                    self.start_ready(scope, &sender);
                }
                if self.building + self.copying + self.parked.len() == 0 {
                    break;
                }
                if let Ok((position, outcome)) = receiver.recv_timeout(TICK) {
                    self.finish(
                        position,
                        outcome.unwrap_or_else(|panic| resume_unwind(panic)),
                    );
                }
            }
        });
        if self.scheduler.stop.is_requested() {
            return Err(Error::Stopped);
        }
        if self.failures.is_empty() && self.errors.len() <= 1 {
            return self.errors.pop().map_or(Ok(()), Err);
        }
        let failed = self.failures.len() + self.errors.len();
        Err(Error::Failed {
            left: self.queue.unfinished().saturating_sub(failed),
            failures: self.failures,
            others: self.errors,
        })
    }

    /// Running builds are left to finish, so that their work is not lost.
    fn is_winding_down(&self) -> bool {
        let Scheduler {
            stop, keep_going, ..
        } = self.scheduler;
        stop.is_requested() || !self.errors.is_empty() || !(*keep_going || self.failures.is_empty())
    }

    fn start_ready<'scope>(&mut self, scope: &'scope Scope<'scope, 'a>, sender: &Sender<Finished>) {
        let now = Instant::now();
        for (position, _) in self.parked.extract_if(.., |(_, due)| *due <= now) {
            self.queue.push(position);
        }
        let mut deferred = Vec::new();
        let mut has_slots = true;
        while let Some(position) = self.queue.pop() {
            if self.is_copy(position) && self.copying < ration(TRANSFERS) {
                self.copying += 1;
            } else if self.is_copy(position) {
                deferred.push(position);
                continue;
            } else if !self.layouts.contains_key(&position) {
                continue;
            } else if has_slots && self.scheduler.executor.try_reserve(self.building) {
                self.building += 1;
            } else {
                has_slots = false;
                deferred.push(position);
                continue;
            }
            self.start(position, scope, sender.clone());
        }
        deferred
            .into_iter()
            .for_each(|position| self.queue.push(position));
    }

    fn start<'scope>(
        &mut self,
        position: usize,
        scope: &'scope Scope<'scope, 'a>,
        sender: Sender<Finished>,
    ) {
        let (scheduler, plan, splicer) = (self.scheduler, self.plan, self.splicer);
        let layout = self.layouts.get(&position).cloned().unwrap_or_default();
        let work = move || {
            let started = Instant::now();
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                scheduler.make(plan, splicer, position, layout)
            }));
            if !matches!(outcome, Ok(Ok(Outcome::Taken))) {
                debug!(
                    "{} took {:.1?}",
                    plan.graph[position].node,
                    started.elapsed()
                );
            }
            // The receiver is gone only if the dispatching thread has panicked.
            let _ = sender.send((position, outcome));
        };
        if let Err(error) = thread::Builder::new().spawn_scoped(scope, work) {
            self.finish(position, Err(error.into()));
        }
    }

    fn finish(&mut self, position: usize, outcome: Result<Outcome, Error>) {
        let Scheduler {
            executor,
            lease,
            report,
            ..
        } = self.scheduler;
        let mut released = Ok(());
        if self.is_copy(position) {
            self.copying -= 1;
        } else {
            self.building -= 1;
            released = executor.release(self.building);
        }
        match outcome {
            Ok(Outcome::Made(event)) => {
                report(position, event);
                self.queue.finish(position);
            }
            Ok(Outcome::Taken) => {
                if self.announced.insert(position) {
                    report(
                        position,
                        Event::Waiting(lease.lock_holder(self.plan.graph[position].entry_hash())),
                    );
                }
                self.parked.push((position, Instant::now() + LOCK_INTERVAL));
            }
            Ok(Outcome::Failed(Failure::Withdrawn)) => report(position, Event::Withdrawn),
            Ok(Outcome::Failed(failure)) => self.fail(position, failure),
            Err(error) => {
                report(position, Event::Withdrawn);
                self.errors.push(error);
            }
        }
        if let Err(error) = released {
            self.errors.push(error.into());
        }
    }

    fn fail(&mut self, position: usize, failure: Failure) {
        let Scheduler {
            lease,
            job_context,
            report,
            ..
        } = self.scheduler;
        report(position, Event::Failed);
        let (graph, store) = (&self.plan.graph, lease.store());
        self.failures.push(Report::new(
            failure,
            graph,
            position,
            store,
            job_context.recipes,
        ));
    }

    /// Whether a node is made by copying files, which takes none of the executor's room.
    fn is_copy(&self, position: usize) -> bool {
        !matches!(self.plan.steps[position].action, Action::Build(_))
    }
}

/// What must be in the store before the node at `position` can be.
fn needs_of(plan: &Plan, position: usize) -> Vec<usize> {
    match &plan.steps[position].action {
        Action::Substitute(offer) => {
            let references = &offer.references;
            let mut beneath = plan.graph.closure(&[position], DepTypes::ALL);
            beneath.retain(|&below| {
                references
                    .iter()
                    .any(|id| plan.graph[below].hash == Some(id.hash()))
            });
            beneath
        }
        Action::Splice => splice::needs(&plan.graph[position]).collect(),
        _ => plan.graph.build_inputs(position),
    }
}

impl Scheduler<'_> {
    fn make(
        &self,
        plan: &Plan,
        splicer: &Splicer<'_>,
        position: usize,
        mut layout: StageLayout,
    ) -> Result<Outcome, Error> {
        let entry = EntryId::from(&plan.graph[position]);
        let lock: Option<Lock> = self.lease.try_lock(entry.hash())?;
        if self.lease.hold(&entry)?.is_some() {
            return Ok(Outcome::Made(Event::Appeared));
        }
        let report = |event| (self.report)(position, event);
        if lock.is_none() {
            return Ok(Outcome::Taken);
        }
        match &plan.steps[position].action {
            Action::Substitute(offer) => {
                if !offer.is_in_place() {
                    report(Event::Substituting(offer.cache().into()));
                }
                let install = |foreign| ForeignInstall {
                    builds: self.foreign,
                    job_context: self.job_context,
                    lease: self.lease,
                    plan,
                    position,
                    offer,
                    foreign,
                    report: self.report_cache,
                };
                let outcome = match offer.foreign() {
                    Some(foreign) => install(foreign).run(),
                    None => self.caches.substitute(self.lease, offer, self.report_cache),
                };
                match outcome {
                    Ok(_) if offer.is_in_place() => Ok(Outcome::Made(Event::Appeared)),
                    Ok(_) => Ok(Outcome::Made(Event::Substituted)),
                    Err(error) => Err(Error::Substitute {
                        position,
                        entry,
                        source: error.into(),
                    }),
                }
            }
            Action::Splice => {
                report(Event::Splicing);
                let warn = |warning| report(Event::Progress(Progress::Warning(warning)));
                splicer.make(position, &warn).map_err(Box::new)?.publish()?;
                Ok(Outcome::Made(Event::Spliced))
            }
            Action::Build(inputs) => {
                let build = (&plan.graph, position);
                match self.vendor.download(build, &mut layout.locked) {
                    Ok(()) => {}
                    Err(_) if self.stop.is_requested() => {
                        return Ok(Outcome::Failed(Failure::Withdrawn));
                    }
                    Err(error) => return Ok(Outcome::Failed(Failure::outside(&error))),
                }
                let job = Job::new(plan, position, inputs, layout, self.job_context)
                    .map_err(|error| Failure::outside(&error));
                let built = job.and_then(|job| {
                    self.executor
                        .run(&job, &|progress| report(Event::Progress(progress)))
                });
                Ok(built.map_or_else(Outcome::Failed, |_| Outcome::Made(Event::Built)))
            }
            Action::External | Action::Installed | Action::Unneeded => Err(Error::Vanished(entry)),
        }
    }
}
