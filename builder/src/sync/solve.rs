//! Solving a project's groups one after another, and joining their plans.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use hstore_project::{Group, Unify};
use hstore_solver::{Policy, Provider, Requirement, Sourced};
use hstore_spec::{Build, EntryHash, Graph, Spec};

use super::memory::{Memory, Purpose};
use super::offers::Offers;
use super::stages::{self, Request};
use super::{Error, Resolver, Result, legacy};
use crate::plan::{self, Action, Plan, Step};

/// One group's solve.
struct Stage<'a> {
    group: &'a Group,
    memory: Option<&'a Memory<'a>>,
    /// The plans whose builds it may use.
    earlier: Vec<Rc<Plan>>,
}

/// The plans so far, as one.
#[derive(Default)]
struct Whole {
    roots: Vec<(usize, EntryHash)>,
    steps: HashMap<EntryHash, (Build, Step)>,
    notes: Vec<plan::Note>,
}

impl Resolver<'_> {
    pub(super) fn solve(&mut self, memory: Option<&Memory<'_>>) -> Result<Plan> {
        let mut whole = Whole::default();
        let mut plans: HashMap<&str, Vec<Rc<Plan>>> = HashMap::new();
        for group in &self.project.groups {
            let earlier = group
                .needs
                .iter()
                .flat_map(|name| &plans[name.as_str()])
                .cloned()
                .collect();
            let made = self.solve_group(
                Stage {
                    group,
                    memory,
                    earlier,
                },
                &mut whole,
            )?;
            plans.insert(&group.name, made);
        }
        whole.into_plan()
    }

    /// Returns the plans that a group which needs this one may use.
    fn solve_group(&mut self, mut stage: Stage<'_>, whole: &mut Whole) -> Result<Vec<Rc<Plan>>> {
        let (policy, mut requests) = self.prepare(&stage, whole.roots.len())?;
        let unify = stage.group.solving.unify;
        let compilers = self
            .planner
            .with_solver(|provider, _| stages::take_compilers(provider, &policy, &mut requests))?;
        for compiler in compilers {
            let mut policy = policy.clone();
            stages::exempt(&mut policy, &compiler.spec);
            let plan = self.solve_batch(&stage, policy, &mut vec![compiler], whole)?;
            stage.earlier.push(plan);
        }

        let mut apart = Vec::new();
        for mut batch in stages::batches(unify, requests, stage.memory) {
            while !batch.is_empty() {
                let plan = self.solve_batch(&stage, policy.clone(), &mut batch, whole)?;
                if unify == Unify::Never {
                    apart.push(plan)
                } else {
                    stage.earlier.push(plan)
                }
            }
        }
        Ok([stage.earlier, apart].concat())
    }

    /// A group's policy and roots, with `develop` applied and old forms brought up to date.
    fn prepare(&mut self, stage: &Stage<'_>, first_index: usize) -> Result<(Policy, Vec<Request>)> {
        let group = stage.group;
        let mut policy = self.policy(group);
        for tree in &self.project.develop {
            let value = Requirement {
                alternatives: vec![tree.spec.clone()],
                ..Requirement::default()
            };
            let general = policy.all.require.clone();
            let required = &mut policy
                .packages
                .entry(tree.name.clone())
                .or_default()
                .require;
            if required.is_empty() {
                *required = general;
            }
            required.push(Sourced {
                value,
                source: tree.place.to_string(),
            });
        }
        let request = |(root, index): (&hstore_project::Root, usize)| Request {
            index,
            spec: root.spec.clone(),
            answer: stage
                .memory
                .and_then(|memory| memory.answer(&group.name, &root.spec)),
        };
        let mut requests: Vec<_> = group.roots.iter().zip(first_index..).map(request).collect();
        let roots: Vec<_> = self.project.roots().map(|root| &root.spec).collect();
        let notes = &mut self.notes;
        self.planner.with_solver(|provider, _| {
            legacy::update_policy(provider, &mut policy, notes);
            for Request { spec, .. } in &mut requests {
                legacy::update_root(provider, spec, notes);
                legacy::share_compiler(provider, spec, roots.iter().copied());
            }
        })?;
        Ok((policy, requests))
    }

    /// Solves `batch`, and leaves in it the roots that `when_possible` put off.
    fn solve_batch(
        &mut self,
        stage: &Stage<'_>,
        mut policy: Policy,
        batch: &mut Vec<Request>,
        whole: &mut Whole,
    ) -> Result<Rc<Plan>> {
        let answers: Vec<usize> = batch.iter().filter_map(|request| request.answer).collect();
        let locked = stage
            .memory
            .map(|memory| memory.steer(&mut policy, &answers))
            .unwrap_or_default();
        let intact = answers
            .iter()
            .filter_map(|&answer| stage.memory?.intact(answer));
        let (mut handed_on, unneeded) =
            self.offer(stage.earlier.iter().map(Rc::as_ref).chain(intact));
        // An update must not bring back a locked build that an edit has overtaken.
        if stage
            .memory
            .is_some_and(|memory| memory.purpose == Purpose::Adapt)
        {
            handed_on.extend(&locked);
        }
        policy.keep = handed_on.iter().copied().collect();
        policy.keep.sort_unstable();
        self.planner.policy = policy;
        self.planner.options.reuse = if stage.group.solving.reuse.sources.is_empty() {
            plan::Reuse::Never
        } else {
            self.reuse
        };

        let specs: Vec<Spec> = batch.iter().map(|request| request.spec.clone()).collect();
        let answer = RefCell::new((Graph::default(), Vec::new()));
        let (project, &Stage { group, memory, .. }) = (self.project, stage);
        let mut outcome = self.planner.plan_with(
            &specs,
            &|all: &dyn Provider, policy: &Policy, request: &[Spec]| {
                let offers = Offers {
                    all,
                    project,
                    group,
                    request,
                    memory,
                    handed_on: &handed_on,
                    unneeded: &unneeded,
                };
                let policy = Policy {
                    keep: [policy.keep.as_slice(), &locked].concat(),
                    ..policy.clone()
                };
                answer.replace(match group.solving.unify {
                    Unify::WhenPossible => hstore_solver::solve_most(&offers, &policy, request)?,
                    Unify::Always | Unify::Never => {
                        (hstore_solver::solve(&offers, &policy, request)?, Vec::new())
                    }
                });
                Ok(answer.borrow().0.clone())
            },
        );
        let (graph, put_off) = answer.into_inner();
        if outcome
            .as_ref()
            .is_err_and(|error| self.stop_pinning_after(error))
        {
            outcome = self.planner.complete(graph);
        }
        let plan = outcome.map_err(|error| self.blame(error, stage, batch))?;

        let mut positions = 0..;
        let solved = batch.extract_if(.., |_| {
            positions
                .next()
                .is_some_and(|position| !put_off.contains(&position))
        });
        whole.add(solved.map(|request| request.index), &plan);
        Ok(Rc::new(plan))
    }

    /// Lets the next solve use the builds of `plans`. Returns those that they realise, and the others.
    fn offer<'p>(
        &mut self,
        plans: impl Iterator<Item = &'p Plan>,
    ) -> (HashSet<EntryHash>, HashSet<EntryHash>) {
        let (mut needed, mut all) = (HashSet::new(), HashMap::new());
        for Plan { graph, steps, .. } in plans {
            for (position, step) in steps.iter().enumerate() {
                let hash = graph[position].entry_hash();
                all.entry(hash).or_insert_with(|| graph.build(position));
                needed.extend((!matches!(step.action, Action::Unneeded)).then_some(hash));
            }
        }
        let unneeded = all
            .keys()
            .filter(|hash| !needed.contains(*hash))
            .copied()
            .collect();
        let mut builds: Vec<_> = all.into_values().collect();
        builds.sort_by_key(|build| build.hash);
        self.replace_offers(builds);
        (needed, unneeded)
    }

    /// Points at the root that has no answer even alone, or else at `unify`.
    fn blame(&mut self, error: plan::Error, stage: &Stage<'_>, batch: &[Request]) -> Error {
        let place = |request: &Request| {
            self.project
                .roots()
                .nth(request.index)
                .map(|root| root.place.clone())
        };
        let at = |request: &Request, source| match place(request) {
            Some(place) => Error::Root { place, source },
            None => Error::Plan(source),
        };
        match (batch, &error) {
            ([only], plan::Error::Refused(_)) => at(only, error),
            (_, plan::Error::Refused(_)) => {
                let alone = |request: &Request| {
                    self.planner
                        .plan_with(std::slice::from_ref(&request.spec), &hstore_solver::solve)
                        .err()
                        .map(|error| at(request, error))
                };
                let is_unified = stage.group.solving.unify == Unify::Always;
                batch.iter().find_map(alone).unwrap_or_else(|| {
                    if is_unified {
                        Error::Unify(error)
                    } else {
                        error.into()
                    }
                })
            }
            _ => error.into(),
        }
    }
}

impl Whole {
    /// Adds a plan, whose roots answer those of the project with these indices.
    fn add(&mut self, indices: impl Iterator<Item = usize>, plan: &Plan) {
        let graph = &plan.graph;
        self.roots
            .extend(indices.zip(graph.roots.iter().map(|&root| graph[root].entry_hash())));
        for (position, step) in plan.steps.iter().enumerate() {
            let hash = graph[position].entry_hash();
            if self
                .steps
                .get(&hash)
                .is_none_or(|(_, known)| matches!(known.action, Action::Unneeded))
            {
                self.steps
                    .insert(hash, (graph.build(position), step.clone()));
            }
        }
        for note in &plan.notes {
            if !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
    }

    fn into_plan(mut self) -> Result<Plan> {
        self.roots.sort_unstable();
        let roots: Vec<_> = self.roots.iter().map(|(_, hash)| *hash).collect();
        let graph = Graph::from_builds(&roots, self.steps.values().map(|(build, _)| build))
            .map_err(plan::Error::from)?;
        let steps = graph
            .nodes
            .iter()
            .map(|vertex| self.steps[&vertex.entry_hash()].1.clone())
            .collect();
        Ok(Plan {
            graph,
            steps,
            notes: self.notes,
        })
    }
}
