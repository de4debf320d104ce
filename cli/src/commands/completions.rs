//! `hstore completions`.
//!
//! The script calls hstore back for each completion, so it knows the recipes of the day.

use clap::{Args, builder::PossibleValuesParser};
use clap_complete::env::Shells;

use hstore_diagnostic::{Context as _, Result};

use crate::arguments::completion;
use crate::context::Context;

#[derive(Args)]
pub(crate) struct Completions {
    /// The shell
    #[arg(value_parser = PossibleValuesParser::new(["bash", "fish", "zsh"]))]
    shell: String,
}

impl Completions {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let shells = Shells::builtins();
        let shell = shells
            .completer(&self.shell)
            .context("this shell has no completions")?;
        let mut script = Vec::new();
        shell.write_registration(
            completion::VARIABLE,
            "hstore",
            "hstore",
            "hstore",
            &mut script,
        )?;
        context.ui.write(&script)
    }
}
