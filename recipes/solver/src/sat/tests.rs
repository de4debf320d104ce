//! The engine and the minimiser, against a search of every assignment.

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::sat::{Answer, Cost, Exhausted, Lit, Oracle, Sat, minimise};

const VARIABLES: u32 = 10;

fn lit() -> impl Strategy<Value = Lit> {
    (2..2 * VARIABLES + 2).prop_map(Lit)
}

fn holds(lit: Lit, bits: u32) -> bool {
    bits >> (lit.variable() - 1) & 1 != lit.0 & 1
}

fn models(clauses: &[Vec<Lit>]) -> Vec<u32> {
    (0..1 << VARIABLES)
        .filter(|&bits| {
            clauses
                .iter()
                .all(|clause| clause.iter().any(|&lit| holds(lit, bits)))
        })
        .collect()
}

fn formula(clauses: &[Vec<Lit>]) -> Sat {
    let mut sat = Sat::new(u64::MAX);
    for _ in 0..VARIABLES {
        sat.variable();
    }
    clauses
        .iter()
        .for_each(|clause| sat.clause(clause.iter().copied()));
    sat
}

impl Oracle for Sat {
    fn sat(&mut self) -> &mut Sat {
        self
    }

    fn solve(&mut self, assumptions: &[Lit], max_cores: usize) -> Result<Answer, Exhausted> {
        Sat::solve(self, assumptions, max_cores)
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn models_and_cores_are_right(clauses in vec(vec(lit(), 2..5), 10..50), assumptions in vec(lit(), 0..6)) {
        let (models, mut sat) = (models(&clauses), formula(&clauses));
        match sat.solve(&assumptions, usize::MAX).unwrap() {
            Answer::Model => {
                prop_assert!(clauses.iter().all(|clause| clause.iter().any(|&lit| sat.value(lit))));
                prop_assert!(assumptions.iter().all(|&lit| sat.value(lit)));
            }
            Answer::Cores(cores) => for core in cores {
                prop_assert!(core.iter().all(|lit| assumptions.contains(lit)));
                prop_assert!(!models.iter().any(|&bits| core.iter().all(|&lit| holds(lit, bits))));
            },
        }
    }

    #[test]
    fn sums_are_minimised_in_turn(clauses in vec(vec(lit(), 2..4), 5..25), sums in vec(vec((lit(), 1..5u32), 1..12), 2)) {
        let total = |value: &dyn Fn(Lit) -> bool| -> Vec<u32> {
            sums.iter().map(|sum| sum.iter().filter(|cost| value(cost.0)).map(|cost| cost.1).sum()).collect()
        };
        let mut sat = formula(&clauses);
        if let Some(best) = models(&clauses).into_iter().map(|bits| total(&|lit| holds(lit, bits))).min() {
            sat.solve(&[], 1).unwrap();
            for sum in &sums {
                minimise(&mut sat, &sum.iter().map(|&(lit, weight)| Cost { lit, weight }).collect::<Vec<_>>()).unwrap();
            }
            prop_assert_eq!(total(&|lit| sat.value(lit)), best);
        }
    }
}

/// Seven pigeons in six holes take hundreds of conflicts, so this restarts too.
#[test]
fn a_hard_formula_is_refuted_or_spends_the_budget() {
    let pigeons = |budget| {
        let mut sat = Sat::new(budget);
        let choices: Vec<_> = (0..7).map(|_| sat.choice(Lit::TRUE, 6)).collect();
        for hole in 0..6 {
            sat.at_most_one(
                Lit::TRUE,
                &choices
                    .iter()
                    .map(|pigeon| pigeon[hole])
                    .collect::<Vec<_>>(),
            );
        }
        sat.solve(&[], 1)
    };
    assert!(matches!(pigeons(u64::MAX), Ok(Answer::Cores(_))));
    assert!(pigeons(10).is_err());
}
