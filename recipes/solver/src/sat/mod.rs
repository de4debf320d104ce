//! Propositional logic: literals, gates and a SAT solver. Nothing here knows about packages.

mod minimise;

use std::ops::Not;

use batsat::{Callbacks, ClauseKind, SolverInterface, SolverOpts, Var, lbool};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use minimise::{Cost, Oracle, minimise};

/// A variable or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lit(u32);

impl Lit {
    pub(crate) const TRUE: Lit = Lit(0);
    pub(crate) const FALSE: Lit = Lit(1);

    fn to_engine(self) -> batsat::Lit {
        batsat::Lit::new(Var::unsafe_from_idx(self.0 >> 1), self.0 & 1 == 0)
    }

    fn from_engine(lit: batsat::Lit) -> Lit {
        Lit(lit.var().idx() << 1 | u32::from(!lit.sign()))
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
    /// These assumptions cannot hold together. Empty if the clauses alone have no model.
    Core(Vec<Lit>),
}

/// The search used up its budget of conflicts.
#[derive(Debug)]
pub(crate) struct Exhausted;

/// Counts conflicts rather than time, so that a busy machine gives the same answer.
struct Budget(u64);

impl Callbacks for Budget {
    fn on_new_clause(&mut self, _: &[batsat::Lit], kind: ClauseKind) {
        if kind == ClauseKind::Learnt {
            self.0 = self.0.saturating_sub(1);
        }
    }

    fn stop(&self) -> bool {
        self.0 == 0
    }
}

/// A growing formula and the solver that holds it.
pub(crate) struct Sat {
    engine: batsat::Solver<Budget>,
    conjunctions: FxHashMap<Lits, Lit>,
    buffer: Vec<batsat::Lit>,
}

impl Sat {
    pub(crate) fn new(budget: u64) -> Sat {
        let mut engine = batsat::Solver::new(SolverOpts::default(), Budget(budget));
        let truth = engine.new_var(lbool::TRUE, false);
        engine.add_clause_reuse(&mut vec![batsat::Lit::new(truth, true)]);
        Sat {
            engine,
            conjunctions: FxHashMap::default(),
            buffer: Vec::new(),
        }
    }

    /// What is left of the budget.
    pub(crate) fn budget(&self) -> u64 {
        self.engine.cb().0
    }

    /// A new variable, which the search tries as false first.
    pub(crate) fn variable(&mut self) -> Lit {
        Lit(self.engine.new_var(lbool::FALSE, true).idx() << 1)
    }

    /// A new variable that is never guessed: its clauses must define it in both directions.
    pub(crate) fn derived(&mut self) -> Lit {
        Lit(self.engine.new_var(lbool::FALSE, false).idx() << 1)
    }

    pub(crate) fn clause(&mut self, lits: impl IntoIterator<Item = Lit>) {
        self.buffer.clear();
        for lit in lits {
            match lit {
                Lit::TRUE => return,
                Lit::FALSE => {}
                _ => self.buffer.push(lit.to_engine()),
            }
        }
        self.engine.add_clause_reuse(&mut self.buffer);
    }

    /// When all of `premises` hold, so does `conclusion`.
    pub(crate) fn implies(&mut self, premises: &[Lit], conclusion: Lit) {
        self.clause(premises.iter().map(|&lit| !lit).chain([conclusion]));
    }

    /// A literal that holds exactly when all of `lits` do. Equal gates are shared.
    pub(crate) fn and(&mut self, lits: impl IntoIterator<Item = Lit>) -> Lit {
        let mut lits: Lits = lits.into_iter().filter(|&lit| lit != Lit::TRUE).collect();
        lits.sort_unstable();
        lits.dedup();
        match lits[..] {
            [] => return Lit::TRUE,
            [only] => return only,
            [Lit::FALSE, ..] => return Lit::FALSE,
            _ => {}
        }
        if let Some(&gate) = self.conjunctions.get(&lits) {
            return gate;
        }
        let gate = self.derived();
        self.define_or(!gate, lits.iter().map(|&lit| !lit));
        self.conjunctions.insert(lits, gate);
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

    pub(crate) fn solve(&mut self, assumptions: &[Lit]) -> Result<Answer, Exhausted> {
        self.buffer.clear();
        self.buffer
            .extend(assumptions.iter().map(|lit| lit.to_engine()));
        let verdict = self.engine.solve_limited(&self.buffer);
        if verdict == lbool::TRUE {
            Ok(Answer::Model)
        } else if verdict == lbool::FALSE {
            let core = self.engine.unsat_core().iter();
            Ok(Answer::Core(
                core.map(|&lit| !Lit::from_engine(lit)).collect(),
            ))
        } else {
            Err(Exhausted)
        }
    }

    /// The value of `lit` in the model that the last call found.
    pub(crate) fn value(&self, lit: Lit) -> bool {
        self.engine.value_lit(lit.to_engine()) == lbool::TRUE
    }

    /// Whether `lit` was there when the last model was found.
    pub(crate) fn is_modelled(&self, lit: Lit) -> bool {
        self.engine.value_lit(lit.to_engine()) != lbool::UNDEF
    }

    /// Draws the consequences of the unit clauses added so far, for [`Sat::is_fixed`].
    pub(crate) fn propagate(&mut self) {
        self.engine.simplify();
    }

    /// Whether `lit` is known to hold in every model.
    pub(crate) fn is_fixed(&self, lit: Lit) -> bool {
        self.engine.raw_value_lit(lit.to_engine()) == lbool::TRUE
    }
}
