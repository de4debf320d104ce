//! Where sources and binaries come from: `mirror`, `cache` and `key`.

mod mirror;
mod place;
mod sources;

use anyhow::Result;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Manage mirrors of sources
    #[command(subcommand)]
    Mirror(mirror::Command),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Mirror(command) => command.run(context),
        }
    }
}
