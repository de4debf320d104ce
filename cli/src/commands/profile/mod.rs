//! `hstore profile`.

pub(super) mod changes;
mod env;
mod generations;
mod history;
mod list;

use clap::{Args, Subcommand};
use hstore_diagnostic::{Context as _, Result, diagnostic, ensure};
use hstore_store::profile::{Generation, Profile};

pub(super) use self::generations::announce;
use crate::arguments::ProfileFlag;
use crate::context::{Context, DEFAULT_PROFILE};
use crate::ui::label;

#[derive(Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    flag: ProfileFlag,
}

#[derive(Subcommand)]
enum Action {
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

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let word = self.flag.profile.as_deref();
        let profile = context.profile(word)?;
        // A profile's path and variables are known before it has a package, for a shell's start-up file.
        if profile.name() != DEFAULT_PROFILE
            && !matches!(self.action, Action::Path(_) | Action::Env(_))
        {
            require(&profile)?;
        }
        match self.action {
            Action::List(command) => command.run(context, word.map(|_| profile)),
            Action::History(command) => command.run(context, &profile),
            Action::Diff(command) => command.run(context, &profile),
            Action::Rollback => announce(context, &profile, &profile.rollback()?),
            Action::Switch { number } => announce(context, &profile, &profile.switch(number)?),
            Action::Path(command) => command.run(context, &profile),
            Action::Env(command) => command.run(context, &profile),
            Action::Prune(command) => command.run(context, &profile),
            Action::Delete { name } => generations::delete(context, &context.profile(Some(&name))?),
        }
    }
}

/// Fails unless a profile exists.
fn require(profile: &Profile) -> Result<()> {
    ensure!(
        !profile.numbers()?.is_empty() || profile.current_number()?.is_some(),
        "there is no profile `{}`",
        profile.name(),
        hint = "`hstore profile list` shows them"
    );
    Ok(())
}

/// The current generation of a profile that has to have one.
pub(super) fn current(profile: &Profile) -> Result<Generation> {
    profile.current()?.with_context(|| {
        diagnostic!(
            "the profile `{}` is empty",
            profile.name(),
            hint = "`hstore install{} NAME` adds a package",
            flag_for(profile)
        )
    })
}

/// What a command in a hint needs in order to mean this profile.
pub(super) fn flag_for(profile: &Profile) -> String {
    if profile.name() == DEFAULT_PROFILE {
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
        .map(label)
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
