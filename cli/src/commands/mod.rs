//! The commands. Each has a file or a folder of its name.

mod cache;
mod check_solve;
mod completions;
mod config;
mod develop;
mod diff;
mod doctor;
mod enter;
mod export;
mod gc;
mod graph;
mod help;
mod host;
mod import;
mod info;
mod install;
mod job;
mod key;
mod list;
mod lock;
mod log;
mod manual;
mod mirror;
mod module;
mod outdated;
mod pin;
mod profile;
mod project;
mod realise;
mod recipe;
mod repo;
mod run;
mod search;
mod spec;
mod sync;
mod test;
mod verify;
mod why;

use clap::{CommandFactory, Parser, Subcommand};

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::notes::{self, Occasion};

pub(crate) use self::completions::complete_for_shell;
pub(crate) use self::help::suggest_equivalent;
use crate::arguments::GlobalFlags;
use crate::ui::Ui;

/// Spack's recipes, Nix's guarantees, no root and no daemon.
#[derive(Parser)]
#[command(name = "hstore", version, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: GlobalFlags,
}

impl Cli {
    /// The definition of the command line, with the commands listed by task.
    pub(crate) fn definition() -> clap::Command {
        help::grouped(Self::command())
    }
}

/// `help.rs` says under which task each is listed.
#[derive(Subcommand)]
pub(crate) enum Command {
    /// Download or build packages, and print their paths
    #[command(visible_alias = "realize")]
    Realise(realise::Realise),
    /// Show the graph that a request solves to
    Spec(spec::Spec),
    /// Add packages to a profile, or replace them by other builds
    Install(install::Install),
    /// Take packages out of a profile
    #[command(alias = "uninstall")]
    Remove(install::Remove),
    /// Move a profile's packages to the newest versions that their requests allow
    Upgrade(install::Upgrade),
    /// Look at a profile's generations, and move between them
    Profile(profile::Command),
    /// Run a command with packages in its environment, without installing them
    Run(run::Run),
    /// Start a shell with packages in its environment, without installing them
    Shell(run::Shell),
    /// Start a project, which lists its packages in hstore.toml
    Init(project::Init),
    /// Add packages to a project, and sync it
    Add(project::Add),
    /// Take packages out of a project, and sync it
    Drop(project::DropRoots),
    /// List the packages of a project or profile that have newer releases, or are deprecated
    Outdated(outdated::Outdated),
    /// Solve a project's hstore.toml or spack.yaml, and write its lock
    Lock(lock::Lock),
    /// Install what a project's lock holds, with its views and modules
    Sync(sync::Sync),
    /// Write module files for Lmod and Environment Modules
    #[command(subcommand)]
    Module(module::Command),
    /// Draw the graph that a request solves to
    Graph(graph::Graph),
    /// Say why a package is in a graph, and why not a newer version
    Why(why::Why),
    /// Say why two hashes differ
    Diff(diff::Diff),
    /// Find recipes by name, description or tag
    Search(search::Search),
    /// Show a recipe's versions, variants and dependencies
    Info(info::Info),
    /// Write, extend, check and edit recipes
    #[command(subcommand)]
    Recipe(recipe::Command),
    /// Manage the repositories that recipes come from
    #[command(subcommand)]
    Repo(repo::Command),
    /// Work on a package in this directory, in its recipe's build environment
    Develop(develop::Develop),
    /// Run the stand-alone tests of installed packages
    Test(test::Test),
    /// Show the log of a build that succeeded, failed or still runs
    Log(log::Log),
    /// Open a shell in the sandbox of a failed build
    Enter(enter::Enter),
    /// List the installed entries
    List(list::List),
    /// Delete the entries that no pin, generation or running command needs
    Gc(gc::Gc),
    /// Keep entries from being collected
    #[command(subcommand)]
    Pin(pin::Command),
    /// Check entries and generations against their records
    Verify(verify::Verify),
    /// Write packages as a container image, or as an archive that needs no hstore
    Export(export::Export),
    /// Print a bill of materials, as SPDX 2.3 JSON
    Sbom(export::Sbom),
    /// Use and fill binary caches
    #[command(subcommand)]
    Cache(cache::Command),
    /// Make signing keys, and sign this store's entries
    #[command(subcommand)]
    Key(key::Command),
    /// Use and fill mirrors of sources
    #[command(subcommand)]
    Mirror(mirror::Command),
    /// Manage the compilers and other packages that this machine lends to builds
    #[command(subcommand)]
    Host(host::Command),
    /// Take over what another package manager has set up and built
    #[command(subcommand)]
    Import(import::Command),
    /// Say what works on this machine, and how to mend the rest
    Doctor(doctor::Doctor),
    /// Show or change settings
    Config(config::Config),
    /// Print a shell's completion script
    Completions(completions::Completions),
    /// Write the manual pages, or print the command reference
    #[command(hide = true)]
    Manual(manual::Manual),
    /// Run one build that `--executor slurm` has submitted
    #[command(hide = true)]
    Job(job::Job),
    /// Solve, and have the answer checked by code that shares nothing with the solver
    #[command(hide = true)]
    CheckSolve(check_solve::CheckSolve),
}

impl Command {
    /// Whether it looks at recipes under the settings of the project that it is run in. Those that
    /// change a profile or the home's settings never do.
    pub(crate) fn follows_project(&self) -> bool {
        match self {
            Self::Spec(_) | Self::Graph(_) | Self::Why(_) | Self::Diff(_) => true,
            Self::Info(_) | Self::Search(_) | Self::Realise(_) | Self::Develop(_) => true,
            Self::Test(_) | Self::Recipe(_) => true,
            Self::Run(command) => command.packages.are_specs(),
            Self::Shell(command) => command.packages.are_specs(),
            _ => false,
        }
    }

    /// Runs it, and keeps the sites whose stores are used in place aware of what this home needs.
    pub(crate) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let changes_roots = match &self {
            Self::Realise(_) | Self::Install(_) | Self::Remove(_) | Self::Upgrade(_) => true,
            Self::Sync(_) | Self::Pin(_) | Self::Gc(_) | Self::Verify(_) => true,
            Self::Add(_) | Self::Drop(_) => true,
            Self::Profile(command) => command.deletes(),
            _ => false,
        };
        if !changes_roots && matches!(self, Self::Profile(_) | Self::Run(_) | Self::Shell(_)) {
            notes::leave(session, Occasion::Use);
        }
        let outcome = self.dispatch(session, ui);
        if changes_roots {
            notes::leave(session, Occasion::Change);
        }
        outcome
    }

    fn dispatch(self, session: &Session, ui: &Ui) -> Result<()> {
        match self {
            Self::Realise(command) => command.run(session, ui),
            Self::Spec(command) => command.run(session, ui),
            Self::Install(command) => command.run(session, ui),
            Self::Remove(command) => command.run(session, ui),
            Self::Upgrade(command) => command.run(session, ui),
            Self::Profile(command) => command.run(session, ui),
            Self::Run(command) => command.run(session, ui),
            Self::Shell(command) => command.run(session, ui),
            Self::Init(command) => command.run(session, ui),
            Self::Add(command) => command.run(session, ui),
            Self::Drop(command) => command.run(session, ui),
            Self::Outdated(command) => command.run(session, ui),
            Self::Lock(command) => command.run(session, ui),
            Self::Sync(command) => command.run(session, ui),
            Self::Module(command) => command.run(session, ui),
            Self::Graph(command) => command.run(session, ui),
            Self::Why(command) => command.run(session, ui),
            Self::Diff(command) => command.run(session, ui),
            Self::Search(command) => command.run(session, ui),
            Self::Info(command) => command.run(session, ui),
            Self::Recipe(command) => command.run(session, ui),
            Self::Repo(command) => command.run(session, ui),
            Self::Develop(command) => command.run(session, ui),
            Self::Test(command) => command.run(session, ui),
            Self::Log(command) => command.run(session, ui),
            Self::Enter(command) => command.run(session, ui),
            Self::List(command) => command.run(session, ui),
            Self::Gc(command) => command.run(session, ui),
            Self::Pin(command) => command.run(session, ui),
            Self::Verify(command) => command.run(session, ui),
            Self::Export(command) => command.run(session, ui),
            Self::Sbom(command) => command.run(session, ui),
            Self::Cache(command) => command.run(session, ui),
            Self::Key(command) => command.run(session, ui),
            Self::Mirror(command) => command.run(session, ui),
            Self::Host(command) => command.run(session, ui),
            Self::Import(command) => command.run(session, ui),
            Self::Doctor(command) => command.run(session, ui),
            Self::Config(command) => command.run(session, ui),
            Self::Completions(command) => command.run(session, ui),
            Self::Manual(command) => command.run(session, ui),
            Self::Job(command) => command.run(session, ui),
            Self::CheckSolve(command) => command.run(session, ui),
        }
    }
}
