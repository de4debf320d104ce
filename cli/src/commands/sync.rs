//! `hstore sync`.

use std::path::PathBuf;

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::project::{self, SyncOptions, Synced};

use crate::arguments::{BuildFlags, SolveFlags};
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
            solve: self.solve.options(),
            build: self.build.options(),
        };
        let Synced { plan, profile } = project::sync(session, &project, &options)?;
        if self.dry_run || self.json {
            return tree::print(ui, &plan, self.json);
        }
        ui.line(profile.path().display())
    }
}
