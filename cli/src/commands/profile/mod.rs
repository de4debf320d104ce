//! Profiles, and running what is installed.

mod changes;
mod env;
mod generations;
mod history;
mod install;
mod list;
mod resolve;
mod run;

use anyhow::{Context as _, Result};
use clap::{Args, Subcommand};
use hstore_store::profile::{Generation, Profile};

use crate::context::Context;

const DEFAULT: &str = "default";

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Add packages to a profile, or replace them by other builds
    Install(install::Install),
    /// Take packages out of a profile
    #[command(alias = "uninstall")]
    Remove(install::Remove),
    /// Move a profile's packages to the newest versions that their requests allow
    Upgrade(install::Upgrade),
    /// Look at a profile's generations, and move between them
    Profile {
        #[command(subcommand)]
        command: ProfileCommand,
        #[command(flatten)]
        profile: ProfileFlag,
    },
    /// Run a command with packages in its environment, without installing them
    Run(run::Run),
    /// Start a shell with packages in its environment, without installing them
    Shell(run::Shell),
}

#[derive(Subcommand)]
pub(crate) enum ProfileCommand {
    /// List the profiles and their packages
    List(list::List),
    /// List the generations, and what each changed
    History(history::History),
    /// Show what differs between two generations
    Diff(history::Diff),
    /// Go back to the generation that the current one was made from
    Rollback,
    /// Make any generation the current one
    Switch {
        /// Its number
        #[arg(value_name = "N")]
        number: u64,
    },
    /// Print the path that always leads to the current generation
    Path(list::Path),
    /// Print shell code that puts the profile to use
    Env(env::Env),
    /// Delete old generations, so that `gc` can collect their packages
    Prune(generations::Prune),
    /// Delete a profile with all of its generations
    Delete {
        /// Its name, or a project's file or folder
        name: String,
    },
}

#[derive(Args, Clone, Default)]
pub(crate) struct ProfileFlag {
    /// The profile, or a project's file or folder [default: default]
    #[arg(short, long = "profile", value_name = "NAME", global = true)]
    profile: Option<String>,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Install(command) => command.run(context),
            Self::Remove(command) => command.run(context),
            Self::Upgrade(command) => command.run(context),
            Self::Profile { command, profile } => command.run(context, &profile),
            Self::Run(command) => command.run(context),
            Self::Shell(command) => command.run(context),
        }
    }
}

impl ProfileCommand {
    fn run(self, context: &Context, flag: &ProfileFlag) -> Result<()> {
        let profile = flag.open(context)?;
        match self {
            Self::List(command) => command.run(context, flag.profile.as_ref().map(|_| profile)),
            Self::History(command) => command.run(context, &profile),
            Self::Diff(command) => command.run(context, &profile),
            Self::Rollback => generations::announce(context, &profile, &profile.rollback()?),
            Self::Switch { number } => {
                generations::announce(context, &profile, &profile.switch(number)?)
            }
            Self::Path(command) => command.run(context, &profile),
            Self::Env(command) => command.run(context, &profile),
            Self::Prune(command) => command.run(context, &profile),
            Self::Delete { name } => generations::delete(context, &context.profile(&name)?),
        }
    }
}

impl ProfileFlag {
    fn open(&self, context: &Context) -> Result<Profile> {
        context.profile(self.profile.as_deref().unwrap_or(DEFAULT))
    }
}

impl Context {
    /// The profile that a word on the command line names.
    fn profile(&self, word: &str) -> Result<Profile> {
        let is_path = word.contains('/')
            || word.ends_with(".toml")
            || word.ends_with(".yaml")
            || word.ends_with('.');
        let name = if is_path {
            self.project_profile(word.as_ref())?
        } else {
            word.to_owned()
        };
        Ok(self.store()?.profile(&name)?)
    }
}

/// The current generation of a profile that has to have one.
fn current(profile: &Profile) -> Result<Generation> {
    profile.current()?.with_context(|| {
        format!(
            "the profile `{}` is empty\nhint: `hstore install{} NAME` adds a package",
            profile.name(),
            flag_for(profile)
        )
    })
}

/// What a command in a hint needs in order to mean this profile.
fn flag_for(profile: &Profile) -> String {
    if profile.name() == DEFAULT {
        String::new()
    } else {
        format!(" -p {}", profile.name())
    }
}

/// Warns if a store that a generation uses in place has collected what it needs.
fn warn_if_collected(context: &Context, generation: &Generation) {
    let gone: Vec<_> = generation
        .collected_upstream()
        .into_iter()
        .map(changes::label)
        .collect();
    if !gone.is_empty() {
        context.ui.warn(format!(
            "the store that you use in place no longer has {}",
            gone.join(", ")
        ));
        context
            .ui
            .hint("`hstore verify --repair` downloads or builds what is missing");
    }
}
