//! What makes one graph better than another.

use super::Problem;
use crate::sat::{Answer, Cost, Exhausted, Lit, Oracle, minimise};

/// Sums to minimise. A later one only breaks the ties of those before it.
///
/// New builds are judged before their number is, so a build never gives up its defaults to save
/// work. Existing nodes are judged after, so they are reused even when they are old.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Criterion {
    /// Builds that a profile or a lock holds, and that are replaced.
    Replaced,
    /// The rank of the alternative taken in each requirement and preference, and roots that
    /// could provide a virtual of the graph and do not.
    Alternatives,
    /// Existing nodes whose compiler would hide their modules from those who load a root's. It
    /// comes this early because reuse saves whatever a new build's variants and provider cost.
    ReusedUnreachable,
    Deprecated,
    RootVersion,
    RootVariants,
    RootProvider,
    RootDroppedDefaults,
    Variants,
    /// Dependencies that the request names, and that only something unread could bring in. Reading
    /// on is worth it to save a variant, but not to save a provider's rank or a version's.
    Suppositions,
    Providers,
    RootMixedCompilers,
    /// The same as `ReusedUnreachable` for new builds, which give up no variant or provider for it.
    Unreachable,
    MixedCompilers,
    Compilers,
    Versions,
    DroppedDefaults,
    MixedTargets,
    Targets,
    Builds,
    Duplicates,
    /// An external before an installed build, and that before a cached one.
    Supply,
    ReusedRootVersion,
    ReusedRootVariants,
    /// The compilers of existing nodes that no root has.
    ForeignCompilers,
    ReusedVariants,
    ReusedProviders,
    ReusedVersions,
    /// The order in which compilers of one kind are found.
    CompilerVersions,
    /// Existing nodes that have another target than the new build which uses them.
    ReusedTargets,
    ReusedMachines,
    /// Existing nodes that have another compiler than the roots.
    UnlikeRoots,
    /// The rank of each compiler that an existing node has.
    ReusedCompilers,
    /// The version rank again, once for each edge, so that most edges lead to the newer copy.
    EdgeVersions,
}

impl Criterion {
    pub(super) const COUNT: usize = Self::EdgeVersions as usize + 1;
}

impl Problem<'_> {
    pub(super) fn charge(&mut self, criterion: Criterion, lit: Lit, weight: usize) {
        if lit != Lit::FALSE && weight > 0 {
            self.costs[criterion as usize].push(Cost {
                lit,
                weight: weight as u32,
            });
        }
    }

    /// Charges the first of `criteria` if `slot` is a root, and the second if it is not.
    pub(super) fn charge_node(
        &mut self,
        slot: usize,
        criteria: [Criterion; 2],
        lit: Lit,
        weight: usize,
    ) {
        let root = self.slots[slot].root;
        for (criterion, role) in criteria.into_iter().zip([root, !root]) {
            if role != Lit::FALSE {
                let lit = self.sat.and([lit, role]);
                self.charge(criterion, lit, weight);
            }
        }
    }

    /// Turns the weights of alternatives, of which at most one holds, into steps that each mean
    /// "at least this weight". A core then holds one step, not every alternative.
    pub(super) fn steps(&mut self, mut weights: Vec<(Lit, usize)>) -> Vec<(Lit, usize)> {
        weights.retain(|&(lit, weight)| weight > 0 && lit != Lit::FALSE);
        weights.sort_by_key(|&(_, weight)| std::cmp::Reverse(weight));
        let mut steps: Vec<(Lit, usize)> = Vec::new();
        for level in weights.chunk_by(|a, b| a.1 == b.1) {
            let above = steps.last_mut().map(|(lit, weight)| {
                *weight -= level[0].1;
                *lit
            });
            steps.push((
                self.sat.or(level.iter().map(|&(lit, _)| lit).chain(above)),
                level[0].1,
            ));
        }
        steps.reverse();
        steps
    }

    /// Charges the weight of whichever alternative holds.
    pub(super) fn charge_one_of(&mut self, criterion: Criterion, weights: Vec<(Lit, usize)>) {
        for (lit, weight) in self.steps(weights) {
            self.charge(criterion, lit, weight);
        }
    }

    /// Breaks the last ties of one slot by the order in which its `alternatives` are listed.
    ///
    /// Slots are settled one by one, nearest to the roots first. The least sum of their positions
    /// would mean no more, and takes minutes to prove in a store with many rebuilds of one graph.
    pub(super) fn charge_listing(&mut self, alternatives: impl IntoIterator<Item = Lit>) {
        let steps = self.steps(alternatives.into_iter().zip(0..).collect());
        let cost = |(lit, weight)| Cost {
            lit,
            weight: weight as u32,
        };
        self.listings.push(steps.into_iter().map(cost).collect());
    }

    /// Finds the best model, or any that uses something unread: it would be wasted work to improve
    /// on that. Returns whether there is a model.
    pub(crate) fn optimise(&mut self) -> Result<bool, Exhausted> {
        let costs = self.costs.iter().chain(&self.listings).flatten();
        self.sat.prefer(costs.map(|cost| !cost.lit).collect());
        if let Answer::Cores(_) = self.solve(&[], 1)? {
            return Ok(false);
        }
        for criterion in 0..Criterion::COUNT {
            let is_settled = criterion > Criterion::Suppositions as usize || !self.is_supposing();
            if is_settled && self.slots.iter().any(|slot| self.sat.value(slot.unread)) {
                return Ok(true);
            }
            if criterion == Criterion::EdgeVersions as usize {
                self.charge_edge_versions();
                if self.costs[criterion]
                    .iter()
                    .any(|cost| !self.sat.is_modelled(cost.lit))
                {
                    self.solve(&[], 1)?;
                }
            }
            let costs = std::mem::take(&mut self.costs[criterion]);
            minimise(self, &costs)?;
        }
        for costs in std::mem::take(&mut self.listings) {
            minimise(self, &costs)?;
        }
        Ok(true)
    }
}
