//! `hstore completions`.
//!
//! The script calls hstore back for each completion, so it knows the recipes of the day.

use std::{ffi::OsStr, sync::Arc};

use clap::{Args, Command, CommandFactory, builder::PossibleValuesParser};
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate, env::Shells};
use hstore_config::{Config, Overrides};
use hstore_diagnostic::{Context as _, Result};
use hstore_ops::Session;

use super::Cli;
use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct Completions {
    /// The shell
    #[arg(value_parser = PossibleValuesParser::new(["bash", "fish", "zsh"]))]
    shell: String,
}

impl Completions {
    pub(super) fn run(self, _session: &Session, ui: &Ui) -> Result<()> {
        let shells = Shells::builtins();
        let shell = shells
            .completer(&self.shell)
            .context("this shell has no completions")?;
        let mut script = Vec::new();
        shell.write_registration(VARIABLE, "hstore", "hstore", "hstore", &mut script)?;
        ui.write(&script)
    }
}

/// A completion script sets this to its shell's name when it calls back.
const VARIABLE: &str = "HSTORE_COMPLETE";

/// If a completion script is the caller, answers it and exits.
pub(crate) fn complete_for_shell() {
    CompleteEnv::with_factory(|| with_package_names(Cli::command()))
        .var(VARIABLE)
        .complete();
}

fn with_package_names(command: Command) -> Command {
    command
        .mut_subcommands(with_package_names)
        .mut_args(|argument| {
            let takes_package = argument
                .get_value_names()
                .is_some_and(|names| matches!(names[0].as_str(), "SPEC" | "PACKAGE"));
            if argument.is_positional() && takes_package {
                argument.add(ArgValueCompleter::new(package_names))
            } else {
                argument
            }
        })
}

/// The shell is in the middle of a line, so a failure offers nothing and says nothing.
fn package_names(typed: &OsStr) -> Vec<CompletionCandidate> {
    let typed = typed.to_string_lossy();
    let (sigil, start) = typed.split_at(typed.rfind(['^', '%']).map_or(0, |sigil| sigil + 1));
    let silent = Arc::new(Ui::new(true, false));
    let names = Config::load(Overrides::default())
        .and_then(|config| Ok(Session::new(config, silent).recipes()?.names()?))
        .unwrap_or_default();
    let names = names.iter().filter(|name| name.starts_with(start));
    names
        .map(|name| CompletionCandidate::new(format!("{sigil}{name}")))
        .collect()
}
