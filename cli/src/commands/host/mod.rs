//! What the host lends to builds, and how they are confined.

mod components;
mod doctor;

use anyhow::Result;
use clap::Subcommand;
use hstore_builder::host::Installation;

use crate::context::Context;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Say what works on this machine, and how to mend the rest
    Doctor(doctor::Doctor),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Doctor(command) => command.run(context),
        }
    }
}

/// `gcc@12.2.0`
fn label(installation: &Installation) -> String {
    let spec = &installation.spec;
    let name = spec.name.as_deref().unwrap_or_default();
    spec.versions
        .as_single()
        .map_or_else(|| name.to_owned(), |version| format!("{name}@{version}"))
}
