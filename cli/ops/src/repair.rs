//! Checking the store, and mending it.
//!
//! A damaged entry is taken for missing, and realised again under the same hash. It stays where it
//! is until its replacement is ready.

use hstore_builder::plan::{PinnedPlan, Pinning, PlanRequest, Planner, Reuse};
use hstore_diagnostic::{Context as _, Result, diagnostic, ensure};
use hstore_spec::{Graph, Spec};
use hstore_store::{
    EntryId, Record, Store,
    verify::{self, Findings, Problem},
};

use crate::plan::{self, SolveOptions};
use crate::realise::{BuildOptions, Versions, realise_with};
use crate::{Session, query, words::label};

/// Checks the entries that meet `specs` and what they refer to, or with no specs the whole store.
pub fn verify(session: &Session, specs: &[Spec]) -> Result<Findings> {
    let store = session.store()?;
    if specs.is_empty() {
        return Ok(verify::check(&store)?);
    }
    let mut entries = Vec::new();
    for spec in specs {
        let found = query::installed(session, spec)?;
        ensure!(
            !found.is_empty(),
            "no installed entry meets `{spec}`",
            hint = "`hstore verify` checks the whole store"
        );
        entries.extend(found);
    }
    Ok(verify::check_entries(&store.closure(&entries)?)?)
}

/// The same, but mends what it can first. Returns what is left.
pub fn repair(session: &Session, specs: &[Spec], options: &BuildOptions) -> Result<Findings> {
    let mut findings = verify(session, specs)?;
    // Restoring an entry can bring to light what only its record knew of.
    while mend_all(session, &findings.problems, options)? {
        let earlier = std::mem::replace(&mut findings, verify(session, specs)?);
        let subjects = |findings: &Findings| Vec::from_iter(findings.problems.iter().map(subject));
        if subjects(&earlier) == subjects(&findings) {
            break;
        }
    }
    Ok(findings)
}

/// What a problem is about, in words.
pub fn subject(problem: &Problem) -> String {
    let entry = |id: &EntryId| format!("{} /{}", label(id), id.hash().short());
    match problem {
        Problem::Altered(id) | Problem::Unreadable(id) | Problem::Missing { id, .. } => entry(id),
        Problem::Stranded(stranded) => entry(stranded.id()),
        Problem::Generation(profile, number) => {
            format!("generation {number} of `{}`", profile.name())
        }
        Problem::Dangling(profile) => format!("the profile `{}`", profile.name()),
        Problem::Debris(path) => path.display().to_string(),
    }
}

/// Mends what it can, says why it cannot mend the rest, and returns whether it mended anything.
fn mend_all(session: &Session, problems: &[Problem], options: &BuildOptions) -> Result<bool> {
    let store = session.store()?;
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
            session.status("Repaired", what);
            mended = true;
        }

        Err(error) => session.error(&error),
    };
    for (id, graph) in lost.iter().zip(graphs) {
        let name = label(id);
        note(
            restore(session, id, graph, options)
                .with_context(|| format!("cannot restore {name}"))
                .map(|()| name),
        );
    }
    lost.iter().for_each(|id| store.distrust(id.hash(), false));
    problems
        .iter()
        .filter_map(|problem| mend(session, problem).transpose())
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
fn mend(session: &Session, problem: &Problem) -> Result<Option<String>> {
    Ok(Some(match problem {
        Problem::Stranded(entry) => {
            session.lease()?.copy(entry)?.replace()?;
            entry.node().to_string()
        }
        Problem::Generation(profile, number) => {
            profile.repair(&session.lease()?, *number)?;
            subject(problem)
        }
        Problem::Dangling(profile) => {
            profile.repair_link()?;
            subject(problem)
        }
        Problem::Debris(path) => {
            verify::remove_debris(&session.store()?, path)?;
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
    realise_with(session, &mut planner, options, Versions::Fixed, make_plan).map(drop)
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
    plans.find(|plan| plan.graph[plan.graph.roots[0]].hash == Some(id.hash())).context(
        diagnostic!("no cache has it, and today's recipes give another hash", hint = "install it again, prune the generations and remove the pins that need it, and run `hstore gc`"),
    )
}
