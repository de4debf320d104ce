//! Working on a package in a tree of one's own, with its recipe's dependencies and environment.

use std::{ffi::OsString, path::Path, process::Command};

use hstore_builder::build::{self, DevEnvironment, DevTree, JobContext};
use hstore_builder::plan::{Action, Pinning, Plan};
use hstore_builder::source::LocalSource;
use hstore_config::variable;
use hstore_diagnostic::{Error, Result, ensure};
use hstore_spec::Spec;

use crate::plan::{self, SolveOptions};
use crate::realise::{BuildOptions, Versions, local_executor, realise_with, stoppable};
use crate::{Event, Session, words::count};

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
    let DevEnvironment {
        environment,
        arguments,
    } = with_tree(session, &plan, &prefix, |tree| Ok(tree.environment()?))?;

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

/// Realises what `spec` needs to build, and runs the `named` phases of its recipe, or all that are
/// due, in the working directory.
pub fn run_phases(
    session: &Session,
    spec: &Spec,
    (prefix, named): (&Path, &[String]),
    solve: &SolveOptions,
    build: &BuildOptions,
) -> Result<()> {
    let (tree, prefix) = (std::env::current_dir()?, std::path::absolute(prefix)?);
    let home = fs_err::canonicalize(session.home()).unwrap_or_else(|_| session.home().into());
    for folder in [&tree, &prefix] {
        ensure!(
            !home.starts_with(folder),
            "the recipe would be let write {}, which holds hstore's home",
            folder.display(),
            hint = "run this in the folder of the package's source, with a `--prefix` of its own"
        );
    }
    let plan = realise_dependencies(session, spec, solve, build)?;
    let node = &plan.graph[plan.graph.roots[0]].node;
    let mut patches = Vec::new();
    if let Action::Build(inputs) = &plan.steps[plan.graph.roots[0]].action {
        if named.iter().any(|phase| phase == "patch") {
            let (sources, version) = (session.sources()?, node.version.as_str());
            let report = |event| session.report(Event::Source(event));
            for (owner, patch) in &inputs.patches {
                patches.push(sources.fetch_patch(&owner.rules.name, version, patch, &report)?);
            }
        } else if named.is_empty() && !inputs.patches.is_empty() {
            session.note(format_args!(
                "the recipe has {}, which only `--phases=patch` applies to this folder",
                count(inputs.patches.len(), "patch", "patches")
            ));
        }
    }
    let (lease, sandbox) = (session.lease()?, session.sandbox()?);
    let directory = with_tree(session, &plan, &prefix, |tree| {
        stoppable(session, |stop| {
            let jobserver = local_executor(session, &lease, &sandbox, stop, build)?.jobserver;
            Ok(tree.run_phases(named, patches, &jobserver, stop)?)
        })
    })?;
    session.status(
        "Finished",
        format_args!("{node} in {}", directory.display()),
    );
    if named.is_empty() || named.iter().any(|phase| phase == "install") {
        session.status("Installed", format_args!("{node} to {}", prefix.display()));
    }
    Ok(())
}

/// Lets `gc` have the dependencies that the working directory keeps.
pub fn forget(session: &Session) -> Result<()> {
    let tree = std::env::current_dir()?;
    ensure!(
        session.store()?.forget_tree(&tree)?,
        "{} keeps no dependencies",
        tree.display(),
        hint = "run this in the folder in which `develop` was run"
    );
    session.status("Forgot", tree.display());
    Ok(())
}

fn with_tree<T>(
    session: &Session,
    plan: &Plan,
    prefix: &Path,
    work: impl FnOnce(&DevTree<'_>) -> Result<T>,
) -> Result<T> {
    let job_context = JobContext {
        recipes: &*session.recipes()?,
        host: &*session.host()?,
    };
    let places = (&*std::env::current_dir()?, prefix);
    let (lease, sandbox) = (session.lease()?, session.sandbox()?);
    work(&DevTree::open(plan, places, &lease, &sandbox, job_context)?)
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
