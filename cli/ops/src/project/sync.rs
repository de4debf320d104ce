//! Installing what a project's lock holds, with its views and modules.

use std::rc::Rc;

use hstore_builder::plan::{Plan, Planner};
use hstore_diagnostic::{Diagnostic, Result, bail};
use hstore_project::{Project, lock::Lock};
use hstore_store::profile::Profile;

use super::generation::ProjectLayout;
use super::lock::OpenProject;
use super::resolver::LockOutcome;
use crate::modules::InstalledGraph;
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
}

/// Realises a project, locking it first if need be, and makes that its profile's next generation.
pub fn sync(session: &Session, project: &Project, options: &SyncOptions) -> Result<Synced> {
    let (mut opened, mut planner) = OpenProject::open(session, project, &options.solve)?;
    let store = opened.session.store()?;
    let profile = project_file::profile(session, &project.file)?;
    let layout = ProjectLayout::new(project, &profile, |_| false);
    links::check(&layout.links(), &profile, Some(&project.file))?;

    let plan = match (opened.staleness(), opened.earlier_lock()) {
        (Some(reason), _) if options.locked => {
            bail!(
                "{reason}",
                hint = "run `hstore lock`, or leave out `--locked`"
            )
        }
        (None, Some(lock)) => follow(&mut opened, &mut planner, lock, options)?,
        (_, earlier) => lock_and_realise(&mut opened, &mut planner, earlier.as_ref(), options)?,
    };
    if options.dry_run {
        return Ok(Synced { plan, profile });
    }

    let (draft, trees) = layout.draft("sync", &InstalledGraph::new(&store, plan.graph.clone())?)?;
    let switch = profile.commit(&draft)?;
    links::make(&layout.links())?;
    let roots = count(project.roots().count(), "root", "roots");
    let verb = if switch.is_idle() {
        "Unchanged"
    } else {
        "Synced"
    };
    session.status(
        verb,
        format_args!(
            "{roots} in generation {} of {}",
            switch.to.number(),
            profile.name()
        ),
    );
    for (tree, files) in layout.trees.iter().zip(trees) {
        for path in files.module_paths {
            session.status(
                "Modules",
                format_args!("for {} are in {}", tree.system, path.display()),
            );
        }
    }
    Ok(Synced { plan, profile })
}

/// Realises a lock that is up to date.
fn follow(
    opened: &mut OpenProject<'_>,
    planner: &mut Planner,
    mut lock: Lock,
    options: &SyncOptions,
) -> Result<Plan> {
    if options.dry_run {
        return plan_lock(opened, planner, &mut lock, options);
    }
    let session = Rc::clone(&opened.session);
    let realised = realise_with(
        &session,
        planner,
        &options.build,
        Versions::Fixed,
        |planner| Ok(plan_lock(opened, planner, &mut lock, options)?.try_into()?),
    )?;
    Ok(realised.plan.into())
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
    let (session, file) = (&opened.session, opened.path.display());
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
            Err(error) => {
                session.warn(Diagnostic::of(&error).about("this machine's graph is not recorded"))
            }
        }
    }
    Ok(plan)
}

/// Until the new lock is written, it can still give way to a source that cannot be had.
fn lock_and_realise(
    opened: &mut OpenProject<'_>,
    planner: &mut Planner,
    earlier: Option<&Lock>,
    options: &SyncOptions,
) -> Result<Plan> {
    if options.dry_run {
        return Ok(opened
            .resolve(planner, |resolver| resolver.lock(earlier))?
            .1);
    }
    let (session, mut latest) = (Rc::clone(&opened.session), None);
    let outcome = realise_with(
        &session,
        planner,
        &options.build,
        Versions::Flexible,
        |planner| {
            latest = None;
            let (lock, plan) = opened.resolve(planner, |resolver| resolver.lock(earlier))?;
            latest = Some(lock);
            Ok(plan.try_into()?)
        },
    );
    // A failed build leaves the lock valid, and the next sync need not solve.
    if let Some(lock) = latest {
        opened.save(&lock)?;
    }
    Ok(outcome?.plan.into())
}
