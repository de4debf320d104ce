//! `hstore init`, `add` and `drop`.

use std::path::PathBuf;

use clap::Args;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::project::{self, Edit, SyncOptions};

use crate::arguments::{BuildFlags, SolveFlags, parse_specs};
use crate::ui::{Ui, tree};

#[derive(Args)]
pub(crate) struct Init {
    /// The project's folder, which is made if need be [default: this one]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Add {
    /// The packages, such as `hdf5@1.14 +mpi`. Each replaces the root of its name
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<String>,
    #[command(flatten)]
    flags: EditFlags,
}

#[derive(Args)]
pub(crate) struct DropRoots {
    /// The packages
    #[arg(required = true, value_name = "PACKAGE")]
    names: Vec<String>,
    #[command(flatten)]
    flags: EditFlags,
}

#[derive(Args)]
struct EditFlags {
    /// An hstore.toml or spack.yaml, or its folder [default: the nearest]
    #[arg(long, value_name = "FILE")]
    project: Option<PathBuf>,
    /// Only edit the file
    #[arg(long, conflicts_with = "dry_run")]
    no_sync: bool,
    /// Show what would be downloaded and built, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    build: BuildFlags,
}

impl Init {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        project::init(session, &self.folder.unwrap_or_default())?;
        ui.note("in its folder, `hstore add SPEC` adds a package and `hstore run -- CMD` uses it");
        Ok(())
    }
}

impl Add {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        self.flags
            .run(session, ui, Edit::Add(&parse_specs(&self.specs)?))
    }
}

impl DropRoots {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        self.flags
            .run(session, ui, Edit::Drop(&parse_specs(&self.names)?))
    }
}

impl EditFlags {
    fn run(self, session: &Session, ui: &Ui, edit: Edit<'_>) -> Result<()> {
        let options = SyncOptions {
            dry_run: self.dry_run,
            solve: self.solve.options(),
            build: self.build.options(),
            ..SyncOptions::default()
        };
        let options = (!self.no_sync).then_some(&options);
        match project::edit(session, self.project.as_deref(), edit, options)? {
            Some(synced) if self.dry_run => tree::print(session, ui, &synced.plan, false),
            _ => Ok(()),
        }
    }
}
