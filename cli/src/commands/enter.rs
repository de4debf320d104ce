//! `hstore enter`.

use std::ffi::OsString;
use std::path::PathBuf;

use hstore_diagnostic::Result;
use hstore_ops::{Session, enter, words::label};

use crate::child::run_child;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Enter {
    /// The package, or the directory that `--keep-failed` named [default: the latest failure]
    #[arg(value_name = "NAME|DIR")]
    build: Option<PathBuf>,
    /// Run this in place of a shell
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Enter {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let kept = enter::find(session, self.build.as_deref())?;
        let mut words = self.command;
        if words.is_empty() {
            let subject = format_args!("the failed build of {}", label(&kept.id()));
            ui.status("Entering", subject);
            // The system's file would replace the prompt.
            words = vec!["bash".into(), "--norc".into()];
        }
        let mut command = enter::command(session, &kept, &words[0])?;
        run_child(ui, command.args(&words[1..]))
    }
}
