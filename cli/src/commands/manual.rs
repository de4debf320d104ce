//! `hstore manual`: the manual pages and the command reference, from the commands' own help.

use std::path::PathBuf;

use clap::{Args, CommandFactory};

use hstore_diagnostic::Result;

use crate::arguments::Cli;
use crate::context::Context;

#[derive(Args)]
pub(crate) struct Manual {
    /// Write a manual page for each command into this directory, and print nothing
    #[arg(long, value_name = "DIR")]
    pages: Option<PathBuf>,
}

impl Manual {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let mut command = Cli::command().disable_help_subcommand(true);
        if let Some(directory) = self.pages {
            hstore_store::disk::create_dir_all(&directory)?;
            return Ok(clap_mangen::generate_to(command, directory)?);
        }
        command.build();
        context
            .ui
            .line("# Commands\n\n`hstore manual` prints this page.")?;
        describe(context, command)
    }
}

/// Prints the help of `command` and of all beneath it. Global flags stand only at the top.
fn describe(context: &Context, mut command: clap::Command) -> Result<()> {
    let name = command.get_bin_name().unwrap_or("hstore").to_owned();
    let help = command.render_long_help().to_string();
    let own = if name == "hstore" {
        Some(help.as_str())
    } else {
        help.split("\nGlobal options:").next()
    };
    let lines: Vec<_> = own
        .unwrap_or_default()
        .trim_end()
        .lines()
        .map(str::trim_end)
        .collect();
    context.ui.line(format_args!(
        "\n## {name}\n\n```text\n{}\n```",
        lines.join("\n")
    ))?;
    let mut shown = command
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    shown.try_for_each(|command| describe(context, command.clone()))
}
