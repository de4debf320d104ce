//! The last step: one rename publishes an entry's contents and record together.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::layout::Area;
use super::modes::{READ_ONLY, RUNNABLE, seal_directory};
use super::{Entry, Staging, Store, claim};
use crate::disk::{self, FIXED_TIME, NewFile};
use crate::format::{METADATA_DIRECTORY, RECORD_PATH, Record};
use crate::{Error, Result, Unresolved};

/// What the name of a directory in the root starts with once nothing needs it.
pub(crate) const TRASH_PREFIX: &str = ".trash-";

/// The same for one that is left for its owner, since nobody else can empty a read-only directory.
pub(crate) const WITHDRAWN_PREFIX: &str = ".trash-withdrawn-";

/// A finished entry that nobody sees yet. Dropping it removes it.
#[derive(Debug)]
pub struct Sealed {
    staging: Staging,
    record: Record,
    /// The missing libraries that sealing let pass.
    pub unresolved: Unresolved,
}

impl Sealed {
    /// Adds the record to a prefix in which all but the top and `.hstore/` is already sealed.
    pub(super) fn new(staging: Staging, record: Record) -> Result<Self> {
        let mut file = NewFile::create(&staging.prefix.join(RECORD_PATH), READ_ONLY)?;
        file.write_all(record.as_bytes())?;
        file.set_mode(READ_ONLY)?;
        file.set_time(FIXED_TIME)?;
        file.close()?;
        seal_directory(&staging.prefix.join(METADATA_DIRECTORY))?;
        Ok(Self {
            staging,
            record,
            unresolved: Unresolved::default(),
        })
    }

    /// Its record.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Where its files are until it is published.
    pub fn path(&self) -> &Path {
        &self.staging.prefix
    }

    /// Makes it valid. If another process was first, that one's entry is returned.
    ///
    /// Its references must have been published.
    pub fn publish(self) -> Result<Entry> {
        self.install(false)
    }

    /// Like [`publish`](Self::publish), but takes the place of a damaged entry that is there.
    pub fn replace(self) -> Result<Entry> {
        self.install(true)
    }

    fn install(mut self, replace: bool) -> Result<Entry> {
        let (lease, id) = (self.staging.lease.clone(), self.staging.id.clone());
        let store = lease.store();
        lease
            .require(&self.record.references)
            .map_err(|error| match error {
                Error::Missing(reference) => Error::MissingReference {
                    entry: id.clone().into(),
                    reference,
                },
                other => other,
            })?;
        store.record_upstreams()?;
        if let Some(restriction) = self.staging.restriction {
            store.write_label(&self.record, restriction)?;
            restriction.apply_throughout(self.path())?;
        } else {
            // Closing it to others by hand then leaves it open to the other administrators.
            disk::give_to_group(self.path(), store.root())?;
        }
        if let Some(claim) = &self.staging.claim {
            self.finish_top(self.path())?;
            claim.release()?;
            self.staging.claim = None;
        } else {
            claim::clear_others(&lease, &id)?;
            let beside = disk::temporary_beside(&store.path_of(&id));
            self.move_in(&beside, replace)
                .inspect_err(|_| drop(disk::remove_tree(&beside)))?;
            // If it is still there, it lost the race or is the entry that was replaced.
            store.discard(&beside)?;
        }
        store.distrust(id.hash(), false);
        lease.held().remove(&id.hash());
        lease.intact().insert(id.hash());
        if store.flushes() {
            disk::flush(store.root())?;
        }
        let missing = || Error::Missing(id.clone().into());
        let entry = store.read_own(&id)?.ok_or_else(missing)?;
        store.add_summary(&entry)?;
        if !store.revive(&id)? {
            return Err(missing());
        }
        entry.sign_as_standing()?;
        Ok(entry)
    }

    /// Only root can move a read-only directory to another parent, so this takes two renames.
    fn move_in(&self, beside: &Path, replace: bool) -> Result<()> {
        let (store, id) = (self.staging.lease.store(), &self.staging.id);
        let destination = store.path_of(id);
        disk::rename(self.path(), beside)?;
        self.finish_top(beside)?;
        while !disk::rename_new(beside, &destination)? {
            let is_sound = store.revive(id)? && store.read_own(id)?.is_some();
            if is_sound && !replace {
                return Ok(());
            }
            claim::clear_others(&self.staging.lease, id)?;
            // A collection may just have made room, and another process taken it.
            let is_damaged =
                || Ok::<_, Error>(disk::exists(&destination)? && store.read_own(id)?.is_none());
            if replace || is_damaged()? {
                if disk::exchange(beside, &destination)? {
                    return Ok(());
                }
                store.discard(&destination)?;
            }
        }
        Ok(())
    }

    fn finish_top(&self, prefix: &Path) -> io::Result<()> {
        let restriction = self.staging.restriction;
        disk::set_mode(
            prefix,
            restriction.map_or(RUNNABLE, |to| to.limit(RUNNABLE)),
        )?;
        disk::set_time(prefix, FIXED_TIME)?;
        if self.staging.lease.store().flushes() {
            disk::flush_tree(prefix)
        } else {
            Ok(())
        }
    }
}

impl Store {
    /// Notes the other roots that new entries may name, for those who read this store later.
    fn record_upstreams(&self) -> Result<()> {
        let area = self.area(Area::Upstreams);
        for root in self.others()?.iter().map(Self::typed_root) {
            let link = area.join(format!("{:.32}", root.digest()));
            if !disk::exists(&link)? {
                disk::create_public_dir_all(&area)?;
                disk::symlink(root.as_path(), link)?;
                disk::flush(&area)?;
            }
        }
        Ok(())
    }

    /// Takes a directory in the root out of sight in one step, and returns where it went.
    pub(crate) fn move_to_trash(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let prefix = match disk::other_owner(path) {
            Some(_) => WITHDRAWN_PREFIX,
            None => TRASH_PREFIX,
        };
        let trash = self
            .root()
            .join(format!("{prefix}{}", disk::Owner::fresh()));
        Ok(disk::optional(disk::rename(path, &trash))?.map(|()| trash))
    }

    /// Deletes a directory in the root, so that nobody ever sees half of it.
    pub(crate) fn discard(&self, path: &Path) -> io::Result<()> {
        if disk::exists(path)?
            && let Some(trash) = self.move_to_trash(path)?
            && disk::other_owner(&trash).is_none()
        {
            // What cannot be removed now goes with the next collection.
            let _ = disk::remove_tree(trash);
        }
        Ok(())
    }
}
