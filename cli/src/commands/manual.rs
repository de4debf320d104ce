//! `hstore manual`: the manual pages and the command reference, from the commands' own help.

use std::path::PathBuf;

use clap::Args;

use hstore_diagnostic::Result;
use hstore_ops::Session;

use super::Cli;
use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct Manual {
    /// Write a manual page for each command into this directory, and print nothing
    #[arg(long, value_name = "DIR")]
    pages: Option<PathBuf>,
}

impl Manual {
    pub(super) fn run(self, _session: &Session, ui: &Ui) -> Result<()> {
        let mut command = Cli::definition().disable_help_subcommand(true);
        if let Some(directory) = self.pages {
            hstore_store::disk::create_dir_all(&directory)?;
            return Ok(clap_mangen::generate_to(command, directory)?);
        }
        command.build();
        ui.line("# Commands\n\n`hstore manual` prints this page.")?;
        describe(ui, command)
    }
}

/// Prints the help of `command` and of all beneath it. Global flags stand only at the top.
fn describe(ui: &Ui, mut command: clap::Command) -> Result<()> {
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
    ui.line(format_args!(
        "\n## {name}\n\n```text\n{}\n```",
        lines.join("\n")
    ))?;
    let mut shown = command
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    shown.try_for_each(|command| describe(ui, command.clone()))
}
