//! A shell in the directory of a failed build.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hstore_store::disk::{self, Lock};
use hstore_store::{EntryId, Lease};

use super::job::BuildContext;
use super::sandboxed::SandboxedBuild;
use super::workspace::Workspace;
use super::{CancelToken, Error, Job, read_saved, save};
use crate::sandbox::{Sandbox, View};

/// A link to where a build that has been moved was made.
const ORIGIN: &str = "origin";

/// The directory of a failed build.
pub struct KeptBuild {
    workspace: Workspace,
    context: BuildContext,
    /// Keeps later builds from deleting it. A second shell goes without.
    _lock: Option<Lock>,
}

/// What a person brings into a build's sandbox.
#[derive(Default)]
pub struct UserTools {
    /// Programs by the names that they are called by.
    pub programs: BTreeMap<String, PathBuf>,
    /// What those need of the host.
    pub view: View,
    /// The user's settings for them: each file or folder, and its place in a home.
    pub settings: Vec<(PathBuf, PathBuf)>,
    /// Variables such as `EDITOR` and `TERM`.
    pub variables: BTreeMap<String, String>,
}

impl KeptBuild {
    pub(super) const CONTEXT_FILE: &str = "scene.json";

    pub(super) fn keep(workspace: Workspace, job: &Job) -> io::Result<PathBuf> {
        save(&workspace.path().join(Self::CONTEXT_FILE), &job.context)?;
        workspace.keep()
    }

    pub(super) fn keep_as(workspace: Workspace, job: &Job, path: &Path) -> io::Result<()> {
        save(&workspace.path().join(Self::CONTEXT_FILE), &job.context)?;
        disk::symlink(workspace.path(), workspace.path().join(ORIGIN))?;
        workspace.keep_as(path)
    }

    pub(super) fn try_lock(directory: &Path) -> io::Result<Option<Lock>> {
        Lock::try_acquire(directory.join("entered"))
    }

    /// Whether `directory` is one.
    pub fn is_at(directory: &Path) -> bool {
        directory.join(Self::CONTEXT_FILE).exists()
    }

    /// Opens a directory that a failed build left.
    pub fn open(directory: &Path) -> io::Result<Self> {
        Ok(Self {
            context: read_saved(&directory.join(Self::CONTEXT_FILE))?,
            workspace: Workspace::kept(std::path::absolute(directory)?),
            _lock: Self::try_lock(directory)?,
        })
    }

    /// The entry that it was to make.
    pub fn id(&self) -> EntryId {
        self.context.vertex().into()
    }

    /// Whether it saw only what it declared, so that other programs have to be brought in.
    pub fn is_isolated(&self) -> bool {
        self.context.isolated
    }

    /// A command that runs `program` in the build's sandbox, source directory and environment.
    ///
    /// An isolated build may install again, into a prefix that stays in the kept directory.
    pub fn command(
        &self,
        program: &OsStr,
        tools: &UserTools,
        lease: &Lease,
        sandbox: &Sandbox,
    ) -> Result<Command, Error> {
        let (workspace, mut context) = (&self.workspace, self.context.clone());
        extend(&mut context.view.layers, &tools.view.layers);
        extend(&mut context.view.prefixes, &tools.view.prefixes);
        let installed = context.hold_dependencies(lease)?;
        let mut sandboxed = SandboxedBuild::open(&context, sandbox, workspace, &installed)?;
        if context.isolated {
            let root = workspace.path().join("store");
            disk::create_dir_all(root.join(self.id().directory()))?;
            sandboxed.policy.write_at(root, lease.store().root());
        } else if let Ok(origin) = fs_err::read_link(workspace.path().join(ORIGIN)) {
            // Its makefiles name the path that it had.
            disk::symlink(workspace.path(), origin)?;
        }
        sandboxed.connect(workspace, None)?;
        let home = PathBuf::from(&sandboxed.environment["HOME"]);
        sandboxed.environment =
            sandboxed.call("enter", Stdio::inherit(), &CancelToken::new(), &drop)?;

        let links = self.link_programs(tools)?;
        let path = sandboxed.environment.entry("PATH".into()).or_default();
        *path += &format!(":{}", links.display());
        sandboxed.environment.extend(tools.variables.clone());
        for (file, place) in tools.settings.iter().filter(|_| context.isolated) {
            sandboxed.policy.read_at(file, home.join(place));
        }
        let policy = sandboxed.policy.read(links);
        policy.directory(&sandboxed.request.source).interactive();
        Ok(sandboxed.command(program)?)
    }

    /// Makes a folder for the end of `PATH`, with a link to each program.
    fn link_programs(&self, tools: &UserTools) -> io::Result<PathBuf> {
        let folder = self.workspace.path().join("tools");
        disk::create_dir_all(&folder)?;
        for (name, program) in &tools.programs {
            disk::replace_symlink(program, folder.join(name))?;
        }
        Ok(folder)
    }
}

fn extend(paths: &mut Vec<PathBuf>, more: &[PathBuf]) {
    for path in more {
        if !paths.contains(path) {
            paths.push(path.clone());
        }
    }
}
