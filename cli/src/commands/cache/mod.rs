//! Where sources and binaries come from: `mirror`, `cache` and `key`.

mod binary;
mod caches;
mod key;
mod mirror;
mod place;
mod sources;

use anyhow::Result;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Use and fill binary caches
    #[command(subcommand)]
    Cache(binary::Command),
    /// Make signing keys, and sign this store's entries
    #[command(subcommand)]
    Key(key::Command),
    /// Use and fill mirrors of sources
    #[command(subcommand)]
    Mirror(mirror::Command),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Cache(command) => command.run(context),
            Self::Key(command) => command.run(context),
            Self::Mirror(command) => command.run(context),
        }
    }
}
