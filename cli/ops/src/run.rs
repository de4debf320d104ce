//! The environment in which `run` and `shell` start a command.

use std::process::Command;

use hstore_diagnostic::{Result, bail};
use hstore_spec::{EnvOp, Spec};
use hstore_store::profile::{Packages, apply_to_process, for_user};

use crate::host::add_run_environment;
use crate::plan::SolveOptions;
use crate::profile::shell::current_value;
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

/// The same for the profile that `word` names, or else the nearest project's or the default one.
///
/// The command keeps the generation that it started with, whatever becomes of the profile.
pub fn environment_of_profile(session: &Session, word: Option<&str>) -> Result<Vec<EnvOp>> {
    let profile = match word {
        None if let Some(project) = project_file::synced_profile(session)? => project,
        word => profile::open(session, word)?,
    };
    let generation = profile::current(&profile)?;
    let (store, lease) = (session.store()?, session.lease()?);
    let Some(view) = generation.views.first() else {
        bail!(
            "this project has no view",
            hint = "name the packages to use, or load its modules"
        );
    };
    let packages = Packages::exactly(&store, &lease.require(&view.linked)?, &view.externals)?;
    let environment = match generation.virtual_environment(view) {
        Some(venv) => {
            generation.hold(&lease)?;
            packages.environment_with_venv(&store, &venv)?
        }
        None => packages.environment(&store)?,
    };
    Ok([environment, generation.variables.clone()].concat())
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
