//! Moving between generations, and deleting them.

use clap::Args;
use hstore_diagnostic::{Result, ensure};
use hstore_store::profile::{Profile, Switch, changed_variables};
use serde::Serialize;

use super::{changes, env, flag_for, require, warn_if_collected};
use crate::context::Context;
use crate::ui::count;

const DAY: i64 = 24 * 60 * 60;

#[derive(Args)]
pub(crate) struct Prune {
    /// The generations [default: all but the current one]
    #[arg(value_name = "N", conflicts_with_all = ["keep", "older_than"])]
    numbers: Vec<u64>,
    /// Keep the newest N generations
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// Keep the generations of the last DAYS days
    #[arg(long, value_name = "DAYS")]
    older_than: Option<u32>,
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
    pub(super) fn run(self, context: &Context, profile: &Profile) -> Result<()> {
        let chosen = self.choose(profile)?;
        let pruned = if self.dry_run || chosen.is_empty() {
            chosen
        } else {
            profile.prune(&chosen)?
        };
        if self.json {
            context.ui.json(&Pruned {
                dry_run: self.dry_run,
                generations: &pruned,
            })?;
        } else if self.dry_run {
            pruned
                .iter()
                .try_for_each(|number| context.ui.line(number))?;
        }
        context.ui.status(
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
            context
                .ui
                .note("`hstore gc` deletes the packages that nothing needs any more");
        }
        Ok(())
    }

    fn choose(&self, profile: &Profile) -> Result<Vec<u64>> {
        let (mut numbers, current) = (profile.numbers()?, profile.current_number()?);
        for &number in &self.numbers {
            ensure!(
                Some(number) != current,
                "generation {number} is the current one",
                hint = "switch to another first"
            );
            if !numbers.contains(&number) {
                profile.generation(number)?;
            }
        }
        numbers.truncate(numbers.len().saturating_sub(self.keep.unwrap_or(0)));
        let limit = self
            .older_than
            .map(|days| jiff::Timestamp::now().as_second() - i64::from(days) * DAY);
        let is_old = |number| {
            limit.is_none_or(|limit| {
                profile
                    .generation(number)
                    .is_ok_and(|old| old.created < limit)
            })
        };
        let is_named = |number| self.numbers.is_empty() || self.numbers.contains(&number);
        numbers.retain(|&number| Some(number) != current && is_named(number) && is_old(number));
        Ok(numbers)
    }
}

pub(super) fn delete(context: &Context, profile: &Profile) -> Result<()> {
    require(profile)?;
    profile.delete()?;
    context
        .ui
        .status("Deleted", format!("the profile `{}`", profile.name()));
    Ok(())
}

/// Says what a switch changed, and whether a shell that uses the profile has to catch up.
pub(crate) fn announce(context: &Context, profile: &Profile, switch: &Switch) -> Result<()> {
    let (name, number) = (profile.name(), switch.to.number());
    if switch.is_idle() {
        context.ui.status(
            "Unchanged",
            format!("`{name}` stays at generation {number}"),
        );
    } else {
        for change in changes::between(switch.from.as_ref(), &switch.to)
            .iter()
            .filter(|change| change.is_notable())
        {
            context.ui.status(change.verb(), change.subject());
        }
        context
            .ui
            .status("Switched", format!("`{name}` to generation {number}"));
    }
    warn_if_collected(context, &switch.to);

    let command = env::how_to_load(&flag_for(profile));
    let loaded = env::loaded(profile).and_then(|number| profile.generation(number).ok());
    match loaded.as_ref().or(switch.from.as_ref()) {
        Some(old) => {
            let stale = changed_variables(old.environment(), switch.to.environment());
            if !stale.is_empty() {
                let stale = stale.join(", ");
                context.ui.note(format!(
                    "a shell that uses this profile is out of date in {stale}; run {command} again"
                ));
            }
        }
        None if number == 1 => context
            .ui
            .note(format!("to use this profile, run {command}")),
        None => {}
    }
    Ok(())
}
