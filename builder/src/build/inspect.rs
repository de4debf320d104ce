//! Running a recipe without building it: for its arguments, its environment, or a shell.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hstore_store::disk::{self, PendingDir};
use hstore_store::{Entry, EntryId, Lease, Store};

use super::job::BuildContext;
use super::request::{Arguments, Environment};
use super::sandboxed::SandboxedBuild;
use super::workspace::Workspace;
use super::{CancelToken, Error, Job, JobContext, read_saved, save, wrapper};
use crate::plan::{Action, Plan};
use crate::sandbox::Sandbox;

/// What a recipe's build would be given, for use outside the sandbox.
#[derive(Debug)]
pub struct DevEnvironment {
    /// The variables that the recipe and its dependencies set.
    pub environment: BTreeMap<String, String>,
    /// The build system's arguments, its own (`--prefix`) included.
    pub arguments: Arguments,
}

/// The directory of a failed build.
pub struct KeptBuild {
    workspace: Workspace,
    context: BuildContext,
}

/// What the recipe of the node at `position` would tell its build system. Nothing need be installed.
pub fn arguments(
    plan: &Plan,
    position: usize,
    store: &Store,
    sandbox: &Sandbox,
    job_context: JobContext<'_>,
) -> Result<Arguments, Error> {
    let mut installed: Vec<Entry> = Vec::new();
    for below in plan.graph.build_inputs(position) {
        if matches!(plan.steps[below].action, Action::Installed) {
            installed.extend(store.locate(&EntryId::from(&plan.graph[below]))?);
        }
    }
    let is_installed = |below: usize| {
        installed
            .iter()
            .any(|entry| plan.graph[below].hash == Some(entry.hash()))
    };
    let context = BuildContext::new(
        plan,
        position,
        sandbox.tier().is_isolated(),
        job_context,
        is_installed,
    )?;
    let workspace = Workspace::temporary(&std::env::temp_dir())?;
    SandboxedBuild::populate(&context, &workspace)?;
    let sandboxed =
        SandboxedBuild::open(&context, sandbox, &workspace, &store.closure(&installed)?)?;
    Ok(sandboxed.call("arguments", Stdio::inherit(), &CancelToken::new(), &drop)?)
}

/// The environment for building the node at `position` by hand, from `tree` into `prefix`.
///
/// Its dependencies must be installed, and `lease` holds them from now on.
pub fn develop(
    plan: &Plan,
    position: usize,
    (tree, prefix): (&Path, &Path),
    lease: &Lease,
    sandbox: &Sandbox,
    job_context: JobContext<'_>,
) -> Result<DevEnvironment, Error> {
    let context = BuildContext::new(
        plan,
        position,
        sandbox.tier().is_isolated(),
        job_context,
        |_| true,
    )?;
    let workspace = Workspace::temporary(&std::env::temp_dir())?;
    SandboxedBuild::populate(&context, &workspace)?;
    let mut sandboxed =
        SandboxedBuild::open(&context, sandbox, &workspace, &hold(&context, lease)?)?;
    let wrappers = lasting_wrappers(&context, lease.store())?;
    sandboxed.policy.write(wrappers.join("bin"));
    if tree.parent().is_some() {
        sandboxed.policy.read(tree);
    }
    sandboxed.request.wrappers = wrappers;
    sandboxed.request.source = tree.into();
    sandboxed.request.prefixes[0] = prefix.into();
    let Environment {
        mut environment,
        arguments,
    } = sandboxed.call("develop", Stdio::inherit(), &CancelToken::new(), &drop)?;
    environment
        .retain(|name, value| name == "PATH" || sandboxed.environment.get(name) != Some(value));
    environment.remove("PYTHONHASHSEED");
    Ok(DevEnvironment {
        environment,
        arguments,
    })
}

/// A configured tree remembers the path of its compiler, so these outlive the command.
fn lasting_wrappers(context: &BuildContext, store: &Store) -> io::Result<PathBuf> {
    let binary = std::env::current_exe()?;
    let release = blake3::hash(binary.as_os_str().as_encoded_bytes()).to_hex();
    let name = format!("{}-{release:.8}", context.vertex().entry_hash());
    let directory = store.home().join("wrappers").join(name);
    if !disk::exists(&directory)? {
        let pending = PendingDir::create(&directory)?;
        wrapper::install(pending.path(), &binary)?;
        disk::inherit_throughout(pending.path())?;
        pending.commit()?;
    }
    Ok(directory)
}

fn hold(context: &BuildContext, lease: &Lease) -> Result<Vec<Entry>, Error> {
    Ok(lease
        .store()
        .closure(&lease.require(&context.dependencies())?)?)
}

impl KeptBuild {
    const CONTEXT_FILE: &str = "scene.json";

    pub(super) fn keep(workspace: Workspace, job: &Job) -> io::Result<PathBuf> {
        save(&workspace.path().join(Self::CONTEXT_FILE), &job.context)?;
        workspace.keep()
    }

    /// Opens a directory that a failed build named.
    pub fn open(directory: &Path) -> io::Result<Self> {
        let context = read_saved(&directory.join(Self::CONTEXT_FILE))?;
        Ok(Self {
            workspace: Workspace::kept(std::path::absolute(directory)?),
            context,
        })
    }

    /// A command that runs `program` in the build's sandbox, source directory and environment.
    ///
    /// An isolated build may install again, into a prefix that stays in the kept directory.
    pub fn command(
        &self,
        program: &OsStr,
        lease: &Lease,
        sandbox: &Sandbox,
    ) -> Result<Command, Error> {
        let Self { workspace, context } = self;
        let mut sandboxed =
            SandboxedBuild::open(context, sandbox, workspace, &hold(context, lease)?)?;
        if context.isolated {
            let root = workspace.path().join("store");
            disk::create_dir_all(root.join(EntryId::from(context.vertex()).directory()))?;
            sandboxed.policy.write_at(root, lease.store().root());
        }
        sandboxed.connect(workspace, None)?;
        let Environment { environment, .. } =
            sandboxed.call("develop", Stdio::inherit(), &CancelToken::new(), &drop)?;
        sandboxed.environment = environment;
        sandboxed
            .policy
            .directory(&sandboxed.request.source)
            .interactive();
        Ok(sandboxed.command(program)?)
    }
}
