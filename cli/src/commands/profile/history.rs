//! `hstore profile history` and `diff`.

use std::path::Path;

use clap::Args;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::profile::current;
use hstore_store::profile::{Generation, Profile};
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

use super::changes::{self, Change, Comparison};
use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct History {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub(crate) struct Diff {
    /// The earlier generation [default: the one that a rollback leads to]
    from: Option<u64>,
    /// The later generation [default: the current one]
    to: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    number: u64,
    current: bool,
    /// Whether it was staged, and has never been current.
    staged: bool,
    parent: Option<u64>,
    created: String,
    command: &'a str,
    path: &'a Path,
    /// From the generation that a rollback leads to.
    changes: Vec<Change>,
}

impl History {
    pub(super) fn run(self, session: &Session, ui: &Ui, profile: &Profile) -> Result<()> {
        let current = profile.current_number()?;
        let mut generations = Vec::new();
        for number in profile.numbers()? {
            match profile.generation(number) {
                Ok(generation) => generations.push(generation),
                Err(hstore_store::Error::NoGeneration { .. }) => {}
                Err(error) => ui.error(&error.into()),
            }
        }
        let mut listed = Vec::new();
        for generation in &generations {
            let staged = profile.is_staged(generation.number())?;
            listed.push(describe(generation, &generations, current, staged));
        }
        if self.json {
            return ui.json(&listed);
        }
        let all = listed.iter_mut().flat_map(|listed| &mut listed.changes);
        changes::show_toolchains(&session.store()?, all)?;
        for (listed, generation) in listed.iter().zip(&generations) {
            let time = time_of(generation)
                .to_zoned_datetime(TimeZone::system())
                .strftime("%Y-%m-%d %H:%M")
                .to_string();
            let mark = if listed.current { '*' } else { ' ' };
            let staged = if listed.staged { " (staged)" } else { "" };
            ui.line(format!(
                "{mark} {}  {time}  {}{staged}",
                listed.number, listed.command
            ))?;
            for change in listed.changes.iter().filter(|change| change.is_root()) {
                ui.line(format!("      {change}"))?;
            }
        }
        Ok(())
    }
}

fn describe<'a>(
    generation: &'a Generation,
    all: &[Generation],
    current: Option<u64>,
    staged: bool,
) -> Listed<'a> {
    let earlier = all
        .iter()
        .rfind(|other| Some(other.number()) <= generation.parent);
    Listed {
        number: generation.number(),
        current: Some(generation.number()) == current,
        staged,
        parent: generation.parent,
        created: time_of(generation).to_string(),
        command: &generation.command,
        path: generation.path(),
        changes: changes::between(earlier, generation),
    }
}

fn time_of(generation: &Generation) -> Timestamp {
    Timestamp::from_second(generation.created).unwrap_or_default()
}

impl Diff {
    pub(super) fn run(self, session: &Session, ui: &Ui, profile: &Profile) -> Result<()> {
        let to = match self.to {
            Some(number) => profile.generation(number)?,
            None => current(profile)?,
        };
        let from = match self.from {
            Some(number) => Some(number),
            None => profile.predecessor(to.number())?,
        };
        let from = from.map(|number| profile.generation(number)).transpose()?;
        let mut comparison = Comparison::new(from.as_ref(), &to);
        changes::show_toolchains(&session.store()?, comparison.changes.iter_mut())?;
        comparison.print(ui, self.json)
    }
}
