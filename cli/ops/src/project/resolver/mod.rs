//! Solving a project's roots, and following its lock.
//!
//! A [`Resolver`] turns a project into a [`Plan`]. With a lock it first tries the lock's own
//! graphs, which takes no solve. Where it must solve, it holds on to all that it can of them.

mod difference;
mod follow;
mod hierarchy;
mod inherit;
mod legacy;
mod note;
mod planned;
mod preferences;
mod progress;
mod provider;
mod settled;
mod sharing;
mod solve;
mod splices;
mod stages;
mod upgrade;

use std::collections::BTreeMap;

use hstore_diagnostic::{Hint, hints};
use hstore_project::lock::{Inputs, Lock};
use hstore_project::spack::SpackLock;
use hstore_project::{Group, Position, Project, Splice};
use hstore_solver::{Policy, Provider};
use hstore_spec::{EntryHash, Graph};
use hstore_store::format::splice;

use self::difference::differences;
pub(crate) use self::difference::updates;

pub(crate) use self::note::Note;
use self::preferences::Purpose;
pub(crate) use self::splices::recorded as recorded_splices;
use hstore_builder::plan::{self, Action, Pinning, Plan, PlanRequest, Planner};
use hstore_builder::source::FetchError;

use crate::Reporter;

/// Why a project cannot be solved.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// A root has no answer, even alone.
    #[error("cannot lock the root at {place}")]
    Root {
        /// Where it is written.
        place: Position,
        /// Why.
        source: plan::Error,
    },
    /// Roots that have answers alone have none together.
    #[error("the roots cannot share one build of each package")]
    Unify(#[source] plan::Error),

    /// The store could not be read.
    #[error(transparent)]
    Store(#[from] hstore_store::Error),
    /// Something else kept a plan from being made.
    #[error(transparent)]
    Plan(#[from] plan::Error),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Root { source, .. } => source.hints(),
            Self::Unify(error) => [
                error.hints(),
                hints!["if they need not, set `unify` to `when_possible`"],
            ]
            .concat(),

            Self::Store(error) => error.hints(),
            Self::Plan(error) => error.hints(),
        }
    }
}

type Result<T> = std::result::Result<T, Error>;

/// How this machine can realise a lock.
pub(crate) enum LockOutcome {
    /// With the very hashes of one of its graphs.
    Locked(Plan),
    /// With one of its graphs, under the hashes that this release of hstore gives it.
    Rehashed(Plan),
    /// With another graph, which differs from the lock's first in these ways.
    Adapted(Plan, Vec<String>),
}

/// Makes plans for one project.
pub(crate) struct Resolver<'a> {
    planner: &'a Planner,
    project: &'a Project,
    /// What every request starts from: no specs, and a policy without the project's settings.
    base: PlanRequest,
    /// The splices on the command line.
    flags: &'a [Splice],
    /// Whether a branch whose repository cannot be reached may stay unpinned. Such a plan has
    /// provisional hashes, so it can be locked but not built.
    may_leave_unpinned: bool,
    /// The lock that Spack wrote for the project.
    spack_lock: Option<&'a SpackLock>,
    notes: Vec<Note>,
    reporter: &'a dyn Reporter,
}

impl<'a> Resolver<'a> {
    /// `planner` must know the project's repositories and externals, and the policy of `base` must
    /// hold no `packages` setting yet.
    pub(crate) fn new(
        planner: &'a Planner,
        project: &'a Project,
        base: &PlanRequest,
        flags: &'a [Splice],
        reporter: &'a dyn Reporter,
    ) -> Self {
        Self {
            planner,
            project,
            base: base.with_pinning(Pinning::Everything),
            flags,
            may_leave_unpinned: false,
            spack_lock: None,
            notes: Vec::new(),
            reporter,
        }
    }

    /// Lets a branch stay unpinned if its repository cannot be reached.
    pub(crate) fn allow_unpinned(&mut self) {
        self.may_leave_unpinned = true;
    }

    /// Solves the project. What an `earlier` lock holds stays, unless the project now says otherwise.
    pub(crate) fn lock(&mut self, earlier: Option<&Lock>) -> Result<(Lock, Plan)> {
        if let Some(earlier) = earlier
            && let Some(plan) = self.settled_plan(earlier)?
        {
            return Ok((earlier.clone(), plan));
        }
        let preferences = earlier
            .map(|lock| self.preferences_from(lock, Purpose::Update))
            .transpose()?;
        let mut plan = self.solve(preferences.as_ref())?;
        self.settle(&plan.graph)?;
        let lock = self.new_lock(&mut plan, earlier)?;
        match earlier {
            Some(earlier)
                if earlier.changes(self.project).is_empty()
                    && earlier.splices == lock.splices
                    && earlier.holds(&plan.graph) =>
            {
                Ok((earlier.clone(), plan))
            }
            _ => Ok((lock, plan)),
        }
    }

    /// Plans a lock that is up to date. A graph that had to be adapted is added to it.
    pub(crate) fn follow(&mut self, lock: &mut Lock) -> Result<LockOutcome> {
        // A tree under development changes without its lock.
        if self.project.develop.is_empty() {
            for graph in &lock.graphs {
                if let Some(plan) = self.plan_exactly(lock, graph)?
                    && self.conflicts_with_settings(graph, &plan)?.is_empty()
                {
                    return Ok(LockOutcome::Locked(plan));
                }
            }
            for graph in &lock.graphs {
                if let Some(plan) = self.plan_rehashed(lock, graph)?
                    && self.conflicts_with_settings(&plan.graph, &plan)?.is_empty()
                {
                    return Ok(LockOutcome::Rehashed(plan));
                }
            }
        }
        let preferences = self.preferences_from(lock, Purpose::Adapt)?;
        let plan = match self.solve(Some(&preferences)) {
            Ok(plan) => plan,
            // Settings that cannot be met are no reason to refuse builds that exist.
            Err(error) => {
                return self
                    .plan_exactly(lock, &lock.graphs[0])?
                    .filter(builds_nothing)
                    .map(LockOutcome::Locked)
                    .ok_or(error);
            }
        };
        let mut inputs = self.inputs(&plan, Some(lock))?;
        inputs.append(&mut lock.inputs.clone());
        let differs_from =
            |graph: &Graph| differences(graph, &plan.graph, &inputs, &self.project.develop);
        if lock
            .graphs
            .iter()
            .any(|graph| differs_from(graph).is_empty())
        {
            return Ok(LockOutcome::Locked(plan));
        }
        let differences = differs_from(&lock.graphs[0]);
        lock.add(plan.graph.clone(), inputs);
        Ok(LockOutcome::Adapted(plan, differences))
    }

    /// What the user should know of how the project was read.
    pub(crate) fn into_notes(self) -> Vec<Note> {
        self.notes
    }

    /// Calls `work` with the recipes and externals as the solver sees them.
    fn with_provider<T>(&self, work: impl FnOnce(&dyn Provider) -> T) -> Result<T> {
        Ok(self
            .planner
            .with_solver(&self.base, |provider, _, _| work(provider))?)
    }

    /// Stops pinning branches if `error` calls for that and it is allowed, and returns whether it did.
    fn stop_pinning_after(&mut self, error: &plan::Error) -> bool {
        let is_unreachable = matches!(error, plan::Error::Pin { error, .. } if matches!(**error, FetchError::Unreachable { .. }));
        is_unreachable
            && self.may_leave_unpinned
            && std::mem::replace(&mut self.base.pinning, Pinning::Nothing) != Pinning::Nothing
    }

    fn policy(&self, group: &Group) -> Policy {
        let mut policy = self.base.policy.clone();
        group.packages.apply(&mut policy);
        group.solving.apply(&mut policy);
        policy
    }

    /// What went into each build of a plan, as far as a record, a cache or an earlier lock tells.
    fn inputs(&self, plan: &Plan, earlier: Option<&Lock>) -> Result<BTreeMap<EntryHash, Inputs>> {
        let context = self.planner.context();
        let of = |fingerprint: &str, hashed: &hstore_store::format::HashInputs| Inputs {
            recipe: Some(fingerprint.to_owned()),
            source: (hashed.sources.get("source").cloned()).or_else(|| {
                let digest = hashed.sources.get("local source")?;
                Some(format!("{}{digest}", Inputs::LOCAL))
            }),
            interface: Some(hashed.interface),
        };
        let mut inputs = BTreeMap::new();
        for (vertex, step) in plan.graph.nodes.iter().zip(&plan.steps) {
            let hash = vertex.entry_hash();
            let found = match (
                &step.action,
                earlier.and_then(|lock| lock.inputs.get(&hash)),
            ) {
                _ if splice::is_made_by_splicing(vertex) => Inputs::default(),
                (Action::Build(build), _) => of(&build.recipe_fingerprint, &build.hashed),
                (_, Some(known)) => known.clone(),
                (Action::Substitute(offer), _) => {
                    // A cache that fails now is reported when its build is fetched.
                    let record = context.caches.record(offer, &*context.report_cache).ok();
                    record
                        .map(|record| of(&record.provenance.recipe_fingerprint, &record.inputs))
                        .unwrap_or_default()
                }
                _ => {
                    let entry = context.store.get(&vertex.node.name, hash)?;
                    entry
                        .map(|entry| {
                            of(
                                &entry.record().provenance.recipe_fingerprint,
                                &entry.record().inputs,
                            )
                        })
                        .unwrap_or_default()
                }
            };
            inputs.insert(hash, found);
        }
        Ok(inputs)
    }
}

fn builds_nothing(plan: &Plan) -> bool {
    !plan
        .steps
        .iter()
        .any(|step| matches!(step.action, Action::Build(_)))
}
