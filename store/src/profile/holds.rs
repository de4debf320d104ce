//! Generations that running commands use.
//!
//! Such a command has the generation's own path in its variables. So one that is pruned meanwhile
//! only leaves the history, and its files stay until a later prune or collection.

use std::path::PathBuf;

use super::{Generation, Profile};
use crate::disk::{self, LEASE_EXPIRY, Owner};
use crate::entry::Area;
use crate::format::EntryId;
use crate::{Lease, Result};

/// The link in a lease's directory to the generation that it holds.
const HELD_LINK: &str = "generation";

impl Profile {
    /// Keeps the current `generation` and its entries for as long as `lease` lasts, which can hold
    /// one. If it has just been replaced, it becomes its successor.
    ///
    /// No entry is read. A generation that is still current once it is held has kept them all.
    pub fn hold(&self, generation: &mut Generation, lease: &Lease) -> Result<()> {
        let work = self.store.area(Area::Work);
        let link = work.join(lease.owner().to_string()).join(HELD_LINK);
        loop {
            disk::symlink(&generation.path, &link)?;
            lease.protect(generation.closure.iter().map(EntryId::hash))?;
            if self.current_number()? == Some(generation.number) {
                return Ok(());
            }
            let Some(successor) = self.current()? else {
                return Ok(());
            };
            *generation = successor;
            disk::remove_file(&link)?;
        }
    }

    /// The paths of the generations, of any profile, that running commands hold.
    pub(super) fn held_paths(&self) -> Result<Vec<PathBuf>> {
        let work = self.store.area(Area::Work);
        let mut held = Vec::new();
        for name in disk::names(&work)? {
            let lease = work.join(&name);
            if let Ok(generation) = fs_err::read_link(lease.join(HELD_LINK))
                && let Some(owner) = Owner::parse(&name)
                && owner.is_alive(&lease, LEASE_EXPIRY)?
            {
                held.push(generation);
            }
        }
        Ok(held)
    }

    /// Deletes the files of pruned generations that are no longer held.
    pub(crate) fn finish_pruning(&self) -> Result<()> {
        if self
            .stored_numbers()?
            .iter()
            .any(|(_, is_pruned)| *is_pruned)
        {
            self.remove_generations(&[])?;
            disk::remove_empty_dir(&self.directory)?;
        }
        Ok(())
    }
}
