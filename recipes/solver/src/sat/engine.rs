//! A SAT solver with clause learning, made for large formulas that have few conflicts.
//!
//! Two things set it apart from a general one, and they are why it exists. It decides the caller's
//! preferred literals first, so that a model is nearly always the best one. And it goes on past an
//! assumption that fails, so that one pass finds many cores.

use super::{Answer, Exhausted, Lit};

/// After so many conflicts in one call, preferences give way to the variables in conflicts.
const MAX_PREFERRING_CONFLICTS: u64 = 200;
/// Conflicts between restarts, from then on.
const RESTART: u64 = 100;
const NONE: u32 = u32::MAX;

/// Why a variable has its value.
#[derive(Clone, Copy)]
enum Reason {
    Guess,
    /// A clause of two literals, of which this is the other.
    Pair(Lit),
    /// The clause that starts here in [`Engine::arena`].
    Clause(u32),
}

#[derive(Clone, Copy)]
struct Variable {
    reason: Reason,
    level: u32,
    /// Its latest position in [`Engine::recent`].
    recency: u32,
    seen: bool,
}

/// A clause to visit when a literal becomes false. The watches of a literal form a linked list,
/// which spares an allocation for each.
#[derive(Clone, Copy)]
struct Watch {
    next: u32,
    /// Another literal of the clause. If it holds, there is nothing to do.
    blocker: Lit,
    /// `NONE` if the blocker is the only other literal.
    clause: u32,
}

/// Where the search stood before a decision.
#[derive(Clone, Copy)]
struct Level {
    trail: usize,
    next_assumption: usize,
}

pub(super) struct Engine {
    /// By literal.
    values: Vec<Option<bool>>,
    first_watch: Vec<u32>,
    watches: Vec<Watch>,
    /// Clauses of three or more literals, each after its length. The first two are watched.
    arena: Vec<Lit>,
    variables: Vec<Variable>,
    trail: Vec<Lit>,
    propagated: usize,
    levels: Vec<Level>,
    /// The next assumption or preference to look at.
    next_assumption: usize,
    /// Variables that were in conflicts, the latest last. None from `recent_end` on is free.
    recent: Vec<usize>,
    recent_end: usize,
    /// No variable before this one is free.
    first_free: usize,
    /// Whether a decision was made since the last conflict.
    has_decided: bool,
    is_contradictory: bool,
    /// By literal: the last model.
    pub(super) model: Vec<Option<bool>>,
    pub(super) previous_model: Vec<Option<bool>>,
    /// Literals to decide before any other, best first.
    pub(super) preferences: Vec<Lit>,
    /// How many more conflicts it may meet. A clock would make the answer depend on the machine.
    pub(super) budget: u64,
}

impl Engine {
    pub(super) fn new(budget: u64) -> Self {
        let mut engine = Self {
            values: Vec::new(),
            first_watch: Vec::new(),
            watches: Vec::new(),
            arena: Vec::new(),
            variables: Vec::new(),
            trail: Vec::new(),
            propagated: 0,
            levels: Vec::new(),
            next_assumption: 0,
            recent: Vec::new(),
            recent_end: 0,
            first_free: 0,
            has_decided: false,
            is_contradictory: false,
            model: Vec::new(),
            previous_model: Vec::new(),
            preferences: Vec::new(),
            budget,
        };
        let truth = engine.variable();
        engine.assign(truth, Reason::Guess);
        engine
    }

    pub(super) fn variable(&mut self) -> Lit {
        self.variables.push(Variable {
            reason: Reason::Guess,
            level: 0,
            recency: NONE,
            seen: false,
        });
        self.values.extend([None; 2]);
        self.first_watch.extend([NONE; 2]);
        Lit::of(self.variables.len() - 1)
    }

    /// Between calls to [`solve`](Self::solve), this is the value that the clauses alone force.
    pub(super) fn value(&self, lit: Lit) -> Option<bool> {
        self.values[lit.index()]
    }

    /// Adds a clause of distinct literals, none of which has a value.
    pub(super) fn add(&mut self, lits: &[Lit]) {
        if lits.is_empty() {
            self.is_contradictory = true;
        } else if let [unit] = *lits {
            self.assign(unit, Reason::Guess);
            self.is_contradictory |= self.propagate().is_some();
        } else {
            self.attach(lits);
        }
    }

    /// Returns the reason that the clause is for its first literal.
    fn attach(&mut self, lits: &[Lit]) -> Reason {
        let mut clause = NONE;
        if lits.len() > 2 {
            clause = self.arena.len() as u32;
            self.arena.push(Lit(lits.len() as u32));
            self.arena.extend_from_slice(lits);
        }
        for (watched, blocker) in [(lits[0], lits[1]), (lits[1], lits[0])] {
            let next = std::mem::replace(
                &mut self.first_watch[watched.index()],
                self.watches.len() as u32,
            );
            self.watches.push(Watch {
                next,
                blocker,
                clause,
            });
        }
        if clause == NONE {
            Reason::Pair(lits[1])
        } else {
            Reason::Clause(clause)
        }
    }

    fn assign(&mut self, lit: Lit, reason: Reason) {
        self.values[lit.index()] = Some(true);
        self.values[(!lit).index()] = Some(false);
        let variable = &mut self.variables[lit.variable()];
        (variable.reason, variable.level) = (reason, self.levels.len() as u32);
        self.trail.push(lit);
    }

    /// Unit propagation. A conflict is a false literal with the reason that implies it.
    fn propagate(&mut self) -> Option<(Lit, Reason)> {
        while let Some(&lit) = self.trail.get(self.propagated) {
            self.propagated += 1;
            let falsified = !lit;
            let (mut previous, mut current) = (NONE, self.first_watch[falsified.index()]);
            while current != NONE {
                let Watch {
                    next,
                    blocker,
                    clause,
                } = self.watches[current as usize];
                if self.value(blocker) != Some(true) {
                    let reason = if clause == NONE {
                        Reason::Pair(falsified)
                    } else if self.move_watch(current, falsified) {
                        match previous {
                            NONE => self.first_watch[falsified.index()] = next,
                            _ => self.watches[previous as usize].next = next,
                        }
                        current = next;
                        continue;
                    } else {
                        Reason::Clause(clause)
                    };
                    let last = self.watches[current as usize].blocker;
                    match self.value(last) {
                        None => self.assign(last, reason),
                        Some(false) => return Some((last, reason)),
                        Some(true) => {}
                    }
                }
                (previous, current) = (current, next);
            }
        }
        None
    }

    /// Moves a watch to a literal that is not false, if it must and can. Either way its blocker
    /// becomes the other watched literal, which then stands first in the clause.
    fn move_watch(&mut self, watch: u32, falsified: Lit) -> bool {
        let entry = &mut self.watches[watch as usize];
        let start = entry.clause as usize;
        let length = self.arena[start].index();
        let lits = &mut self.arena[start + 1..][..length];
        if lits[0] == falsified {
            lits.swap(0, 1);
        }
        entry.blocker = lits[0];
        if self.values[lits[0].index()] == Some(true) {
            return false;
        }
        let Some(free) = (2..length).find(|&at| self.values[lits[at].index()] != Some(false))
        else {
            return false;
        };
        lits.swap(1, free);
        entry.next = std::mem::replace(&mut self.first_watch[lits[1].index()], watch);
        true
    }

    fn decide(&mut self, lit: Lit) {
        self.has_decided = true;
        self.levels.push(Level {
            trail: self.trail.len(),
            next_assumption: self.next_assumption,
        });
        self.assign(lit, Reason::Guess);
    }

    fn backtrack(&mut self, level: usize) {
        let Some(&Level {
            trail,
            next_assumption,
        }) = self.levels.get(level)
        else {
            return;
        };
        for lit in self.trail.drain(trail..) {
            self.values[lit.index()] = None;
            self.values[(!lit).index()] = None;
            self.first_free = self.first_free.min(lit.variable());
            let recency = self.variables[lit.variable()].recency;
            self.recent_end = self.recent_end.max(recency.wrapping_add(1) as usize);
        }
        self.levels.truncate(level);
        (self.propagated, self.next_assumption) = (trail, next_assumption);
    }

    /// The false literals that make `reason` demand its literal.
    fn antecedents<'a>(&'a self, reason: &'a Reason) -> &'a [Lit] {
        match reason {
            Reason::Guess => &[],
            Reason::Pair(other) => std::slice::from_ref(other),
            &Reason::Clause(start) => {
                let start = start as usize;
                &self.arena[start + 2..=start + self.arena[start].index()]
            }
        }
    }

    /// Adds to `found` each of `reason`'s antecedents that is not there yet, nor false for good.
    fn collect(&mut self, reason: Reason, found: &mut Vec<Lit>) {
        for at in 0..self.antecedents(&reason).len() {
            let lit = self.antecedents(&reason)[at];
            let variable = &mut self.variables[lit.variable()];
            if variable.level > 0 && !std::mem::replace(&mut variable.seen, true) {
                found.push(lit);
            }
        }
    }

    /// Learns the clause at the conflict's first unique implication point, and jumps back to where
    /// it applies, or with `steps_back` undoes only the last decision.
    ///
    /// A step spares making thousands of unrelated decisions again. The clause's literal then stands
    /// too high and may be undone too early, but its watch still catches any breach.
    fn learn(&mut self, (lit, reason): (Lit, Reason), steps_back: bool) {
        let level = self.levels.len() as u32;
        let (mut met, mut counted, mut open) = (Vec::new(), 0, 0);
        self.collect(Reason::Pair(lit), &mut met);
        self.collect(reason, &mut met);
        let mut position = self.trail.len();
        let asserted = loop {
            open += met[counted..]
                .iter()
                .filter(|lit| self.variables[lit.variable()].level == level)
                .count();
            counted = met.len();
            position = self.trail[..position]
                .iter()
                .rposition(|lit| self.variables[lit.variable()].seen)
                .unwrap_or(0);
            open -= 1;
            if open == 0 {
                break !self.trail[position];
            }
            self.collect(
                self.variables[self.trail[position].variable()].reason,
                &mut met,
            );
        };

        let is_implied = |variable: &Variable| {
            let is_known = |lit: &Lit| {
                matches!(
                    self.variables[lit.variable()],
                    Variable { seen: true, .. } | Variable { level: 0, .. }
                )
            };
            !matches!(variable.reason, Reason::Guess)
                && self.antecedents(&variable.reason).iter().all(is_known)
        };
        let earlier = met.iter().filter(|lit| {
            let variable = &self.variables[lit.variable()];
            variable.level < level && !is_implied(variable)
        });
        let mut learnt: Vec<Lit> = [&asserted].into_iter().chain(earlier).copied().collect();
        learnt[1..]
            .sort_unstable_by_key(|lit| std::cmp::Reverse(self.variables[lit.variable()].level));
        for lit in met.into_iter().rev() {
            let variable = &mut self.variables[lit.variable()];
            (variable.seen, variable.recency) = (false, self.recent.len() as u32);
            self.recent.push(lit.variable());
        }

        self.backtrack(match learnt.get(1) {
            None => 0,
            Some(_) if steps_back => level as usize - 1,
            Some(lit) => self.variables[lit.variable()].level as usize,
        });
        let reason = if learnt.len() > 1 {
            self.attach(&learnt)
        } else {
            Reason::Guess
        };
        self.assign(asserted, reason);
    }

    /// `failed` and the earlier assumptions that make it false.
    fn core(&mut self, failed: Lit) -> Vec<Lit> {
        let (mut core, mut met, mut next) = (vec![failed], Vec::new(), 0);
        self.collect(Reason::Pair(failed), &mut met);
        while let Some(&lit) = met.get(next) {
            next += 1;
            match self.variables[lit.variable()].reason {
                Reason::Guess => core.push(!lit),
                reason => self.collect(reason, &mut met),
            }
        }
        met.iter()
            .for_each(|lit| self.variables[lit.variable()].seen = false);
        core
    }

    /// A variable with no value: one from a recent conflict, or else the oldest.
    fn free_variable(&mut self) -> Option<usize> {
        let is_free = |variable: usize| self.values[Lit::of(variable).index()].is_none();
        while let Some(&variable) = self.recent[..self.recent_end].last() {
            if is_free(variable) {
                return Some(variable);
            }
            self.recent_end -= 1;
        }
        self.first_free += (self.first_free..self.variables.len())
            .take_while(|&variable| !is_free(variable))
            .count();
        Some(self.first_free).filter(|&variable| variable < self.variables.len())
    }

    /// Finds a model in which `assumptions` hold, or else up to `max_cores` cores among them.
    pub(super) fn solve(
        &mut self,
        assumptions: &[Lit],
        max_cores: usize,
    ) -> Result<Answer, Exhausted> {
        self.next_assumption = 0;
        let answer = self.search(assumptions, max_cores);
        self.backtrack(0);
        self.is_contradictory |= self.propagate().is_some();
        answer
    }

    fn search(&mut self, assumptions: &[Lit], max_cores: usize) -> Result<Answer, Exhausted> {
        let (mut cores, mut failed, mut conflicts) =
            (Vec::new(), vec![false; assumptions.len()], 0);
        loop {
            if self.is_contradictory {
                return Ok(Answer::Cores(vec![Vec::new()]));
            }
            if let Some(conflict) = self.propagate() {
                conflicts += 1;
                self.recover(conflict, conflicts, assumptions.len())?;
            } else if cores.len() < max_cores
                && let Some(&assumption) = assumptions.get(self.next_assumption)
            {
                match self.value(assumption) {
                    None if !failed[self.next_assumption] => self.decide(assumption),
                    Some(false) if !failed[self.next_assumption] => {
                        failed[self.next_assumption] = true;
                        cores.push(self.core(assumption));
                    }
                    _ => {}
                }
                self.next_assumption += 1;
            } else if !cores.is_empty() {
                return Ok(Answer::Cores(cores));
            } else if let Some(lit) =
                self.next_decision(assumptions.len(), conflicts < MAX_PREFERRING_CONFLICTS)
            {
                self.decide(lit);
            } else {
                std::mem::swap(&mut self.model, &mut self.previous_model);
                self.model.clone_from(&self.values);
                return Ok(Answer::Model);
            }
        }
    }

    fn recover(
        &mut self,
        conflict: (Lit, Reason),
        conflicts: u64,
        assumptions: usize,
    ) -> Result<(), Exhausted> {
        if self.levels.is_empty() {
            self.is_contradictory = true;
            return Ok(());
        }
        // A second conflict in a row lies deeper than the last decision.
        let follows_guess = std::mem::take(&mut self.has_decided);
        self.learn(
            conflict,
            follows_guess && conflicts < MAX_PREFERRING_CONFLICTS,
        );
        if conflicts >= MAX_PREFERRING_CONFLICTS && conflicts.is_multiple_of(RESTART) {
            self.backtrack(
                self.levels
                    .partition_point(|level| level.next_assumption < assumptions),
            );
        }
        self.budget = self.budget.checked_sub(1).ok_or(Exhausted)?;
        Ok(())
    }

    /// The first free preference, with `use_preferences`, or else the negation of a free variable.
    fn next_decision(&mut self, assumptions: usize, use_preferences: bool) -> Option<Lit> {
        while use_preferences
            && let Some(&lit) = self.preferences.get(self.next_assumption - assumptions)
        {
            if self.value(lit).is_none() {
                return Some(lit);
            }
            self.next_assumption += 1;
        }
        self.free_variable().map(|variable| !Lit::of(variable))
    }
}
