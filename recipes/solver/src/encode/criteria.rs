//! What makes one graph better than another.

use super::{Problem, REQUEST};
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
    ReusedVariants,
    ReusedProviders,
    ReusedVersions,
    ReusedMachines,
    /// The order in which compilers of one kind are found.
    CompilerVersions,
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
    /// on that. Returns the roots that had to be left out, or `None` if there is no model with any.
    pub(crate) fn optimise(&mut self) -> Result<Option<Vec<usize>>, Exhausted> {
        let costs = self.costs.iter().chain(&self.listings).flatten();
        self.sat.prefer(costs.map(|cost| !cost.lit).collect());
        let Some(left_out) = self.admit_roots()? else {
            return Ok(None);
        };
        for criterion in 0..Criterion::COUNT {
            let is_settled = criterion > Criterion::Suppositions as usize || !self.is_supposing();
            if is_settled && self.slots.iter().any(|slot| self.sat.value(slot.unread)) {
                return Ok(Some(left_out));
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
        Ok(Some(left_out))
    }

    /// Of roots that cannot be solved together, the last is left out.
    fn admit_roots(&mut self) -> Result<Option<Vec<usize>>, Exhausted> {
        let roots: Vec<Lit> = self.slots[REQUEST]
            .edges
            .iter()
            .map(|edge| edge.any)
            .collect();
        let mut admitted = roots.clone();
        while let Answer::Cores(cores) = self.solve(&admitted, 1)? {
            let Some(last) = admitted.iter().rposition(|root| cores[0].contains(root)) else {
                return Ok(None);
            };
            admitted.remove(last);
            if admitted.is_empty() {
                return Ok(None);
            }
        }
        for &root in &roots {
            self.sat.clause([if admitted.contains(&root) {
                root
            } else {
                !root
            }]);
        }
        if admitted.len() < roots.len() {
            self.solve(&[], 1)?;
        }
        Ok(Some(
            (0..roots.len())
                .filter(|&root| !admitted.contains(&roots[root]))
                .collect(),
        ))
    }
}
