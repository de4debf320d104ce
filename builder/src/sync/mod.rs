//! Projects: solving their roots, following their locks, and laying out their views and modules.
//!
//! A [`Resolver`] turns a project into a [`Plan`]. With a lock it first tries the lock's own
//! graphs, which takes no solve. Where it must solve, it holds on to all that it can of them.

mod difference;
mod follow;
mod generation;
mod legacy;
mod memory;
pub mod modules;
mod offers;
mod solve;
mod stages;

use std::collections::BTreeMap;

use hstore_diagnostic::{Hint, hints};
use hstore_project::lock::{Inputs, Lock};
use hstore_project::{Group, Place, Project};
use hstore_solver::Policy;
use hstore_spec::{Build, EntryHash, Graph, Name};

use self::difference::differences;
pub use self::difference::updates;
pub use self::generation::{Layout, Realised};
pub use self::legacy::Note;
use self::memory::Purpose;
use crate::plan::{self, Action, Plan, Planner};
use crate::source::FetchError;

/// Why a project cannot be solved or laid out.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A root has no answer, even alone.
    #[error("cannot lock the root at {place}")]
    Root {
        /// Where it is written.
        place: Place,
        /// Why.
        source: plan::Error,
    },
    /// Roots that have answers alone have none together.
    #[error("the roots cannot share one build of each package")]
    Unify(#[source] plan::Error),
    /// Two roots would be linked into one folder.
    #[error("the view `{view}` cannot hold two builds of {package}")]
    View {
        /// The view.
        view: String,
        /// The package.
        package: Name,
    },
    /// A view's projection cannot be filled in.
    #[error(transparent)]
    Pattern(#[from] hstore_project::Error),
    /// Modules cannot be written.
    #[error(transparent)]
    Modules(#[from] modules::Error),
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
            Self::View { .. } => hints![
                "set `view` to false and use modules, or part them with the view's `select` or `projections`"
            ],
            Self::Pattern(error) => error.hints(),
            Self::Modules(error) => error.hints(),
            Self::Store(error) => error.hints(),
            Self::Plan(error) => error.hints(),
        }
    }
}

type Result<T> = std::result::Result<T, Error>;

/// How this machine can realise a lock.
pub enum Course {
    /// With the very hashes of one of its graphs.
    Locked(Plan),
    /// With another graph, which differs from the lock's first in these ways.
    Adapted(Plan, Vec<String>),
}

/// Makes plans for one project.
pub struct Resolver<'a> {
    /// The planner, which can be told of sources that have failed.
    pub planner: Planner,
    project: &'a Project,
    /// The policy before the project's own settings.
    machine: Policy,
    /// What the user asked of reuse, which a group can only narrow.
    reuse: plan::Reuse,
    /// Whether a branch whose repository cannot be reached may stay unpinned. Such a plan has
    /// provisional hashes, so it can be locked but not built.
    pub may_leave_unpinned: bool,
    has_offers: bool,
    notes: Vec<Note>,
    /// How many of the notes have been taken.
    told: usize,
}

impl<'a> Resolver<'a> {
    /// `planner` must know the project's repositories and externals, and its policy must hold no
    /// `packages` setting yet.
    pub fn new(mut planner: Planner, project: &'a Project) -> Self {
        planner.options.pin_branches = true;
        Self {
            machine: planner.policy.clone(),
            reuse: planner.options.reuse,
            planner,
            project,
            may_leave_unpinned: false,
            has_offers: false,
            notes: Vec::new(),
            told: 0,
        }
    }

    /// Solves the project. What an `earlier` lock holds stays, unless the project now says otherwise.
    pub fn lock(&mut self, earlier: Option<&Lock>) -> Result<(Lock, Plan)> {
        let memory = earlier
            .map(|lock| self.recall(lock, Purpose::Update))
            .transpose()?;
        let plan = self.solve(memory.as_ref())?;
        let lock = Lock::new(
            self.project,
            plan.graph.clone(),
            self.inputs(&plan, earlier)?,
        );
        match earlier {
            Some(earlier)
                if earlier.changes(self.project).is_empty() && earlier.holds(&plan.graph) =>
            {
                Ok((earlier.clone(), plan))
            }
            _ => Ok((lock, plan)),
        }
    }

    /// Plans a lock that is up to date. A graph that had to be adapted is added to it.
    pub fn follow(&mut self, lock: &mut Lock) -> Result<Course> {
        // A tree under development changes without its lock.
        if self.project.develop.is_empty() {
            for graph in &lock.graphs {
                if let Some(plan) = self.plan_exactly(lock, graph)?
                    && self.misfits(graph, &plan)?.is_empty()
                {
                    return Ok(Course::Locked(plan));
                }
            }
        }
        let memory = self.recall(lock, Purpose::Adapt)?;
        let plan = match self.solve(Some(&memory)) {
            Ok(plan) => plan,
            // Settings that cannot be met are no reason to refuse builds that exist.
            Err(error) => {
                return self
                    .plan_exactly(lock, &lock.graphs[0])?
                    .filter(builds_nothing)
                    .map(Course::Locked)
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
            return Ok(Course::Locked(plan));
        }
        let differences = differs_from(&lock.graphs[0]);
        lock.add(plan.graph.clone(), inputs);
        Ok(Course::Adapted(plan, differences))
    }

    /// What has been made of specs in the style of Spack 0.x since this was last called.
    pub fn take_notes(&mut self) -> Vec<Note> {
        self.notes[std::mem::replace(&mut self.told, self.notes.len())..].to_vec()
    }

    /// Withdrawing offers makes the planner read the store again, so it is done only if there are any.
    fn replace_offers(&mut self, builds: Vec<Build>) {
        if std::mem::replace(&mut self.has_offers, !builds.is_empty()) {
            self.planner.withdraw_offers();
        }
        self.planner.offer(builds);
    }

    /// Stops pinning branches if `error` calls for that and it is allowed, and says whether it did.
    fn stop_pinning_after(&mut self, error: &plan::Error) -> bool {
        let is_unreachable = matches!(error, plan::Error::Pin { error, .. } if matches!(**error, FetchError::Unreachable { .. }));
        is_unreachable
            && self.may_leave_unpinned
            && std::mem::take(&mut self.planner.options.pin_branches)
    }

    fn policy(&self, group: &Group) -> Policy {
        let mut policy = self.machine.clone();
        group.packages.apply(&mut policy);
        group.solving.apply(&mut policy);
        policy
    }

    /// What went into each build of a plan, as far as a record, a cache or an earlier lock tells.
    fn inputs(&self, plan: &Plan, earlier: Option<&Lock>) -> Result<BTreeMap<EntryHash, Inputs>> {
        let world = self.planner.world();
        let of = |edition: &str, hashed: &hstore_store::format::HashInputs| Inputs {
            recipe: Some(edition.to_owned()),
            source: hashed.sources.get("source").cloned(),
        };
        let mut inputs = BTreeMap::new();
        for (vertex, step) in plan.graph.nodes.iter().zip(&plan.steps) {
            let hash = vertex.entry_hash();
            let found = match (
                &step.action,
                earlier.and_then(|lock| lock.inputs.get(&hash)),
            ) {
                (Action::Build(build), _) => of(&build.edition, &build.hashed),
                (_, Some(known)) => known.clone(),
                (Action::Substitute(offer), _) => {
                    // A cache that fails now is reported when its build is fetched.
                    let record = world.caches.record(offer, &*world.report_cache).ok();
                    record
                        .map(|record| of(&record.provenance.edition, &record.inputs))
                        .unwrap_or_default()
                }
                _ => {
                    let entry = world.store.get(&vertex.node.name, hash)?;
                    entry
                        .map(|entry| of(&entry.record().provenance.edition, &entry.record().inputs))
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
