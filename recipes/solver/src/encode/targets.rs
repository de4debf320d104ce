//! Platforms, operating systems and CPU targets.

use hstore_spec::{Name, Spec, target};

use super::{Problem, REQUEST, criteria::Criterion};
use crate::{
    Fact,
    catalog::{PLATFORM, Supply, is_for_another_platform},
    sat::{Lit, Lits},
};

impl<'a> Problem<'a> {
    /// A new build may be for the preferred target, the default one, and any that a spec names.
    pub(super) fn declare_targets(&mut self, slot: usize) {
        let policy = self.catalog.policy;
        let mut names: Vec<&Name> = Vec::with_capacity(1);
        for name in [
            policy.preferred_target(self.slots[slot].name),
            &policy.target,
        ]
        .into_iter()
        .chain(&self.catalog.named_targets)
        {
            names.extend(Some(name).filter(|name| !names.contains(name)));
        }
        let lits = self.sat.choice(self.slots[slot].built, names.len());
        self.charge_one_of(Criterion::Targets, lits.iter().copied().zip(0..).collect());
        self.slots[slot].targets = names.into_iter().zip(lits).collect();
    }

    /// A present slot is for the machine that `spec` describes.
    pub(super) fn on_machine(&mut self, slot: usize, spec: &Spec) -> Lit {
        let policy = self.catalog.policy;
        let system_fits = |os: &str| {
            !is_for_another_platform(spec) && spec.os().is_none_or(|wanted| wanted == os)
        };
        let target_fits = |name: &str| spec.target().is_none_or(|wanted| wanted.contains(name));
        let targets = &self.slots[slot].targets;
        let mut ways: Lits = targets
            .iter()
            .filter(|(name, _)| system_fits(&policy.os) && target_fits(name))
            .map(|&(_, lit)| lit)
            .collect();
        let can_build = !ways.is_empty();
        if ways.len() == targets.len() && self.slots[slot].offers.is_empty() {
            return Lit::TRUE;
        }
        if !can_build && self.is_explaining() {
            let targets = targets.iter().map(|&(name, _)| name.clone()).collect();
            ways.push(self.ruled_out(|| {
                Fact::Machine {
                    platform: PLATFORM.into(),
                    os: policy.os.clone(),
                    targets,
                }
                .at(None)
            }));
        }
        let machine = Spec {
            arch: spec.arch.clone(),
            ..Spec::default()
        };
        // An external serves whichever target its dependents are built for.
        ways.push(self.any_offer(slot, |offer| {
            offer.matches(&machine) || offer.supply == Supply::External && can_build
        }));
        self.sat.or(ways)
    }

    /// The targets that a slot may have, whether new or reused.
    fn possible_targets(&mut self, slot: usize) -> Vec<(&'a Name, Lit)> {
        let offers = self.slots[slot]
            .package
            .into_iter()
            .flat_map(|package| &package.offers);
        let reused = offers
            .zip(&self.slots[slot].offers)
            .filter(|(offer, _)| offer.supply != Supply::External);
        let mut all: Vec<_> = reused
            .map(|(offer, &lit)| (&offer.node().target, lit))
            .collect();
        all.extend(&self.slots[slot].targets);
        all.sort_by_key(|&(name, _)| name);
        all.chunk_by(|a, b| a.0 == b.0)
            .map(|same| (same[0].0, self.sat.or(same.iter().map(|one| one.1))))
            .collect()
    }

    /// What a new build links or runs must run wherever it does, and should have its target.
    pub(super) fn state_targets(&mut self) {
        let default = &self.catalog.policy.target;
        let is_uniform = |slot: &super::Slot| {
            let mut offers = slot.package.into_iter().flat_map(|package| &package.offers);
            slot.targets.len() < 2 && offers.all(|offer| offer.node().target == *default)
        };
        if self.slots.iter().all(is_uniform) {
            return;
        }
        let targets: Vec<_> = (0..self.slots.len())
            .map(|slot| self.possible_targets(slot))
            .collect();
        let guard = self.guard(|| Fact::TargetsAgree.at(None));
        for slot in REQUEST + 1..self.slots.len() {
            for (ours, built_so) in self.slots[slot].targets.clone() {
                for (dependency, edge) in self.dependencies(slot, |edge| edge.runtime) {
                    for &(theirs, has_it) in targets[dependency]
                        .iter()
                        .filter(|(theirs, _)| *theirs != ours)
                    {
                        if target::runs(ours, theirs) {
                            let is_new = self.slots[dependency].built;
                            for (criterion, kind) in [
                                (Criterion::MixedTargets, is_new),
                                (Criterion::ReusedTargets, !is_new),
                            ] {
                                let mixed = self.sat.and([built_so, edge, has_it, kind]);
                                self.charge(criterion, mixed, 1);
                            }
                        } else {
                            self.sat.implies(&[guard, built_so, edge], !has_it);
                        }
                    }
                }
            }
        }
    }
}
