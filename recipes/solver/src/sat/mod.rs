//! Propositional logic: literals, gates and a SAT solver. Nothing here knows about packages.

mod engine;
mod minimise;
#[cfg(test)]
mod tests;

use std::ops::Not;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use engine::Engine;
pub(crate) use minimise::{Cost, Oracle, minimise};

/// A variable or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lit(u32);

impl Lit {
    pub(crate) const TRUE: Lit = Lit(0);
    pub(crate) const FALSE: Lit = Lit(1);

    fn of(variable: usize) -> Lit {
        Lit((variable as u32) << 1)
    }

    fn variable(self) -> usize {
        self.index() >> 1
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<bool> for Lit {
    fn from(value: bool) -> Lit {
        if value { Lit::TRUE } else { Lit::FALSE }
    }
}

impl Not for Lit {
    type Output = Lit;

    fn not(self) -> Lit {
        Lit(self.0 ^ 1)
    }
}

/// A short list of literals: a clause or a conjunction.
pub(crate) type Lits = SmallVec<[Lit; 4]>;

/// What a call to the solver found.
pub(crate) enum Answer {
    /// The assumptions can all hold. [`Sat::value`] reads the model.
    Model,
    /// Sets of assumptions that cannot hold together. The only one is empty if the clauses alone
    /// have no model.
    Cores(Vec<Vec<Lit>>),
}

/// The search used up its budget of conflicts.
#[derive(Debug)]
pub(crate) struct Exhausted;

/// A growing formula and the solver that holds it.
pub(crate) struct Sat {
    engine: Engine,
    conjunctions: FxHashMap<Lits, Lit>,
    buffer: Vec<Lit>,
}

impl Sat {
    pub(crate) fn new(budget: u64) -> Sat {
        Sat {
            engine: Engine::new(budget),
            conjunctions: FxHashMap::default(),
            buffer: Vec::new(),
        }
    }

    /// What is left of the budget.
    pub(crate) fn budget(&self) -> u64 {
        self.engine.budget
    }

    /// A new variable, which the search tries as false first.
    pub(crate) fn variable(&mut self) -> Lit {
        self.engine.variable()
    }

    /// Makes the search try `lits` before all else, in this order.
    pub(crate) fn prefer(&mut self, lits: Vec<Lit>) {
        self.engine.preferences = lits;
    }

    pub(crate) fn clause(&mut self, lits: impl IntoIterator<Item = Lit>) {
        self.buffer.clear();
        for lit in lits {
            match self.engine.value(lit) {
                Some(true) => return,
                Some(false) => {}
                None => self.buffer.push(lit),
            }
        }
        self.buffer.sort_unstable();
        self.buffer.dedup();
        if self.buffer.windows(2).all(|pair| pair[0] != !pair[1]) {
            self.engine.add(&self.buffer);
        }
    }

    /// When all of `premises` hold, so does `conclusion`.
    pub(crate) fn implies(&mut self, premises: &[Lit], conclusion: Lit) {
        self.clause(premises.iter().map(|&lit| !lit).chain([conclusion]));
    }

    /// A literal that holds exactly when all of `lits` do. Equal gates are shared.
    pub(crate) fn and(&mut self, lits: impl IntoIterator<Item = Lit>) -> Lit {
        let mut open = Lits::new();
        for lit in lits {
            match self.engine.value(lit) {
                Some(true) => {}
                Some(false) => return Lit::FALSE,
                None => open.push(lit),
            }
        }
        open.sort_unstable();
        open.dedup();
        if open.len() < 2 {
            return open.first().copied().unwrap_or(Lit::TRUE);
        }
        if let Some(&gate) = self.conjunctions.get(&open) {
            return gate;
        }
        let gate = self.variable();
        self.define_or(!gate, open.iter().map(|&lit| !lit));
        self.conjunctions.insert(open, gate);
        gate
    }

    /// A literal that holds exactly when one of `lits` does.
    pub(crate) fn or(&mut self, lits: impl IntoIterator<Item = Lit>) -> Lit {
        !self.and(lits.into_iter().map(Lit::not))
    }

    /// Makes `gate` hold exactly when one of `lits` does.
    pub(crate) fn define_or(&mut self, gate: Lit, lits: impl Iterator<Item = Lit> + Clone) {
        for lit in lits.clone() {
            self.clause([!lit, gate]);
        }
        self.clause(lits.chain([!gate]));
    }

    /// When `premise` holds, no two of `lits` do.
    pub(crate) fn at_most_one(&mut self, premise: Lit, lits: &[Lit]) {
        /// Up to this many, a clause for each pair is smaller than a grid.
        const PAIRWISE: usize = 6;
        if lits.len() <= PAIRWISE {
            for (index, &first) in lits.iter().enumerate() {
                lits[..index]
                    .iter()
                    .for_each(|&second| self.clause([!premise, !first, !second]));
            }
            return;
        }
        // Laid out in a grid, two literals differ in their row or in their column.
        let width = lits.len().isqrt() + 1;
        let rows: Vec<Lit> = lits.chunks(width).map(|_| self.variable()).collect();
        let columns: Vec<Lit> = (0..width).map(|_| self.variable()).collect();
        for (index, &lit) in lits.iter().enumerate() {
            self.clause([!lit, rows[index / width]]);
            self.clause([!lit, columns[index % width]]);
        }
        self.at_most_one(premise, &rows);
        self.at_most_one(premise, &columns);
    }

    /// Literals of which exactly one holds when `premise` does, and none otherwise.
    pub(crate) fn choice(&mut self, premise: Lit, count: usize) -> Lits {
        if count == 1 {
            return smallvec::smallvec![premise];
        }
        let lits: Lits = (0..count).map(|_| self.variable()).collect();
        self.define_or(premise, lits.iter().copied());
        self.at_most_one(Lit::TRUE, &lits);
        lits
    }

    /// Finds a model in which `assumptions` hold, or else up to `max_cores` cores among them.
    pub(crate) fn solve(
        &mut self,
        assumptions: &[Lit],
        max_cores: usize,
    ) -> Result<Answer, Exhausted> {
        self.engine.solve(assumptions, max_cores)
    }

    /// Discards the last model, which breaks a rule that is not encoded yet, for the one before.
    pub(crate) fn reject_model(&mut self) {
        std::mem::swap(&mut self.engine.model, &mut self.engine.previous_model);
    }

    /// The value of `lit` in the last model.
    pub(crate) fn value(&self, lit: Lit) -> bool {
        self.engine.model.get(lit.index()) == Some(&Some(true))
    }

    /// Whether `lit` was there when the last model was found.
    pub(crate) fn is_modelled(&self, lit: Lit) -> bool {
        lit.index() < self.engine.model.len()
    }

    /// Whether `lit` is known to hold in every model.
    pub(crate) fn is_fixed(&self, lit: Lit) -> bool {
        self.engine.value(lit) == Some(true)
    }
}
