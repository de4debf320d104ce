//! The command line's top level, and the flags that every command takes.

pub(crate) mod completion;
mod flags;
mod pasted;
mod specs;

use std::{ffi::OsString, path::PathBuf};

use clap::{Args, Parser, builder::PossibleValuesParser};
use hstore_builder::sandbox::Tier;

pub(crate) use self::flags::{BuildFlags, Executor, ProfileFlag, SolveFlags};
pub(crate) use self::specs::{parse_queries, parse_specs};
use crate::commands::Command;

/// Spack's recipes, Nix's guarantees, no root and no daemon.
#[derive(Parser)]
#[command(name = "hstore", version, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: GlobalFlags,
}

/// Flags that decide how the store, recipes, sources and sandbox are opened.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Global options")]
pub(crate) struct GlobalFlags {
    /// Use this one recipe, above all repositories
    #[arg(long = "recipe", global = true, value_name = "FILE")]
    pub(crate) recipes: Vec<PathBuf>,
    /// Never contact a recipe's URL, and choose only versions whose source is at hand
    #[arg(long, global = true)]
    pub(crate) mirrors_only: bool,
    /// Like --mirrors-only, with no network at all
    #[arg(long, global = true)]
    pub(crate) offline: bool,
    /// Confine builds with this tier, and not the strongest that works
    #[arg(long, global = true, value_name = "TIER", value_parser = tiers())]
    pub(crate) sandbox: Option<String>,
    /// Print only results, warnings and errors
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub(crate) quiet: bool,
    /// Print more about what is being done
    #[arg(short, long, global = true)]
    pub(crate) verbose: bool,
}

impl Cli {
    /// Parses the process's arguments, or exits with help or a usage error.
    pub(crate) fn from_process() -> Self {
        let typed = pasted::mend(std::env::args_os().collect());
        let ours = typed
            .iter()
            .position(|argument| argument == "--")
            .unwrap_or(typed.len());
        if !typed[..ours]
            .iter()
            .any(|argument| as_switch(argument).is_some())
        {
            return Self::parse_from(typed);
        }
        let mut rewritten = typed.clone();
        for argument in &mut rewritten[..ours] {
            *argument = as_switch(argument).unwrap_or_else(|| argument.clone());
        }
        Self::try_parse_from(rewritten).unwrap_or_else(|_| Self::parse_from(typed))
    }
}

fn tiers() -> PossibleValuesParser {
    PossibleValuesParser::new(["auto"].into_iter().chain(Tier::ALL.map(Tier::name)))
}

/// Turns `-hydra` into `~hydra`, which means the same in a spec and cannot be taken for `-h`.
fn as_switch(argument: &OsString) -> Option<OsString> {
    let name = argument.to_str()?.strip_prefix('-')?;
    let is_jobs = name
        .strip_prefix('j')
        .is_some_and(|count| count.parse::<u32>().is_ok());
    let is_switch = name.len() > 1 && name.starts_with(char::is_alphanumeric) && !is_jobs;
    is_switch.then(|| format!("~{name}").into())
}
