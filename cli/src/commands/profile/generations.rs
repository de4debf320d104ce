//! Moving between generations, and deleting them.

use clap::Args;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::profile::{PruneOptions, flag_for, prune, shell, warn_if_collected};
use hstore_ops::words::count;
use hstore_store::profile::{Profile, Switch, changed_variables};
use serde::Serialize;

use super::{changes, env};
use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct Prune {
    /// The generations [default: all but the current one and those staged after it]
    #[arg(value_name = "N", conflicts_with_all = ["keep", "older_than"])]
    numbers: Vec<u64>,
    /// Keep the newest N generations
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// Keep the generations that have been current in the last DAYS days
    #[arg(long, value_name = "DAYS")]
    older_than: Option<u32>,
    /// Delete even the last generation to hold what the note of another home asks for
    #[arg(long)]
    ignore_notes: bool,
    /// Show what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Pruned<'a> {
    dry_run: bool,
    generations: &'a [u64],
}

impl Prune {
    pub(super) fn run(self, session: &Session, ui: &Ui, profile: &Profile) -> Result<()> {
        let options = PruneOptions {
            numbers: self.numbers,
            keep: self.keep,
            older_than: self.older_than,
            ignore_notes: self.ignore_notes,
            dry_run: self.dry_run,
        };
        let pruned = prune(session, profile, &options)?;
        if self.json {
            ui.json(&Pruned {
                dry_run: self.dry_run,
                generations: &pruned,
            })?;
        } else if self.dry_run {
            pruned.iter().try_for_each(|number| ui.line(number))?;
        }
        ui.status(
            if self.dry_run {
                "Would prune"
            } else {
                "Pruned"
            },
            format!(
                "{} of `{}`",
                count(pruned.len(), "generation", "generations"),
                profile.name()
            ),
        );
        if !pruned.is_empty() && !self.dry_run {
            ui.note("`hstore gc` deletes the packages that nothing needs any more");
        }
        Ok(())
    }
}

pub(super) fn delete(session: &Session, ui: &Ui, profile: &Profile) -> Result<()> {
    hstore_ops::profile::delete(session, profile)?;
    ui.status("Deleted", format!("the profile `{}`", profile.name()));
    Ok(())
}

/// Says what a switch changed, and whether a shell that uses the profile has to catch up.
pub(crate) fn announce(
    session: &Session,
    ui: &Ui,
    profile: &Profile,
    switch: &Switch,
) -> Result<()> {
    let (name, number) = (profile.name(), switch.to.number());
    if switch.is_idle() {
        ui.status(
            "Unchanged",
            format!("`{name}` stays at generation {number}"),
        );
    } else {
        for change in changes::between(switch.from.as_ref(), &switch.to)
            .iter()
            .filter(|change| change.is_notable())
        {
            ui.status(change.verb(), change.subject());
        }
        ui.status("Switched", format!("`{name}` to generation {number}"));
    }
    warn_if_collected(session, &switch.to);

    let command = env::how_to_load(&flag_for(profile));
    let loaded = shell::loaded(profile).and_then(|number| profile.generation(number).ok());
    match loaded.as_ref().or(switch.from.as_ref()) {
        Some(old) => {
            let stale = changed_variables(old.environment(), switch.to.environment());
            if !stale.is_empty() {
                let stale = stale.join(", ");
                ui.note(format!(
                    "a shell that uses this profile is out of date in {stale}; run {command} again"
                ));
            }
        }
        None if number == 1 => ui.note(format!("to use this profile, run {command}")),
        None => {}
    }
    Ok(())
}
