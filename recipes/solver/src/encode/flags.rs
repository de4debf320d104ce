//! Compiler flags. A new build has exactly those that some spec sets on it.

use std::collections::BTreeMap;

use hstore_spec::{FlagSpec, Name};

use super::Problem;
use crate::sat::{Lit, Lits};

#[derive(Default)]
pub(super) struct Flags<'a> {
    /// Each literal says that the node has these flags.
    tests: Vec<(&'a FlagSpec, Lit)>,
    /// Each literal gives the node these flags. The request's come first.
    setters: Vec<(&'a FlagSpec, Lit)>,
}

fn includes(flags: &[Name], wanted: &FlagSpec) -> bool {
    wanted.flags.iter().all(|flag| flags.contains(flag))
}

impl<'a> Problem<'a> {
    pub(super) fn has_flags(&mut self, slot: usize, wanted: &'a FlagSpec) -> Lit {
        let lit = self.sat.variable();
        self.slots[slot].flags.tests.push((wanted, lit));
        lit
    }

    pub(super) fn set_flags(&mut self, setter: Lit, slot: usize, flags: &'a FlagSpec) {
        self.slots[slot].flags.setters.push((flags, setter));
    }

    pub(super) fn close_flags(&mut self, slot: usize) {
        for (wanted, lit) in std::mem::take(&mut self.slots[slot].flags.tests) {
            let setters = self.slots[slot].flags.setters.iter();
            let giving = setters
                .filter(|(given, _)| given.name == wanted.name && includes(&given.flags, wanted));
            let is_set = self
                .sat
                .or(giving.map(|&(_, setter)| setter).collect::<Lits>());
            let built_so = self.sat.and([self.slots[slot].built, is_set]);
            let existing = self.any_offer(slot, |offer| {
                includes(
                    offer
                        .node()
                        .flags
                        .get(&wanted.name)
                        .map_or(&[], Vec::as_slice),
                    wanted,
                )
            });
            self.sat.define_or(lit, [built_so, existing].into_iter());
        }
    }

    /// The flags of a new build in the model.
    pub(super) fn decode_flags(&self, slot: usize) -> BTreeMap<Name, Vec<Name>> {
        let mut flags: BTreeMap<Name, Vec<Name>> = BTreeMap::new();
        for &(given, setter) in &self.slots[slot].flags.setters {
            if self.sat.value(setter) && !given.flags.is_empty() {
                let held = flags.entry(given.name.clone()).or_default();
                if !includes(held, given) {
                    held.extend_from_slice(&given.flags);
                }
            }
        }
        flags
    }
}
