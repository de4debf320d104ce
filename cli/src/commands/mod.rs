//! The commands. Each has a file or a folder of its name.

mod cache;
mod check_solve;
mod completions;
mod config;
mod develop;
mod diff;
mod doctor;
mod enter;
mod gc;
mod graph;
mod host;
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
mod pin;
mod profile;
mod realise;
mod repo;
mod run;
mod search;
mod spec;
mod sync;
mod verify;
mod why;

use clap::Subcommand;

use hstore_diagnostic::Result;

use crate::context::Context;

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
    /// Manage the repositories that recipes come from
    #[command(subcommand)]
    Repo(repo::Command),
    /// Work on a package in this directory, with its recipe's dependencies and build environment
    Develop(develop::Develop),
    /// Show the log of a build that succeeded, failed or still runs
    Log(log::Log),
    /// Open a shell in the sandbox of a build that `--keep-failed` kept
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
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Realise(command) => command.run(context),
            Self::Spec(command) => command.run(context),
            Self::Install(command) => command.run(context),
            Self::Remove(command) => command.run(context),
            Self::Upgrade(command) => command.run(context),
            Self::Profile(command) => command.run(context),
            Self::Run(command) => command.run(context),
            Self::Shell(command) => command.run(context),
            Self::Lock(command) => command.run(context),
            Self::Sync(command) => command.run(context),
            Self::Module(command) => command.run(context),
            Self::Graph(command) => command.run(context),
            Self::Why(command) => command.run(context),
            Self::Diff(command) => command.run(context),
            Self::Search(command) => command.run(context),
            Self::Info(command) => command.run(context),
            Self::Repo(command) => command.run(context),
            Self::Develop(command) => command.run(context),
            Self::Log(command) => command.run(context),
            Self::Enter(command) => command.run(context),
            Self::List(command) => command.run(context),
            Self::Gc(command) => command.run(context),
            Self::Pin(command) => command.run(context),
            Self::Verify(command) => command.run(context),
            Self::Cache(command) => command.run(context),
            Self::Key(command) => command.run(context),
            Self::Mirror(command) => command.run(context),
            Self::Host(command) => command.run(context),
            Self::Doctor(command) => command.run(context),
            Self::Config(command) => command.run(context),
            Self::Completions(command) => command.run(context),
            Self::Manual(command) => command.run(context),
            Self::Job(command) => command.run(context),
            Self::CheckSolve(command) => command.run(context),
        }
    }
}
