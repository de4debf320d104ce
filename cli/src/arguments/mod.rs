//! Reading the command line, and the flags that every command takes.

mod flags;
mod pasted;
mod specs;

use std::{ffi::OsString, path::PathBuf};

use clap::{ArgAction, Args, FromArgMatches, builder::PossibleValuesParser};
use hstore_builder::sandbox::Tier;
use hstore_config::Overrides;

pub(crate) use self::flags::{AccessFlags, BuildFlags, ProfileFlag, SolveFlags, TestFlag};
pub(crate) use self::specs::{parse_queries, parse_specs};
use crate::commands::{Cli, suggest_equivalent};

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
    /// Ignore the repositories and settings of the project that this folder is in
    #[arg(long, global = true)]
    pub(crate) no_project: bool,
    /// Confine builds with this tier, and not the strongest that works
    #[arg(long, global = true, value_name = "TIER", value_parser = tiers())]
    pub(crate) sandbox: Option<String>,
    /// Print only results, warnings and errors
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub(crate) quiet: bool,
    /// Log decisions and the output of builds; twice, also requests, programs and times
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub(crate) verbose: u8,
}

impl GlobalFlags {
    pub(crate) fn overrides(self) -> Overrides {
        Overrides {
            mirrors_only: self.mirrors_only,
            offline: self.offline,
            recipe_files: self.recipes,
            sandbox: self.sandbox,
        }
    }
}

/// Parses the process's arguments, or exits with help or a usage error.
pub(crate) fn parse_process() -> Cli {
    let typed = pasted::mend(std::env::args_os().collect());
    let ours = typed
        .iter()
        .position(|argument| argument == "--")
        .unwrap_or(typed.len());
    if !typed[..ours]
        .iter()
        .any(|argument| as_switch(argument).is_some())
    {
        return parse(&typed).unwrap_or_else(|error| error.exit());
    }
    let mut rewritten = typed.clone();
    for argument in &mut rewritten[..ours] {
        *argument = as_switch(argument).unwrap_or_else(|| argument.clone());
    }
    parse(&rewritten)
        .or_else(|_| parse(&typed))
        .unwrap_or_else(|error| error.exit())
}

fn parse(words: &[OsString]) -> Result<Cli, clap::Error> {
    let mut rest = words.iter().skip(1).filter_map(|word| word.to_str());
    let first = rest.find(|word| !word.starts_with('-'));
    let matches = Cli::definition().try_get_matches_from(words);
    Cli::from_arg_matches_mut(&mut matches.map_err(|error| suggest_equivalent(error, first))?)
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
    let is_verbosity = name.chars().all(|letter| letter == 'v');
    let is_switch =
        name.len() > 1 && name.starts_with(char::is_alphanumeric) && !is_jobs && !is_verbosity;
    is_switch.then(|| format!("~{name}").into())
}
