//! Filling a mirror with all that some builds download.

use hstore_builder::build::{Vendor, lock_tools};
use hstore_builder::plan::{Pinning, PlanRequest, Planner};
use hstore_builder::source::{Exported, FetchError, Source};
use hstore_config::RemoteKind;
use hstore_diagnostic::{Context as _, Error, Result, bail, diagnostic, ensure};
use hstore_loader::{Fetch, Patch, PatchSource, Recipe};
use hstore_spec::{Graph, Spec, Version};
use hstore_store::format::splice;
use hstore_store::transport::{self, Writable};

use crate::plan::{SolveOptions, planner, report_note, request};
use crate::realise::{BuildOptions, Versions, realise_with, stoppable};
use crate::remotes::{self, AccessOptions};
use crate::{Event, Session, permissions, words::count};

/// What to put in a mirror.
pub struct Create {
    /// The mirror's name or address.
    pub mirror: String,
    /// The packages.
    pub specs: Vec<Spec>,
    /// Whether to include sources that are restricted, or that a recipe forbids passing on.
    pub private: bool,
    /// How to solve.
    pub solve: SolveOptions,
    /// How to get in.
    pub access: AccessOptions,
}

/// Copies to a mirror all that building some specs downloads.
pub fn create(session: &Session, options: &Create) -> Result<()> {
    let (location, access) = remotes::destination(
        session,
        RemoteKind::Mirror,
        &options.mirror,
        &options.access,
    )?;
    let transport = transport::open(&location, &access, &*session.network()?)?;
    let Some(mirror) = transport.writable() else {
        bail!(
            "a web server can only be read",
            hint = "fill the directory that it serves"
        );
    };
    // What is installed here says nothing about what the other machine will have to build.
    let solve = options.solve.fresh();
    let (request, mut planner) = (
        request(session, &options.specs, &solve)?,
        planner(session, &solve)?,
    );
    let plan = planner.plan(&request)?;
    plan.notes
        .iter()
        .for_each(|note| report_note(session, note));
    let graph = plan.graph;
    let sources = session.sources()?;
    let (mut exported, mut failed, mut incomplete) = (Vec::new(), 0, Vec::new());
    // A source that cannot be had keeps no other out, but a mirror that cannot be written does.
    let mut tally = |outcome: Result<Vec<Exported>>| {
        match outcome {
            Ok(more) => exported.extend(more),
            Err(error) if ends_the_command(&error) => return Err(error),
            Err(error) => {
                session.error(&error);
                failed += 1;
            }
        }
        Ok(())
    };
    for source in downloads(session, options, &graph)? {
        let outcome = sources.export(&source, mirror, &|event| {
            session.report(Event::Source(event))
        });
        incomplete.extend(outcome.is_err().then_some(source.package));
        tally(outcome.map(|one| vec![one]).map_err(Error::from))?;
    }
    for position in graph.bottom_up() {
        let has_source = !incomplete.contains(&graph[position].node.name.to_string());
        let is_built = !splice::is_made_by_splicing(&graph[position]);
        if has_source && is_built && !lock_tools(&graph, position).is_empty() {
            tally(export_locked(
                session,
                &mut planner,
                &request,
                (&graph, position),
                mirror,
            ))?;
        }
    }
    let added = exported.iter().filter(|&&it| it == Exported::Added).count();
    let present = exported.len() - added;
    let summary = format!(
        "{} added to {location}, {present} already there",
        count(added, "source", "sources")
    );
    session.status("Finished", summary);
    ensure!(
        failed == 0,
        "the mirror lacks {}",
        count(failed, "source", "sources")
    );
    Ok(())
}

fn ends_the_command(error: &Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(FetchError::Io(_) | FetchError::Mirror(_))
    ) || matches!(
        error.downcast_ref(),
        Some(hstore_builder::schedule::Error::Stopped)
    )
}

/// Puts in the mirror what the lock files of one build name. The build's own tool fetches that, so
/// the tool is installed first if need be.
fn export_locked(
    session: &Session,
    planner: &mut Planner,
    request: &PlanRequest,
    build @ (graph, position): (&Graph, usize),
    mirror: &dyn Writable,
) -> Result<Vec<Exported>> {
    let mut request = request.with_pinning(Pinning::Everything);
    // The graph is spliced already, and what a build was made with never is.
    request.splices = Default::default();
    let inputs = planner.inputs(&request, graph, position)?;
    let (sources, report) = (session.sources()?, &|event| {
        session.report(Event::Source(event))
    });
    let layout = inputs.fetch(&graph[position].node, &sources, report)?;
    let mut locked = stoppable(session, |stop| {
        session.with_vendor(stop, report, |vendor| {
            Ok(vendor.scan(build, &inputs, &layout)?)
        })
    })?;
    let tools = Vendor::needed_tools(build, &locked);
    if !tools.is_empty() {
        let options = BuildOptions::default();
        realise_with(session, planner, &options, Versions::Fixed, |planner| {
            Ok(planner
                .complete(&request, graph.subgraph(&tools))?
                .try_into()?)
        })?;
        stoppable(session, |stop| {
            session.with_vendor(stop, report, |vendor| {
                Ok(vendor.download(build, &mut locked)?)
            })
        })?;
    }
    let mut exported = Vec::new();
    for lock in &locked.locks {
        exported.extend(sources.export_locked(lock, mirror, report)?);
    }
    Ok(exported)
}

/// Each source, resource and patch on a server that building the graph takes.
fn downloads(session: &Session, options: &Create, graph: &Graph) -> Result<Vec<Source>> {
    let mut downloads = Vec::new();
    for (position, vertex) in graph.nodes.iter().enumerate() {
        if splice::is_made_by_splicing(vertex) {
            continue;
        }
        let node = &vertex.node;
        if node.external.is_some()
            || options
                .solve
                .sources
                .iter()
                .any(|(name, _)| *name == node.name)
        {
            continue;
        }
        let name = format!("{}.{}", node.namespace, node.name);
        let recipe = session
            .recipes()?
            .get(&name)?
            .with_context(|| format!("there is no recipe {name}"))?;
        if !options.private
            && recipe
                .restricted_source
                .iter()
                .any(|when| graph.satisfies(position, when))
        {
            session.warn(diagnostic!(
                "{}@{} is left out, since its recipe forbids passing its source on",
                node.name,
                node.version,
                hint = "if this mirror stays within your licence, use `--private`"
            ));
            continue;
        }
        if !options.private && permissions::is_restricted_here(session, &node.name)? {
            session.warn(diagnostic!(
                "{}@{} is left out, since not everybody may read it",
                node.name,
                node.version,
                hint = "if this mirror stays within your licence, use `--private`"
            ));
            continue;
        }
        downloads.extend(downloads_of(&recipe, graph, position));
    }
    downloads.retain(|source| source.fetch != Fetch::Nothing);
    Ok(downloads)
}

pub(crate) fn downloads_of(recipe: &Recipe, graph: &Graph, position: usize) -> Vec<Source> {
    let (node, version) = (&graph[position].node, &graph[position].node.version);
    let mut downloads = vec![Source::new(recipe, version, recipe.source_of(node))];
    let resources = recipe.resources_of(graph, position).into_iter();
    downloads.extend(resources.map(|resource| Source::of_resource(recipe, version, resource)));
    downloads.extend(remote(
        &node.name,
        version,
        recipe.patches_of(graph, position),
    ));
    for edge in graph[position]
        .deps
        .iter()
        .filter(|edge| graph[edge.node].node.external.is_none())
    {
        let dependency = &graph[edge.node].node;
        downloads.extend(remote(
            &dependency.name,
            &dependency.version,
            recipe.patches_for(graph, position, edge.node),
        ));
    }
    downloads
}

fn remote(package: &str, version: &Version, patches: Vec<&Patch>) -> impl Iterator<Item = Source> {
    patches
        .into_iter()
        .filter_map(move |patch| match &patch.source {
            PatchSource::Download(archive) => {
                Some(Source::of_patch(package, version.as_str(), archive))
            }
            PatchSource::File(_) | PatchSource::Missing(_) => None,
        })
}
