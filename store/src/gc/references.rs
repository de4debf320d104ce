//! The references between entries, read without keeping whole records in memory.

use std::collections::{HashMap, HashSet};

use hstore_spec::EntryHash;
use serde::Deserialize;

use super::Garbage;
use crate::disk::{self, Owner};
use crate::entry::{Area, linked_id, means_closed, read_many};
use crate::format::{EntryId, FormatError, RECORD_PATH, Record, parse_versioned};
use crate::{Error, Result, Store};

/// The part of a record that a collection needs.
#[derive(Deserialize)]
struct Summary {
    format: u32,
    references: Vec<EntryId>,
    size: u64,
}

enum State {
    Sound(Summary),
    /// Its directory is there, but what it refers to is unknown.
    Damaged,
    /// The same, because its owner has closed it to us by hand, and so left no label.
    Closed,
    Missing,
}

pub(super) struct ReferenceGraph<'a> {
    store: &'a Store,
    entries: HashMap<EntryHash, (EntryId, State)>,
}

impl<'a> ReferenceGraph<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self {
            store,
            entries: HashMap::new(),
        }
    }

    /// Reads every valid entry, and returns their hashes.
    pub(super) fn read_valid(&mut self) -> Result<Vec<EntryHash>> {
        let links = self.store.valid_links()?;
        let ids = read_many(&links, |(name, hash)| {
            linked_id(name, &self.store.valid_link(name, *hash))
        })?;
        self.read_entries(ids.into_iter().flatten().collect())?;
        // A pinned entry that has lost its link still needs its references.
        self.read_entries(self.store.pins()?)?;
        Ok(links.into_iter().map(|(_, hash)| hash).collect())
    }

    /// The same for the entries that collections other than `ours` have retired.
    pub(super) fn read_retired(&mut self, ours: &Owner) -> Result<Vec<EntryHash>> {
        let mut links = self.store.withdrawn(Area::Retired)?;
        links.retain(|link| link.owner != *ours);
        let ids = read_many(&links, |link| linked_id(&link.name, &link.path))?;
        self.read_entries(ids.into_iter().flatten().collect())?;
        Ok(links.iter().map(|link| link.hash).collect())
    }

    pub(super) fn read_entries(&mut self, mut ids: Vec<EntryId>) -> Result<()> {
        ids.retain(|id| !self.entries.contains_key(&id.hash()));
        let states = read_many(&ids, |id| self.read_entry(id))?;
        self.entries.extend(
            ids.into_iter()
                .zip(states)
                .map(|(id, state)| (id.hash(), (id, state))),
        );
        Ok(())
    }

    fn read_entry(&self, id: &EntryId) -> Result<State> {
        let prefix = self.store.path_of(id);
        let path = prefix.join(RECORD_PATH);
        let read = match fs_err::read(&path) {
            Err(error) if means_closed(&error, &prefix) => return Ok(self.read_label(id)),
            read => read,
        };
        let Some(bytes) = disk::optional(read)? else {
            return Ok(if disk::exists(&prefix)? && !path.exists() {
                State::Damaged
            } else {
                State::Missing
            });
        };
        match parse_versioned(&bytes, Record::FORMAT, |summary: &Summary| summary.format) {
            Ok(summary) => Ok(State::Sound(summary)),
            Err(FormatError::Damaged(_)) => Ok(State::Damaged),
            Err(source) => Err(Error::Format { path, source }),
        }
    }

    fn read_label(&self, id: &EntryId) -> State {
        self.store.label(id.hash()).map_or(State::Closed, |label| {
            State::Sound(Summary {
                format: Record::FORMAT,
                references: label.references,
                size: label.size,
            })
        })
    }

    /// The entry with this hash, if it has been read.
    pub(super) fn id(&self, hash: EntryHash) -> Option<&EntryId> {
        self.entries.get(&hash).map(|(id, _)| id)
    }

    /// The bytes in its files, as far as they are known.
    pub(super) fn size(&self, hash: EntryHash) -> u64 {
        match self.entries.get(&hash) {
            Some((_, State::Sound(summary))) => summary.size,
            _ => 0,
        }
    }

    /// `roots` and all that they refer to.
    pub(super) fn closure(
        &mut self,
        roots: impl IntoIterator<Item = EntryHash>,
    ) -> Result<HashSet<EntryHash>> {
        let mut pending: Vec<_> = roots.into_iter().collect();
        let mut reached = HashSet::new();
        while let Some(hash) = pending.pop() {
            if reached.contains(&hash) {
                continue;
            }
            match self.entries.get(&hash) {
                Some((id, State::Damaged)) => {
                    return Err(Error::UnknownReferences(id.clone().into()));
                }
                Some((id, State::Closed)) => self.store.require_open(id)?,
                Some((_, State::Sound(summary))) => {
                    let references = summary.references.clone();
                    pending.extend(references.iter().map(EntryId::hash));
                    // One may have no valid link just now, and still lead to others that do.
                    self.read_entries(references)?;
                }
                _ => {}
            }
            reached.insert(hash);
        }
        Ok(reached)
    }

    /// These entries in an order in which none is deleted before those that refer to it.
    pub(super) fn dependents_first(&self, hashes: impl Iterator<Item = EntryHash>) -> Vec<Garbage> {
        let mut stack: Vec<_> = hashes.map(|hash| (hash, false)).collect();
        let mut unplaced: HashSet<_> = stack.iter().map(|(hash, _)| *hash).collect();
        let mut order = Vec::new();
        while let Some((hash, is_expanded)) = stack.pop() {
            let Some((id, state)) = self.entries.get(&hash) else {
                continue;
            };
            let summary = if let State::Sound(summary) = state {
                Some(summary)
            } else {
                None
            };
            if is_expanded {
                order.push(Garbage {
                    id: id.clone(),
                    size: summary.map_or(0, |summary| summary.size),
                    left_for: disk::other_owner(&self.store.path_of(id)),
                });
            } else if unplaced.remove(&hash) {
                stack.push((hash, true));
                stack.extend(
                    summary
                        .into_iter()
                        .flat_map(|summary| &summary.references)
                        .map(|id| (id.hash(), false)),
                );
            }
        }
        order.reverse();
        order
    }
}
