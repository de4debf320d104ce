//! Versions, as a ladder of "no better than rank k". A range is a few literals on it.

use hstore_spec::{Version, VersionSet, suggest};

use super::{Problem, Slot, criteria::Criterion};
use crate::{
    Fact, Reason,
    catalog::{Candidate, Missing, Obstacle, Package, Supply},
    sat::{Lit, Lits},
};

impl Slot<'_> {
    pub(super) fn has_rank(&self, rank: usize) -> [Lit; 2] {
        [self.ladder[rank], !self.ladder[rank + 1]]
    }
}

impl<'a> Problem<'a> {
    pub(super) fn declare_versions(&mut self, slot: usize, package: &'a Package) {
        let mut ladder = vec![self.slots[slot].present];
        for rank in 1..package.versions.len() {
            ladder.push(self.sat.variable());
            self.sat.implies(&[ladder[rank]], ladder[rank - 1]);
        }
        ladder.push(Lit::FALSE);
        self.slots[slot].ladder = ladder;

        let built = self.slots[slot].built;
        if package.versions.is_empty()
            || package.missing.is_some()
            || package.forbidden_by.is_some()
        {
            let catalog = self.catalog;
            let guard = self.guard(|| never_built(package, || catalog.provider.names()));
            self.sat.implies(&[guard], !built);
        }
        let mut first = 0;
        for run in package.versions.chunk_by(|a, b| a.obstacle == b.obstacle) {
            if let Some(obstacle) = run[0].obstacle {
                let guard = self.guard(|| obstacle_reason(package, obstacle));
                let ladder = &self.slots[slot].ladder;
                self.sat
                    .implies(&[guard, built, ladder[first]], ladder[first + run.len()]);
            }
            first += run.len();
        }
    }

    /// Copies are interchangeable, so they are ordered: a later one needs the one before it, and
    /// has no worse a version.
    pub(super) fn order_copies(&mut self, earlier: usize, later: usize) {
        for (&later, &earlier) in self.slots[later]
            .ladder
            .iter()
            .zip(&self.slots[earlier].ladder)
        {
            self.sat.implies(&[later], earlier);
        }
    }

    /// The version of a present slot is in `range`.
    pub(super) fn in_range(
        &mut self,
        slot: usize,
        package: &'a Package,
        range: &'a VersionSet,
    ) -> Lits {
        if let Some(lits) = self.slots[slot].ranges.get(range) {
            return lits.clone();
        }
        let inside: Vec<bool> = package
            .versions
            .iter()
            .map(|known| range.contains(&known.version))
            .collect();
        let mut lits = Lits::new();
        if inside.contains(&true) {
            let mut first = 0;
            for run in inside.chunk_by(|a, b| a == b) {
                let ladder = &self.slots[slot].ladder;
                if !run[0] {
                    let from = if first == 0 { Lit::TRUE } else { ladder[first] };
                    lits.push(!self.sat.and([from, !ladder[first + run.len()]]));
                }
                first += run.len();
            }
        } else {
            lits.push(self.ruled_out(|| known_versions(package)));
        }
        self.slots[slot].ranges.insert(range, lits.clone());
        lits
    }

    pub(super) fn charge_version(&mut self, slot: usize, package: &'a Package) {
        let built = self.slots[slot].built;
        if !self.slots[slot].is_expanded && !package.offers.is_empty() {
            return;
        }
        for (rank, candidate) in package.versions.iter().enumerate() {
            let [here, not_worse] = self.slots[slot].has_rank(rank);
            if candidate.deprecated && candidate.obstacle.is_none() {
                let lit = self.sat.and([built, here, not_worse]);
                self.charge(Criterion::Deprecated, lit, 1);
            }
            if candidate.obstacle != Some(Obstacle::Undeclared) {
                let worse = if package.offers.is_empty() {
                    !not_worse
                } else {
                    self.sat.and([built, !not_worse])
                };
                self.charge_node(
                    slot,
                    [Criterion::RootVersion, Criterion::Versions],
                    worse,
                    1,
                );
            }
        }
    }

    /// By now nearly every version is settled, so this is stated late and only for the rest.
    pub(super) fn charge_edge_versions(&mut self) {
        let mut costs = Vec::new();
        for slot in self
            .slots
            .iter()
            .filter(|slot| !self.sat.is_fixed(!slot.present))
        {
            for &(copy, pick) in slot.edges.iter().flat_map(|edge| &edge.picks) {
                let steps = self.slots[copy].ladder.iter().skip(1);
                let open = steps
                    .take_while(|&&step| !self.sat.is_fixed(!step) && !self.sat.is_fixed(!pick));
                costs.extend(open.map(|&step| [pick, step]));
            }
        }
        for lits in costs {
            let lit = self.sat.and(lits);
            self.charge(Criterion::EdgeVersions, lit, 1);
        }
    }
}

fn newest_first(package: &Package, keep: impl Fn(&Candidate) -> bool) -> Vec<Version> {
    let mut versions: Vec<_> = package
        .versions
        .iter()
        .filter(|known| keep(known))
        .map(|known| known.version.clone())
        .collect();
    versions.sort_unstable_by(|a, b| b.cmp(a));
    versions
}

fn known_versions(package: &Package) -> Reason {
    let versions = newest_first(package, |known| {
        known.obstacle != Some(Obstacle::Undeclared)
    });
    Fact::Versions {
        package: package.name().clone(),
        versions,
    }
    .at(package.rules.files.first().cloned())
}

fn obstacle_reason(package: &Package, obstacle: Obstacle) -> Reason {
    let name = package.name().clone();
    match obstacle {
        Obstacle::Undeclared => known_versions(package),
        Obstacle::NoSource => Fact::NoSource {
            package: name,
            available: newest_first(package, |known| known.obstacle.is_none()),
        }
        .at(None),
        Obstacle::Deprecated => {
            let first = package
                .versions
                .iter()
                .find(|known| known.deprecated)
                .and_then(|known| known.origin);
            let versions = newest_first(package, |known| known.deprecated);
            Fact::Deprecated {
                package: name,
                versions,
            }
            .at(first.and_then(|origin| package.rules.place(origin)))
        }
    }
}

fn never_built(package: &Package, names: impl FnOnce() -> Vec<hstore_spec::Name>) -> Reason {
    let name = package.name().clone();
    match (&package.missing, &package.forbidden_by) {
        (_, Some(setting)) => {
            let describe = |offer: &crate::catalog::Offer| match offer.supply {
                Supply::External => format!("the external `{}`", offer.node().to_spec()),
                _ => format!("{} /{}", offer.node(), offer.build.hash.short()),
            };
            Fact::NotBuildable {
                package: name,
                existing: package.offers.iter().map(describe).collect(),
            }
            .at(Some(setting.clone()))
        }
        (Some(Missing::Unknown), _) => {
            let nearest = suggest::nearest(&name, names()).filter(|nearest| *nearest != name);
            Fact::Unknown {
                package: name,
                nearest,
            }
            .at(None)
        }
        (Some(Missing::Broken(error)), _) => Fact::Broken {
            package: name,
            error: error.clone(),
        }
        .at(None),
        (None, None) => known_versions(package),
    }
}
