//! Mirrors of sources.

use hstore_builder::source::{Exported, FetchError, Source};
use hstore_config::RemoteKind;
use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use hstore_loader::{Fetch, Patch, PatchSource, Recipe};
use hstore_spec::{Graph, Spec, Version};
use hstore_store::transport;

use crate::plan::{SolveOptions, plan};
use crate::remotes::{self, AccessOptions};
use crate::session::{APT_SCHEME, check_suite, remotes::location};
use crate::{Event, Session, words::count};

/// Records a mirror in the home's settings.
pub fn add(session: &Session, url: &str, name: Option<&str>, access: &AccessOptions) -> Result<()> {
    let setting = if let Some(suite) = url.strip_prefix(APT_SCHEME) {
        check_suite(suite)?;
        url.to_owned()
    } else {
        let location = remotes::typed_location(url)?;
        if location.as_path().is_some_and(|path| !path.is_dir()) {
            session.warn(format!("there is no directory {location} yet"));
        }
        remotes::setting_for(url, &location)
    };
    remotes::add(
        session,
        RemoteKind::Mirror,
        &setting,
        name,
        access,
        |_, _| Ok(()),
    )
}

/// The name and address of each mirror, in the order in which they are tried.
pub fn list(session: &Session) -> Result<Vec<(String, String)>> {
    let mut mirrors = Vec::new();
    for mirror in session.config.remotes(RemoteKind::Mirror)? {
        let url = if mirror.url.starts_with(APT_SCHEME) {
            mirror.url
        } else {
            location(RemoteKind::Mirror, &mirror)?.to_string()
        };
        mirrors.push((mirror.name, url));
    }
    Ok(mirrors)
}

/// What to put in a mirror.
pub struct Create {
    /// The mirror's name or address.
    pub mirror: String,
    /// The packages.
    pub specs: Vec<Spec>,
    /// Whether to include sources that a recipe forbids passing on.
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
    let graph = plan(session, &options.specs, &options.solve.fresh())?.graph;
    let sources = session.sources()?;
    let (mut added, mut present, mut failed) = (0, 0, 0);
    for source in downloads(session, options, &graph)? {
        match sources.export(&source, mirror, &|event| {
            session.report(Event::Source(event))
        }) {
            Ok(Exported::Added) => added += 1,
            Ok(Exported::Present) => present += 1,
            Err(error @ (FetchError::Io(_) | FetchError::Mirror(_))) => {
                return Err(error.into());
            }
            Err(error) => {
                session.error(&error.into());
                failed += 1;
            }
        }
    }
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

/// Each source, resource and patch on a server that building the graph takes.
fn downloads(session: &Session, options: &Create, graph: &Graph) -> Result<Vec<Source>> {
    let mut downloads = Vec::new();
    for (position, vertex) in graph.nodes.iter().enumerate() {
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
        downloads.extend(downloads_of(&recipe, graph, position));
    }
    downloads.retain(|source| source.fetch != Fetch::Nothing);
    Ok(downloads)
}

fn downloads_of(recipe: &Recipe, graph: &Graph, position: usize) -> Vec<Source> {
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
