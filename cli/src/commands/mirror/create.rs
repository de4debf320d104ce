//! `hstore mirror create`.

use hstore_builder::source::{Exported, FetchError, Source};
use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use hstore_loader::{Fetch, Patch, PatchSource, Recipe};
use hstore_spec::{Graph, Version};
use hstore_store::transport;

use crate::arguments::{SolveFlags, parse_specs};
use crate::context::Context;
use crate::context::places::{AccessFlags, Kind};
use crate::failure;
use crate::ui::count;

#[derive(clap::Args)]
pub(crate) struct Create {
    /// A directory, an s3:// URL, or the name of a mirror. What it holds already stays
    #[arg(value_name = "DIR")]
    mirror: String,
    /// The packages, such as `hdf5@1.10 +mpi ^mpich`
    #[arg(value_name = "SPEC", required = true)]
    specs: Vec<String>,
    /// Include sources that a recipe forbids passing on, because the mirror stays within your licence
    #[arg(long)]
    private: bool,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    access: AccessFlags,
}

impl Create {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let (location, access) = Kind::Mirror.target(context, &self.mirror, &self.access)?;
        let transport = transport::open(&location, &access, &*context.network()?)?;
        let Some(mirror) = transport.writable() else {
            bail!(
                "a web server can only be read",
                hint = "fill the directory that it serves"
            );
        };
        // What is installed here says nothing about what the other machine will have to build.
        let flags = SolveFlags {
            fresh: true,
            ..self.solve.clone()
        };
        let graph = context.plan(&parse_specs(&self.specs)?, &flags)?.graph;
        let sources = context.sources()?;
        let (mut added, mut present, mut failed) = (0, 0, 0);
        for source in self.downloads(context, &graph)? {
            match sources.export(&source, mirror, &|event| context.ui.source_event(event)) {
                Ok(Exported::Added) => added += 1,
                Ok(Exported::Present) => present += 1,
                Err(error @ (FetchError::Io(_) | FetchError::Mirror(_))) => {
                    return Err(error.into());
                }
                Err(error) => {
                    failure::print(&context.ui, &error.into());
                    failed += 1;
                }
            }
        }
        let summary = format!(
            "{} added to {location}, {present} already there",
            count(added, "source", "sources")
        );
        context.ui.status("Finished", summary);
        ensure!(
            failed == 0,
            "the mirror lacks {}",
            count(failed, "source", "sources")
        );
        Ok(())
    }

    /// Each source, resource and patch on a server that building the graph takes.
    fn downloads(&self, context: &Context, graph: &Graph) -> Result<Vec<Source>> {
        let mut downloads = Vec::new();
        for (position, vertex) in graph.nodes.iter().enumerate() {
            let node = &vertex.node;
            if node.external.is_some()
                || self
                    .solve
                    .sources
                    .iter()
                    .any(|(name, _)| *name == node.name)
            {
                continue;
            }
            let name = format!("{}.{}", node.namespace, node.name);
            let recipe = context
                .recipes()?
                .get(&name)?
                .with_context(|| format!("there is no recipe {name}"))?;
            if !self.private
                && recipe
                    .restricted_source
                    .iter()
                    .any(|when| graph.satisfies(position, when))
            {
                context.ui.warn(diagnostic!(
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
