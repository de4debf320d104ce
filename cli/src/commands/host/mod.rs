//! `hstore host`: what this machine lends to builds.

mod add;
mod list;

use std::path::PathBuf;

use clap::Subcommand;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::host::{self, Refreshed};

use crate::arguments::parse_specs;
use crate::ui::Ui;
use crate::ui::size;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the compilers and externals
    List(list::List),
    /// Find packages on this machine, and declare them as externals
    Add(add::Add),
    /// Withdraw the declaration of externals
    Remove(Remove),
    /// Take over Spack's packages.yaml or compilers.yaml
    Import(Import),
    /// Take the base, compilers and externals as they are today, and list what has changed
    Refresh,
    /// Delete the copies of the host's files that are out of date or can be made again
    Prune,
}

impl Command {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        match self {
            Self::List(command) => command.run(session, ui),
            Self::Add(command) => command.run(session, ui),
            Self::Remove(Remove { specs }) => host::remove(session, &parse_specs(&specs)?),
            Self::Import(Import { file }) => host::import(session, &file),
            Self::Refresh => refresh(session, ui),
            Self::Prune => prune(session, ui),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Import {
    /// Spack's packages.yaml or compilers.yaml, or the folder that holds them
    file: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct Remove {
    /// The packages: `python` with all of its versions, or `python@3.11` with those alone
    #[arg(required = true, value_name = "PACKAGE")]
    specs: Vec<String>,
}

fn refresh(session: &Session, ui: &Ui) -> Result<()> {
    let Refreshed {
        changes,
        has_old_copies,
    } = host::refresh(session)?;
    changes.iter().try_for_each(|change| ui.line(change))?;
    if changes.is_empty() {
        ui.status("Refreshed", "nothing has changed");
    } else if has_old_copies {
        ui.hint("once no build is running, `hstore host prune` deletes the old copies");
    }
    Ok(())
}

fn prune(session: &Session, ui: &Ui) -> Result<()> {
    if let Some((before, after)) = host::prune(session)? {
        let (freed, kept) = (size(before.saturating_sub(after)), size(after));
        ui.status("Freed", format_args!("{freed}, and kept {kept}"));
    }
    Ok(())
}
