//! Building: what `realise` and its kin run, and the commands around a build.

mod check;
mod develop;
mod enter;
mod interrupt;
mod job;
mod log;
mod progress;
mod realise;

use std::num::NonZeroU16;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};

use crate::context::Context;

#[derive(Subcommand)]
pub(crate) enum Command {
    Develop(develop::Develop),
    Log(log::Log),
    Enter(enter::Enter),
    #[command(hide = true)]
    Job(job::Job),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Develop(command) => command.run(context),
            Self::Log(command) => command.run(context),
            Self::Enter(command) => command.run(context),
            Self::Job(command) => command.run(context),
        }
    }
}

/// The flags of every command that may build.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Building")]
pub(crate) struct BuildFlags {
    /// How many processes all builds together may run [default: the CPUs, at most 16]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU16>,
    /// After a failure, go on with what does not depend on it
    #[arg(short, long)]
    keep_going: bool,
    /// Keep the directory of a failed build, for `hstore enter`
    #[arg(long)]
    keep_failed: bool,
    /// Use only what is installed or cached, and fail if anything would be built
    #[arg(long)]
    pub(crate) no_build: bool,
    /// Where builds run [default: local]
    #[arg(long, value_enum)]
    executor: Option<Executor>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Executor {
    /// On this machine
    Local,
    /// As jobs on the site's Slurm, over a shared home
    Slurm,
}
