//! Rules about paths: what lies beneath what, no cycles, and copies that stay apart.
//!
//! The last two would take many clauses and are seldom broken, so a model is checked for them and
//! only what it breaks is stated.

use hstore_spec::{DepTypes, Name};
use rustc_hash::FxHashMap;

use super::{Problem, REQUEST, criteria::Criterion};
use crate::{
    Fact,
    sat::{Answer, Exhausted, Lit, Lits, Oracle, Sat},
};

/// So many cycles are banned one by one. After that, all cycles through a node are banned at once.
const SINGLE_BANS: usize = 2;

#[derive(Default)]
pub(super) struct Reach {
    /// For a slot: which slots have it in their link and run closure.
    ancestors: FxHashMap<usize, Vec<Lit>>,
    /// Which slots have something unread in their link and run closure.
    unread: Option<Vec<Lit>>,
    supposed: FxHashMap<(usize, usize, bool), Lit>,
    /// The guard of the rule against cycles.
    acyclic: Option<Lit>,
    cycles: usize,
    /// The first slot and the guard of each package whose copies may still meet.
    mixable: Vec<(usize, Lit)>,
}

/// For each slot, the slots one step away and the literal that says the step is there.
type Steps = Vec<Vec<(usize, Lit)>>;

impl Problem<'_> {
    pub(super) fn prepare_reach(&mut self) {
        self.reach.acyclic = Some(self.guard(|| {
            Fact::Cycle {
                packages: Vec::new(),
            }
            .at(None)
        }));
        for copies in self
            .copies
            .clone()
            .into_iter()
            .filter(|copies| copies.len() > 1)
        {
            let name = self.slots[copies.start].name;
            let guard = self.guard(|| {
                Fact::OneCopy {
                    package: name.into(),
                }
                .at(None)
            });
            self.reach.mixable.push((copies.start, guard));
        }
    }

    /// The possible edges that have one of `types`, from dependents or else from dependencies.
    fn steps_of(&mut self, types: DepTypes, downwards: bool) -> Steps {
        let mut steps: Steps = vec![Vec::new(); self.slots.len()];
        for (dependent, slot) in self.slots.iter().enumerate() {
            for edge in &slot.edges {
                let typed = match types {
                    DepTypes::ALL => edge.any,
                    DepTypes::RUNTIME => edge.runtime,
                    _ => self.sat.or(edge.having(types)),
                };
                if self.sat.is_fixed(!typed) {
                    continue;
                }
                for &(dependency, pick) in &edge.picks {
                    let lit = if typed == edge.any {
                        pick
                    } else if pick == edge.any {
                        typed
                    } else {
                        self.sat.and([typed, pick])
                    };
                    let (from, to) = if downwards {
                        (dependent, dependency)
                    } else {
                        (dependency, dependent)
                    };
                    steps[from].push((to, lit));
                }
            }
        }
        steps
    }

    /// For each slot: at least one step leads to it from a slot whose literal in `starts` holds.
    /// Unless `exact`, the result may also hold without such a path.
    fn spread(&mut self, starts: &[Lit], steps: &Steps, exact: bool) -> Vec<Lit> {
        let mut reached = vec![Lit::FALSE; starts.len()];
        let mut sources: Vec<usize> = (0..starts.len())
            .filter(|&slot| starts[slot] != Lit::FALSE)
            .collect();
        let mut next = 0;
        while let Some(&from) = sources.get(next) {
            next += 1;
            for &(to, _) in &steps[from] {
                if reached[to] == Lit::FALSE {
                    reached[to] = self.sat.variable();
                    sources.extend(Some(to).filter(|&to| starts[to] == Lit::FALSE));
                }
            }
        }
        let mut paths = vec![Lits::new(); starts.len()];
        for from in sources {
            let here = self.sat.or([starts[from], reached[from]]);
            for &(to, step) in &steps[from] {
                self.sat.implies(&[here, step], reached[to]);
                if exact {
                    paths[to].push(self.sat.and([here, step]));
                }
            }
        }
        if exact {
            for (paths, &reached) in paths.into_iter().zip(&reached) {
                self.sat.clause(paths.into_iter().chain([!reached]));
            }
        }
        reached
    }

    fn only(&self, slot: usize) -> Vec<Lit> {
        (0..self.slots.len())
            .map(|other| (other == slot).into())
            .collect()
    }

    /// For each slot: it has one of `targets` beneath it, through edges of `types`.
    pub(super) fn above(&mut self, targets: &[Lit], types: DepTypes, exact: bool) -> Vec<Lit> {
        let steps = self.steps_of(types, false);
        self.spread(targets, &steps, exact)
    }

    /// For each slot: it is beneath `source`, through edges of `types`.
    pub(super) fn beneath(&mut self, source: usize, types: DepTypes) -> Vec<Lit> {
        let steps = self.steps_of(types, true);
        self.spread(&self.only(source), &steps, true)
    }

    /// `target` is in the link and run closure of `slot`.
    pub(super) fn reaches(&mut self, slot: usize, target: usize) -> Lit {
        if !self.reach.ancestors.contains_key(&target) {
            let ancestors = self.above(&self.only(target), DepTypes::RUNTIME, true);
            self.reach.ancestors.insert(target, ancestors);
        }
        self.reach.ancestors[&target][slot]
    }

    /// Something unread is in the link and run closure of `slot`.
    pub(super) fn reaches_unread(&mut self, slot: usize) -> Lit {
        let ancestors = self.reach.unread.take().unwrap_or_else(|| {
            let unread: Vec<Lit> = self.slots.iter().map(|slot| slot.unread).collect();
            self.above(&unread, DepTypes::RUNTIME, true)
        });
        self.reach.unread.insert(ancestors)[slot]
    }

    /// `target` is a dependency of `slot`, though no encoded edge says so: something unread brings
    /// it in, or an explanation asks whether the lack of an edge is to blame.
    pub(super) fn supposed(&mut self, slot: usize, target: usize, direct: bool) -> Lit {
        if let Some(&lit) = self.reach.supposed.get(&(slot, target, direct)) {
            return lit;
        }
        let lit = self.sat.variable();
        let through_unread = if direct {
            Lit::FALSE
        } else {
            self.reaches_unread(slot)
        };
        let excused = self.ruled_out_dependency(slot, self.slots[target].name, direct);
        self.sat
            .clause([!lit, through_unread, self.slots[slot].unread, excused]);
        self.sat.implies(&[lit], self.slots[target].present);
        for rival in self
            .slots_named(self.slots[target].name)
            .filter(|&copy| copy != target)
        {
            for seen in [
                self.reaches(slot, rival),
                self.is_direct(slot, rival, DepTypes::NONE),
            ] {
                self.sat.implies(&[lit], !seen);
            }
        }
        self.charge(Criterion::Suppositions, lit, 1);
        self.slots[target].supports.push(lit);
        self.reach.supposed.insert((slot, target, direct), lit);
        lit
    }

    /// Whether the model counts on a dependency that no edge supplies.
    pub(crate) fn is_supposing(&self) -> bool {
        self.reach.supposed.values().any(|&lit| self.sat.value(lit))
    }

    /// The edges from `slot` in the model: the dependency, its literal, and whether it is link or run.
    fn taken(&self, slot: usize) -> impl Iterator<Item = (usize, Lit, bool)> {
        let edges = self.slots[slot]
            .edges
            .iter()
            .filter(|edge| self.sat.value(edge.any));
        edges.flat_map(|edge| {
            let picks = edge.picks.iter().filter(|&&(_, pick)| self.sat.value(pick));
            picks.map(|&(dependency, pick)| (dependency, pick, self.sat.value(edge.runtime)))
        })
    }

    /// The model's slots with each after its dependencies, or else a cycle: each of its slots, with
    /// the literal of the edge that leads there.
    fn bottom_up(&self) -> Result<Vec<usize>, Vec<(usize, Lit)>> {
        let (mut order, mut entered, mut finished) = (
            Vec::new(),
            vec![false; self.slots.len()],
            vec![false; self.slots.len()],
        );
        for start in (0..self.slots.len()).filter(|&slot| self.sat.value(self.slots[slot].present))
        {
            if std::mem::replace(&mut entered[start], true) {
                continue;
            }
            let mut path = vec![(start, Lit::TRUE, self.taken(start))];
            while let Some((slot, _, edges)) = path.last_mut() {
                match edges.next() {
                    None => {
                        finished[*slot] = true;
                        order.push(*slot);
                        path.pop();
                    }
                    Some((next, _, _)) if finished[next] => {}
                    Some((next, lit, _)) if entered[next] => {
                        let inner = path.iter().skip_while(|step| step.0 != next).skip(1);
                        return Err([(next, lit)]
                            .into_iter()
                            .chain(inner.map(|step| (step.0, step.1)))
                            .collect());
                    }
                    Some((next, lit, _)) => {
                        entered[next] = true;
                        path.push((next, lit, self.taken(next)));
                    }
                }
            }
        }
        Ok(order)
    }

    /// The packages of a cycle in the model.
    pub(super) fn cycle_names(&self) -> Vec<Name> {
        let cycle = self.bottom_up().err().unwrap_or_default();
        cycle
            .into_iter()
            .map(|(slot, _)| self.slots[slot].name.into())
            .collect()
    }

    fn ban_cycle(&mut self, guard: Lit, cycle: &[(usize, Lit)]) {
        self.sat
            .clause(cycle.iter().map(|&(_, edge)| !edge).chain([!guard]));
        self.reach.cycles += 1;
        if self.reach.cycles > SINGLE_BANS {
            let busiest = cycle
                .iter()
                .map(|&(slot, _)| slot)
                .max_by_key(|&slot| self.slots[slot].supports.len());
            let hub = busiest.unwrap_or(REQUEST);
            let returns = self.above(&self.only(hub), DepTypes::ALL, false)[hub];
            self.sat.implies(&[guard], !returns);
        }
    }

    /// Whether some node in the model sees two copies of the package whose first slot is `first`.
    fn mixes(&self, first: usize, order: &[usize]) -> bool {
        if !self.sat.value(self.slots[first + 1].present) {
            return false;
        }
        let copies = self.slots_named(self.slots[first].name);
        // The one copy in each slot's link and run closure.
        let mut seen: Vec<Option<usize>> = vec![None; self.slots.len()];
        let differ = |held: &mut Option<usize>, copy: usize| *held.get_or_insert(copy) != copy;
        order.iter().any(|&slot| {
            let (mut closure, mut inputs) = (copies.contains(&slot).then_some(slot), None);
            let mixed = self.taken(slot).any(|(dependency, _, is_runtime)| {
                seen[dependency].is_some_and(|copy| {
                    differ(&mut inputs, copy) || is_runtime && differ(&mut closure, copy)
                })
            });
            seen[slot] = closure;
            mixed
        })
    }

    /// A node's closure holds one copy, and so do the closures of its dependencies together.
    fn separate(&mut self, first: usize, guard: Lit) {
        let (runtime, all) = (
            self.steps_of(DepTypes::RUNTIME, false),
            self.steps_of(DepTypes::ALL, false),
        );
        let copies = self.slots_named(self.slots[first].name);
        let mut inputs = vec![Lits::new(); self.slots.len()];
        for copy in copies.clone() {
            let mut closures = self.spread(&self.only(copy), &runtime, false);
            for rival in copies.clone().filter(|&rival| rival != copy) {
                self.sat.implies(&[guard], !closures[rival]);
            }
            closures[copy] = Lit::TRUE;
            let mut uses = vec![Lit::FALSE; self.slots.len()];
            for (steps, &closure) in all
                .iter()
                .zip(&closures)
                .filter(|&(_, &closure)| closure != Lit::FALSE)
            {
                for &(dependent, edge) in steps {
                    if uses[dependent] == Lit::FALSE {
                        uses[dependent] = self.sat.variable();
                        inputs[dependent].push(uses[dependent]);
                    }
                    self.sat.implies(&[edge, closure], uses[dependent]);
                }
            }
        }
        inputs
            .iter()
            .for_each(|copies| self.sat.at_most_one(guard, copies));
    }

    /// States a rule that the model breaks. Returns whether there was one.
    fn add_violated_rule(&mut self) -> bool {
        let acyclic = self.reach.acyclic.unwrap_or(Lit::TRUE);
        let order = match self.bottom_up() {
            Ok(order) => order,
            Err(cycle) if self.sat.value(acyclic) => {
                self.ban_cycle(acyclic, &cycle);
                return true;
            }
            Err(_) => return false,
        };
        let is_broken =
            |&(first, guard): &(usize, Lit)| self.sat.value(guard) && self.mixes(first, &order);
        let (broken, kept): (Vec<_>, _) = self.reach.mixable.iter().copied().partition(is_broken);
        self.reach.mixable = kept;
        broken
            .iter()
            .for_each(|&(first, guard)| self.separate(first, guard));
        !broken.is_empty()
    }
}

impl Oracle for Problem<'_> {
    fn sat(&mut self) -> &mut Sat {
        &mut self.sat
    }

    fn solve(&mut self, assumptions: &[Lit], most: usize) -> Result<Answer, Exhausted> {
        loop {
            match self.sat.solve(assumptions, most)? {
                Answer::Model if self.add_violated_rule() => self.sat.reject_model(),
                answer => return Ok(answer),
            }
        }
    }
}
