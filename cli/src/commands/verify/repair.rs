//! `hstore verify --repair`.
//!
//! A damaged entry is taken for missing, and realised again under the same hash. It stays where it
//! is until its replacement is ready.

use hstore_builder::plan::{Plan, Reuse};
use hstore_diagnostic::{Context as _, Result, diagnostic};
use hstore_spec::{Graph, Spec};
use hstore_store::{
    EntryId, Record, Store,
    verify::{self, Problem},
};

use crate::arguments::{BuildFlags, SolveFlags};
use crate::context::Context;
use crate::failure::{self, Exit};
use crate::ui::label;

/// Mends what it can, says why it cannot mend the rest, and returns whether it mended anything.
pub(super) fn repair(context: &Context, problems: &[Problem], flags: &BuildFlags) -> Result<bool> {
    let store = context.store()?;
    let lost: Vec<_> = problems.iter().filter_map(lost_entry).collect();
    // The graphs come first: an entry that is distrusted no longer shows its record.
    let graphs = lost
        .iter()
        .map(|id| recorded_graph(&store, id))
        .collect::<Result<Vec<_>>>()?;
    lost.iter().for_each(|id| store.distrust(id.hash(), true));
    let mut mended = false;
    let mut note = |outcome: Result<String>| match outcome {
        Ok(what) => {
            context.ui.status("Repaired", what);
            mended = true;
        }
        Err(error) if error.is::<Exit>() => {}
        Err(error) => failure::print(&context.ui, &error),
    };
    for (id, graph) in lost.iter().zip(graphs) {
        let name = label(id);
        note(
            restore(context, id, graph, flags)
                .with_context(|| format!("cannot restore {name}"))
                .map(|()| name),
        );
    }
    lost.iter().for_each(|id| store.distrust(id.hash(), false));
    problems
        .iter()
        .filter_map(|problem| mend(context, problem).transpose())
        .for_each(note);
    Ok(mended)
}

fn lost_entry(problem: &Problem) -> Option<&EntryId> {
    match problem {
        Problem::Altered(id) | Problem::Unreadable(id) | Problem::Missing { id, .. } => Some(id),
        _ => None,
    }
}

/// Mends a problem that needs no download or build, and returns what it was.
fn mend(context: &Context, problem: &Problem) -> Result<Option<String>> {
    Ok(Some(match problem {
        Problem::Stranded(entry) => {
            context.lease()?.copy(entry)?.replace()?;
            entry.node().to_string()
        }
        Problem::Generation(profile, number) => {
            profile.repair(&context.lease()?, *number)?;
            format!("generation {number} of `{}`", profile.name())
        }
        Problem::Dangling(profile) => {
            profile.repair_link()?;
            format!("the profile `{}`", profile.name())
        }
        Problem::Debris(path) => {
            verify::remove_debris(&context.store()?, path)?;
            format!("the store, by deleting {}", path.display())
        }
        Problem::Altered(_) | Problem::Unreadable(_) | Problem::Missing { .. } => return Ok(None),
    }))
}

/// An entry's graph, from its own record or from that of anything built on it.
fn recorded_graph(store: &Store, id: &EntryId) -> Result<Option<Graph>> {
    let from = |record: &Record| Graph::from_builds(&[id.hash()], record.builds()).ok();
    if let Some(entry) = store.locate(id)? {
        return Ok(from(entry.record()));
    }
    Ok(store
        .entries()?
        .iter()
        .find_map(|entry| from(entry.record())))
}

fn restore(
    context: &Context,
    id: &EntryId,
    graph: Option<Graph>,
    flags: &BuildFlags,
) -> Result<()> {
    // It may have come back as a dependency of another.
    if context.lease()?.hold(id)?.is_some() {
        return Ok(());
    }
    let plan = match graph {
        Some(graph) => context.planner(&SolveFlags::default())?.complete(graph)?,
        None => plan_from_name(context, id)?,
    };
    context.realise(&plan, flags).map(drop)
}

/// With no record anywhere, a cache may still know the hash, or a solve arrive at it again.
fn plan_from_name(context: &Context, id: &EntryId) -> Result<Plan> {
    let mut requests = vec![Spec {
        hash: Some(id.hash().to_string().into()),
        ..Spec::named(id.name())
    }];
    let exact: Option<Spec> = format!("{}@={}", id.name(), id.version()).parse().ok();
    for profile in context.store()?.profiles()? {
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
    let mut planner = context.planner(&SolveFlags::default())?;
    planner.options.pin_branches = true;
    let attempts = requests
        .iter()
        .flat_map(|request| [(request, Reuse::Any), (request, Reuse::Never)]);
    let mut plans = attempts.filter_map(|(request, reuse)| {
        planner.options.reuse = reuse;
        planner.plan(std::slice::from_ref(request)).ok()
    });
    plans.find(|plan| plan.graph[plan.graph.roots[0]].hash == Some(id.hash())).context(
        diagnostic!("no cache has it, and today's recipes give another hash", hint = "install it again, prune the generations and remove the pins that need it, and run `hstore gc`"),
    )
}
