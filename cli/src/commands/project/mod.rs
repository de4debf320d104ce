//! Projects and stacks: `lock`, `sync` and `module`. Also the settings that steer every solve.

mod lock;
mod open;
mod policy;

use anyhow::Result;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Solve a project, and write its lock
    Lock(lock::Lock),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Lock(command) => command.run(context),
        }
    }
}
