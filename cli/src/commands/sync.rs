//! `hstore sync`.

use std::path::PathBuf;

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::project::{self, SyncOptions, Synced};

use crate::arguments::{BuildFlags, SolveFlags};
use crate::failure::Exit;
use crate::ui::Ui;
use crate::ui::tree;

#[derive(clap::Args)]
pub(crate) struct Sync {
    /// An hstore.toml or spack.yaml, or its folder [default: the nearest]
    file: Option<PathBuf>,
    /// Refuse to install anything but what the lock holds, and never write it
    #[arg(long, conflicts_with = "fresh")]
    locked: bool,
    /// Show what would be downloaded and built, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// If builds fail, release the rest with each failed root's previous build, and exit with 1
    #[arg(long)]
    partial: bool,
    /// Make the generation and a tree of modules to try, and leave it for `profile switch`
    #[arg(long)]
    stage: bool,
    /// Print the graph as JSON, and not the profile's path
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    build: BuildFlags,
}

impl Sync {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let project = project::read(session, self.file.as_deref())?;
        let options = SyncOptions {
            locked: self.locked,
            dry_run: self.dry_run,
            partial: self.partial,
            stage: self.stage,
            solve: self.solve.options(),
            build: self.build.options(),
        };
        let Synced {
            plan,
            path,
            failures,
            ..
        } = project::sync(session, &project, &options)?;
        if self.dry_run || self.json {
            tree::print(session, ui, &plan, self.json)?;
        } else {
            ui.line(path.display())?;
        }
        failures.iter().for_each(|failure| ui.error(failure));
        if failures.is_empty() {
            Ok(())
        } else {
            Err(Exit(1).into())
        }
    }
}
