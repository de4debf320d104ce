//! Projects and stacks: `lock`, `sync` and `module`. Also the settings that steer every solve.

mod links;
mod lock;
mod module;
mod open;
mod policy;
mod session;
mod sync;

use anyhow::Result;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Solve a project's hstore.toml or spack.yaml, and write its lock
    Lock(lock::Lock),
    /// Install what a project's lock holds, with its views and modules
    Sync(sync::Sync),
    /// Write module files for Lmod and Environment Modules
    #[command(subcommand)]
    Module(module::Command),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Lock(command) => command.run(context),
            Self::Sync(command) => command.run(context),
            Self::Module(command) => command.run(context),
        }
    }
}
