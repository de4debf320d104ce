//! Building a package in a tree of the user's own: by hand, or by its recipe's phases.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use hstore_store::disk::{self, PendingDir};
use hstore_store::{Entry, Lease};

use super::job::BuildContext;
use super::request::{Arguments, Environment};
use super::sandboxed::SandboxedBuild;
use super::workspace::Workspace;
use super::{CancelToken, Error, JobContext, Jobserver, wrapper};
use crate::plan::Plan;
use crate::sandbox::Sandbox;
use crate::source::{Patch, StageLayout};

/// The folder of the tree that holds what the phases build outside the source.
const BUILD_FOLDER: &str = "_build";

/// What a recipe's build would be given, for use outside the sandbox.
#[derive(Debug)]
pub struct DevEnvironment {
    /// The variables that the recipe and its dependencies set.
    pub environment: BTreeMap<String, String>,
    /// The build system's arguments, its own (`--prefix`) included.
    pub arguments: Arguments,
}

/// A package's source in a folder of the user's, with all that its recipe needs to build it.
pub struct DevTree<'a> {
    tree: &'a Path,
    prefix: &'a Path,
    sandbox: &'a Sandbox,
    context: BuildContext,
    installed: Vec<Entry>,
    wrappers: PathBuf,
}

impl<'a> DevTree<'a> {
    /// For building the first root of `plan` from `tree` into `prefix`.
    ///
    /// Its dependencies must be installed. They are kept from collection while the tree exists.
    pub fn open(
        plan: &Plan,
        (tree, prefix): (&'a Path, &'a Path),
        lease: &Lease,
        sandbox: &'a Sandbox,
        job_context: JobContext<'_>,
    ) -> Result<Self, Error> {
        let (root, isolated) = (plan.graph.roots[0], sandbox.tier().is_isolated());
        let context = BuildContext::new(plan, root, isolated, job_context, |_| true)?;
        let (installed, store) = (context.hold_dependencies(lease)?, lease.store());
        store.keep_for_tree(tree, &context.vertex().node.name, context.dependencies())?;
        Ok(Self {
            wrappers: lasting_wrappers(&context, [tree, prefix], store.home())?,
            tree,
            prefix,
            sandbox,
            context,
            installed,
        })
    }

    /// The environment of its first phase. From now on its compiler wrappers work without it too.
    pub fn environment(&self) -> Result<DevEnvironment, Error> {
        let workspace = Workspace::temporary(&std::env::temp_dir())?;
        let mut sandboxed = self.sandboxed(&workspace)?;
        if self.tree.parent().is_some() {
            sandboxed.policy.read(self.tree);
        }
        let Environment {
            mut environment,
            arguments,
        } = sandboxed.call("develop", Stdio::inherit(), &CancelToken::new(), &drop)?;
        environment
            .retain(|name, value| name == "PATH" || sandboxed.environment.get(name) != Some(value));
        environment.remove("PYTHONHASHSEED");
        wrapper::remember(&self.wrappers, &environment)?;
        Ok(DevEnvironment {
            environment,
            arguments,
        })
    }

    /// Runs the `named` phases, or all that are due, in a sandbox that may write the tree and the
    /// prefix. Their output goes to ours. Returns the build directory.
    pub fn run_phases(
        &self,
        named: &[String],
        patches: Vec<Patch>,
        jobserver: &Jobserver,
        stop: &CancelToken,
    ) -> Result<PathBuf, Error> {
        self.environment()?;
        let workspace = Workspace::temporary(&std::env::temp_dir())?;
        let mut sandboxed = self.sandboxed(&workspace)?;
        let layout = StageLayout {
            patches,
            ..StageLayout::default()
        };
        let scratch = std::mem::replace(&mut sandboxed.request.stage, self.create_stage()?);
        for patch in layout.write(&workspace.build().join("stage"))?.patches {
            (sandboxed.request.patches).push(patch.redirected(&scratch, self.tree));
        }
        sandboxed.request.named = Some(named.to_vec());
        if self.prefix.starts_with(self.tree) {
            create_ignored(self.prefix)?;
        }
        disk::create_dir_all(self.prefix)?;
        let policy = sandboxed.policy.write(self.tree).write(self.prefix);
        policy.read(std::env::current_exe()?);
        sandboxed.share_jobs(jobserver);
        sandboxed.connect(&workspace, None)?;
        Ok(sandboxed.call("run_phases", Stdio::inherit(), stop, &drop)?)
    }

    fn sandboxed(&self, workspace: &Workspace) -> Result<SandboxedBuild<'_>, Error> {
        SandboxedBuild::populate(&self.context, workspace)?;
        let mut sandboxed =
            SandboxedBuild::open(&self.context, self.sandbox, workspace, &self.installed)?;
        let policy = sandboxed.policy.read(&self.wrappers);
        policy.write(self.wrappers.join("bin"));
        sandboxed.request.wrappers = self.wrappers.clone();
        sandboxed.request.source = self.tree.into();
        sandboxed.request.prefixes[0] = self.prefix.into();
        Ok(sandboxed)
    }

    /// Each configuration has its own, since a build directory remembers where its dependencies are.
    fn create_stage(&self) -> io::Result<PathBuf> {
        let folder = self.tree.join(BUILD_FOLDER);
        create_ignored(&folder)?;
        let vertex = self.context.vertex();
        let hash = vertex.entry_hash().to_string();
        let stage = folder.join(format!("{}-{hash:.7}", vertex.node.name));
        disk::create_dir_all(&stage)?;
        Ok(stage)
    }
}

/// Makes a folder in the tree that is no part of the source, unless it is there already.
fn create_ignored(folder: &Path) -> io::Result<()> {
    if !disk::exists(folder)? {
        disk::create_dir_all(folder)?;
        disk::write(folder.join(".gitignore"), "*\n")?;
    }
    Ok(())
}

/// A configured tree remembers the path of its compiler, so these outlive the command.
fn lasting_wrappers(
    context: &BuildContext,
    places: [&Path; 2],
    home: &Path,
) -> io::Result<PathBuf> {
    let binary = std::env::current_exe()?;
    let paths = [&*binary, places[0], places[1]].map(|path| path.as_os_str().as_encoded_bytes());
    let key = blake3::hash(&paths.join(&0)).to_hex();
    let name = format!("{}-{key:.8}", context.vertex().entry_hash());
    let directory = home.join("wrappers").join(name);
    let was_there = disk::exists(&directory)?;
    if !wrapper::is_installed(&directory, &binary)? {
        let pending = PendingDir::create(&directory)?;
        wrapper::install(pending.path(), &binary)?;
        disk::inherit_throughout(pending.path())?;
        if was_there {
            pending.replace()?;
        } else {
            pending.commit()?;
        }
    }
    Ok(directory)
}
