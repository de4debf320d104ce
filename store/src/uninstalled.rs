//! Builds that were used in place, and that Spack has uninstalled since.

use std::collections::BTreeMap;

use crate::profile::Profile;
use crate::{Entry, EntryId, Result, Store};

/// A build that is gone from its tree, and who needs it.
#[derive(Debug, Clone)]
pub struct Uninstalled {
    /// What is left of it.
    pub entry: Entry,
    /// The pins and current generations that need it, each with the root through which it does.
    pub needed_by: Vec<(Holder, Entry)>,
}

/// What keeps a root.
#[derive(Debug, Clone)]
pub enum Holder {
    /// A pin.
    Pin,
    /// The current generation of a profile.
    Profile(Profile),
}

impl Entry {
    /// Whether its files lie in a tree of Spack's.
    pub fn is_in_place(&self) -> bool {
        self.path() != self.directory()
    }

    /// Whether it is used in place, and its tree no longer has it.
    pub fn is_uninstalled(&self) -> bool {
        self.is_in_place() && !self.path().is_dir()
    }
}

impl Uninstalled {
    /// Who needs it, in words.
    pub fn holders(&self) -> String {
        let holder = |(holder, root): &(Holder, Entry)| match holder {
            Holder::Pin => format!("the pin of {}", root.node()),
            Holder::Profile(profile) => {
                format!("{} in the profile `{}`", root.node(), profile.name())
            }
        };
        Vec::from_iter(self.needed_by.iter().map(holder)).join(", ")
    }
}

impl Store {
    /// The uninstalled builds that a pin or a current generation needs.
    ///
    /// Nothing can bring one back to its path, so an older generation is beyond repair, and only
    /// whoever goes back to it is told.
    pub fn uninstalled(&self) -> Result<Vec<Uninstalled>> {
        let mut roots = Vec::from_iter(self.pins()?.into_iter().map(|id| (Holder::Pin, id)));
        for profile in self.profiles()? {
            // What is wrong with a generation itself is reported as that.
            let current = profile.current().ok().flatten();
            let ids = current.iter().flat_map(|generation| &generation.roots);
            roots.extend(ids.map(|root| (Holder::Profile(profile.clone()), root.id.clone())));
        }
        let mut found: BTreeMap<EntryId, Uninstalled> = BTreeMap::new();
        for (holder, id) in roots {
            let Some(root) = self.locate(&id)? else {
                continue;
            };
            let closure = self
                .closure(std::slice::from_ref(&root))
                .unwrap_or_default();
            for entry in closure.into_iter().filter(Entry::is_uninstalled) {
                let known = found.entry(entry.id().clone()).or_insert(Uninstalled {
                    entry,
                    needed_by: Vec::new(),
                });
                known.needed_by.push((holder.clone(), root.clone()));
            }
        }
        Ok(found.into_values().collect())
    }
}
