//! Answering a shell that asks what can be typed next.

use std::ffi::OsStr;

use clap::{Command, CommandFactory};
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate};

use super::{Cli, GlobalFlags};
use crate::context::Context;
use crate::ui::Ui;

/// A completion script sets this to its shell's name when it calls back.
pub(crate) const VARIABLE: &str = "HSTORE_COMPLETE";

/// If a completion script is the caller, answers it and exits.
pub(crate) fn intercept() {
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
    let context = Context::new(GlobalFlags::default(), Ui::new(true, false));
    let names = context
        .and_then(|context| Ok(context.recipes()?.names()?))
        .unwrap_or_default();
    let names = names.iter().filter(|name| name.starts_with(start));
    names
        .map(|name| CompletionCandidate::new(format!("{sigil}{name}")))
        .collect()
}
