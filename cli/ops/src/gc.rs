//! Collecting garbage.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use hstore_builder::build::FailedBuilds;
use hstore_diagnostic::Result;
use hstore_spec::EntryHash;
use hstore_store::gc::{self, Event, Garbage, Holding, Kept};
use hstore_store::{Store, disk};

use crate::{Session, notes, words::label};

/// How to collect.
#[derive(Default)]
pub struct GcOptions {
    /// How long other hosts may cache a directory, if that is not to be judged by the filesystem.
    pub wait: Option<Duration>,
    /// Whether to delete even what other homes' notes ask for.
    pub ignore_notes: bool,
    /// Whether only to choose.
    pub dry_run: bool,
}

/// What a collection came to.
pub struct Collected {
    /// The entries whose space is free.
    pub freed: Vec<Garbage>,
    /// Those that have left the store, and that only their owners can delete.
    pub withdrawn: Vec<Garbage>,
    /// Those that stay for other homes.
    pub kept: Vec<Kept>,
    /// What holds those that stay for this home.
    pub held: Vec<Holding>,
}

/// Deletes the entries that nothing needs, with their logs.
pub fn collect(session: &Session, options: &GcOptions) -> Result<Collected> {
    let store = session.store()?;
    let notes = notes::for_this_home(session).filter(|_| store.exists());
    let noted = match notes.as_ref().map(|notes| gc::kept(&store, notes)) {
        Some(Err(_)) if options.ignore_notes => Vec::new(),
        noted => noted.transpose()?.unwrap_or_default(),
    };
    let rules = gc::Options {
        cache_lifetime: options.wait,
        notes: notes.filter(|_| !options.ignore_notes),
        spared: match session.config.keep_build_tools {
            true => build_tools(&store)?,
            false => HashSet::new(),
        },
    };
    let garbage = if options.dry_run {
        gc::garbage(&store, &rules)?
    } else {
        let garbage = gc::collect(&store, &rules, &|event| report(session, event))?;
        // One that was withdrawn from us may have been built again since.
        for Garbage { id, .. } in garbage
            .iter()
            .filter(|gone| !store.path_of(&gone.id).exists())
        {
            disk::remove_file(session.logs().path(id))?;
        }
        if let Ok(directory) = session.build_directory() {
            FailedBuilds::in_directory(&directory).discard(None)?;
        }
        garbage
    };
    let (overridden, kept): (Vec<_>, Vec<_>) = noted
        .into_iter()
        .partition(|kept| garbage.iter().any(|gone| gone.id == kept.id));
    for Kept { id, needers } in &overridden {
        let needers = notes::describe(session, needers);
        session.warn(format!("{} is still needed by {needers}", label(id)));
    }
    for Kept { id, needers } in &kept {
        session.status(
            "Kept",
            format!("{} for {}", label(id), notes::describe(session, needers)),
        );
    }
    if !kept.is_empty() {
        session.hint("`--ignore-notes` deletes those too");
    }
    let (freed, withdrawn) = garbage
        .into_iter()
        .partition(|gone| gone.left_for.is_none());
    Ok(Collected {
        freed,
        withdrawn,
        kept,
        held: gc::holdings(&store, &rules.spared)?,
    })
}

/// Every entry that one which stays was built with, however indirectly.
fn build_tools(store: &Store) -> Result<HashSet<EntryHash>> {
    let mut builds = HashMap::new();
    for name in store.names()? {
        let summaries = store.summaries(&name)?.into_iter();
        builds.extend(summaries.map(|summary| (summary.build.hash, summary.build)));
    }
    let holdings = gc::holdings(store, &HashSet::new())?.into_iter();
    let mut pending = Vec::from_iter(holdings.flat_map(|holding| holding.entries));
    let mut reached = HashSet::new();
    while let Some(hash) = pending.pop() {
        if let Some(build) = builds.get(&hash).filter(|_| reached.insert(hash)) {
            pending.extend(build.deps.iter().map(|link| link.hash));
        }
    }
    Ok(reached)
}

fn report(session: &Session, event: Event<'_>) {
    match event {
        Event::Waiting(time) => {
            session.status(
                "Waiting",
                format!(
                    "{} s, until other hosts have seen what is to go",
                    time.as_secs()
                ),
            );
        }
        Event::Deleted(Garbage { id, left_for, .. }) => match left_for {
            Some(owner) => session.status(
                "Withdrew",
                format!("{} of {}", label(id), disk::user_name(*owner)),
            ),
            None => session.status("Deleted", label(id)),
        },
        Event::Stuck(error) => {
            let what = error.to_string();
            session.warn(format!(
                "{} ({}); the next `gc` tries again",
                what.lines().next().unwrap_or_default(),
                error.kind()
            ));
        }
    }
}
