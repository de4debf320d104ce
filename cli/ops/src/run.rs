//! The environment in which `run` and `shell` start a command.

use std::process::Command;

use hstore_builder::plan::{Action, PinnedPlan, Plan, PlanContext, PlanRequest};
use hstore_builder::plan::{Planner, Reuse, Step};
use hstore_diagnostic::{Result, ensure};
use hstore_spec::{EnvOp, Node, Spec};
use hstore_store::cache::Caches;
use hstore_store::profile::{Generation, Packages, apply_to_process, for_user};
use hstore_store::{Entry, EntryId, disk};

use crate::host::add_run_environment;
use crate::plan::{self, SolveOptions, planner};
use crate::profile::shell::current_value;
use crate::project::{SyncOptions, auto_sync};
use crate::realise::{BuildOptions, Versions, realise_with};
use crate::{Session, profile, project_file, query, words::label};

/// Realises `specs`, and returns what they do to the environment.
pub fn environment_of_specs(
    session: &Session,
    specs: &[Spec],
    solve: &SolveOptions,
    build: &BuildOptions,
) -> Result<Vec<EnvOp>> {
    let (entries, mut externals) = roots(session, specs, solve, build)?;
    for node in &mut externals {
        add_run_environment(session, node)?;
    }
    let store = session.store()?;
    Ok(Packages::new(&store, &entries, &externals)?.environment(&store)?)
}

/// The entries and the externals that answer `specs`. If all are installed, no cache is asked and
/// the home need not be writable.
fn roots(
    session: &Session,
    specs: &[Spec],
    solve: &SolveOptions,
    build: &BuildOptions,
) -> Result<(Vec<Entry>, Vec<Node>)> {
    let mut installed = None;
    let mut realise = || {
        let request = plan::request(session, specs, solve)?;
        let mut planner = planner(session, solve)?;
        installed = plan_without_caches(session, &planner, &request)?;
        let mut first = installed.clone();
        let make_plan = |planner: &Planner| match first.take() {
            Some(plan) => Ok(plan),
            None => Ok(planner.plan_pinned(&request)?),
        };
        realise_with(session, &mut planner, build, Versions::Flexible, make_plan)
    };
    match (realise(), installed) {
        (Ok(realised), _) => Ok((realised.roots, external_roots(&realised.plan))),
        (Err(error), _) if has_room(session) => Err(error),
        (Err(_), Some(plan)) => roots_as_they_lie(session, &plan),
        (Err(error), None) => {
            let entries = choose_installed(session, specs, solve).ok().flatten();
            Ok((entries.ok_or(error)?, Vec::new()))
        }
    }
}

/// A plan that needs nothing new, if there is one.
fn plan_without_caches(
    session: &Session,
    planner: &Planner,
    request: &PlanRequest,
) -> Result<Option<PinnedPlan>> {
    let is_installed = |spec| query::installed(session, spec).is_ok_and(|it| !it.is_empty());
    if !request.specs.iter().any(is_installed) {
        return Ok(None);
    }
    let caches = Caches::open(&session.store()?, Vec::new(), (*session.network()?).clone());
    let local = Planner::new(PlanContext {
        caches: caches.into(),
        ..planner.context().clone()
    });
    let is_new = |step: &Step| matches!(step.action, Action::Build(_));
    let plan = local.plan(request).ok();
    let plan = plan.filter(|plan| !plan.steps.iter().any(is_new));
    Ok(plan.and_then(|plan| plan.try_into().ok()))
}

fn roots_as_they_lie(session: &Session, plan: &Plan) -> Result<(Vec<Entry>, Vec<Node>)> {
    let mut entries = Vec::new();
    for root in plan.graph.roots.iter().map(|&root| &plan.graph[root]) {
        if root.node.external.is_none() {
            let (id, store) = (EntryId::from(root), session.store()?);
            let entry = store.locate(&id)?;
            entries.push(entry.ok_or_else(|| hstore_store::Error::Missing(id.into()))?);
        }
    }
    Ok((entries, external_roots(plan)))
}

fn external_roots(plan: &Plan) -> Vec<Node> {
    let roots = plan.graph.roots.iter().map(|&root| &plan.graph[root].node);
    let externals = roots.filter(|node| node.external.is_some());
    externals.cloned().collect()
}

/// Whether the home can take what a solve writes: our Python package, an index and a survey.
fn has_room(session: &Session) -> bool {
    const ROOM: usize = 4 << 20;
    let fill = || -> Result<()> {
        let file = session.lease()?.workspace()?.join("room");
        Ok(disk::append(file, vec![1; ROOM])?)
    };
    // A lease would create the store.
    !session.store().is_ok_and(|store| store.exists()) || fill().is_ok()
}

/// The newest installed entry for each of `specs`, if each has one. This reads no recipe, as a new
/// release of hstore cannot in a home that it cannot write.
fn choose_installed(
    session: &Session,
    specs: &[Spec],
    solve: &SolveOptions,
) -> Result<Option<Vec<Entry>>> {
    if solve.reuse == Reuse::Never || !solve.sources.is_empty() {
        return Ok(None);
    }
    let mut chosen = Vec::new();
    for spec in specs {
        let found = query::installed(session, spec)?.into_iter();
        let Some(entry) = found.max_by_key(|entry| entry.node().version.clone()) else {
            return Ok(None);
        };
        chosen.push(entry);
    }
    let names = Vec::from_iter(chosen.iter().map(|entry| label(entry.id())));
    session.note(format!(
        "the home cannot be written, so this takes the newest that is installed: {}",
        names.join(", ")
    ));
    Ok(Some(chosen))
}

/// The current generation of the profile that `word` names, or else of the nearest project's or the
/// default one. The command keeps it, whatever becomes of the profile.
///
/// A project that has changed is synced first with `sync`, if its settings ask for that, or else
/// warned of. With no `sync`, it is not looked at.
pub fn generation(
    session: &Session,
    word: Option<&str>,
    sync: Option<&SyncOptions>,
) -> Result<Generation> {
    let file = word.is_none().then(project_file::nearest).flatten();
    let profile = match &file {
        Some(file) => project_file::profile(session, file)?,
        None => profile::open(session, word)?,
    };
    let current = auto_sync::current(session, &profile, file.as_deref(), sync);
    let mut generation = current.or_else(|error| {
        let is_lost = matches!(error.downcast_ref(), Some(hstore_store::Error::LostLink(_)));
        let Some(last) = profile.last_current().ok().flatten().filter(|_| is_lost) else {
            return Err(error);
        };
        session.warn(error.describe());
        Ok(last)
    })?;
    let hold = |generation| -> Result<()> { Ok(profile.hold(generation, &session.lease()?)?) };
    // What is installed must run from a home that is full, read-only or another user's.
    if let Err(error) = hold(&mut generation) {
        tracing::info!("the generation cannot be held: {error}");
    }
    ensure!(
        !generation.views.is_empty(),
        "this project has no view",
        hint = "name the packages to use, or load its modules"
    );
    Ok(generation)
}

/// Gives `command` this process's variables with `changes`.
pub fn apply(mut changes: Vec<EnvOp>, command: &mut Command) {
    // With no PATH at all, adding to it would hide the system's programs.
    if std::env::var_os("PATH").is_none() {
        changes.insert(
            0,
            EnvOp::Set {
                name: "PATH".into(),
                value: "/usr/bin:/bin".into(),
            },
        );
    }
    apply_to_process(&for_user(&changes, current_value), command);
}
