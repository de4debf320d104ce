//! `hstore completions`.
//!
//! The script calls hstore back for each completion, so it knows the recipes of the day.

use std::{ffi::OsStr, sync::Arc};

use clap::{Args, Command, CommandFactory, builder::PossibleValuesParser};
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate, env::Shells};
use hstore_config::{Config, Overrides};
use hstore_diagnostic::{Context as _, Result};
use hstore_ops::Session;
use hstore_ops::complete::{Names, complete};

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
    CompleteEnv::with_factory(|| with_specs(Cli::command(), ""))
        .var(VARIABLE)
        .complete();
}

fn with_specs(command: Command, parent: &str) -> Command {
    let name = command.get_name().to_owned();
    let names = match (parent, name.as_str()) {
        ("pin", "remove") => Names::Pinned,
        ("pin", _) | (_, "list") => Names::Installed,
        (_, "remove" | "upgrade") => Names::Profile(None),
        (_, "drop") => Names::Project,
        _ => Names::Recipes,
    };
    command
        .mut_subcommands(|inner| with_specs(inner, &name))
        .mut_args(|argument| match argument.get_value_names() {
            Some([name, ..]) if name == "PACKAGE" || name == "SPEC" && argument.is_positional() => {
                argument.add(ArgValueCompleter::new(move |typed: &OsStr| {
                    candidates(names, typed)
                }))
            }
            _ => argument,
        })
}

/// The shell is in the middle of a line, so a failure offers nothing and says nothing.
fn candidates(names: Names<'_>, typed: &OsStr) -> Vec<CompletionCandidate> {
    // The script passes `--` and then the line's words. Only fish cuts those off at the cursor.
    let words = std::env::args_os().skip(2);
    let words = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
    let cursor = std::env::var("_CLAP_COMPLETE_INDEX")
        .ok()
        .and_then(|index| index.parse().ok());
    let earlier = words
        .get(2..cursor.unwrap_or(words.len().saturating_sub(1)))
        .unwrap_or_default();
    let flag = words
        .windows(2)
        .find(|pair| matches!(&*pair[0], "-p" | "--profile"));
    let names = match names {
        Names::Profile(_) => Names::Profile(flag.map(|pair| &*pair[1])),
        other => other,
    };
    let silent = Arc::new(Ui::new(true, false));
    let found = Config::load(Overrides::default()).and_then(|config| {
        complete(
            &Session::new(config, silent),
            names,
            earlier,
            &typed.to_string_lossy(),
        )
    });
    found
        .into_iter()
        .flatten()
        .map(CompletionCandidate::new)
        .collect()
}
