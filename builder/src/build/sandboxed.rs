//! A build set up in a sandbox: what the recipe sees, and the call that runs it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hstore_loader::python::{self, Channel};
use hstore_loader::{Runtime, Snapshot};
use hstore_store::format::splice;
use hstore_store::{Entry, EntryId, UNREPLACED, disk};
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use super::job::BuildContext;
use super::request::{Notice, Request};
use super::workspace::Workspace;
use super::{CancelToken, Error, Jobserver, network, wrapper};
use crate::sandbox::{Policy, Sandbox, own_program};

/// Where an isolated build finds things. Fixed paths make builds repeatable, and short ones leave
/// room for the paths of sockets.
const BUILD: &str = "/build";
const RECIPES: &str = "/hstore/recipes";
const RUNTIME: &str = "/hstore/python";
const BINARY: &str = "/hstore/hstore";

/// The first day of 1980, since zip files can hold no earlier time, with a day's room for time zones.
const SOURCE_DATE_EPOCH: &str = "315619200";

pub(super) struct SandboxedBuild<'a> {
    context: &'a BuildContext,
    sandbox: &'a Sandbox,
    pub(super) policy: Policy,
    pub(super) request: Request,
    pub(super) environment: BTreeMap<String, String>,
    runtime: PathBuf,
    /// The workspace's copy of the recipes, as the build sees it.
    recipes: PathBuf,
}

impl<'a> SandboxedBuild<'a> {
    /// Fills a new workspace with all but the source.
    pub(super) fn populate(context: &BuildContext, workspace: &Workspace) -> io::Result<()> {
        let build = workspace.build();
        for folder in [
            build.join("stage"),
            build.join("home"),
            build.join("tmp"),
            workspace.recipes(),
        ] {
            disk::create_public_dir_all(folder)?;
        }
        context.copy_recipes(&workspace.recipes())?;
        let binary = if context.isolated {
            BINARY.into()
        } else {
            workspace.program()?
        };
        wrapper::install_copy(&workspace.copy_wrapper(), &binary)?;
        wrapper::install(&build.join("wrappers"), &binary)
    }

    /// Shows a populated workspace and the `installed` entries. Nothing else may be written yet.
    pub(super) fn open(
        context: &'a BuildContext,
        sandbox: &'a Sandbox,
        workspace: &Workspace,
        installed: &[Entry],
    ) -> Result<Self, Error> {
        if context.isolated && !sandbox.tier().is_isolated() {
            return Err(Error::WeakSandbox(sandbox.tier()));
        }
        let mut policy = Policy::new(context.view.clone());
        let place = |path: &Path, inside: &str| {
            if context.isolated {
                inside.into()
            } else {
                path.to_owned()
            }
        };
        let build = place(&workspace.build(), BUILD);
        policy.write_at(workspace.build(), &build).directory(&build);
        let mut show = |path: &Path, inside: &str| {
            policy.read_at(path, place(path, inside));
            place(path, inside)
        };
        let runtime = show(context.runtime.dir(), RUNTIME);
        let recipes = show(&workspace.recipes(), RECIPES);
        if context.isolated {
            // What is mounted stays, whatever becomes of its name.
            let program = own_program().map_or_else(|| workspace.program(), Ok)?;
            policy.show_own_program(program, BINARY)?;
            wrap_cp(&mut policy, context, workspace);
            show_unreplaced(&mut policy, installed)?;
        } else {
            // Wrappers that outlive the command name the installed one.
            for program in own_program().into_iter().chain([workspace.program()?]) {
                policy.read(program);
            }
        }
        for path in installed
            .iter()
            .map(Entry::path)
            .chain(context.files.iter().map(PathBuf::as_path))
        {
            policy.read(path);
        }
        let in_place = installed.iter().filter(|entry| entry.is_in_place());
        for entry in in_place.clone() {
            policy.read(entry.directory());
        }
        for sbang in
            BTreeSet::from_iter(in_place.filter_map(|it| hstore_spack::tree::sbang(it.path())))
        {
            policy.read(sbang);
        }
        let mut request = Request::new(
            context.prefixes.clone(),
            snapshots(context, &recipes, installed)?,
            context.implied_compilers.clone(),
            &build,
        );
        request.run_tests = context.runs_tests;
        Ok(Self {
            context,
            sandbox,
            policy,
            request,
            environment: environment(&build),
            runtime,
            recipes,
        })
    }

    pub(super) fn share_jobs(&mut self, jobserver: &Jobserver) {
        for descriptor in jobserver.descriptors() {
            self.policy.keep_descriptor(descriptor);
        }
        self.environment
            .insert("MAKEFLAGS".into(), jobserver.make_flags());
        self.request.jobs = jobserver.jobs();
    }

    /// Gives the build the host's network, if the settings do.
    pub(super) fn connect(
        &mut self,
        workspace: &Workspace,
        ca_file: Option<&Path>,
    ) -> io::Result<()> {
        if self.context.has_network {
            let variables = network::open(&mut self.policy, workspace, ca_file)?;
            self.environment.extend(variables);
        }
        Ok(())
    }

    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> io::Result<Command> {
        self.sandbox
            .command(self.policy.clone().variables(&self.environment), program)
    }

    /// Runs a function of `hstore.job`. When it returns, no process of the sandbox is left.
    pub(super) fn call<T: DeserializeOwned>(
        &self,
        function: &str,
        output: impl Into<Stdio>,
        stop: &CancelToken,
        on_phase: &dyn Fn(String),
    ) -> Result<T, python::Error> {
        let mut command = self
            .command(&self.context.python)
            .map_err(python::Error::Start)?;
        command
            .args(Runtime::arguments_at(&self.runtime))
            .stderr(output);
        let mut python = Channel::spawn(command)?;
        let _watch = stop.watch(python.id());
        let mut on_event = |event| {
            if let Ok(Notice { phase }) = serde_json::from_value(event) {
                on_phase(phase);
            }
        };
        let function = format!("job.{function}");
        match python.call(
            &function,
            &self.request,
            Some(&self.context.graph),
            &mut on_event,
        ) {
            Ok(answer) => python.finish().map(|_| answer).map_err(Into::into),
            Err(python::Error::Raised(mut exception)) => {
                python.finish()?;
                exception.file = exception.file.map(|file| self.original(file));
                Err(python::Error::Raised(exception))
            }
            Err(error) => Err(error),
        }
    }

    /// The file in a repository of which the build saw a copy.
    fn original(&self, seen: PathBuf) -> PathBuf {
        let recipes = self.context.recipes.iter().enumerate();
        let mut recipes =
            recipes.filter_map(|(position, recipe)| Some((position, recipe.as_ref()?)));
        let found = recipes.find_map(|(position, recipe)| {
            let copy = recipe.at(&self.recipes.join(position.to_string()));
            let mut folders = copy.folders().zip(recipe.folders());
            folders.find_map(|(copy, original)| Some(original.join(seen.strip_prefix(copy).ok()?)))
        });
        found.unwrap_or(seen)
    }
}

/// Puts [`wrapper::copy`] in the very place of `cp`, so that no installed file records another path.
fn wrap_cp(policy: &mut Policy, context: &BuildContext, workspace: &Workspace) {
    let Some(base) = context.view.layers.first() else {
        return;
    };
    let is_program =
        |path: &&str| fs_err::symlink_metadata(base.join(path)).is_ok_and(|found| found.is_file());
    let script = workspace.copy_wrapper();
    if let Some(path) = ["usr/bin/cp", "bin/cp"].into_iter().find(is_program)
        && script.exists()
    {
        policy.read_at(base.join(path), wrapper::copy::REAL);
        policy.read_at(script, Path::new("/").join(path));
    }
}

/// Shows each file in which a dependency named a compiler wrapper as its own build left it. R keeps
/// its settings for extensions so, and they would otherwise be built past the wrapper.
fn show_unreplaced(policy: &mut Policy, installed: &[Entry]) -> io::Result<()> {
    for entry in installed {
        let copies = entry.metadata().join(UNREPLACED);
        // A link there would show the build files of the host.
        if !fs_err::symlink_metadata(&copies).is_ok_and(|found| found.is_dir()) {
            continue;
        }
        for item in WalkDir::new(&copies) {
            let item = item?;
            let below = item.path().strip_prefix(&copies).unwrap_or(item.path());
            if item.file_type().is_file() {
                policy.read_at(item.path(), entry.path().join(below));
            }
        }
    }
    Ok(())
}

/// Each node's recipe, as the build sees it.
fn snapshots(
    context: &BuildContext,
    copies: &Path,
    installed: &[Entry],
) -> io::Result<Vec<Option<Snapshot>>> {
    let snapshot = |(position, recipe): (usize, &Option<Snapshot>)| match recipe {
        Some(recipe) => Ok(Some(recipe.at(&copies.join(position.to_string())))),
        None if splice::is_bridge(&context.graph[position].node) => Ok(None),
        None => {
            let id = EntryId::from(&context.graph[position]);
            let entry = installed.iter().find(|entry| *entry.id() == id);
            match entry.map(|entry| (entry, Snapshot::open(&entry.metadata()))) {
                // Spack may have built what has no recipe here.
                Some((entry, found)) if entry.record().inputs.foreign().is_some() => {
                    disk::optional(found)
                }
                other => other.map(|(_, found)| found).transpose(),
            }
        }
    };
    context.recipes.iter().enumerate().map(snapshot).collect()
}

/// Nothing comes from the user's own environment.
fn environment(build: &Path) -> BTreeMap<String, String> {
    let folder = |name| build.join(name).display().to_string();
    let fixed = [
        ("PATH", "/usr/bin:/bin"),
        ("SHELL", "/bin/sh"),
        ("USER", "hstore"),
        ("LOGNAME", "hstore"),
        ("LC_ALL", "C.UTF-8"),
        ("TZ", "UTC"),
        ("SOURCE_DATE_EPOCH", SOURCE_DATE_EPOCH),
    ];
    let fixed = fixed.map(|(name, value)| (name, value.to_owned()));
    let variables = fixed
        .into_iter()
        .chain([("HOME", folder("home")), ("TMPDIR", folder("tmp"))]);
    variables
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}
