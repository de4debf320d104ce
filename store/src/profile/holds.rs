//! Generations that running commands use in place, and that are therefore not pruned.

use std::path::PathBuf;

use super::{Generation, Profile};
use crate::disk::{self, LEASE_EXPIRY, Owner};
use crate::entry::Area;
use crate::{Lease, Result};

/// The link in a lease's directory to the generation that it holds.
const HELD_LINK: &str = "generation";

impl Generation {
    /// Keeps it from being pruned for as long as `lease` lasts. A lease holds one generation.
    pub fn hold(&self, lease: &Lease) -> Result<()> {
        let work = lease.store().area(Area::Work);
        let link = work.join(lease.owner().to_string()).join(HELD_LINK);
        Ok(disk::replace_symlink(&self.path, link)?)
    }
}

impl Profile {
    /// The numbers of its generations that running commands hold.
    pub fn held_numbers(&self) -> Result<Vec<u64>> {
        let work = self.store.area(Area::Work);
        let mut held: Vec<PathBuf> = Vec::new();
        for name in disk::names(&work)? {
            let lease = work.join(&name);
            if let Ok(generation) = fs_err::read_link(lease.join(HELD_LINK))
                && let Some(owner) = Owner::parse(&name)
                && owner.is_alive(&lease, LEASE_EXPIRY)?
            {
                held.push(generation);
            }
        }
        let mut numbers = self.numbers()?;
        numbers.retain(|&number| held.contains(&self.generation_path(number)));
        Ok(numbers)
    }
}
