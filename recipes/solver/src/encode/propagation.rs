//! What a spec passes on to a node's dependencies: `++debug`, `cflags==-g` and `%%clang`.

use hstore_spec::{DepTypes, Dependency, FlagSpec, Spec, VariantSpec};

use super::{Problem, SpecContext, criteria::Criterion};
use crate::{
    catalog::Supply,
    sat::{Lit, Lits},
};

/// When `premise` holds, `propagated` goes to everything beneath `source`.
pub(super) struct Propagation<'a> {
    premise: Lit,
    source: usize,
    propagated: Propagated<'a>,
}

#[derive(Clone, Copy)]
enum Propagated<'a> {
    /// Binds each link or run dependency that has the variant.
    Variant(&'a VariantSpec),
    /// Binds each link dependency.
    Flags(&'a FlagSpec),
    /// Is preferred by each link or run dependency.
    Dependency(&'a Dependency),
}

impl<'a> Propagation<'a> {
    pub(super) fn of(premise: Lit, source: usize, spec: &'a Spec) -> impl Iterator<Item = Self> {
        let variants = spec
            .variants
            .iter()
            .filter(|variant| variant.propagate)
            .map(Propagated::Variant);
        let flags = spec
            .flags
            .iter()
            .filter(|flags| flags.propagate)
            .map(Propagated::Flags);
        let dependencies = spec
            .deps
            .iter()
            .filter(|dependency| dependency.propagate)
            .map(Propagated::Dependency);
        variants
            .chain(flags)
            .chain(dependencies)
            .map(move |propagated| Self {
                premise,
                source,
                propagated,
            })
    }
}

impl<'a> Problem<'a> {
    pub(super) fn state_propagations(&mut self) {
        for Propagation {
            premise,
            source,
            propagated,
        } in std::mem::take(&mut self.propagations)
        {
            let types = if matches!(propagated, Propagated::Flags(_)) {
                DepTypes::LINK
            } else {
                DepTypes::RUNTIME
            };
            for (slot, beneath) in self.beneath(source, types).into_iter().enumerate() {
                if beneath != Lit::FALSE {
                    // An external is as the host has it.
                    let external = self.any_offer(slot, |offer| offer.supply == Supply::External);
                    let receives = self.sat.and([premise, beneath, !external]);
                    self.propagate_to(receives, slot, propagated);
                }
            }
        }
    }

    fn propagate_to(&mut self, receives: Lit, slot: usize, propagated: Propagated<'a>) {
        let Some(package) = self.slots[slot].package else {
            return;
        };
        let mut demands = Lits::new();
        match propagated {
            Propagated::Variant(variant) => {
                self.has_variant(slot, package, variant, &mut demands);
                self.set_variant(receives, slot, package, variant);
            }
            Propagated::Flags(flags) => {
                demands.push(self.has_flags(slot, flags));
                self.set_flags(receives, slot, flags);
            }
            Propagated::Dependency(dependency) => {
                let is_compiler = dependency
                    .spec
                    .name
                    .as_ref()
                    .is_some_and(|name| self.catalog.is_compiler(name));
                let ways = self.ways(slot, dependency, SpecContext::Setting);
                let concerned = self.sat.or(ways
                    .into_iter()
                    .map(|way| way.1)
                    .chain([is_compiler.into()]));
                let met = self.has_dependency(slot, dependency, SpecContext::Setting);
                let ignored = self.sat.and([receives, concerned, !met]);
                self.charge(Criterion::Alternatives, ignored, 1);
            }
        }
        demands
            .into_iter()
            .for_each(|lit| self.sat.implies(&[receives], lit));
    }
}
