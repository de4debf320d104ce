//! What must not be collected.

use std::collections::{BTreeMap, HashSet};

use hstore_spec::EntryHash;

use super::Notes;
use crate::disk::{self, LEASE_EXPIRY, Owner};
use crate::entry::{Area, read_roots};
use crate::format::EntryId;
use crate::{Error, Result, Store};

/// Something that needs entries. One that is harder to give up comes first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    /// The current generation of the profile with this name.
    Profile(String),
    /// The pins.
    Pins,
    /// The folder at this path, in which `develop` was run.
    Tree(String),
    /// The other generations of the profile with this name.
    Generations(String),
    /// The commands that are running.
    Commands,
    /// The caller of a collection.
    Spared,
}

/// The entries that any holder or any notes need.
pub(super) fn read(store: &Store, notes: Option<&Notes>) -> Result<HashSet<EntryHash>> {
    let mut roots: HashSet<_> = by_holder(store)?.into_values().flatten().collect();
    if let Some(notes) = notes {
        roots.extend(notes.read(store)?.into_keys());
    }
    Ok(roots)
}

/// A command makes its pin or generation before it gives up its lease, so leases are read first.
pub(super) fn by_holder(store: &Store) -> Result<BTreeMap<Holder, HashSet<EntryHash>>> {
    let mut roots = BTreeMap::<_, HashSet<_>>::new();
    let work = store.area(Area::Work);
    for name in disk::names(&work)? {
        let lease = work.join(&name);
        if let Some(owner) = Owner::parse(&name)
            && owner.is_alive(&lease, LEASE_EXPIRY)?
        {
            let held = read_roots(&lease)?;
            roots.entry(Holder::Commands).or_default().extend(held);
        }
    }
    let mut add = |holder, ids: &[EntryId]| {
        let hashes = ids.iter().map(EntryId::hash);
        roots.entry(holder).or_default().extend(hashes);
    };
    add(Holder::Pins, &store.pins()?);
    for tree in store.trees()? {
        add(Holder::Tree(tree.path.display().to_string()), &tree.entries);
    }
    for profile in store.profiles()? {
        let current = profile.current_number()?;
        // What its current generation needed is unknown if that is gone.
        if current.is_some() {
            profile.require_link()?;
        }
        for number in profile.numbers()? {
            let holder = match current == Some(number) {
                true => Holder::Profile(profile.name().into()),
                false => Holder::Generations(profile.name().into()),
            };
            match profile.generation(number) {
                Ok(generation) => add(holder, &generation.closure),
                Err(Error::NoGeneration { .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(roots)
}
