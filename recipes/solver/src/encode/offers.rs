//! Reuse: a slot may be an external or an existing build, with the dependencies that one has.

use hstore_spec::{DepTypes, Link, Node, target};

use super::{Problem, criteria::Criterion, edges::Support, variants::value_names};
use crate::{
    catalog::{Id, Kind, Offer, Package, Supply},
    sat::{Lit, Lits},
};

/// What a build for another operating system costs, beside the distance between targets.
const FOREIGN_OS: usize = 100;

impl<'a> Problem<'a> {
    /// The slot is an existing node of which `test` is true.
    pub(super) fn any_offer(&mut self, slot: usize, test: impl Fn(&Offer) -> bool) -> Lit {
        let slot = &self.slots[slot];
        let Some(package) = slot.package.filter(|package| !package.offers.is_empty()) else {
            return Lit::FALSE;
        };
        let passing: Lits = package
            .offers
            .iter()
            .zip(&slot.offers)
            .filter(|(offer, _)| test(offer))
            .map(|(_, &lit)| lit)
            .collect();
        if passing.len() == slot.offers.len() {
            self.sat.and([slot.present, !slot.built])
        } else {
            self.sat.or(passing)
        }
    }

    /// When the slot is an existing node, `lit` says whether `test` is true of that offer.
    pub(super) fn define_for_offers(
        &mut self,
        slot: usize,
        lit: Lit,
        test: impl Fn(usize) -> bool,
    ) {
        let slot = &self.slots[slot];
        let passing = (0..slot.offers.len()).filter(|&offer| test(offer)).count();
        // Only the minority is named, which for most values of most variants is no offer at all.
        let usual = passing * 2 > slot.offers.len();
        let lit = if usual { lit } else { !lit };
        let exceptions: Lits = (0..slot.offers.len())
            .filter(|&offer| test(offer) != usual)
            .map(|offer| slot.offers[offer])
            .collect();
        exceptions
            .iter()
            .for_each(|&offer| self.sat.implies(&[offer], !lit));
        self.sat.clause(
            exceptions
                .into_iter()
                .chain([!slot.present, slot.built, lit]),
        );
    }

    /// The packages and virtuals that an existing node depends on.
    pub(super) fn linked_ids(
        &self,
        offer: &'a Offer,
    ) -> impl Iterator<Item = (Id, DepTypes)> + use<'a> {
        let catalog = self.catalog;
        offer.shared_links().flat_map(move |link| {
            let ids = catalog
                .find(&link.name)
                .into_iter()
                .chain(Self::virtuals_of(catalog, link));
            ids.map(|id| (id, link.types))
        })
    }

    /// The virtuals that `link` stands for, and that its package provides to this day.
    fn virtuals_of(
        catalog: &'a crate::catalog::Catalog<'a>,
        link: &'a Link,
    ) -> impl Iterator<Item = Id> + use<'a> {
        let ids = link.virtuals.iter().filter_map(|name| catalog.find(name));
        ids.filter(|&id| {
            matches!(catalog.entry(id).kind, Kind::Virtual(_))
                && catalog.entry(id).providers.contains(&link.name)
        })
    }

    pub(super) fn state_offers(&mut self, slot: usize, package: &'a Package) {
        if package.offers.is_empty() {
            return;
        }
        for (position, offer) in package.offers.iter().enumerate() {
            let lit = self.slots[slot].offers[position];
            for version in self.slots[slot].has_rank(offer.version) {
                self.sat.implies(&[lit], version);
            }
            offer
                .shared_links()
                .for_each(|link| self.state_link(slot, lit, link));
        }
        self.charge_offers(slot, package);
    }

    /// When `offer` holds, the slot depends on the very node that `link` names.
    fn state_link(&mut self, slot: usize, offer: Lit, link: &'a Link) {
        let Some(id) = self.catalog.find(&link.name) else {
            return;
        };
        let position = self
            .catalog
            .package(id)
            .and_then(|package| package.find_offer(&link.hash));
        for to in [id]
            .into_iter()
            .chain(Self::virtuals_of(self.catalog, link))
        {
            let Some(edge) = self.slots[slot].edges.iter_mut().find(|edge| edge.to == to) else {
                continue;
            };
            edge.supports.push(Support {
                holds: offer,
                founded: offer,
                types: link.types,
                rule: None,
            });
            self.sat.implies(&[offer], edge.any);
            for (copy, pick) in edge.picks.clone() {
                let conclusion = if to == id {
                    position.map_or(Lit::FALSE, |position| self.slots[copy].offers[position])
                } else {
                    self.edge(copy, id)
                        .map_or(Lit::FALSE, |provider| provider.any)
                };
                self.sat.implies(&[offer, pick], conclusion);
            }
        }
    }

    fn charge_offers(&mut self, slot: usize, package: &'a Package) {
        let weigh =
            |problem: &Self, weight: &dyn Fn(usize, &Offer) -> usize| -> Vec<(Lit, usize)> {
                let offers = package
                    .offers
                    .iter()
                    .enumerate()
                    .zip(&problem.slots[slot].offers);
                offers
                    .map(|((position, offer), &lit)| (lit, weight(position, offer)))
                    .collect()
            };
        let best = package.offers[0].supply;
        let supplies = weigh(self, &|_, offer| offer.supply as usize - best as usize);
        self.charge_one_of(Criterion::Supply, supplies);
        let machines = weigh(self, &|_, offer| self.distance_of_machine(offer));
        self.charge_one_of(Criterion::ReusedMachines, machines);
        self.charge_listing(self.slots[slot].offers.clone());

        let versions = weigh(self, &|_, offer| offer.version);
        let variants = weigh(self, &|_, offer| {
            self.distance_from_defaults(package, offer.node())
        });
        for (criteria, weights) in [
            (
                [Criterion::ReusedRootVersion, Criterion::ReusedVersions],
                versions,
            ),
            (
                [Criterion::ReusedRootVariants, Criterion::ReusedVariants],
                variants,
            ),
        ] {
            for (lit, weight) in self.steps(weights) {
                self.charge_node(slot, criteria, lit, weight);
            }
        }
    }

    /// How many of an existing node's variants differ from today's defaults.
    fn distance_from_defaults(&self, package: &'a Package, node: &Node) -> usize {
        let differs = |group: &&crate::catalog::VariantGroup| {
            let mut rules = group
                .rules
                .iter()
                .rev()
                .map(|&rule| &package.rules.variants[rule]);
            let in_force = rules.find(|rule| node.satisfies(&rule.when));
            in_force
                .zip(node.variants.get(&group.name))
                .is_some_and(|(rule, value)| self.defaults(package, rule) != value_names(value))
        };
        package.variants.iter().filter(differs).count()
    }

    fn distance_of_machine(&self, offer: &Offer) -> usize {
        let (policy, node) = (self.catalog.policy, offer.node());
        if offer.supply == Supply::External {
            return 0;
        }
        let depth = |name: &str| target::lineage(name).len();
        let preferred = policy.preferred_target(&node.name);
        let target = if node.target == *preferred {
            0
        } else {
            depth(preferred).abs_diff(depth(&node.target)).max(1)
        };
        target + if node.os == policy.os { 0 } else { FOREIGN_OS }
    }

    /// Replacing a build that is to be kept costs more than anything else.
    pub(super) fn charge_replacements(&mut self) {
        let keep: rustc_hash::FxHashSet<_> = self.catalog.policy.keep.iter().collect();
        for copies in self
            .copies
            .clone()
            .into_iter()
            .filter(|copies| !keep.is_empty() && !copies.is_empty())
        {
            let kept: Lits = copies
                .clone()
                .map(|copy| self.any_offer(copy, |offer| keep.contains(&offer.build.hash)))
                .collect();
            let kept = self.sat.or(kept);
            if kept != Lit::FALSE {
                let replaced = self.sat.and([self.slots[copies.start].present, !kept]);
                self.charge(Criterion::Replaced, replaced, 1);
            }
        }
    }
}
