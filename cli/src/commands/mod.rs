//! The commands, in groups. Each group also opens the component that it is about.

mod build;
mod cache;
mod explain;
mod host;
mod profile;
mod project;
mod realise;
mod recipes;
mod setup;
mod store;

use anyhow::Result;
use clap::Subcommand;

use crate::context::Context;

#[derive(Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Realise(realise::Command),
    #[command(flatten)]
    Profile(profile::Command),
    #[command(flatten)]
    Project(project::Command),
    #[command(flatten)]
    Explain(explain::Command),
    #[command(flatten)]
    Recipes(recipes::Command),
    #[command(flatten)]
    Build(build::Command),
    #[command(flatten)]
    Store(store::Command),
    #[command(flatten)]
    Cache(cache::Command),
    #[command(flatten)]
    Host(host::Command),
    #[command(flatten)]
    Setup(setup::Command),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Realise(command) => command.run(context),
            Self::Profile(command) => command.run(context),
            Self::Project(command) => command.run(context),
            Self::Explain(command) => command.run(context),
            Self::Recipes(command) => command.run(context),
            Self::Build(command) => command.run(context),
            Self::Store(command) => command.run(context),
            Self::Cache(command) => command.run(context),
            Self::Host(command) => command.run(context),
            Self::Setup(command) => command.run(context),
        }
    }
}
