//! Why a graph is as it is.

mod check;
mod diff;
mod graph;
mod why;

use anyhow::Result;
use clap::Subcommand;

use crate::context::Context;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Draw the graph that a request solves to
    Graph(graph::Draw),
    /// Say why a package is in a graph, and why not a newer version
    Why(why::Why),
    /// Say why two hashes differ
    Diff(diff::Diff),
    /// Solve, and have the answer checked by code that shares nothing with the solver
    #[command(hide = true)]
    CheckSolve(check::CheckSolve),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Graph(command) => command.run(context),
            Self::Why(command) => command.run(context),
            Self::Diff(command) => command.run(context),
            Self::CheckSolve(command) => command.run(context),
        }
    }
}
