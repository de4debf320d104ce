//! Collecting the entries that nothing needs, while other processes go on using the store.
//!
//! A user publishes a root, and then checks that its entry is valid. A collection retires the
//! entry's link, and then reads the roots again. Whichever order these steps fall in, one of the
//! two sees what the other did. A collection creates nothing, so it works on a full disk.
//!
//! In a home that several users write, anybody can move an entry out of the store, but only its
//! owner can delete its files. It then waits in the root for that owner's next collection.

mod holdings;
mod leftovers;
mod notes;
mod references;
mod roots;
mod trees;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;
use std::{io, thread};

use hstore_spec::EntryHash;

use crate::disk::{self, Owner, fault};
use crate::entry::{Area, Withdrawn};
use crate::format::{EntryId, METADATA_DIRECTORY};
use crate::{Error, Result, Store};
pub use holdings::{Holding, holdings};
pub use notes::{Needer, Needs, Notes};
use references::ReferenceGraph;
pub use roots::Holder;
pub use trees::TreeRoot;

/// An entry that nothing needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Garbage {
    /// The entry.
    pub id: EntryId,
    /// The bytes in its files.
    pub size: u64,
    /// The user whose next collection frees those bytes, if we cannot.
    pub left_for: Option<u32>,
}

/// An entry that stays only because other homes need it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Kept {
    /// The entry.
    pub id: EntryId,
    /// Who needs it.
    pub needers: Vec<Needer>,
}

/// What a collection reports as it goes.
#[derive(Debug)]
pub enum Event<'a> {
    /// It waits this long, so that what other hosts have done is sure to be seen.
    Waiting(Duration),
    /// An entry is gone from the store.
    Deleted(&'a Garbage),
    /// Something that is no longer part of the store could not be removed, and is left for later.
    Stuck(&'a io::Error),
}

/// How to collect.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// How long other hosts may act on what they have cached. By default, as the filesystem suggests.
    pub cache_lifetime: Option<Duration>,
    /// The notes of other homes, if what they need is to be kept.
    pub notes: Option<Notes>,
    /// Further entries to keep, with what they refer to.
    pub spared: HashSet<EntryHash>,
}

/// What a collection would delete now, dependents first. It changes nothing.
pub fn garbage(store: &Store, options: &Options) -> Result<Vec<Garbage>> {
    let withdrawn = leftovers::withdrawn_from_us(store)?.into_iter();
    let mut garbage: Vec<_> = withdrawn.filter_map(|(_, garbage)| garbage).collect();
    garbage.extend(unneeded(store, options)?);
    Ok(garbage)
}

/// The entries that only these notes keep from collection.
pub fn kept(store: &Store, notes: &Notes) -> Result<Vec<Kept>> {
    let mut references = ReferenceGraph::new(store);
    references.read_valid()?;
    let live = references.closure(roots::read(store, None)?)?;
    let noted = notes.read(store)?.into_iter();
    let mut kept: Vec<_> = noted
        .filter(|(hash, _)| !live.contains(hash))
        .filter_map(|(hash, needers)| {
            let id = references.id(hash)?.clone();
            Some(Kept { id, needers })
        })
        .collect();
    kept.sort_by(|one, other| one.id.cmp(&other.id));
    Ok(kept)
}

fn unneeded(store: &Store, options: &Options) -> Result<Vec<Garbage>> {
    let mut references = ReferenceGraph::new(store);
    let valid = references.read_valid()?;
    let roots = roots::read(store, options.notes.as_ref())?;
    let live = references.closure(roots.union(&options.spared).copied())?;
    Ok(references.dependents_first(valid.into_iter().filter(|hash| !live.contains(hash))))
}

/// Deletes what no pin, generation, note or running command needs, and returns what that was.
pub fn collect(
    store: &Store,
    options: &Options,
    report: &(dyn Fn(Event<'_>) + Sync),
) -> Result<Vec<Garbage>> {
    let mut deleted = Vec::new();
    if !store.exists() {
        leftovers::remove_half_written(store, report)?;
        return Ok(deleted);
    }
    deleted.extend(leftovers::free_withdrawn(store, report)?);
    loop {
        leftovers::sweep(store, report)?;
        let mut round = Round {
            store,
            owner: Owner::fresh(),
            report,
            was_cut_short: false,
        };
        let outcome = round.run(options);
        // Whatever went wrong, nothing stays retired. The next collection does this after a kill.
        let restored = round.restore_rest();
        let more = outcome?;
        restored?;
        let is_done = more.is_empty() || !round.was_cut_short;
        deleted.extend(more);
        if is_done {
            return Ok(deleted);
        }
    }
}

/// One pass of a collection. A full disk may leave room to retire only some entries at a time.
struct Round<'a> {
    store: &'a Store,
    owner: Owner,
    report: &'a (dyn Fn(Event<'_>) + Sync),
    was_cut_short: bool,
}

impl Round<'_> {
    fn run(&mut self, options: &Options) -> Result<Vec<Garbage>> {
        let garbage = unneeded(self.store, options)?;
        fault::checkpoint("gc-marked")?;
        let retired = self.retire(garbage)?;
        if retired.is_empty() {
            return Ok(retired);
        }
        let wait = options
            .cache_lifetime
            .unwrap_or_else(|| disk::cache_lifetime(self.store.root()));
        if !wait.is_zero() {
            (self.report)(Event::Waiting(wait));
            thread::sleep(wait);
        }
        fault::checkpoint("gc-retired")?;
        let mut references = ReferenceGraph::new(self.store);
        let mut needed = self.still_needed(&mut references, &retired, options)?;
        fault::checkpoint("gc-checked")?;

        let (mut deleted, mut trash) = (Vec::new(), Vec::new());
        for garbage in retired {
            if needed.contains(&garbage.id.hash()) {
                continue;
            }
            if self.doom(&garbage.id, &mut trash)? {
                (self.report)(Event::Deleted(&garbage));
                deleted.push(garbage);
            } else {
                needed.extend(references.closure([garbage.id.hash()])?);
            }
        }
        self.restore_rest()?;
        disk::flush(self.store.root())?;
        trash
            .iter()
            .for_each(|path| leftovers::remove(path, self.report));
        for name in deleted
            .iter()
            .map(|garbage| garbage.id.name())
            .collect::<HashSet<_>>()
        {
            disk::remove_empty_dir(self.store.area(Area::Valid).join(name))?;
            unless_full(self.store.rewrite_summaries(name))?;
        }
        Ok(deleted)
    }

    /// Withdraws the links of entries, dependents first, and returns those that this round withdrew.
    fn retire(&mut self, garbage: Vec<Garbage>) -> Result<Vec<Garbage>> {
        disk::create_public_dir_all(self.store.area(Area::Retired))?;
        let mut retired = Vec::new();
        for garbage in garbage {
            let valid = self.store.valid_link(garbage.id.name(), garbage.id.hash());
            match disk::rename(valid, self.link(Area::Retired, &garbage.id)) {
                Ok(()) => retired.push(garbage),
                Err(error) if disk::is_missing(&error) => {}
                Err(error) if disk::is_full(&error) && !retired.is_empty() => {
                    self.was_cut_short = true;
                    break;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(retired)
    }

    /// The closure of the roots, and of every entry that this round has not itself retired.
    fn still_needed(
        &self,
        references: &mut ReferenceGraph<'_>,
        retired: &[Garbage],
        options: &Options,
    ) -> Result<HashSet<EntryHash>> {
        let mut needed = roots::read(self.store, options.notes.as_ref())?;
        // Another collection's links move both ways, so look on both sides of the valid ones.
        needed.extend(references.read_retired(&self.owner)?);
        needed.extend(references.read_valid()?);
        needed.extend(references.read_retired(&self.owner)?);
        references.read_entries(retired.iter().map(|garbage| garbage.id.clone()).collect())?;
        references.closure(needed)
    }

    /// Takes an entry out of the store, unless somebody has put its link back.
    fn doom(&self, id: &EntryId, trash: &mut Vec<PathBuf>) -> Result<bool> {
        let (retired, doomed) = (self.link(Area::Retired, id), self.link(Area::Doomed, id));
        disk::create_public_dir_all(self.store.area(Area::Doomed))?;
        // The link's time tells other hosts how long it has been doomed.
        let won = disk::touch(&retired).and_then(|()| disk::rename(&retired, &doomed));
        if disk::optional(won)?.is_none() {
            return Ok(false);
        }
        fault::checkpoint("gc-doomed")?;
        let path = self.store.path_of(id);
        match self.store.move_to_trash(&path) {
            Ok(moved) => trash.extend(moved.filter(|path| disk::other_owner(path).is_none())),
            // There is no room even for a name. Removing its record makes the entry invalid too.
            Err(error) if disk::is_full(&error) => {
                disk::set_mode(&path, 0o700)?;
                disk::remove_tree(path.join(METADATA_DIRECTORY))?;
                disk::remove_tree(&path)?;
            }
            Err(error) => return Err(error.into()),
        }
        leftovers::remove(&self.store.signatures_dir(id.hash()), self.report);
        leftovers::remove(&self.store.label_file(id.hash()), self.report);
        disk::remove_file(doomed)?;
        Ok(true)
    }

    fn restore_rest(&self) -> Result<()> {
        let is_ours = |link: &Withdrawn| Ok(link.owner == self.owner);
        leftovers::restore_links(self.store, is_ours)
    }

    fn link(&self, area: Area, id: &EntryId) -> PathBuf {
        self.store.withdrawn_link(area, id, &self.owner)
    }
}

/// Passes over a step that needs space, and that a collection can do without.
fn unless_full(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(Error::Io(error)) if disk::is_full(&error) => Ok(()),
        other => other,
    }
}
