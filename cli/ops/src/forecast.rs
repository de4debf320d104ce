//! What earlier builds took, and so what a plan is likely to.
//!
//! Each build adds a line to `timings/NAME` in the home. Nothing relies on these files.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use hstore_builder::plan::{Action, Plan, Step};
use hstore_builder::schedule::{Event, Progress};
use hstore_spec::{Node, Vertex};
use hstore_store::disk;

use crate::{Session, WorkEvent, WorkReporter};

/// What one build took.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cost {
    /// From its start until it was in the store.
    pub time: Duration,
    /// The bytes that it installed.
    pub size: u64,
}

/// The likely cost of a plan's builds.
#[derive(Debug, Clone)]
pub struct Forecast {
    /// For each step that builds, the latest build of its version, or else of its package.
    pub costs: Vec<Option<Cost>>,
    /// How many builds may run at once.
    pub width: usize,
}

/// How long some builds will take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Estimate {
    /// For those that have been built before.
    pub time: Duration,
    /// Whether all of them have.
    pub is_complete: bool,
}

impl Forecast {
    /// Looks up each package that `plan` builds.
    pub fn of(session: &Session, plan: &Plan) -> Self {
        let known = match plan.steps.iter().any(is_build) {
            true => disk::names(&folder(session)).unwrap_or_default(),
            false => Vec::new(),
        };
        let cost = |(Vertex { node, .. }, step): (&Vertex, &Step)| {
            let is_known = known.binary_search_by(|name| name.as_str().cmp(&node.name));
            (is_build(step) && is_known.is_ok()).then(|| earlier(session, node))?
        };
        Self {
            costs: plan.graph.nodes.iter().zip(&plan.steps).map(cost).collect(),
            width: session.config.jobs(),
        }
    }

    /// The time until all builds have ended, if any is known. `spent` gives the time that the build
    /// at a position has had, or nothing once it is over.
    ///
    /// It is that of the longest chain, or of all the work shared out evenly if that is longer.
    pub fn time_left(
        &self,
        plan: &Plan,
        spent: impl Fn(usize) -> Option<Duration>,
    ) -> Option<Estimate> {
        let mut chains = vec![Duration::ZERO; plan.steps.len()];
        let (mut work, mut is_complete) = (Duration::ZERO, true);
        for position in plan.graph.bottom_up() {
            let Some(spent) = spent(position).filter(|_| is_build(&plan.steps[position])) else {
                continue;
            };
            let own = self.costs[position].map(|cost| cost.time.saturating_sub(spent));
            is_complete &= own.is_some();
            let beneath = plan.graph[position].deps.iter();
            let beneath = beneath.map(|edge| chains[edge.node]).max();
            chains[position] = beneath.unwrap_or_default() + own.unwrap_or_default();
            work += own.unwrap_or_default();
        }
        let shared = work.div_f64(self.width.max(1) as f64);
        let time = chains.into_iter().fold(shared, Duration::max);
        (!time.is_zero()).then_some(Estimate { time, is_complete })
    }
}

/// Passes events on to `report`, and records the cost of each build that succeeds.
pub(crate) fn timing(
    session: &Session,
    plan: &Plan,
    report: WorkReporter<'_>,
) -> impl Fn(WorkEvent) + Sync {
    let started = Mutex::new(HashMap::new());
    move |event| {
        if let WorkEvent::Node(position, event) = &event {
            let started = || started.lock().unwrap_or_else(PoisonError::into_inner);
            if let Event::Progress(Progress::Started(_)) = event {
                started().insert(*position, Instant::now());
            } else if matches!(event, Event::Built)
                && let Some(start) = { started().remove(position) }
            {
                record(session, &plan.graph[*position], start.elapsed());
            }
        }
        report(event);
    }
}

/// A home that is full does without.
#[expect(clippy::disallowed_methods, reason = "a torn line is passed over")]
fn record(session: &Session, vertex: &Vertex, time: Duration) {
    let Node { name, version, .. } = &vertex.node;
    let append = || -> hstore_diagnostic::Result<()> {
        let entry = session.store()?.get(name, vertex.entry_hash())?;
        let size = entry.map_or(0, |entry| entry.record().size);
        disk::create_public_dir_all(folder(session))?;
        let mut options = fs_err::OpenOptions::new();
        let mut file =
            (options.create(true).append(true)).open(folder(session).join(name.as_str()))?;
        Ok(file.write_all(format!("{version} {} {size}\n", time.as_millis()).as_bytes())?)
    };
    if let Err(error) = append() {
        tracing::info!("the time of {name} is not recorded: {error}");
    }
}

fn earlier(session: &Session, node: &Node) -> Option<Cost> {
    let text = fs_err::read_to_string(folder(session).join(node.name.as_str())).ok()?;
    let builds = text.lines().filter_map(|line| {
        let [version, milliseconds, size] = Vec::from_iter(line.split(' ')).try_into().ok()?;
        let cost = Cost {
            time: Duration::from_millis(milliseconds.parse::<u32>().ok()?.into()),
            size: size.parse().ok()?,
        };
        Some((version == node.version.as_str(), cost))
    });
    let (_, cost) = builds.max_by_key(|(is_same_version, _)| *is_same_version)?;
    Some(cost)
}

fn is_build(step: &Step) -> bool {
    matches!(step.action, Action::Build(_))
}

fn folder(session: &Session) -> PathBuf {
    session.home().join("timings")
}
