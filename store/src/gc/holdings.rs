//! What keeps the entries that a collection leaves.

use std::collections::HashSet;

use hstore_spec::EntryHash;

use super::references::ReferenceGraph;
use super::roots::{self, Holder};
use crate::{Result, Store};

/// The entries that one holder needs, and no holder before it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Holding {
    /// Who needs them.
    pub holder: Holder,
    /// The entries.
    pub entries: Vec<EntryHash>,
    /// The bytes in their files.
    pub size: u64,
}

/// Shares out the entries that this home needs among its holders, in the holders' order.
pub fn holdings(store: &Store, spared: &HashSet<EntryHash>) -> Result<Vec<Holding>> {
    let mut references = ReferenceGraph::new(store);
    let mut unclaimed: HashSet<_> = references.read_valid()?.into_iter().collect();
    let mut holders = roots::by_holder(store)?;
    holders.insert(Holder::Spared, spared.iter().copied().collect());
    let mut holdings = Vec::new();
    for (holder, roots) in holders {
        let mut entries = Vec::from_iter(references.closure(roots)?);
        entries.retain(|hash| unclaimed.remove(hash));
        if !entries.is_empty() {
            let size = entries.iter().map(|&hash| references.size(hash)).sum();
            holdings.push(Holding {
                holder,
                entries,
                size,
            });
        }
    }
    Ok(holdings)
}
