//! Bringing a home that was moved or copied back into use where it is.
//!
//! Its old root is set aside, and each entry is received into a new one as if from a cache. Every
//! step can be repeated, so a relocation that is cut short goes on where it stopped.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hstore_spec::EntryHash;

use super::layout::{self, Area, STORE_LINK};
use super::{Lease, Relocation, read_record};
use crate::format::{EntryId, Record, StoreRoot};
use crate::{Error, Result, Store, disk};

/// The old root's directory, while it has entries.
const ASIDE: &str = "moved";
/// The old `store` link, which says what root those entries name.
const ORIGIN: &str = "moved-from";

/// The entries of a home that still name its old place.
#[derive(Debug)]
pub struct MovedStore {
    home: PathBuf,
    root: StoreRoot,
}

impl MovedStore {
    /// Sets the store of a moved home aside, or finds one that has been. The home can then be opened.
    pub fn set_aside(home: &Path) -> Result<Option<Self>> {
        let (link, origin) = (home.join(STORE_LINK), home.join(ORIGIN));
        if matches!(Store::open(home), Err(Error::HomeMoved { .. })) {
            // Nothing changes if this place will not do.
            layout::choose_root(home)?;
            let old = fs_err::read_link(&link)?;
            if !disk::symlink(&old, &origin)? {
                return Err(Error::NotAStore(origin));
            }
            let directory = home.join(old.file_name().unwrap_or_default());
            disk::optional(disk::rename(directory, home.join(ASIDE)))?;
            disk::remove_file(link)?;
            disk::flush(home)?;
        }
        let Some(old) = disk::optional(fs_err::read_link(&origin))? else {
            return Ok(None);
        };
        let root = StoreRoot::parse(&old).ok_or(Error::NotAStore(origin))?;
        let new = layout::find_root(home)?;
        disk::create_public_dir_all(new.as_path())?;
        for area in [Area::Upstreams, Area::Signatures, Area::Pinned] {
            let to = area.within(&new);
            let from = home.join(ASIDE).join(to.file_name().unwrap_or_default());
            disk::optional(disk::rename_new(from, to))?;
        }
        let home = home.to_owned();
        Ok(Some(Self { home, root }))
    }

    /// Where its entries wait.
    pub fn directory(&self) -> PathBuf {
        self.home.join(ASIDE)
    }

    /// Moves each entry into the store of `lease`, and tells `report` how that went. Returns
    /// whether none is left.
    pub fn relocate(
        &self,
        lease: &Lease,
        report: &mut dyn FnMut(&EntryId, Result<()>),
    ) -> Result<bool> {
        let (store, directory) = (lease.store(), self.directory());
        let others = store.others()?.iter().map(Store::typed_root);
        let normalizer = Relocation::to_placeholder(others.chain([&self.root]).cloned().collect());
        for record in self.references_first()? {
            let (id, prefix) = (record.id(), directory.join(record.id().directory()));
            let relocate = || -> Result<()> {
                lease.copy_from(&prefix, &record, &normalizer)?.publish()?;
                let trash = disk::temporary_beside(&prefix);
                disk::rename(&prefix, &trash)?;
                Ok(disk::remove_or_leave(trash)?)
            };
            report(&id, relocate());
        }
        store.restore_pins()?;
        let names = disk::names(&directory)?;
        let is_empty = names.iter().all(|name| EntryId::hash_in(name).is_none());
        if is_empty {
            disk::remove_or_leave(directory)?;
            disk::remove_file(self.home.join(ORIGIN))?;
        }
        Ok(is_empty)
    }

    /// The records that can be read, each after those that it refers to.
    fn references_first(&self) -> Result<Vec<Record>> {
        let mut waiting: HashMap<EntryHash, Record> = HashMap::new();
        let mut stack = Vec::new();
        for name in disk::names(&self.directory())? {
            if let Some(hash) = EntryId::hash_in(&name)
                && let Ok(Some(record)) = read_record(&self.directory().join(name))
            {
                waiting.insert(hash, record);
                stack.push((hash, None));
            }
        }
        stack.sort_by_key(|(hash, _)| Reverse(waiting[hash].build.node.name.clone()));
        let mut order = Vec::new();
        while let Some((hash, expanded)) = stack.pop() {
            order.extend(expanded);
            if let Some(record) = waiting.remove(&hash) {
                let references = Vec::from_iter(record.references.iter().map(EntryId::hash));
                stack.push((hash, Some(record)));
                stack.extend(references.into_iter().map(|hash| (hash, None)));
            }
        }
        Ok(order)
    }
}
