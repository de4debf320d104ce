//! Builds that write to their final path, having no mount namespace to hide it in.
//!
//! The builder marks its claim, makes the prefix, and removes the mark once the entry is sealed.
//! While a mark stands, nobody takes the prefix for an entry, whatever it holds.

use std::io;
use std::path::PathBuf;

use hstore_spec::EntryHash;

use super::layout::Area;
use super::{Lease, Store};
use crate::disk::{self, LEASE_EXPIRY, Owner};
use crate::format::EntryId;
use crate::{Error, Result};

/// A link in `claims/` to a prefix, named `<hash>.<lease>`.
#[derive(Debug)]
pub(crate) struct Claim {
    mark: PathBuf,
    pub(crate) hash: EntryHash,
    pub(crate) owner: Owner,
}

pub(crate) fn all_claims(store: &Store) -> io::Result<Vec<Claim>> {
    let directory = store.area(Area::Claims);
    let parse = |name: &String| {
        let (hash, owner) = name.split_once('.')?;
        Some(Claim {
            mark: directory.join(name),
            hash: hash.parse().ok()?,
            owner: Owner::parse(owner)?,
        })
    };
    Ok(disk::names(&directory)?.iter().filter_map(parse).collect())
}

pub(super) fn claims(store: &Store, hash: EntryHash) -> io::Result<Vec<Claim>> {
    Ok(all_claims(store)?
        .into_iter()
        .filter(|claim| claim.hash == hash)
        .collect())
}

/// Removes dead local claims on an entry's path, or fails with the host that is building there.
///
/// A build on another host may be alive however silent it is, and would go on writing to the path.
pub(super) fn clear_others(lease: &Lease, id: &EntryId) -> Result<()> {
    let others = claims(lease.store(), id.hash())?;
    for claim in others.iter().filter(|claim| claim.owner != *lease.owner()) {
        if !claim.owner.is_local() || claim.owner_is_alive(lease.store())? {
            let host = claim.owner.host().to_owned();
            return Err(Error::Claimed {
                entry: id.clone().into(),
                host,
            });
        }
        claim.abandon(lease.store())?;
    }
    Ok(())
}

impl Claim {
    /// Claims and makes the prefix of an entry that is not valid.
    pub(super) fn take(lease: &Lease, id: &EntryId, is_private: bool) -> Result<Self> {
        let (store, owner) = (lease.store(), lease.owner().clone());
        let mark = store
            .area(Area::Claims)
            .join(format!("{}.{owner}", id.hash()));
        disk::create_public_dir_all(store.area(Area::Claims))?;
        disk::symlink(store.path_of(id), &mark)?;
        let claim = Self {
            mark,
            hash: id.hash(),
            owner,
        };
        // Mark first and check second, so that of two claimants at least one sees the other.
        let made = clear_others(lease, id).and_then(|()| claim.make_prefix(store, id, is_private));
        made.inspect_err(|_| drop(claim.release()))?;
        Ok(claim)
    }

    fn make_prefix(&self, store: &Store, id: &EntryId, is_private: bool) -> Result<()> {
        let prefix = store.path_of(id);
        if store.revive(id)? && store.read_own(id)?.is_some() {
            return Err(Error::Occupied(id.clone().into()));
        }
        disk::remove_file(store.valid_link(id.name(), id.hash()))?;
        store.discard(&prefix)?;
        let is_made = if is_private {
            disk::create_private_dir(&prefix)?
        } else {
            disk::create_dir(&prefix)?
        };
        if !is_made {
            return Err(Error::Occupied(id.clone().into()));
        }
        Ok(())
    }

    pub(crate) fn owner_is_alive(&self, store: &Store) -> io::Result<bool> {
        self.owner.is_alive(
            &store.area(Area::Work).join(self.owner.to_string()),
            LEASE_EXPIRY,
        )
    }

    /// Removes the mark, and so declares the prefix finished.
    pub(super) fn release(&self) -> io::Result<()> {
        disk::remove_file(&self.mark).map(drop)
    }

    /// Removes what the build left, and then the mark.
    pub(crate) fn abandon(&self, store: &Store) -> Result<()> {
        let Some(prefix) = disk::optional(fs_err::read_link(&self.mark))? else {
            return Ok(());
        };
        // The claimant may have died before it found that somebody else had been first.
        let is_valid = store
            .valid_links()?
            .iter()
            .any(|(_, hash)| *hash == self.hash);
        let is_shared = claims(store, self.hash)?
            .iter()
            .any(|other| other.owner != self.owner);
        if !is_valid && !is_shared && prefix.parent() == Some(store.root()) {
            store.discard(&prefix)?;
        }
        Ok(self.release()?)
    }
}
