//! `hstore profile`.

pub(super) mod changes;
mod env;
mod generations;
mod history;
mod list;

use clap::{Args, Subcommand};
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::profile::{DEFAULT_PROFILE, open, require, rollback, switch};

pub(super) use self::generations::announce;
use crate::arguments::ProfileFlag;
use crate::ui::Ui;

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
    /// Make any generation the current one, such as one that `sync --stage` made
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
    /// Whether it deletes generations.
    pub(super) fn deletes(&self) -> bool {
        matches!(self.action, Action::Prune(_) | Action::Delete { .. })
    }

    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let word = self.flag.profile.as_deref();
        let profile = open(session, word)?;
        // A profile's path and variables are known before it has a package, for a shell's start-up file.
        if profile.name() != DEFAULT_PROFILE
            && !matches!(self.action, Action::Path(_) | Action::Env(_))
        {
            require(&profile)?;
        }
        match self.action {
            Action::List(command) => command.run(session, ui, word.map(|_| profile)),
            Action::History(command) => command.run(session, ui, &profile),
            Action::Diff(command) => command.run(session, ui, &profile),
            Action::Rollback => announce(session, ui, &profile, &rollback(session, &profile)?),
            Action::Switch { number } => {
                announce(session, ui, &profile, &switch(session, &profile, number)?)
            }
            Action::Path(command) => command.run(session, ui, &profile),
            Action::Env(command) => command.run(session, ui, &profile),
            Action::Prune(command) => command.run(session, ui, &profile),
            Action::Delete { name } => {
                generations::delete(session, ui, &open(session, Some(&name))?)
            }
        }
    }
}
