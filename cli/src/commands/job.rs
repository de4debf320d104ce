//! `hstore job`: what a cluster's node runs.

use std::path::PathBuf;

use hstore_diagnostic::Result;
use hstore_ops::Session;

use crate::failure::Exit;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Job {
    /// The folder that holds the job's spec
    directory: PathBuf,
}

impl Job {
    pub(super) fn run(self, session: &Session, _ui: &Ui) -> Result<()> {
        if hstore_ops::job::run(session, self.directory)? {
            Ok(())
        } else {
            Err(Exit(1).into())
        }
    }
}
