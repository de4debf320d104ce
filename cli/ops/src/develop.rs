//! Working on a package in a tree of one's own, with its recipe's dependencies and environment.

use std::{ffi::OsString, path::Path, process::Command};

use hstore_builder::build::{self, DevEnvironment, JobContext};
use hstore_builder::plan::{Action, Pinning, Plan};
use hstore_builder::source::LocalSource;
use hstore_config::variable;
use hstore_diagnostic::{Error, Result};
use hstore_spec::Spec;

use crate::Session;
use crate::plan::{self, SolveOptions};
use crate::realise::{BuildOptions, Versions, realise_with};

/// The user's own search paths and flags, which the recipe's build would not have.
const INTERFERING: &[&str] = &[
    "CFLAGS",
    "CMAKE_PREFIX_PATH",
    "COMPILER_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "CPPFLAGS",
    "CXXFLAGS",
    "C_INCLUDE_PATH",
    "FCFLAGS",
    "FFLAGS",
    "LDFLAGS",
    "LD_LIBRARY_PATH",
    "LD_RUN_PATH",
    "LIBRARY_PATH",
    "LIBS",
    "PKG_CONFIG_PATH",
    "PYTHONHOME",
    "PYTHONPATH",
];

/// Realises what `spec` needs to build, and gives `command` the environment of a build in the
/// working directory that installs to `prefix`.
///
/// Returns the variables that hold the recipe's arguments for its build system.
pub fn prepare(
    session: &Session,
    spec: &Spec,
    prefix: &Path,
    solve: &SolveOptions,
    build: &BuildOptions,
    command: &mut Command,
) -> Result<Vec<(String, String)>> {
    let prefix = std::path::absolute(prefix)?;
    let plan = realise_dependencies(session, spec, solve, build)?;
    let job_context = JobContext {
        recipes: &*session.recipes()?,
        host: &*session.host()?,
    };
    let places = (&*std::env::current_dir()?, &*prefix);
    let DevEnvironment {
        environment,
        arguments,
        ..
    } = build::develop(
        &plan,
        plan.graph.roots[0],
        places,
        &session.lease()?,
        &*session.sandbox()?,
        job_context,
    )?;

    for name in INTERFERING {
        command.env_remove(name);
    }
    let mut path = OsString::from(
        environment
            .get("PATH")
            .map_or("/usr/bin:/bin", String::as_str),
    );
    path.extend(
        variable("PATH")
            .into_iter()
            .flat_map(|users| [":".into(), users]),
    );
    command
        .envs(&environment)
        .env("HSTORE_PREFIX", &prefix)
        .env("PATH", path);
    let mut variables = Vec::new();
    for (method, arguments) in &arguments {
        let line = shlex::try_join(arguments.iter().map(String::as_str)).map_err(Error::foreign)?;
        variables.push((format!("HSTORE_{}", method.to_uppercase()), line));
    }
    command.envs(variables.iter().cloned());
    Ok(variables)
}

/// Returns the plan in which the root is to be built, all else of which has been carried out.
fn realise_dependencies(
    session: &Session,
    spec: &Spec,
    solve: &SolveOptions,
    build: &BuildOptions,
) -> Result<Plan> {
    let mut request = plan::request(session, std::slice::from_ref(spec), solve)?;
    request.pinning = Pinning::Dependencies;
    // The tree is never hashed: an empty source spares the download, and keeps the hash still.
    let nothing = tempfile::tempdir()?;
    if let Some(name) = &spec.name {
        request
            .local_sources
            .insert(name.clone(), LocalSource::open(nothing.path())?);
    }
    let mut planner = plan::planner(session, solve)?;
    build::require_plain_root(&session.store()?)?;
    let mut root_action = Action::Unneeded;
    let realised = realise_with(
        session,
        &mut planner,
        build,
        Versions::Flexible,
        |planner| {
            let mut plan = planner.rebuild_roots(&request, planner.plan(&request)?)?;
            let root = &mut plan.steps[plan.graph.roots[0]];
            root_action = std::mem::replace(&mut root.action, Action::Unneeded);
            Ok(plan.try_into()?)
        },
    )?;
    let mut plan = Plan::from(realised.plan);
    plan.steps[plan.graph.roots[0]].action = root_action;
    Ok(plan)
}
