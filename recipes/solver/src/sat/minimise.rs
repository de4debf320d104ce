//! Minimises a weighted sum with unsatisfiable cores (the OLL algorithm).
//!
//! Assume that nothing costs. Each core proves that one of its members must, so its cheapest
//! weight is paid, and what is assumed from then on is that no second member costs.

use rustc_hash::FxHashMap;

use super::{Answer, Exhausted, Lit, Sat};

/// A weight that is paid when a literal holds.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub(crate) lit: Lit,
    pub(crate) weight: u32,
}

/// A solver that may add clauses of its own before it accepts a model.
pub(crate) trait Oracle {
    fn sat(&mut self) -> &mut Sat;
    fn solve(&mut self, assumptions: &[Lit], max_cores: usize) -> Result<Answer, Exhausted>;
}

/// Restricts the formula, for good, to the models with the least sum of `costs`.
///
/// The oracle must hold a model on entry, and holds an optimal one on return.
pub(crate) fn minimise(oracle: &mut impl Oracle, costs: &[Cost]) -> Result<(), Exhausted> {
    let sat = oracle.sat();
    let spent = costs
        .iter()
        .filter(|cost| sat.value(cost.lit))
        .map(|cost| u64::from(cost.weight))
        .sum();
    if spent == 0 {
        costs.iter().for_each(|cost| sat.clause([!cost.lit]));
        return Ok(());
    }
    let mut sum = Sum::new(costs);
    sum.drop_decided(sat);
    // The model in hand is often the best, and only the proof is lacking.
    while sum.paid < spent
        && let Answer::Cores(cores) = oracle.solve(&sum.assumptions(), usize::MAX)?
    {
        sum.relax(oracle.sat(), cores);
        sum.drop_decided(oracle.sat());
    }
    for term in &sum.terms {
        oracle.sat().clause([!term.lit]);
    }
    Ok(())
}

/// What is left to pay, above the lower bound proved so far.
struct Sum {
    paid: u64,
    terms: Vec<Term>,
}

struct Term {
    lit: Lit,
    weight: u32,
    /// The counter whose output this is. Its next output takes over when this one is paid.
    counter: Option<Counter>,
}

impl Sum {
    fn new(costs: &[Cost]) -> Sum {
        let mut positions = FxHashMap::default();
        let mut terms: Vec<Term> = Vec::with_capacity(costs.len());
        for &Cost { lit, weight } in costs {
            let position = *positions.entry(lit).or_insert_with(|| {
                terms.push(Term {
                    lit,
                    weight: 0,
                    counter: None,
                });
                terms.len() - 1
            });
            terms[position].weight += weight;
        }
        // Cores among the heavy terms raise the bound in fewer steps.
        terms.sort_by_key(|term| std::cmp::Reverse(term.weight));
        Sum { paid: 0, terms }
    }

    fn assumptions(&self) -> Vec<Lit> {
        self.terms.iter().map(|term| !term.lit).collect()
    }

    /// Pays for each core whose members all have weight left, the smallest first.
    fn relax(&mut self, sat: &mut Sat, mut cores: Vec<Vec<Lit>>) {
        let positions: FxHashMap<Lit, usize> =
            self.terms.iter().map(|term| !term.lit).zip(0..).collect();
        cores.sort_by_key(Vec::len);
        for core in cores {
            assert!(!core.is_empty(), "the formula had a model");
            let weights = core.iter().map(|lit| self.terms[positions[lit]].weight);
            let weight = weights.min().unwrap_or_default();
            if weight > 0 {
                let inputs: Vec<Lit> = core.iter().map(|&lit| !lit).collect();
                sat.clause(inputs.iter().copied());
                core.iter()
                    .for_each(|lit| self.terms[positions[lit]].weight -= weight);
                self.paid += u64::from(weight);
                self.terms
                    .extend(Counter::new(sat, inputs, weight).next_term(sat));
            }
        }
    }

    /// Removes the terms that are paid in full or can no longer change.
    fn drop_decided(&mut self, sat: &mut Sat) {
        loop {
            let mut counters = Vec::new();
            self.terms.retain_mut(|term| {
                let paid = term.weight == 0 || sat.is_fixed(term.lit);
                if paid {
                    self.paid += u64::from(term.weight);
                    counters.extend(term.counter.take());
                }
                !paid && !sat.is_fixed(!term.lit)
            });
            if counters.is_empty() {
                return;
            }
            self.terms.extend(
                counters
                    .into_iter()
                    .filter_map(|counter| counter.next_term(sat)),
            );
        }
    }
}

/// Counts how many of its inputs hold, one threshold at a time.
struct Counter {
    inputs: Vec<Lit>,
    weight: u32,
    /// At `i`: the current threshold is met among the inputs up to `i`.
    reached: Vec<Lit>,
}

impl Counter {
    /// A counter at the threshold of one, which its core has already paid for.
    fn new(sat: &mut Sat, inputs: Vec<Lit>, weight: u32) -> Counter {
        let mut counter = Counter {
            reached: vec![Lit::TRUE; inputs.len()],
            inputs,
            weight,
        };
        counter.raise(sat, Lit::TRUE);
        counter
    }

    /// The term for one more input, or `None` if all are counted.
    fn next_term(mut self, sat: &mut Sat) -> Option<Term> {
        let lit = self.raise(sat, Lit::FALSE);
        (lit != Lit::FALSE).then_some(Term {
            lit,
            weight: self.weight,
            counter: Some(self),
        })
    }

    /// `met_by_none` says whether the old threshold is met before the first input.
    fn raise(&mut self, sat: &mut Sat, met_by_none: Lit) -> Lit {
        let (mut old, mut new) = (met_by_none, Lit::FALSE);
        for (&input, reached) in self.inputs.iter().zip(&mut self.reached) {
            if old != Lit::FALSE {
                let here = sat.variable();
                sat.implies(&[new], here);
                sat.implies(&[old, input], here);
                new = here;
            }
            old = std::mem::replace(reached, new);
        }
        new
    }
}
