//! Solving a project's groups one after another, and joining their plans.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hstore_builder::plan::{self, Plan, PlanRequest};
use hstore_project::{Group, Unify};
use hstore_solver::{Policy, Provider, Refusal, Requirement, Sourced};
use hstore_spec::{EntryHash, Graph, Spec};
use hstore_store::disk::parallel;

use super::inherit::Inherited;
use super::planned::{JoinedPlan, Planned};
use super::preferences::{LockPreferences, Purpose};
use super::progress::Progress;
use super::provider::GroupProvider;
use super::sharing::{self, Member};
use super::stages::{self, PendingRoot};
use super::{Error, Note, Resolver, Result, hierarchy, legacy};

/// How many batches each thread is given at a time. Their plans are held until all are made.
const BATCHES_PER_THREAD: usize = 16;

/// One group's solve.
struct GroupSolve<'a> {
    group: &'a Group,
    preferences: Option<&'a LockPreferences<'a>>,
    /// The plans whose builds it may use.
    earlier: Vec<Arc<Plan>>,
    progress: &'a Progress<'a>,
}

impl GroupSolve<'_> {
    /// The plans of those of `roots` that can stay as the lock has them.
    fn intact(&self, roots: &[PendingRoot]) -> Vec<&Plan> {
        let intact = |root: &PendingRoot| self.preferences?.intact(root.answer?);
        roots.iter().filter_map(intact).collect()
    }

    /// Makes `policy` hold on to what the lock has for `roots`, and give them the MPI of their compiler.
    fn steer(&self, policy: &mut Policy, roots: &[PendingRoot]) {
        let answers: Vec<usize> = roots.iter().filter_map(|root| root.answer).collect();
        if let Some(preferences) = self.preferences {
            preferences.steer(policy, &answers);
        }
        if roots.iter().any(|root| root.has_own_mpi) {
            policy.hierarchy.get_or_insert_with(hierarchy::of_mpi);
        }
    }
}

impl Resolver<'_> {
    pub(super) fn solve(&mut self, preferences: Option<&LockPreferences<'_>>) -> Result<Plan> {
        let progress = Progress::start(self.reporter, self.project.roots().count());
        let mut joined = JoinedPlan::default();
        let mut plans: HashMap<&str, Vec<Arc<Plan>>> = HashMap::new();
        let inherited = self.inherited(preferences.map(|preferences| preferences.lock))?;
        for group in &self.project.groups {
            let steers =
                |other: &&Inherited<'_>| other.groups.iter().any(|it| it.name == group.name);
            let theirs = inherited.iter().find(steers).map(Inherited::preferences);
            let preferences = theirs.as_ref().or(preferences);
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
                    progress: &progress,
                },
                &mut joined,
            )?;
            plans.insert(&group.name, made);
        }
        let plan = joined.into_plan()?;
        self.report_losses(&inherited, &plan)?;
        Ok(plan)
    }

    /// Returns the plans that a group which needs this one may use.
    fn solve_group(
        &mut self,
        mut stage: GroupSolve<'_>,
        joined: &mut JoinedPlan,
    ) -> Result<Vec<Arc<Plan>>> {
        let (policy, mut requests) =
            self.prepare(stage.group, stage.preferences, joined.root_count())?;
        let unify = stage.group.solving.unify;
        let compilers = self
            .with_provider(|provider| stages::take_compilers(provider, &policy, &mut requests))?;
        for compiler in compilers {
            let mut policy = policy.clone();
            stages::exempt(&mut policy, &compiler.spec);
            let plans = self.solve_batches(&stage, &policy, &[&[compiler]], joined)?;
            stage.earlier.extend(plans);
        }

        let batch_size = match unify {
            Unify::Never => 1,
            Unify::Always | Unify::WhenPossible => requests.len().max(1),
        };
        let mut plans = stage.earlier.clone();
        let mut groups = self.project.groups.iter();
        let is_needed = groups.any(|other| other.needs.contains(&stage.group.name));
        let batches = Vec::from_iter(requests.chunks(batch_size));
        for some in batches.chunks(BATCHES_PER_THREAD * self.planner.threads()) {
            let made = self.solve_batches(&stage, &policy, some, joined)?;
            plans.extend(made.into_iter().filter(|_| is_needed));
        }
        Ok(plans)
    }

    /// Makes a plan for each of `batches`, several at once, and joins them in their order.
    fn solve_batches(
        &mut self,
        stage: &GroupSolve<'_>,
        policy: &Policy,
        batches: &[&[PendingRoot]],
        joined: &mut JoinedPlan,
    ) -> Result<Vec<Arc<Plan>>> {
        let plans = loop {
            let solve = |batch: &&[PendingRoot]| self.solve_batch(stage, policy.clone(), batch);
            match parallel::try_map(batches, self.planner.threads(), solve) {
                Err(Error::Plan(error)) if self.stop_pinning_after(&error) => {}
                outcome => break outcome?,
            }
        };
        for (batch, plan) in batches.iter().zip(&plans) {
            joined.add(batch.iter().map(|root| root.index), plan);
        }
        Ok(plans.into_iter().map(Arc::new).collect())
    }

    /// A group's policy and roots, with `develop` applied and old forms brought up to date.
    pub(super) fn prepare(
        &mut self,
        group: &Group,
        preferences: Option<&LockPreferences<'_>>,
        first_index: usize,
    ) -> Result<(Policy, Vec<PendingRoot>)> {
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
            answer: preferences.and_then(|preferences| preferences.answer(&group.name, &root.spec)),
            names_compiler: false,
            has_own_mpi: false,
        };
        let mut requests: Vec<_> = group.roots.iter().zip(first_index..).map(request).collect();
        let roots: Vec<_> = self.project.roots().map(|root| &root.spec).collect();
        let notes = &mut self.notes;
        self.planner.with_solver(&self.base, |provider, _, _| {
            legacy::update_policy(provider, &mut policy, notes);
            policy.hierarchy = hierarchy::of_modules(provider, self.project);
            let with_mpi = hierarchy::compilers_of_mpis(provider, self.project);
            for root in &mut requests {
                legacy::update_root(provider, &mut root.spec, notes);
                legacy::share_compiler(provider, &mut root.spec, roots.iter().copied());
                let compilers = hierarchy::compilers(provider, &root.spec);
                let has_mpi =
                    |compiler: &&Spec| with_mpi.iter().any(|other| other.intersects(compiler));
                root.names_compiler = !compilers.is_empty();
                root.has_own_mpi = compilers.iter().any(has_mpi);
            }
        })?;
        if let Some(wanted) = policy.all.targets.first()
            && let used = policy.preferred_target("all")
            && used != wanted
            && hstore_spec::target::family(wanted) == hstore_spec::target::family(used)
        {
            self.notes.push(Note::UnrunnableTarget {
                wanted: wanted.clone(),
                used: used.clone(),
            });
        }
        Ok((policy, requests))
    }

    /// Makes one plan for `batch`.
    fn solve_batch(
        &self,
        stage: &GroupSolve<'_>,
        mut policy: Policy,
        batch: &[PendingRoot],
    ) -> Result<Plan> {
        let earlier = || stage.earlier.iter().map(Arc::as_ref);
        let locked = stage.preferences.iter().flat_map(|it| &it.replacements);
        let replacements = locked.map(|(_, plan)| plan);
        let Planned {
            builds: planned,
            needed: mut always_reusable,
            unneeded,
        } = Planned::of(earlier().chain(stage.intact(batch)).chain(replacements));
        // An update must not bring back a locked build that an edit has overtaken.
        if let Some(preferences) = stage.preferences
            && preferences.purpose != Purpose::Update
        {
            let answers: Vec<usize> = batch.iter().filter_map(|root| root.answer).collect();
            always_reusable.extend(preferences.hashes(&answers));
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
                .map(|preferences| preferences.commits.clone())
                .unwrap_or_default(),
            planned,
            splices: self.splices(stage.group, stage.preferences),
            ..self.base.clone()
        };
        let culprit = Cell::new(None);
        let outcome = self.planner.plan_with(
            &request,
            &|all: &dyn Provider, policy: &Policy, request: &[Spec]| {
                let offers = GroupProvider {
                    all,
                    project: self.project,
                    group: stage.group,
                    request,
                    preferences: stage.preferences,
                    always_reusable: &always_reusable,
                    unneeded: &unneeded,
                };
                if stage.group.solving.unify == Unify::WhenPossible {
                    solve_sharing(stage, batch, offers, policy).map_err(|(position, refusal)| {
                        culprit.set(Some(position));
                        refusal
                    })
                } else {
                    let mut policy = policy.clone();
                    stage.steer(&mut policy, batch);
                    let graph = hstore_solver::solve(&offers, &policy, request)?;
                    stage.progress.add_roots(batch.len());
                    Ok(graph)
                }
            },
        );
        let suspects = culprit
            .get()
            .map_or(batch, |position| &batch[position..=position]);
        outcome.map_err(|error| self.explain_failure(error, &request, suspects))
    }

    /// Points at the root that has no answer even alone, or else at `unify`.
    fn explain_failure(
        &self,
        error: plan::Error,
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
                batch.iter().find_map(alone).unwrap_or(Error::Unify(error))
            }
            _ => error.into(),
        }
    }
}

/// Solves `batch` under `when_possible`. A root may reuse what the lock has for the others, but holds
/// on only to its own builds and to those of earlier stages.
fn solve_sharing(
    stage: &GroupSolve<'_>,
    batch: &[PendingRoot],
    offers: GroupProvider<'_>,
    policy: &Policy,
) -> std::result::Result<Graph, (usize, Refusal)> {
    let earlier: HashSet<EntryHash> = Planned::of(stage.earlier.iter().map(Arc::as_ref)).needed;
    let mut common = policy.clone();
    common
        .keep
        .retain(|hash| earlier.contains(hash) || !offers.always_reusable.contains(hash));
    let common = &common;
    let members = batch.iter().zip(offers.request).map(|(root, spec)| {
        let alone = std::slice::from_ref(root);
        Member {
            spec,
            provider: GroupProvider {
                request: std::slice::from_ref(spec),
                ..offers
            },
            policy: Box::new(move || {
                let mut policy = common.clone();
                stage.steer(&mut policy, alone);
                policy
            }),
            is_locked: !stage.intact(alone).is_empty(),
            keeps_compilers: root.names_compiler || common.hierarchy.is_some(),
        }
    });
    let levels = hierarchy::levels(common.hierarchy.as_ref());
    sharing::solve(&members.collect::<Vec<_>>(), &levels, stage.progress)
}
