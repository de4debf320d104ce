//! Setting hstore up: its settings, and what a shell or a packager needs.

mod completions;
mod config;
mod manual;

use anyhow::Result;
use clap::Subcommand;

use crate::context::Context;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Show or change settings
    Config(config::Config),
    /// Print a shell's completion script
    Completions(completions::Completions),
    /// Write the manual pages, or print the command reference
    #[command(hide = true)]
    Manual(manual::Manual),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Config(command) => command.run(context),
            Self::Completions(command) => command.run(context),
            Self::Manual(command) => command.run(context),
        }
    }
}
