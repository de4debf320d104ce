//! Leases: what a process is working on, and which entries it needs meanwhile.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hstore_spec::EntryHash;

use super::layout::{self, Area};
use super::store::read_many;
use super::{Entry, Store};
use crate::disk::{self, Heartbeat, Lock, Owner, Restriction};
use crate::format::EntryId;
use crate::{Error, Result};

/// The file in a lease's directory that lists its roots, one hash to a line.
pub(crate) const ROOTS_FILE: &str = "roots";

/// The right to change a store, and a promise that what it holds is not collected.
///
/// It lasts until its last clone is dropped, or its process dies.
#[derive(Debug, Clone)]
pub struct Lease(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    store: Store,
    owner: Owner,
    directory: PathBuf,
    roots: Mutex<HashSet<EntryHash>>,
    held: Mutex<HashMap<EntryHash, Entry>>,
    restrictions: Mutex<HashMap<EntryHash, Restriction>>,
    intact: Mutex<HashSet<EntryHash>>,
    workspaces: AtomicU32,
    _heartbeat: Heartbeat,
}

impl Store {
    /// Takes a lease, and makes the store if this is its first.
    pub fn lease(&self) -> Result<Lease> {
        layout::create(self.home(), self.typed_root())?;
        let owner = Owner::fresh();
        let directory = self.area(Area::Work).join(owner.to_string());
        disk::create_public_dir_all(self.area(Area::Work))?;
        disk::create_private_dir(&directory)?;
        // Whoever else may collect this store has to read the roots.
        disk::inherit(&directory)?;
        Ok(Lease(Arc::new(Inner {
            _heartbeat: Heartbeat::start(directory.clone()),
            store: self.clone(),
            owner,
            directory,
            roots: Mutex::default(),
            held: Mutex::default(),
            restrictions: Mutex::default(),
            intact: Mutex::default(),
            workspaces: AtomicU32::new(0),
        })))
    }
}

impl Lease {
    /// The store that it is on.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// Keeps an entry and its closure from collection, and returns it if all of that is there.
    ///
    /// If it is not there, it is kept once it is: by whichever process publishes it.
    pub fn hold(&self, id: &EntryId) -> Result<Option<Entry>> {
        Ok(self.hold_all(std::slice::from_ref(id))?.pop().flatten())
    }

    /// The same as [`hold`](Self::hold) for each of `ids`, reading what they share only once.
    pub fn hold_all(&self, ids: &[EntryId]) -> Result<Vec<Option<Entry>>> {
        let store = self.store();
        // A former upstream still serves what refers to it, but offers nothing new.
        let is_offered = |entry: &Entry| {
            store.owns(entry)
                || store
                    .upstreams()
                    .iter()
                    .any(|upstream| upstream.owns(entry))
        };
        Ok(self
            .find_and_hold(ids)?
            .into_iter()
            .map(|entry| entry.filter(is_offered))
            .collect())
    }

    fn find_and_hold(&self, ids: &[EntryId]) -> Result<Vec<Option<Entry>>> {
        let store = self.store();
        let known = |id: &EntryId| {
            if store.distrusted().contains(&id.hash()) {
                return None;
            }
            self.held().get(&id.hash()).cloned()
        };
        let mut found: Vec<_> = ids.iter().map(known).collect();
        let new: Vec<_> = (0..ids.len())
            .filter(|&position| found[position].is_none())
            .collect();
        self.protect(new.iter().map(|&position| ids[position].hash()))?;
        let located = read_many(&new, |&position| store.locate(&ids[position]))?;
        let are_all_whole = self.secure(&located.iter().flatten().cloned().collect::<Vec<_>>())?;
        for (position, entry) in new.into_iter().zip(located) {
            if are_all_whole || self.secure(entry.as_slice())? {
                found[position] = entry;
            }
        }
        Ok(found)
    }

    /// The store's own entries that this lease has found valid, and that no collection can now take.
    pub(super) fn held(&self) -> MutexGuard<'_, HashMap<EntryHash, Entry>> {
        self.0.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The entries that this lease has made, or has found to be as they were made.
    pub(super) fn intact(&self) -> MutexGuard<'_, HashSet<EntryHash>> {
        self.0.intact.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn restrictions(&self) -> MutexGuard<'_, HashMap<EntryHash, Restriction>> {
        let restrictions = self.0.restrictions.lock();
        restrictions.unwrap_or_else(PoisonError::into_inner)
    }

    /// The same as [`hold_all`](Self::hold_all), for entries that have to be there.
    pub fn require(&self, ids: &[EntryId]) -> Result<Vec<Entry>> {
        let mut found = self.find_and_hold(ids)?;
        // This host may still remember the absence of an entry that another has made since.
        if found.iter().any(Option::is_none) && disk::refresh(self.store().root()) {
            found = self.find_and_hold(ids)?;
        }
        let held = found.into_iter().zip(ids);
        let absent = |id: &EntryId| {
            let closed = self.store().closed_part(id);
            closed.unwrap_or_else(|| Error::Missing(id.clone().into()))
        };
        held.map(|(entry, id)| entry.ok_or_else(|| absent(id)))
            .collect()
    }

    /// Holds entries that were listed a moment ago, less those that have been collected since.
    ///
    /// A collection takes dependents first, so one that is still there has to be whole.
    pub fn hold_survivors(&self, listed: &[Entry]) -> Result<Vec<Entry>> {
        let ids: Vec<_> = listed.iter().map(|entry| entry.id().clone()).collect();
        let mut survivors = Vec::new();
        for (held, id) in self.find_and_hold(&ids)?.into_iter().zip(ids) {
            if held.is_some() || self.store().locate(&id)?.is_some() {
                survivors.push(id);
            }
        }
        self.require(&survivors)
    }

    /// Takes the lock on making an entry, unless a live process is already at it.
    pub fn try_lock(&self, hash: EntryHash) -> Result<Option<Lock>> {
        let locks = self.store().area(Area::Locks);
        disk::create_public_dir_all(&locks)?;
        Ok(Lock::try_acquire(locks.join(hash.to_string()))?)
    }

    /// The host on which an entry is being made, for a message about waiting.
    pub fn lock_holder(&self, hash: EntryHash) -> Option<String> {
        Lock::holder(self.store().area(Area::Locks).join(hash.to_string()))
    }

    /// A fresh directory on the store's filesystem, which only this user can enter.
    ///
    /// It is removed with the lease, or by the next collection if the process is killed.
    pub fn workspace(&self) -> Result<PathBuf> {
        let number = self.0.workspaces.fetch_add(1, Ordering::Relaxed);
        let path = self.0.directory.join(number.to_string());
        disk::create_private_dir(&path)?;
        // An inherited list names users whom a sandbox does not know, so `cp -p` would fail there.
        disk::remove_access_lists(&path);
        Ok(path)
    }

    pub(crate) fn owner(&self) -> &Owner {
        &self.0.owner
    }

    /// Publishes roots, without looking whether their entries are there.
    pub(crate) fn protect(&self, hashes: impl Iterator<Item = EntryHash>) -> Result<()> {
        let mut roots = self.0.roots.lock().unwrap_or_else(PoisonError::into_inner);
        let new: Vec<_> = hashes.filter(|hash| !roots.contains(hash)).collect();
        if !new.is_empty() {
            // The leading line break ends whatever a failed write may have left.
            let lines: String = new.iter().map(|hash| format!("\n{hash}")).collect();
            disk::append(self.0.directory.join(ROOTS_FILE), lines)?;
            roots.extend(new);
        }
        Ok(())
    }

    /// Makes a closure valid from the bottom up, so that no entry is valid before its references.
    fn secure(&self, entries: &[Entry]) -> Result<bool> {
        let store = self.store();
        // What lies beneath a held entry is held too. Reading it again for each new entry of a deep
        // graph would take longer than making them. But a repair has to find what it distrusts.
        let is_trusted = store.distrusted().is_empty();
        let is_held = |id: &EntryId| is_trusted && self.held().contains_key(&id.hash());
        let mut closure = match store.closure_above(entries, &is_held) {
            Err(Error::MissingReference { .. } | Error::Closed { .. }) => return Ok(false),
            other => other?,
        };
        closure.retain(|entry| store.owns(entry));
        self.protect(closure.iter().map(Entry::hash))?;
        for entry in closure {
            let is_held = self.held().contains_key(&entry.hash());
            if !is_held && !store.revive(entry.id())? {
                return Ok(false);
            }
            self.held().insert(entry.hash(), entry);
        }
        Ok(true)
    }
}

/// The roots that the lease in `directory` has published.
pub(crate) fn read_roots(directory: &Path) -> Result<Vec<EntryHash>> {
    let bytes = disk::optional(fs_err::read(directory.join(ROOTS_FILE)))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes)
        .lines()
        .filter_map(|line| line.parse().ok())
        .collect())
}

impl Drop for Inner {
    fn drop(&mut self) {
        // What cannot be removed now goes with the next collection.
        let _ = disk::remove_tree(&self.directory);
    }
}
