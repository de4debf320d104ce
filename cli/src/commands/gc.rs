//! `hstore gc`.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use clap::Args;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::gc::{Collected, GcOptions, collect};
use hstore_ops::profile::flag_for;
use hstore_ops::words::{count, label};
use hstore_spec::EntryHash;
use hstore_store::gc::{Garbage, Holder, Holding};
use hstore_store::{Store, disk::user_name};
use serde::Serialize;

use crate::ui::Ui;
use crate::ui::size;

#[derive(Args)]
pub(crate) struct Gc {
    /// List what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// How long other hosts may cache a directory [default: 65 on NFS, 3 on FUSE, else 0]
    #[arg(long, value_name = "SECONDS")]
    wait: Option<u64>,
    /// Delete even what the notes of other homes ask for
    #[arg(long)]
    ignore_notes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Outcome<'a> {
    dry_run: bool,
    size: u64,
    entries: Vec<Gone<'a>>,
    withdrawn: Vec<Gone<'a>>,
    kept: Vec<Kept<'a>>,
    held: Vec<Held<'a>>,
}

#[derive(Serialize)]
struct Held<'a> {
    by: &'static str,
    name: Option<&'a str>,
    entries: usize,
    size: u64,
}

#[derive(Serialize)]
struct Gone<'a> {
    name: &'a str,
    version: &'a str,
    hash: EntryHash,
    path: PathBuf,
    size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<u32>,
}

#[derive(Serialize)]
struct Kept<'a> {
    name: &'a str,
    version: &'a str,
    hash: EntryHash,
    needed_by: Vec<Needer<'a>>,
}

#[derive(Serialize)]
struct Needer<'a> {
    uid: u32,
    user: String,
    home: &'a str,
}

impl Gc {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let options = GcOptions {
            wait: self.wait.map(Duration::from_secs),
            ignore_notes: self.ignore_notes,
            dry_run: self.dry_run,
        };
        let collected = collect(session, &options)?;
        let Collected {
            freed, withdrawn, ..
        } = &collected;
        if self.json {
            ui.json(&outcome(&session.store()?, &collected, self.dry_run))?;
        } else if self.dry_run {
            ui.table(freed.iter().chain(withdrawn).map(|gone| {
                [
                    format!("/{}", gone.id.hash().short()),
                    label(&gone.id),
                    size(gone.size),
                ]
            }))?;
        }
        let verb = if self.dry_run { "Would free" } else { "Freed" };
        ui.status(verb, total(&Vec::from_iter(freed)));
        let mut by_owner: BTreeMap<u32, Vec<&Garbage>> = BTreeMap::new();
        for (owner, gone) in withdrawn
            .iter()
            .filter_map(|gone| Some((gone.left_for?, gone)))
        {
            by_owner.entry(owner).or_default().push(gone);
        }
        for (owner, theirs) in by_owner {
            let verb = if self.dry_run { "Would leave" } else { "Left" };
            ui.status(
                verb,
                format!(
                    "{} for the next `gc` of {}",
                    total(&theirs),
                    user_name(owner)
                ),
            );
        }
        for held in &collected.held {
            let entries = count(held.entries.len(), "entry", "entries");
            let holder = describe(session, &held.holder)?;
            ui.status(
                "Kept",
                format!("{} in {entries} for {holder}", size(held.size)),
            );
        }
        Ok(())
    }
}

/// Who holds some entries, and how to make them let go.
fn describe(session: &Session, holder: &Holder) -> Result<String> {
    Ok(match holder {
        Holder::Profile(name) => {
            let current = session.store()?.profile(name)?.current()?;
            match current
                .as_ref()
                .and_then(|current| current.project.as_ref())
            {
                Some(file) => format!(
                    "the project {} (`hstore profile delete {name}`)",
                    file.display()
                ),
                None => format!("the profile `{name}`"),
            }
        }
        Holder::Pins => "pins (`hstore pin remove --all`)".to_owned(),
        Holder::Generations(name) => {
            let flag = flag_for(&session.store()?.profile(name)?);
            format!("other generations of `{name}` (`hstore profile prune{flag}`)")
        }
        Holder::Tree(path) => format!("the folder {path} (`hstore develop --forget` there)"),
        Holder::Commands => "commands that are running".to_owned(),
        Holder::Spared => "later builds (`hstore config unset keep_build_tools`)".to_owned(),
    })
}

impl<'a> From<&'a Holding> for Held<'a> {
    fn from(holding: &'a Holding) -> Self {
        let (by, name) = match &holding.holder {
            Holder::Profile(name) => ("profile", Some(&**name)),
            Holder::Pins => ("pins", None),
            Holder::Generations(name) => ("generations", Some(&**name)),
            Holder::Tree(path) => ("develop", Some(&**path)),
            Holder::Commands => ("commands", None),
            Holder::Spared => ("keep_build_tools", None),
        };
        Self {
            by,
            name,
            entries: holding.entries.len(),
            size: holding.size,
        }
    }
}

fn total(garbage: &[&Garbage]) -> String {
    let bytes = garbage.iter().map(|gone| gone.size).sum();
    format!(
        "{} in {}",
        size(bytes),
        count(garbage.len(), "entry", "entries")
    )
}

fn outcome<'a>(store: &Store, collected: &'a Collected, dry_run: bool) -> Outcome<'a> {
    let gone = |garbage: &'a Garbage| Gone {
        name: garbage.id.name(),
        version: garbage.id.version(),
        hash: garbage.id.hash(),
        path: store.path_of(&garbage.id),
        size: garbage.size,
        owner: garbage.left_for,
    };
    let kept = collected.kept.iter().map(|kept| Kept {
        name: kept.id.name(),
        version: kept.id.version(),
        hash: kept.id.hash(),
        needed_by: Vec::from_iter(kept.needers.iter().map(|needer| Needer {
            uid: needer.user,
            user: user_name(needer.user),
            home: &needer.home,
        })),
    });
    Outcome {
        dry_run,
        size: collected.freed.iter().map(|garbage| garbage.size).sum(),
        entries: collected.freed.iter().map(gone).collect(),
        withdrawn: collected.withdrawn.iter().map(gone).collect(),
        kept: kept.collect(),
        held: collected.held.iter().map(Held::from).collect(),
    }
}
