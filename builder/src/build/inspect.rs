//! Running a recipe without building it: for its arguments, its environment, or a shell.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hstore_store::disk::{self, PendingDir};
use hstore_store::{Entry, EntryId, Lease, Store};

use super::job::Scene;
use super::request::{Arguments, Environment};
use super::session::Session;
use super::workspace::Workspace;
use super::{Error, Job, Stop, Supplies, read_saved, save, wrapper};
use crate::plan::{Action, Plan};
use crate::sandbox::Sandbox;

/// What a recipe's build would be given, for use outside the sandbox.
#[derive(Debug)]
pub struct Workbench {
    /// The variables that the recipe and its dependencies set.
    pub environment: BTreeMap<String, String>,
    /// The build system's arguments, its own (`--prefix`) included.
    pub arguments: Arguments,
}

/// The directory of a failed build.
pub struct Kept {
    workspace: Workspace,
    scene: Scene,
}

/// What the recipe of the node at `position` would tell its build system. Nothing need be installed.
pub fn arguments(
    plan: &Plan,
    position: usize,
    store: &Store,
    sandbox: &Sandbox,
    supplies: Supplies<'_>,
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
    let scene = Scene::new(
        plan,
        position,
        sandbox.tier().is_isolated(),
        supplies,
        is_installed,
    )?;
    let workspace = Workspace::passing(&std::env::temp_dir())?;
    Session::furnish(&scene, &workspace)?;
    let session = Session::open(&scene, sandbox, &workspace, &store.closure(&installed)?)?;
    Ok(session.call("arguments", Stdio::inherit(), &Stop::new(), &drop)?)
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
    supplies: Supplies<'_>,
) -> Result<Workbench, Error> {
    let scene = Scene::new(
        plan,
        position,
        sandbox.tier().is_isolated(),
        supplies,
        |_| true,
    )?;
    let workspace = Workspace::passing(&std::env::temp_dir())?;
    Session::furnish(&scene, &workspace)?;
    let mut session = Session::open(&scene, sandbox, &workspace, &hold(&scene, lease)?)?;
    let wrappers = lasting_wrappers(&scene, lease.store())?;
    session.policy.write(wrappers.join("bin"));
    if tree.parent().is_some() {
        session.policy.read(tree);
    }
    session.request.wrappers = wrappers;
    session.request.source = tree.into();
    session.request.prefixes[0] = prefix.into();
    let Environment {
        mut environment,
        arguments,
    } = session.call("develop", Stdio::inherit(), &Stop::new(), &drop)?;
    environment
        .retain(|name, value| name == "PATH" || session.environment.get(name) != Some(value));
    environment.remove("PYTHONHASHSEED");
    Ok(Workbench {
        environment,
        arguments,
    })
}

/// A configured tree remembers the path of its compiler, so these outlive the command.
fn lasting_wrappers(scene: &Scene, store: &Store) -> io::Result<PathBuf> {
    let binary = std::env::current_exe()?;
    let release = blake3::hash(binary.as_os_str().as_encoded_bytes()).to_hex();
    let name = format!("{}-{release:.8}", scene.vertex().entry_hash());
    let directory = store.home().join("wrappers").join(name);
    if !disk::exists(&directory)? {
        let pending = PendingDir::create(&directory)?;
        wrapper::install(pending.path(), &binary)?;
        pending.commit()?;
    }
    Ok(directory)
}

fn hold(scene: &Scene, lease: &Lease) -> Result<Vec<Entry>, Error> {
    Ok(lease
        .store()
        .closure(&lease.require(&scene.dependencies())?)?)
}

impl Kept {
    const SCENE: &str = "scene.json";

    pub(super) fn keep(workspace: Workspace, job: &Job) -> io::Result<PathBuf> {
        save(&workspace.path().join(Self::SCENE), &job.scene)?;
        workspace.keep()
    }

    /// Opens a directory that a failed build named.
    pub fn open(directory: &Path) -> io::Result<Self> {
        let scene = read_saved(&directory.join(Self::SCENE))?;
        Ok(Self {
            workspace: Workspace::kept(std::path::absolute(directory)?),
            scene,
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
        let Self { workspace, scene } = self;
        let mut session = Session::open(scene, sandbox, workspace, &hold(scene, lease)?)?;
        if scene.isolated {
            let root = workspace.path().join("store");
            disk::create_dir_all(root.join(EntryId::from(scene.vertex()).directory()))?;
            session.policy.write_at(root, lease.store().root());
        }
        let Environment { environment, .. } =
            session.call("develop", Stdio::inherit(), &Stop::new(), &drop)?;
        session.environment = environment;
        session
            .policy
            .directory(&session.request.source)
            .interactive();
        Ok(session.command(program)?)
    }
}
