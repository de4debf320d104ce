//! Installing what a project's lock holds, with its views and modules.

use std::path::PathBuf;
use std::rc::Rc;

use hstore_builder::plan::{Plan, Planner, Step};
use hstore_builder::schedule;
use hstore_diagnostic::{Error, Result, bail, diagnostic};
use hstore_project::{Project, lock::Lock};
use hstore_store::profile::Profile;

use super::generation::ProjectLayout;
use super::last_sync::LastSync;
use super::lock::OpenProject;
use super::repositories::Commits;
use super::resolver::LockOutcome;
use super::{externals, partial};
use crate::modules::{InstalledGraph, WrittenTree};
use crate::plan::SolveOptions;
use crate::realise::{BuildOptions, Versions, realise_with};
use crate::{Session, links, project_file, words::count};

/// How to sync.
#[derive(Default)]
pub struct SyncOptions {
    /// Whether to refuse anything but what the lock holds, and never write it.
    pub locked: bool,
    /// Whether only to plan.
    pub dry_run: bool,
    /// Whether to make a generation even if builds fail, with the previous build of each failed root.
    pub partial: bool,
    /// Whether to leave the new generation for `profile switch` to make current.
    pub stage: bool,
    /// How to solve, where the lock does not answer.
    pub solve: SolveOptions,
    /// How to build.
    pub build: BuildOptions,
}

/// What a sync came to.
pub struct Synced {
    /// The plan for all of the project's roots.
    pub plan: Plan,
    /// The project's profile.
    pub profile: Profile,
    /// Where the new generation can be used: the profile's path, or its own if it is staged.
    pub path: PathBuf,
    /// What kept a partial sync from being whole.
    pub failures: Vec<Error>,
}

/// Realises a project, locking it first if need be, and makes that its profile's next generation.
pub fn sync(session: &Session, project: &Project, options: &SyncOptions) -> Result<Synced> {
    sync_with(session, project, options, None, true)
}

/// The same for a project whose file is yet to be written, which `save` does. That and the lock are
/// written only once all else has worked.
pub(super) fn sync_edited(
    session: &Session,
    project: &Project,
    options: &SyncOptions,
    save: Save<'_>,
) -> Result<Synced> {
    sync_with(session, project, options, Some(save), false)
}

type Save<'a> = &'a dyn Fn() -> Result<()>;

/// With `may_ask`, the user is asked whether to declare the externals that the lock uses.
fn sync_with(
    session: &Session,
    project: &Project,
    options: &SyncOptions,
    save: Option<Save<'_>>,
    may_ask: bool,
) -> Result<Synced> {
    let work = |opened: &mut OpenProject<'_>, planner: &mut Planner| {
        let undeclared = match &opened.found {
            Some(lock) if opened.staleness().is_none() => {
                externals::undeclared(&opened.session, lock)?
            }
            _ => Vec::new(),
        };
        if !undeclared.is_empty()
            && !opened.is_followed(planner)
            && externals::offer(
                session,
                &opened.session,
                &undeclared,
                may_ask && !options.dry_run,
            )?
        {
            let session = session.reloaded()?;
            let project = project_file::read_quietly(&session, Some(&project.file))?;
            return sync_with(&session, &project, options, save, false);
        }
        sync_opened(opened, planner, project, options, save)
    };
    OpenProject::with(session, project, &options.solve, Commits::Locked, work)
}

fn sync_opened(
    opened: &mut OpenProject<'_>,
    planner: &mut Planner,
    project: &Project,
    options: &SyncOptions,
    save: Option<Save<'_>>,
) -> Result<Synced> {
    let session = Rc::clone(&opened.session);
    let (store, profile) = (
        session.store()?,
        project_file::profile(&session, &project.file)?,
    );
    let mut layout = ProjectLayout::new(project, &profile, |_| false);
    layout.check_links()?;

    let mut lock = None;
    let outcome = realise(opened, planner, &layout, options, &mut lock);
    // A failed build leaves the lock valid, and the next sync need not solve.
    if let Some(lock) = lock.take_if(|_| save.is_none()) {
        opened.save(lock)?;
    }
    let (plan, failures) = outcome?;
    let mut path = profile.path().to_owned();
    if !options.dry_run {
        let installed = if failures.is_empty() {
            InstalledGraph::new(&store, plan.graph.clone())?
        } else {
            let (installed, requests) = partial::with_previous_builds(
                &session,
                &store,
                &profile,
                &plan.graph,
                &layout.requests,
            )?;
            layout.requests = requests;
            installed
        };
        let released = match failures.is_empty() || !layout.requests.is_empty() {
            true => release(&session, &layout, &installed, options, failures.is_empty()),
            false => Err(diagnostic!(
                "no root has a build, so `{}` stays as it is",
                profile.name()
            )
            .into()),
        };
        // Why the builds failed must not be lost behind a later error.
        let number;
        (number, path) =
            released.inspect_err(|_| failures.iter().for_each(|failure| session.error(failure)))?;
        save.map(|save| save()).transpose()?;
        lock.map(|lock| opened.save(lock)).transpose()?;
        LastSync::new(&session, project, &opened.base.local_sources, opened.digest)?
            .finish(&session, &profile, number);
    }
    Ok(Synced {
        plan,
        profile,
        path,
        failures,
    })
}

/// Makes the generation, and returns its number and the path at which it can be used.
fn release(
    session: &Session,
    layout: &ProjectLayout<'_>,
    installed: &InstalledGraph<'_>,
    options: &SyncOptions,
    is_whole: bool,
) -> Result<(u64, PathBuf)> {
    let (profile, command) = (
        layout.profile,
        if is_whole { "sync" } else { "sync --partial" },
    );
    let (draft, trees) = layout.draft(session, command, installed)?;
    let announce = |verb, number, trees: &[WrittenTree]| {
        let roots = count(layout.requests.len(), "root", "roots");
        session.status(
            verb,
            format_args!("{roots} in generation {number} of {}", profile.name()),
        );
        for tree in trees {
            for path in &tree.module_paths {
                session.status(
                    "Modules",
                    format_args!("for {} are in {}", tree.system, path.display()),
                );
            }
        }
    };
    if options.stage {
        let staged = profile.stage(&draft)?;
        if profile.is_staged(staged.number())? {
            // A view's link is the same for every generation, and a switch does not know of it.
            let mut links = layout.view_links();
            links.retain(|root, _| !root.is_symlink());
            links::make(&links)?;
            announce(
                "Staged",
                staged.number(),
                &layout.publish_trial(session, &staged, installed)?,
            );
            session.hint(&format!(
                "`hstore profile switch {} -p {}` releases it",
                staged.number(),
                profile.name()
            ));
            return Ok((staged.number(), staged.path().to_owned()));
        }
    }
    let switch = profile.commit(&draft)?;
    layout.publish(session)?;
    let verb = if switch.is_idle() {
        "Unchanged"
    } else {
        "Synced"
    };
    announce(verb, switch.to.number(), &trees);
    Ok((switch.to.number(), profile.path().to_owned()))
}

/// Follows the lock or makes a `new_lock`, and carries its plan out. A partial sync also gets back
/// what failed.
fn realise(
    opened: &mut OpenProject<'_>,
    planner: &mut Planner,
    layout: &ProjectLayout<'_>,
    options: &SyncOptions,
    new_lock: &mut Option<Lock>,
) -> Result<(Plan, Vec<Error>)> {
    let (session, mut earlier) = (Rc::clone(&opened.session), opened.earlier_lock());
    // Until a new lock is written, it can still give way to a source that cannot be had.
    let versions = match opened.staleness() {
        Some(reason) if options.locked => bail!(
            "{reason}",
            hint = "run `hstore lock`, or leave out `--locked`"
        ),
        None if earlier.is_some() => Versions::Fixed,
        _ => Versions::Flexible,
    };
    let mut make_plan = |planner: &Planner| -> Result<(Option<Lock>, Plan)> {
        let (lock, plan) = match &mut earlier {
            Some(lock) if versions == Versions::Fixed => {
                (None, plan_lock(opened, planner, lock, options)?)
            }
            earlier => {
                let (lock, plan) =
                    opened.resolve(planner, |resolver| resolver.lock(earlier.as_ref()))?;
                (Some(lock), plan)
            }
        };
        let is_work = |step: &Step| step.action.is_work();
        if options.dry_run || lock.is_some() || plan.steps.iter().any(is_work) {
            layout.rehearse_modules(&session, &plan.graph)?;
        }
        Ok((lock, plan))
    };
    if options.dry_run {
        return Ok((make_plan(planner)?.1, Vec::new()));
    }

    let build = BuildOptions {
        keep_going: options.build.keep_going || options.partial,
        ..options.build.clone()
    };
    let (mut first, mut latest) = (None, None);
    let outcome = realise_with(&session, planner, &build, versions, |planner| {
        latest = None;
        let (lock, plan) = make_plan(planner)?;
        if options.partial && first.is_none() {
            first = Some((lock.clone(), plan.clone()));
        }
        Ok(latest.insert((lock, plan)).1.clone().try_into()?)
    });
    // If no other version has a source either, a partial sync goes back to the one that was wanted.
    let (lock, plan) = latest.or(first).unzip();
    *new_lock = lock.flatten();
    match (outcome, plan) {
        (Err(error), Some(plan)) if options.partial && partial::spares_others(&error) => {
            let further = match error.downcast_ref() {
                Some(schedule::Error::Fetch(_)) => {
                    partial::realise_the_rest(&session, planner, plan.clone(), &build)?
                }
                _ => None,
            };
            Ok((plan, [error].into_iter().chain(further).collect()))
        }
        (outcome, _) => Ok((outcome?.plan.into(), Vec::new())),
    }
}

/// The plan for a lock. If this machine needs another graph, that is added to the lock.
fn plan_lock(
    opened: &mut OpenProject<'_>,
    planner: &Planner,
    lock: &mut Lock,
    options: &SyncOptions,
) -> Result<Plan> {
    let (plan, differences) = match opened.resolve(planner, |resolver| resolver.follow(lock))? {
        LockOutcome::Locked(plan) => return Ok(plan),
        LockOutcome::Rehashed(plan) => {
            opened.session.note(format_args!(
                "an earlier release of hstore wrote {}; the same graph and sources get other hashes now",
                opened.path.display()
            ));
            return Ok(plan);
        }
        LockOutcome::Adapted(plan, differences) => (plan, opened.listed(&differences)),
    };
    let (session, path) = (Rc::clone(&opened.session), opened.path.clone());
    let file = path.display();
    if options.locked {
        bail!(
            "{file} cannot be followed here:{differences}",
            hint = "add a cache that has its builds, or leave out `--locked`"
        );
    }
    session.warn(format_args!(
        "{file} cannot be followed exactly here:{differences}"
    ));
    if !options.dry_run {
        // A centre's lock is often another user's file.
        match opened.write(lock) {
            Ok(()) => session.status("Recorded", format_args!("this machine's graph in {file}")),
            Err(error) => session.warn(
                error
                    .flatten()
                    .about("this machine's graph is not recorded"),
            ),
        }
    }
    Ok(plan)
}
