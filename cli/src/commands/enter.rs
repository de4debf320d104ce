//! `hstore enter`.

use std::ffi::OsString;
use std::path::PathBuf;

use hstore_builder::build::KeptBuild;
use hstore_diagnostic::{Context as _, Result, diagnostic};
use hstore_ops::Session;

use crate::child::run_child;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Enter {
    /// The directory that the failed build named
    directory: PathBuf,
    /// Run this in place of a shell
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Enter {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let kept = KeptBuild::open(&self.directory).with_context(|| {
            diagnostic!(
                "{} is no kept build",
                self.directory.display(),
                hint = "`--keep-failed` keeps one, and names it"
            )
        })?;
        let mut words = self.command.into_iter();
        let program = words.next().unwrap_or_else(|| "bash".into());
        let mut command = kept.command(&program, &session.lease()?, &*session.sandbox()?)?;
        command
            .args(words)
            .envs(std::env::var_os("TERM").map(|terminal| ("TERM", terminal)));
        run_child(ui, &mut command)
    }
}
