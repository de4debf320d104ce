//! Entries that only their owner, or one group, may read.
//!
//! The modes of an entry say who may read it, and are in no hash. An administrator to whom it is
//! closed must still know what it refers to in order to collect garbage, so each restricted entry
//! has a [`Label`] in `restricted/`. The label also outlives damage to the entry, so that a repair
//! closes it again.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hstore_spec::EntryHash;
use serde::{Deserialize, Serialize};

use super::layout::Area;
use super::{Entry, Lease, Store, open_file};
use crate::disk::{self, PendingFile, Restriction};
use crate::format::{EntryId, RECORD_PATH, Record, parse_versioned};
use crate::{Error, Result};

const FORMAT: u32 = 1;

/// What everybody may know of a restricted entry.
#[derive(Serialize, Deserialize)]
pub(crate) struct Label {
    format: u32,
    readers: Restriction,
    pub(crate) references: Vec<EntryId>,
    pub(crate) size: u64,
}

/// Whether an error in reading within `prefix` means that another user has closed it to us.
pub(crate) fn means_closed(error: &io::Error, prefix: &Path) -> bool {
    // `prefix` may be the entry's link in `valid/`, which anybody may have made.
    error.kind() == io::ErrorKind::PermissionDenied
        && fs_err::canonicalize(prefix).is_ok_and(|real| disk::other_owner(&real).is_some())
}

impl Entry {
    /// Who may read it, unless everybody may.
    pub fn restriction(&self) -> Result<Option<Restriction>> {
        Ok(Restriction::of(self.directory())?)
    }
}

impl Store {
    /// Whether this store has the entry, and its owner has closed it to us.
    pub(crate) fn is_closed(&self, id: &EntryId) -> bool {
        let prefix = self.path_of(id);
        open_file(&prefix.join(RECORD_PATH)).is_err_and(|error| means_closed(&error, &prefix))
    }

    /// Fails if the entry is in this store and closed to us, since it could not be made again.
    pub fn require_open(&self, id: &EntryId) -> Result<()> {
        if !self.is_closed(id) {
            return Ok(());
        }
        let prefix = self.path_of(id);
        Err(Error::Closed {
            entry: id.clone().into(),
            owner: disk::other_owner(&prefix)
                .map(disk::user_name)
                .unwrap_or_default(),
            readers: Restriction::of(&prefix)?.unwrap_or(Restriction::Owner),
        })
    }

    /// The same for every store that an entry here may name.
    pub(super) fn require_open_anywhere(&self, id: &EntryId) -> Result<()> {
        let mut stores = std::iter::once(self).chain(self.others()?);
        stores.try_for_each(|store| store.require_open(id))
    }

    /// The error to give if an entry cannot be had because it, or one that it needs, is closed to us.
    pub fn closed_part(&self, id: &EntryId) -> Option<Error> {
        let look = || match self.locate(id)? {
            Some(entry) => self.closure(&[entry]).map(drop),
            None => self.require_open_anywhere(id),
        };
        look()
            .err()
            .filter(|error| matches!(error, Error::Closed { .. }))
    }

    /// Who may read each entry, here or upstream, that not everybody may.
    pub fn restrictions(&self) -> Result<HashMap<EntryHash, Restriction>> {
        let mut restrictions = HashMap::new();
        for store in self.upstreams().iter().chain([self]) {
            for name in disk::names(store.root())? {
                if let Some(hash) = EntryId::hash_in(&name) {
                    match disk::optional(Restriction::of(&store.root().join(name)))?.flatten() {
                        Some(restriction) => restrictions.insert(hash, restriction),
                        None => restrictions.remove(&hash),
                    };
                }
            }
        }
        Ok(restrictions)
    }

    /// The label of an entry, if it has one that can be read.
    pub(crate) fn label(&self, hash: EntryHash) -> Option<Label> {
        let bytes = fs_err::read(self.label_file(hash)).ok()?;
        parse_versioned(&bytes, FORMAT, |label: &Label| label.format).ok()
    }

    pub(super) fn write_label(&self, record: &Record, readers: Restriction) -> io::Result<()> {
        let label = Label {
            format: FORMAT,
            readers,
            references: record.references.clone(),
            size: record.size,
        };
        disk::create_public_dir_all(self.area(Area::Restricted))?;
        let mut file = PendingFile::with_mode(self.label_file(record.build.hash), 0o644)?;
        file.write_all(&serde_json::to_vec(&label)?)?;
        file.commit()
    }

    pub(crate) fn label_file(&self, hash: EntryHash) -> PathBuf {
        self.area(Area::Restricted).join(hash.to_string())
    }
}

impl Lease {
    /// Has an entry that this lease is about to make restricted from before it is visible.
    pub fn restrict(&self, hash: EntryHash, restriction: Restriction) {
        self.restrictions().insert(hash, restriction);
    }

    /// Who is to read an entry that this lease makes: whom it was told, or else whoever could read
    /// the entry that it replaces.
    pub fn restriction(&self, id: &EntryId) -> Option<Restriction> {
        let store = self.store();
        let told = self.restrictions().get(&id.hash()).copied();
        let present = || {
            let prefix = store.path_of(id);
            // A prefix with no record may be one that a killed build left, which is always closed.
            let is_entry = prefix.join(RECORD_PATH).exists();
            is_entry.then(|| Restriction::of(&prefix).ok())??
        };
        let labelled = || Some(store.label(id.hash())?.readers);
        told.or_else(|| present().or_else(labelled).map(Restriction::or_owner))
    }

    /// Changes who may read an installed entry of this store. Only its owner can.
    pub fn set_restriction(&self, entry: &Entry, wanted: Option<Restriction>) -> Result<()> {
        let (store, hash) = (self.store(), entry.hash());
        let is_change = entry.restriction()? != wanted;
        if !is_change && store.label(hash).map(|label| label.readers) == wanted {
            return Ok(());
        }
        // A closed copy would be no way out: the original stays readable until its owner deletes it.
        if let Some(owner) = disk::other_owner(entry.directory()).filter(|_| is_change) {
            return Err(Error::NotOurs(disk::user_name(owner)));
        }
        match wanted {
            Some(restriction) => {
                store.write_label(entry.record(), restriction)?;
                if is_change {
                    restriction.apply_throughout(entry.directory())?;
                }
            }
            None => {
                if is_change {
                    Restriction::lift_throughout(entry.directory())?;
                }
                disk::remove_file(store.label_file(hash))?;
            }
        }
        store.rewrite_summaries(entry.id().name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_of_format_1_is_read_and_written_alike() {
        let text = include_str!("../../../tests/fixtures/label/1.json");
        let read: Label = serde_json::from_str(text).unwrap();
        assert_eq!(serde_json::to_string(&read).unwrap(), text.trim_end());
    }
}
