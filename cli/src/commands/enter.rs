//! `hstore enter`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use hstore_builder::build::Kept;

use crate::child::attend;
use crate::context::Context;

#[derive(clap::Args)]
pub(crate) struct Enter {
    /// The directory that the failed build named
    directory: PathBuf,
    /// Run this in place of a shell
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Enter {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let kept = Kept::open(&self.directory).with_context(|| {
            format!(
                "{} is no kept build\nhint: `--keep-failed` keeps one, and names it",
                self.directory.display()
            )
        })?;
        let mut words = self.command.into_iter();
        let program = words.next().unwrap_or_else(|| "bash".into());
        let mut command = kept.command(&program, &context.lease()?, &*context.sandbox()?)?;
        command
            .args(words)
            .envs(std::env::var_os("TERM").map(|terminal| ("TERM", terminal)));
        attend(&context.ui, &mut command)
    }
}
