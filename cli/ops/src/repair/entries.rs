//! Making a damaged or missing entry again, under its own hash.

use hstore_builder::plan::{self as planning, PinnedPlan, Pinning, PlanRequest, Planner, Reuse};
use hstore_diagnostic::{Diagnostic, Error, Result};
use hstore_spec::{DepTypes, Graph, Spec};
use hstore_store::{EntryId, Record, Store};

use crate::Session;
use crate::plan::{self, SolveOptions};
use crate::profile::flag_for;
use crate::realise::{BuildOptions, Versions, realise_with};

/// No plan arrives at the hash of an entry that has no record left.
#[derive(Debug, thiserror::Error)]
#[error("no cache has it, and today's recipes and system give another hash")]
struct OtherHash;

impl hstore_diagnostic::Hint for OtherHash {
    fn hints(&self) -> Vec<String> {
        Vec::new()
    }
}

/// An entry's graph, from its own record or from that of anything built on it.
pub(super) fn recorded_graph(store: &Store, id: &EntryId) -> Result<Option<Graph>> {
    let from = |record: &Record| Graph::from_builds(&[id.hash()], record.builds()).ok();
    if let Some(entry) = store.locate(id)? {
        return Ok(from(entry.record()));
    }
    Ok(store
        .entries()?
        .iter()
        .find_map(|entry| from(entry.record())))
}

/// Downloads or builds `id`, which the store must distrust if it is there.
pub(super) fn restore(
    session: &Session,
    id: &EntryId,
    graph: Option<Graph>,
    options: &BuildOptions,
) -> Result<()> {
    // It may have come back as a dependency of another.
    if session.lease()?.hold(id)?.is_some() {
        return Ok(());
    }
    let solve = SolveOptions::default();
    let base = plan::request(session, &[], &solve)?.with_pinning(Pinning::Everything);
    let make_plan = |planner: &Planner| match &graph {
        Some(graph) => Ok(planner.complete(&base, graph.clone())?.try_into()?),
        None => plan_from_name(session, planner, &base, id),
    };
    let mut planner = plan::planner(session, &solve)?;
    match realise_with(session, &mut planner, options, Versions::Fixed, make_plan) {
        Err(error) if is_beyond_repair(&error) => {
            let error = Diagnostic::new(error.describe().message);
            Err(error.with_hints(ways_out(session, id)?).into())
        }
        outcome => outcome.map(drop),
    }
}

fn is_beyond_repair(error: &Error) -> bool {
    use planning::Error::{NoRecipe, Unavailable};
    error.is::<OtherHash>()
        || matches!(error.downcast_ref(), Some(Unavailable { .. } | NoRecipe(_)))
}

/// The commands after which nothing needs `id`, in order.
fn ways_out(session: &Session, id: &EntryId) -> Result<Vec<String>> {
    // Unlike the session's, this one distrusts nothing.
    let (store, mut hints) = (Store::open(session.home())?, Vec::new());
    for profile in store.profiles()? {
        let (flag, numbers) = (flag_for(&profile), profile.numbers()?.into_iter());
        let mut needing = Vec::from_iter(numbers.filter_map(|it| profile.generation(it).ok()));
        needing.retain(|generation| generation.closure.contains(id));
        let current = profile.current_number()?;
        if let Some(generation) = needing.iter().find(|it| Some(it.number()) == current) {
            hints.push(match &generation.project {
                Some(file) => format!(
                    "`hstore sync --fresh`, beside {}, puts a new build in its place",
                    file.display()
                ),
                None => format!("`hstore upgrade{flag}` puts a new build in its place"),
            });
        }
        if !needing.is_empty() {
            let numbers = String::from_iter(needing.iter().map(|it| format!(" {}", it.number())));
            hints.push(format!(
                "`hstore profile prune{flag}{numbers}` deletes the generations that need it"
            ));
        }
    }
    for pin in store.pins()? {
        let entry = store.locate(&pin)?;
        if pin == *id || entry.is_some_and(|entry| refers_to(entry.record(), id)) {
            let (name, hash) = (pin.name(), pin.hash().short());
            hints.push(format!(
                "`hstore pin remove /{hash}` unpins {name}, and `hstore realise --fresh {name}` builds it anew"
            ));
        }
    }
    hints.push("`hstore gc` deletes it once nothing needs it".into());
    Ok(hints)
}

fn refers_to(record: &Record, id: &EntryId) -> bool {
    let reaches = |graph: Graph| {
        let mut beneath = graph.closure(&graph.roots, DepTypes::RUNTIME).into_iter();
        beneath.any(|position| graph[position].hash == Some(id.hash()))
    };
    record.references.contains(id) || record.graph().is_ok_and(reaches)
}

/// With no record anywhere, a cache may still know the hash, or a solve arrive at it again.
fn plan_from_name(
    session: &Session,
    planner: &Planner,
    base: &PlanRequest,
    id: &EntryId,
) -> Result<PinnedPlan> {
    let mut requests = vec![Spec {
        hash: Some(id.hash().to_string().into()),
        ..Spec::named(id.name())
    }];
    let exact: Option<Spec> = format!("{}@={}", id.name(), id.version()).parse().ok();
    for profile in session.store()?.profiles()? {
        for generation in profile
            .numbers()?
            .into_iter()
            .filter_map(|number| profile.generation(number).ok())
        {
            let described = generation.root(id).zip(exact.as_ref());
            requests.extend(described.and_then(|(root, exact)| {
                format!("{exact} {}", root.variants.join(" ")).parse().ok()
            }));
            requests.extend(described.map(|(root, _)| root.request.clone()));
        }
    }
    requests.extend(exact);
    requests.dedup();

    let attempts = requests
        .iter()
        .flat_map(|request| [(request, Reuse::Any), (request, Reuse::Never)]);
    let mut plans = attempts.filter_map(|(request, reuse)| {
        planner
            .plan_pinned(&PlanRequest {
                reuse,
                ..base.with_specs(std::slice::from_ref(request))
            })
            .ok()
    });
    let is_meant = |plan: &PinnedPlan| plan.graph[plan.graph.roots[0]].hash == Some(id.hash());
    Ok(plans.find(is_meant).ok_or(OtherHash)?)
}
