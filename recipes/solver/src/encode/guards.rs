//! Switches on rules, by which a core names the rules that clash.

use rustc_hash::FxHashMap;

use super::Problem;
use crate::{
    Fact, Reason,
    sat::{Answer, Exhausted, Lit, Oracle},
};

/// One literal for each reason. The reason's clauses bind only while it holds.
#[derive(Default)]
pub(super) struct Guards {
    lits: FxHashMap<Reason, Lit>,
}

impl Fact {
    pub(super) fn at(self, place: Option<String>) -> Reason {
        Reason { fact: self, place }
    }
}

impl Problem<'_> {
    pub(super) fn is_explaining(&self) -> bool {
        self.guards.is_some()
    }

    /// The premise of a rule's clauses. It is plain truth unless a refusal is being explained.
    pub(super) fn guard(&mut self, reason: impl FnOnce() -> Reason) -> Lit {
        let Some(guards) = &mut self.guards else {
            return Lit::TRUE;
        };
        *guards
            .lits
            .entry(reason())
            .or_insert_with(|| self.sat.variable())
    }

    /// A literal that is false because of `reason`, and free without it.
    pub(super) fn ruled_out(&mut self, reason: impl FnOnce() -> Reason) -> Lit {
        if !self.is_explaining() {
            return Lit::FALSE;
        }
        let (guard, lit) = (self.guard(reason), self.sat.variable());
        self.sat.implies(&[guard], !lit);
        lit
    }

    /// Reasons that cannot all hold, though any fewer can.
    pub(crate) fn clash(&mut self) -> Result<Vec<Reason>, Exhausted> {
        let guards = self.guards.take().unwrap_or_default();
        let mut reasons: Vec<(Lit, Reason)> = guards
            .lits
            .into_iter()
            .map(|(reason, lit)| (lit, reason))
            .collect();
        // The lack of an edge is blamed last: it is true of any edge whose directive is switched off.
        reasons.sort_unstable_by_key(|(lit, reason)| {
            (matches!(reason.fact, Fact::NotADependency { .. }), *lit)
        });
        let core = self.minimal_core(reasons.iter().map(|(lit, _)| *lit).collect())?;
        reasons.retain(|(lit, _)| core.contains(lit));

        if let Some(position) = reasons
            .iter()
            .position(|(_, reason)| matches!(reason.fact, Fact::Cycle { .. }))
        {
            let others: Vec<Lit> = core
                .into_iter()
                .filter(|&lit| lit != reasons[position].0)
                .collect();
            self.solve(&others, 1)?;
            reasons[position].1.fact = Fact::Cycle {
                packages: self.cycle_names(),
            };
        }
        reasons.sort_by_key(|(_, reason)| reason.fact.display_order());
        Ok(reasons.into_iter().map(|(_, reason)| reason).collect())
    }

    /// Drops each candidate that the rest can do without. The last go first, since rules are
    /// stated from the request outwards and the nearest reasons are the easiest to follow.
    fn minimal_core(&mut self, mut candidates: Vec<Lit>) -> Result<Vec<Lit>, Exhausted> {
        let mut needed = Vec::new();
        let mut tried = None;
        loop {
            match self.solve(&[needed.as_slice(), &candidates].concat(), 1)? {
                Answer::Cores(mut cores) => {
                    let mut core = cores.swap_remove(0);
                    core.sort_unstable();
                    let (kept, dropped) = candidates
                        .iter()
                        .partition(|lit| core.binary_search(lit).is_ok());
                    candidates = kept;
                    dropped
                        .into_iter()
                        .chain(tried)
                        .for_each(|lit| self.sat.clause([!lit]));
                }
                Answer::Model if tried.is_none() => return Ok(Vec::new()),
                Answer::Model => needed.extend(tried),
            }
            tried = candidates.pop();
            if tried.is_none() {
                return Ok(needed);
            }
        }
    }
}
