//! Solving a project's groups one after another, and joining their plans.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use hstore_project::{Group, Unify};
use hstore_solver::{Policy, Provider, Requirement, Sourced};
use hstore_spec::{Build, EntryHash, Graph, Spec};

use super::preferences::{LockPreferences, Purpose};
use super::provider::GroupProvider;
use super::stages::{self, PendingRoot};
use super::{Error, Resolver, Result, legacy};
use hstore_builder::plan::{self, Action, Pinning, Plan, PlanRequest, Step};

/// One group's solve.
struct GroupSolve<'a> {
    group: &'a Group,
    preferences: Option<&'a LockPreferences<'a>>,
    /// The plans whose builds it may use.
    earlier: Vec<Rc<Plan>>,
}

/// The plans so far, as one.
#[derive(Default)]
struct JoinedPlan {
    roots: Vec<(usize, EntryHash)>,
    steps: HashMap<EntryHash, (Build, Step)>,
    notes: Vec<plan::Note>,
}

impl Resolver<'_> {
    pub(super) fn solve(&mut self, preferences: Option<&LockPreferences<'_>>) -> Result<Plan> {
        let mut joined = JoinedPlan::default();
        let mut plans: HashMap<&str, Vec<Rc<Plan>>> = HashMap::new();
        for group in &self.project.groups {
            let earlier = group
                .needs
                .iter()
                .flat_map(|name| &plans[name.as_str()])
                .cloned()
                .collect();
            let made = self.solve_group(
                GroupSolve {
                    group,
                    preferences,
                    earlier,
                },
                &mut joined,
            )?;
            plans.insert(&group.name, made);
        }
        joined.into_plan()
    }

    /// Returns the plans that a group which needs this one may use.
    fn solve_group(
        &mut self,
        mut stage: GroupSolve<'_>,
        joined: &mut JoinedPlan,
    ) -> Result<Vec<Rc<Plan>>> {
        let (policy, mut requests) = self.prepare(&stage, joined.roots.len())?;
        let unify = stage.group.solving.unify;
        let compilers = self
            .with_provider(|provider| stages::take_compilers(provider, &policy, &mut requests))?;
        for compiler in compilers {
            let mut policy = policy.clone();
            stages::exempt(&mut policy, &compiler.spec);
            let plan = self.solve_batch(&stage, policy, &mut vec![compiler], joined)?;
            stage.earlier.push(plan);
        }

        let mut apart = Vec::new();
        for mut batch in stages::batches(unify, requests, stage.preferences) {
            while !batch.is_empty() {
                let plan = self.solve_batch(&stage, policy.clone(), &mut batch, joined)?;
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
    fn prepare(
        &mut self,
        stage: &GroupSolve<'_>,
        first_index: usize,
    ) -> Result<(Policy, Vec<PendingRoot>)> {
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
        let request = |(root, index): (&hstore_project::RootSpec, usize)| PendingRoot {
            index,
            spec: root.spec.clone(),
            answer: stage
                .preferences
                .and_then(|preferences| preferences.answer(&group.name, &root.spec)),
        };
        let mut requests: Vec<_> = group.roots.iter().zip(first_index..).map(request).collect();
        let roots: Vec<_> = self.project.roots().map(|root| &root.spec).collect();
        let notes = &mut self.notes;
        self.planner.with_solver(&self.base, |provider, _, _| {
            legacy::update_policy(provider, &mut policy, notes);
            for PendingRoot { spec, .. } in &mut requests {
                legacy::update_root(provider, spec, notes);
                legacy::share_compiler(provider, spec, roots.iter().copied());
            }
        })?;
        Ok((policy, requests))
    }

    /// Solves `batch`, and leaves in it the roots that `when_possible` put off.
    fn solve_batch(
        &mut self,
        stage: &GroupSolve<'_>,
        mut policy: Policy,
        batch: &mut Vec<PendingRoot>,
        joined: &mut JoinedPlan,
    ) -> Result<Rc<Plan>> {
        let answers: Vec<usize> = batch.iter().filter_map(|request| request.answer).collect();
        let locked = stage
            .preferences
            .map(|preferences| preferences.steer(&mut policy, &answers))
            .unwrap_or_default();
        let intact = answers
            .iter()
            .filter_map(|&answer| stage.preferences?.intact(answer));
        let Planned {
            builds: planned,
            needed: mut always_reusable,
            unneeded,
        } = Planned::of(stage.earlier.iter().map(Rc::as_ref).chain(intact));
        // An update must not bring back a locked build that an edit has overtaken.
        if stage
            .preferences
            .is_some_and(|preferences| preferences.purpose == Purpose::Adapt)
        {
            always_reusable.extend(&locked);
        }
        policy.keep = always_reusable.iter().copied().collect();
        policy.keep.sort_unstable();
        let request = PlanRequest {
            specs: batch.iter().map(|root| root.spec.clone()).collect(),
            policy,
            reuse: if stage.group.solving.reuse.sources.is_empty() {
                plan::Reuse::Never
            } else {
                self.base.reuse
            },
            commits: stage
                .preferences
                .map(LockPreferences::commits)
                .unwrap_or_default(),
            planned,
            ..self.base.clone()
        };
        let answer = RefCell::new((Graph::default(), Vec::new()));
        let (
            project,
            &GroupSolve {
                group, preferences, ..
            },
        ) = (self.project, stage);
        let mut outcome = self.planner.plan_with(
            &request,
            &|all: &dyn Provider, policy: &Policy, request: &[Spec]| {
                let offers = GroupProvider {
                    all,
                    project,
                    group,
                    request,
                    preferences,
                    always_reusable: &always_reusable,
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
            outcome = self
                .planner
                .complete(&request.with_pinning(Pinning::Nothing), graph);
        }
        let plan = outcome.map_err(|error| self.explain_failure(error, stage, &request, batch))?;

        let mut positions = 0..;
        let solved = batch.extract_if(.., |_| {
            positions
                .next()
                .is_some_and(|position| !put_off.contains(&position))
        });
        joined.add(solved.map(|request| request.index), &plan);
        Ok(Rc::new(plan))
    }

    /// Points at the root that has no answer even alone, or else at `unify`.
    fn explain_failure(
        &self,
        error: plan::Error,
        stage: &GroupSolve<'_>,
        failed: &PlanRequest,
        batch: &[PendingRoot],
    ) -> Error {
        let place = |request: &PendingRoot| {
            self.project
                .roots()
                .nth(request.index)
                .map(|root| root.place.clone())
        };
        let at = |request: &PendingRoot, source| match place(request) {
            Some(place) => Error::Root { place, source },
            None => Error::Plan(source),
        };
        match (batch, &error) {
            ([only], plan::Error::Refused(_)) => at(only, error),
            (_, plan::Error::Refused(_)) => {
                let alone = |request: &PendingRoot| {
                    self.planner
                        .plan_with(
                            &failed.with_specs(std::slice::from_ref(&request.spec)),
                            &hstore_solver::solve,
                        )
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

/// The builds of earlier plans, which a later solve may use.
struct Planned {
    builds: Vec<Arc<Build>>,
    /// Those that the plans realise.
    needed: HashSet<EntryHash>,
    /// Those that they only know of.
    unneeded: HashSet<EntryHash>,
}

impl Planned {
    fn of<'p>(plans: impl Iterator<Item = &'p Plan>) -> Self {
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
        let mut builds: Vec<_> = all.into_values().map(Arc::new).collect();
        builds.sort_by_key(|build| build.hash);
        Self {
            builds,
            needed,
            unneeded,
        }
    }
}

impl JoinedPlan {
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
