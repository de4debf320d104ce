//! What must not be collected.

use std::collections::HashSet;

use hstore_spec::EntryHash;

use super::Notes;
use crate::disk::{self, LEASE_EXPIRY, Owner};
use crate::entry::{Area, read_roots};
use crate::format::EntryId;
use crate::{Error, Result, Store};

/// The entries that running commands, pins, generations and any notes need.
///
/// A command makes its pin or generation before it gives up its lease, so leases are read first.
pub(super) fn read(store: &Store, notes: Option<&Notes>) -> Result<HashSet<EntryHash>> {
    let mut roots = HashSet::new();
    let work = store.area(Area::Work);
    for name in disk::names(&work)? {
        let lease = work.join(&name);
        if let Some(owner) = Owner::parse(&name)
            && owner.is_alive(&lease, LEASE_EXPIRY)?
        {
            roots.extend(read_roots(&lease)?);
        }
    }
    roots.extend(store.pins()?.iter().map(EntryId::hash));
    for profile in store.profiles()? {
        for number in profile.numbers()? {
            match profile.generation(number) {
                Ok(generation) => roots.extend(generation.closure.iter().map(EntryId::hash)),
                Err(Error::NoGeneration { .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }
    if let Some(notes) = notes {
        roots.extend(notes.read(store)?.into_keys());
    }
    Ok(roots)
}
