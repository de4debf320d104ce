//! Solving a request, and realising it.

mod command;
mod fallback;
mod json;
mod planning;
mod spec;
mod tree;

use anyhow::Result;
use clap::Subcommand;

pub(crate) use self::planning::{SolveFlags, parse_specs};
use crate::context::Context;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Download or build packages, and print their paths
    #[command(alias = "realize")]
    Realise(command::Realise),
    /// Show the graph that a request solves to
    Spec(spec::Spec),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Realise(command) => command.run(context),
            Self::Spec(command) => command.run(context),
        }
    }
}
