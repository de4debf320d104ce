//! The one loop that plans, pins, builds and plans again.
//!
//! Every command that downloads or builds goes through [`realise_with`]. They differ only in how
//! they make a plan, so they recover from the same failures and end on the same errors.

mod check;
mod execute;
mod interrupt;
mod missing;
mod output;
mod spliced;

use std::num::NonZeroU16;

use hstore_builder::plan::{self, Action, PinnedPlan, Plan, PlanRequest, Planner, Unsolved};
use hstore_builder::{schedule, source::FetchError};
use hstore_config::Executor;
use hstore_diagnostic::{Diagnostic, Error, Result};
use hstore_spec::{Node, Spec, Version};
use hstore_store::Entry;

pub(crate) use self::execute::local_executor;
pub(crate) use self::interrupt::stoppable;
use self::missing::Addition;
use crate::Session;
use crate::plan::{SolveOptions, planner, report_note, request};

/// The choices of every command that may build.
#[derive(Clone, Default)]
pub struct BuildOptions {
    /// How many processes all builds together may run, whatever the settings say.
    pub jobs: Option<NonZeroU16>,
    /// Whether to go on, after a failure, with what does not depend on it.
    pub keep_going: bool,
    /// Whether the directory of a failed build is kept.
    pub keep_failed: bool,
    /// Whether a dependency that a failed build lacked is added to the settings, and planned for.
    pub add_missing: bool,
    /// Whether to fail if anything is neither installed nor cached.
    pub no_build: bool,
    /// Where builds run, whatever the settings say.
    pub executor: Option<Executor>,
}

/// What to do with the roots once they exist.
#[derive(Clone, Copy, Default)]
pub struct RootOptions {
    /// Keep them from collection for good.
    pub pin: bool,
    /// Build them a second time, and fail if a file differs.
    pub check: bool,
}

/// A plan that has been carried out. Its entries are safe from collection until the command ends.
pub struct Realised {
    /// The last plan that was made.
    pub plan: PinnedPlan,
    /// The entries of its roots, but for externals.
    pub roots: Vec<Entry>,
}

/// Whether another plan may choose other versions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Versions {
    /// A solve chooses them, so one whose source cannot be fetched may give way to another.
    Flexible,
    /// A lock or a record has fixed them.
    Fixed,
}

/// Downloads or builds `specs`.
pub fn realise(
    session: &Session,
    specs: &[Spec],
    solve: &SolveOptions,
    build: &BuildOptions,
    roots: RootOptions,
) -> Result<Realised> {
    let request = request(session, specs, solve)?;
    let mut planner = planner(session, solve)?;
    let realised = realise_request(session, &mut planner, &request, build)?;
    if roots.pin {
        let store = session.store()?;
        for entry in &realised.roots {
            store.pin(entry)?;
        }
    }
    if roots.check {
        spliced::refuse_to_check(&realised.roots)?;
        let request = request.with_pinning(plan::Pinning::Everything);
        let again = planner.rebuild_roots(&request, realised.plan.clone().into())?;
        check::check(session, &again.try_into()?, build)?;
    }
    Ok(realised)
}

/// [`realise_with`] for a request that is solved in one piece.
pub(crate) fn realise_request(
    session: &Session,
    planner: &mut Planner,
    request: &PlanRequest,
    options: &BuildOptions,
) -> Result<Realised> {
    realise_with(session, planner, options, Versions::Flexible, |planner| {
        Ok(planner.plan_pinned(request)?)
    })
}

/// Carries out the plan that `make_plan` makes. While a failure tells the planner something new,
/// such as that a source or a cached entry cannot be had, it asks for another plan.
pub fn realise_with(
    session: &Session,
    planner: &mut Planner,
    options: &BuildOptions,
    versions: Versions,
    mut make_plan: impl FnMut(&Planner) -> Result<PinnedPlan>,
) -> Result<Realised> {
    let mut previous: Option<PinnedPlan> = None;
    let mut first_error: Option<Error> = None;
    let mut additions: Vec<Addition> = Vec::new();
    loop {
        let error = match make_plan(planner).and_then(|plan| missing::require(&additions, plan)) {
            Ok(plan) => {
                // The failure that they mend is no longer worth ending on.
                if !additions.is_empty() {
                    first_error = None;
                }
                for addition in additions.drain(..) {
                    addition.save(session)?;
                }
                report_plan(session, &plan, previous.as_deref());
                match execute::execute(session, &plan, options) {
                    Ok(roots) => return Ok(Realised { plan, roots }),
                    Err(error) => {
                        previous = Some(plan);
                        error
                    }
                }
            }
            Err(error) => error,
        };
        if options.add_missing
            && let Some(schedule::Error::Failed { failures, .. }) = error.downcast_ref()
        {
            let mends = |report| missing::learn(planner, report);
            let mended: Vec<_> = failures.iter().map(mends).collect();
            // Without `--keep-going`, a failure that nothing mends ends the command.
            if options.keep_going || mended.iter().all(|each| !each.is_empty()) {
                additions = mended.into_iter().flatten().collect();
            }
            if !additions.is_empty() {
                first_error = Some(error);
                continue;
            }
        }
        let recovery = Recovery {
            session,
            planner,
            versions,
            plan: previous.as_deref(),
        };
        if !recovery.learn_from(&error)? {
            if !additions.is_empty()
                && let Some(failure) = first_error
            {
                session.warn(format_args!(
                    "no dependency was added: {}",
                    error.describe()
                ));
                return Err(failure);
            }
            // What could not be had at first says more than the dead end that followed from it.
            return Err(match first_error {
                Some(first) if is_dead_end(&error) => {
                    first.with_hints(refusal(&error).and_then(Unsolved::reuse_hint))
                }
                _ => error,
            });
        }
        tracing::info!("planning again");
        first_error.get_or_insert(error);
    }
}

/// Turns a failure into something that the next plan avoids.
struct Recovery<'a> {
    session: &'a Session,
    planner: &'a Planner,
    versions: Versions,
    /// The latest plan that was tried.
    plan: Option<&'a Plan>,
}

impl Recovery<'_> {
    /// Returns whether the next plan can differ from the last.
    fn learn_from(&self, error: &Error) -> Result<bool> {
        if let Some(plan::Error::Pin { package, error }) = error.downcast_ref() {
            return self.avoid_source(&package.0, &package.1, error);
        }
        match (error.downcast_ref(), self.plan) {
            (Some(error), Some(plan)) => self.avoid(error, plan),
            _ => Ok(false),
        }
    }

    fn avoid(&self, error: &schedule::Error, plan: &Plan) -> Result<bool> {
        if !error.invites_another_plan() {
            return Ok(false);
        }
        let mut learnt = false;
        match error {
            schedule::Error::Fetch(failures) => {
                for failure in failures {
                    let Node { name, version, .. } = &plan.graph[failure.position].node;
                    learnt |= self.avoid_source(name, version, &failure.error)?;
                }
            }
            schedule::Error::Substitute {
                position, source, ..
            } => {
                // Only the owner of a cache of Spack's can mend it, so that hint still holds.
                self.session.warn(match &plan.steps[*position].action {
                    Action::Substitute(offer) if offer.foreign().is_some() => {
                        Diagnostic::of(&**source)
                    }
                    _ => source.to_string().into(),
                });
                learnt = self
                    .planner
                    .exclude_build(plan.graph[*position].entry_hash());
            }
            schedule::Error::Vanished(entry) => {
                self.session.warn(error.to_string());
                learnt = self.planner.forget(entry);
            }
            schedule::Error::Failed { others, .. } => {
                for error in others {
                    learnt |= self.avoid(error, plan)?;
                }
            }
            _ => {}
        }
        Ok(learnt)
    }

    /// The warning has no hints, since the step that they suggest is the one being taken.
    fn avoid_source(&self, name: &str, version: &Version, error: &FetchError) -> Result<bool> {
        if self.versions == Versions::Fixed
            || !schedule::is_avoidable(error)
            || !self.planner.exclude_version(name, version)
        {
            return Ok(false);
        }
        self.session.warn(error.to_string());
        let sources = self.session.sources()?;
        if matches!(error, FetchError::Unreachable { .. }) && !sources.is_mirrors_only() {
            sources.restrict_to_mirrors();
            self.session.note("planning again as with --mirrors-only");
        }
        Ok(true)
    }
}

fn refusal(error: &Error) -> Option<&Unsolved> {
    error.chain().find_map(|cause| match cause.downcast_ref() {
        Some(plan::Error::Refused(refusal)) => Some(&**refusal),
        _ => None,
    })
}

/// Whether an error only says that no versions are left whose sources can be had.
fn is_dead_end(error: &Error) -> bool {
    refusal(error).is_some()
        || matches!(error.downcast_ref(), Some(error @ schedule::Error::Fetch(_)) if error.invites_another_plan())
}

/// Reports a plan's notes, and how its versions differ from those of the plan that it replaces.
fn report_plan(session: &Session, plan: &Plan, previous: Option<&Plan>) {
    for note in &plan.notes {
        if previous.is_none_or(|previous| !previous.notes.contains(note)) {
            report_note(session, note);
        }
    }
    let Some(previous) = previous else { return };
    for old in previous.graph.nodes.iter().map(|vertex| &vertex.node) {
        let nodes = plan.graph.nodes.iter().map(|vertex| &vertex.node);
        let versions: Vec<_> = nodes
            .filter(|new| new.name == old.name)
            .map(|new| &new.version)
            .collect();
        if let Some(new) = versions.first()
            && !versions.contains(&&old.version)
        {
            session.status(
                "Changed",
                format_args!("{} from {} to {new}", old.name, old.version),
            );
        }
    }
}
