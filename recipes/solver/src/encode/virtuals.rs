//! Virtuals: one provider for the whole graph, and a version that all agree on.

use hstore_spec::{Name, Spec, Version, VersionSet};
use smallvec::smallvec;

use super::{Problem, SpecContext, conditions::says_more_than_versions, criteria::Criterion};
use crate::{
    Fact, ProvidesRule, Reason,
    catalog::Package,
    sat::{Lit, Lits},
};

/// The rank of a provider that no setting lists.
pub(super) const UNRANKED: usize = 100;

pub(super) fn provides_reason(package: &Package, rule: &ProvidesRule) -> Reason {
    let fact = Fact::Provides {
        package: package.name().clone(),
        virtuals: rule.virtuals.clone(),
        when: rule.when.clone(),
    };
    fact.at(package.rules.place(rule.origin))
}

impl<'a> Problem<'a> {
    /// The slots that may provide a virtual. If `spec` names a provider, only its slots.
    pub(super) fn providers_named(&self, slot: usize, spec: &Spec) -> Vec<(usize, Lit)> {
        let name = spec
            .name
            .as_deref()
            .filter(|name| *name != self.slots[slot].name);
        let picks = self.slots[slot]
            .edges
            .iter()
            .flat_map(|edge| edge.picks.iter().copied());
        picks
            .filter(|&(provider, _)| name.is_none_or(|name| self.slots[provider].name == name))
            .collect()
    }

    /// A present virtual meets `spec`, which names either it or a provider.
    pub(super) fn virtual_meets(
        &mut self,
        slot: usize,
        spec: &'a Spec,
        context: SpecContext,
    ) -> Lits {
        let names_virtual = spec
            .name
            .as_ref()
            .is_some_and(|name| name == self.slots[slot].name);
        let mut lits = Lits::new();
        if names_virtual {
            lits.push(self.virtual_in_range(slot, &spec.versions));
        }
        if !names_virtual || says_more_than_versions(spec) {
            let providers = self.providers_named(slot, spec).into_iter();
            let fitting: Lits = providers
                .map(|(provider, chosen)| self.meets_if(chosen, provider, spec, context))
                .collect();
            lits.push(self.sat.or(fitting));
        }
        lits
    }

    fn virtual_in_range(&mut self, slot: usize, range: &'a VersionSet) -> Lit {
        if range.is_any() {
            return Lit::TRUE;
        }
        self.slots[slot]
            .ranges
            .entry(range)
            .or_insert_with(|| smallvec![self.sat.variable()])[0]
    }

    /// A virtual's version is one of the ends of the ranges that name it.
    pub(super) fn close_virtual_versions(&mut self, slot: usize) {
        let mut ranges: Vec<(Lit, &VersionSet)> = self.slots[slot]
            .ranges
            .iter()
            .map(|(&range, lits)| (lits[0], range))
            .collect();
        ranges.sort_unstable_by_key(|&(lit, _)| lit);
        let pieces = ranges.iter().flat_map(|(_, range)| range.ranges());
        let mut ends: Vec<&Version> = pieces
            .flat_map(|piece| [piece.low(), piece.high()])
            .flatten()
            .collect();
        ends.sort_unstable();
        ends.dedup();
        if ends.is_empty() {
            return;
        }
        let versions = self.sat.choice(self.slots[slot].present, ends.len());
        for (lit, range) in ranges {
            let inside = ends
                .iter()
                .zip(&versions)
                .filter(|(end, _)| range.contains(end));
            self.sat.define_or(lit, inside.map(|(_, &version)| version));
        }
    }

    pub(super) fn state_providers(&mut self, slot: usize) {
        let (name, present) = (self.slots[slot].name, self.slots[slot].present);
        let catalog = self.catalog;
        let choices: Lits = self.slots[slot].edges.iter().map(|edge| edge.any).collect();
        let providers: Vec<&Name> = self.slots[slot]
            .edges
            .iter()
            .map(|edge| &catalog.entry(edge.to).name)
            .collect();
        let guard = self.guard(|| {
            Fact::Providers {
                name: name.into(),
                providers: providers.into_iter().cloned().collect(),
            }
            .at(None)
        });
        self.sat
            .clause(choices.iter().copied().chain([!guard, !present]));
        self.sat.at_most_one(guard, &choices);
        choices
            .iter()
            .for_each(|&chosen| self.sat.implies(&[chosen], present));

        for (provider, chosen) in self.providers_named(slot, &Spec::default()) {
            if let Some(package) = self.slots[provider].package {
                self.state_provision(slot, provider, package, chosen);
            }
        }
        self.charge_providers(slot);
    }

    /// A provider provides by one of its directives, and each directive that applies binds.
    fn state_provision(&mut self, slot: usize, provider: usize, package: &'a Package, chosen: Lit) {
        let name = self.slots[slot].name;
        let mut ways: Lits = smallvec![!chosen, package.missing.is_some().into()];
        let mut as_root = Lits::new();
        for rule in &package.rules.provides {
            let Some(spec) = rule
                .virtuals
                .iter()
                .find(|spec| spec.name.as_deref() == Some(name))
            else {
                continue;
            };
            let applies = self.meets_if(chosen, provider, &rule.when, SpecContext::Recipe);
            as_root.push(self.meets_if(
                self.slots[provider].root,
                provider,
                &rule.when,
                SpecContext::Recipe,
            ));
            ways.extend([applies, self.ruled_out(|| provides_reason(package, rule))]);
            let guard = self.guard(|| provides_reason(package, rule));
            let version = self.virtual_in_range(slot, &spec.versions);
            self.sat.implies(&[guard, applies], version);

            for other in rule
                .virtuals
                .iter()
                .filter_map(|spec| spec.name.as_ref())
                .filter(|other| *other != name)
            {
                if let Some(other) = self
                    .slots_named(other)
                    .find(|&other| self.slots[other].is_virtual)
                {
                    let needed_together = self.needed_together(slot, other);
                    self.sat.implies(
                        &[guard, applies, needed_together],
                        self.chosen(other, provider),
                    );
                }
            }
        }
        self.sat.clause(ways);

        // Whoever asks for a provider does not want a second one beside it.
        let could_provide = self.sat.or(as_root);
        let passed_over = self
            .sat
            .and([could_provide, self.slots[slot].present, !chosen]);
        self.charge(Criterion::Alternatives, passed_over, 1);
    }

    /// Some node depends on both virtuals.
    fn needed_together(&mut self, first: usize, second: usize) -> Lit {
        let (Some(first), Some(second)) = (self.slots[first].id, self.slots[second].id) else {
            return Lit::FALSE;
        };
        let both = |slot: usize| Some([self.edge(slot, first)?.any, self.edge(slot, second)?.any]);
        let pairs: Vec<[Lit; 2]> = (super::REQUEST + 1..self.slots.len())
            .filter_map(both)
            .collect();
        let dependents: Lits = pairs.into_iter().map(|pair| self.sat.and(pair)).collect();
        self.sat.or(dependents)
    }

    fn charge_providers(&mut self, slot: usize) {
        let (mut built, mut roots, mut reused) = (Vec::new(), Vec::new(), Vec::new());
        let providers = self.providers_named(slot, &Spec::default());
        for &(provider, chosen) in &providers {
            let (name, provider) = (self.slots[slot].name, &self.slots[provider]);
            let rank = self
                .catalog
                .policy
                .provider_rank(name, provider.name)
                .unwrap_or(UNRANKED);
            let is_new = if provider.offers.is_empty() {
                Lit::TRUE
            } else {
                provider.built
            };
            built.push((self.sat.and([chosen, is_new, !provider.root]), rank));
            roots.push((self.sat.and([chosen, is_new, provider.root]), rank));
            reused.push((self.sat.and([chosen, !is_new]), rank));
        }
        self.charge_one_of(Criterion::Providers, built);
        self.charge_one_of(Criterion::RootProvider, roots);
        self.charge_one_of(Criterion::ReusedProviders, reused);
        self.charge_listing(providers.into_iter().map(|(_, chosen)| chosen));
    }
}
