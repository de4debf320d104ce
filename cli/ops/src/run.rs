//! The environment in which `run` and `shell` start a command.

use std::process::Command;

use hstore_diagnostic::{Result, ensure};
use hstore_spec::{EnvOp, Spec};
use hstore_store::profile::{Generation, Packages, apply_to_process, for_user};

use crate::host::add_run_environment;
use crate::plan::SolveOptions;
use crate::profile::shell::current_value;
use crate::project::{SyncOptions, auto_sync};
use crate::realise::{BuildOptions, RootOptions, realise};
use crate::{Session, profile, project_file};

/// Realises `specs`, and returns what they do to the environment.
pub fn environment_of_specs(
    session: &Session,
    specs: &[Spec],
    solve: &SolveOptions,
    build: &BuildOptions,
) -> Result<Vec<EnvOp>> {
    let realised = realise(session, specs, solve, build, RootOptions::default())?;
    let graph = &realised.plan.graph;
    let roots = graph.roots.iter().map(|&root| &graph[root].node);
    let mut externals: Vec<_> = roots
        .filter(|node| node.external.is_some())
        .cloned()
        .collect();
    for node in &mut externals {
        add_run_environment(session, node)?;
    }
    let store = session.store()?;
    Ok(Packages::new(&store, &realised.roots, &externals)?.environment(&store)?)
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
    let mut generation = auto_sync::current(session, &profile, file.as_deref(), sync)?;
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
