//! `hstore host`: what this machine lends to builds.

mod add;
mod declarations;
mod import;
mod list;
mod prune;
mod refresh;
mod remove;

use clap::Subcommand;
use hstore_builder::host::Installation;
use hstore_diagnostic::Result;
use hstore_spec::External;

use crate::context::Context;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the compilers and externals
    List(list::List),
    /// Find packages on this machine, and declare them as externals
    Add(add::Add),
    /// Withdraw the declaration of externals
    Remove(remove::Remove),
    /// Take over Spack's packages.yaml or compilers.yaml
    Import(import::Import),
    /// Take the base, compilers and externals as they are today, and list what has changed
    Refresh,
    /// Delete the copies of the host's files that are out of date or can be made again
    Prune,
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List(command) => command.run(context),
            Self::Add(command) => command.run(context),
            Self::Remove(command) => command.run(context),
            Self::Import(command) => command.run(context),
            Self::Refresh => refresh::run(context),
            Self::Prune => prune::run(context),
        }
    }
}

fn name(installation: &Installation) -> &str {
    installation.spec.name.as_deref().unwrap_or_default()
}

/// `gcc@12.2.0`
pub(super) fn label(installation: &Installation) -> String {
    let (name, version) = (name(installation), installation.spec.versions.as_single());
    version.map_or_else(|| name.to_owned(), |version| format!("{name}@{version}"))
}

/// `in /usr`, or `from the module cuda/12`
pub(super) fn place(external: &External) -> String {
    match external.modules.as_slice() {
        [] => format!("in {}", external.prefix.display()),
        [module] => format!("from the module {module}"),
        modules => format!("from the modules {}", modules.join(", ")),
    }
}
