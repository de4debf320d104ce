//! Making an entry of what Spack built: a record that points into its tree, or its files from a cache.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;

use hstore_diagnostic::{Diagnostic, Error, Result};
use hstore_loader::{Confine, Recipe, Snapshot};
use hstore_spack::{Catalog, Refusal};
use hstore_spec::{DepTypes, EnvOp, Graph, Node};
use hstore_store::cache::{self, Event, Offer};
use hstore_store::format::{Draft, Foreign, Provenance};
use hstore_store::{Entry, Lease, SealOptions, Sealed, Strictness, disk};

use super::JobContext;
use crate::plan::{Plan, refused};

/// What it takes to install Spack's builds.
#[derive(Clone, Copy)]
pub struct ForeignBuilds<'a> {
    /// Has them.
    pub catalog: &'a Catalog,
    /// Runs their recipes' hooks.
    pub confine: &'a dyn Confine,
}

/// One of them on its way into the store.
pub(crate) struct ForeignInstall<'a> {
    pub(crate) builds: ForeignBuilds<'a>,
    pub(crate) job_context: JobContext<'a>,
    pub(crate) lease: &'a Lease,
    pub(crate) plan: &'a Plan,
    pub(crate) position: usize,
    pub(crate) offer: &'a Offer,
    pub(crate) foreign: Foreign,
    pub(crate) report: cache::Report<'a>,
}

impl ForeignInstall<'_> {
    /// Publishes the entry. Its references must be in the store.
    pub(crate) fn run(&self) -> Result<Entry, cache::Error> {
        let refusal = |error| Refusal {
            source: self.offer.cache().into(),
            error,
        };
        match self.seal(&refusal) {
            Ok(sealed) => Ok(sealed.publish()?),
            // Neither another cache nor a build would do better on a full disk.
            Err(refusal) => {
                let causes = refusal.error.chain();
                let mut causes = causes.filter_map(|cause| cause.downcast_ref::<io::Error>());
                if let Some(full) = causes.find(|cause| disk::is_full(cause)) {
                    let error = io::Error::new(full.kind(), refusal.error.flatten());
                    return Err(hstore_store::Error::from(error).into());
                }
                drop(causes);
                Err(refused(self.offer.id(), refusal))
            }
        }
    }

    fn seal(&self, refusal: &dyn Fn(Error) -> Refusal) -> Result<Sealed, Refusal> {
        if self.foreign.prefix.is_some() {
            return self.finish(None).map_err(refusal);
        }
        let workspace = self
            .lease
            .workspace()
            .map_err(|error| refusal(error.into()))?;
        let progress = |done| {
            let entry = self.offer.id();
            (self.report)(Event::Progress { entry, done });
        };
        let build = (self.offer.build.node.name.as_str(), self.foreign.hash);
        let sealed = (self.builds.catalog.unpack(build, &workspace, &progress))
            .and_then(|files| self.finish(Some(files)).map_err(refusal));
        // What cannot be removed now goes with the lease.
        let _ = disk::remove_tree(workspace);
        sealed
    }

    fn finish(&self, files: Option<hstore_spack::Unpacked>) -> Result<Sealed> {
        let (lease, id) = (self.lease, self.offer.id());
        let graph = self.plan.graph.subgraph(&[self.position]);
        let recipes = (0..graph.nodes.len()).map(|position| self.recipe(&graph[position].node));
        let recipes = Vec::from_iter(recipes);
        let has_hooks = has_hooks(&graph, &recipes);
        // A hook may look at the prefix, which must then be at its final path.
        let staging = match has_hooks && files.is_some() {
            true => lease.claim_prefix(&id)?,
            false => lease.stage(&id)?,
        };
        if let Some(files) = &files {
            let closure = lease
                .store()
                .closure(&lease.require(&self.offer.references)?)?;
            let place = |entry: &Entry| {
                Some((
                    entry.record().inputs.foreign()?.hash,
                    entry.path().to_owned(),
                ))
            };
            let mut prefixes: HashMap<_, _> = closure.iter().filter_map(place).collect();
            prefixes.insert(self.foreign.hash, lease.store().path_of(&id));
            files.relocate(self.foreign.hash, &prefixes, staging.prefix())?;
        }
        let recipe = recipes[0].as_deref();
        if let Some(recipe) = recipe {
            recipe.snapshot.copy_to(&staging.metadata())?;
        }
        let is_restricted = |recipe: &Recipe| {
            (recipe.restricted_binary.iter()).any(|when| graph.satisfies(0, when))
        };
        let draft = Draft {
            inputs: self.foreign.inputs(),
            provenance: Provenance {
                restricted: recipe.is_some_and(is_restricted),
                ..self.offer.provenance.clone()
            },
            run_environment: if has_hooks {
                self.run_environment(&graph, &recipes)
            } else {
                Vec::new()
            },
            extends: recipe
                .map(|recipe| super::job::extended(&graph, recipe))
                .unwrap_or_default(),
            graph,
        };
        let mut options = SealOptions::default();
        if let Some(files) = files {
            options.sbang = Some(files.sbang());
            // What Spack's wrapper linked is known by its RPATH. Its build could see the whole host.
            options.strict = Strictness::Linked(HashSet::new());
            options.host_libraries = crate::host::system_libraries();
        }
        Ok(staging.seal(draft, &options)?)
    }

    /// Today's recipe for a node, unless it has none that loads. Those of the toolchain are not Spack's.
    fn recipe(&self, node: &Node) -> Option<Arc<Recipe>> {
        let name = format!("{}.{}", node.namespace, node.name);
        let is_toolchain = ["glibc", "gcc-runtime"].contains(&node.name.as_str());
        (!is_toolchain).then(|| self.job_context.recipes.get(&name).ok()?)?
    }

    /// As after a build, the failure of a hook is only a warning.
    fn run_environment(&self, graph: &Graph, recipes: &[Option<Arc<Recipe>>]) -> Vec<EnvOp> {
        let positions = self.plan.graph.closure(&[self.position], DepTypes::ALL);
        let prefixes = Vec::from_iter(
            positions
                .iter()
                .map(|&it| self.plan.steps[it].path.as_path()),
        );
        let snapshots: Vec<Option<&Snapshot>> = recipes
            .iter()
            .map(|it| Some(&it.as_ref()?.snapshot))
            .collect();
        let recipes = self.job_context.recipes;
        let asked = recipes.foreign_environment(graph, &prefixes, &snapshots, self.builds.confine);
        asked.unwrap_or_else(|error| {
            let subject = format_args!(
                "{} will lack the variables that its recipe sets",
                graph[0].node
            );
            (self.report)(Event::Warning(Diagnostic::of(&error).about(subject)));
            Vec::new()
        })
    }
}

/// Whether a recipe may have something to say about the environment of the graph's root. Most
/// have not, and starting Python takes longer than installing them.
fn has_hooks(graph: &Graph, recipes: &[Option<Arc<Recipe>>]) -> bool {
    let mentions = |position: usize, words: &[&str]| {
        (recipes[position].as_ref()).is_some_and(|recipe| recipe.snapshot.mentions(words))
    };
    let mut needed = graph[0]
        .deps
        .iter()
        .filter(|edge| edge.types.intersects(DepTypes::RUNTIME));
    mentions(0, &["setup_run_environment", "license_vars"])
        || needed.any(|edge| match graph[edge.node].node.external {
            Some(_) => mentions(
                edge.node,
                &["setup_dependent_run_environment", "setup_run_environment"],
            ),
            None => mentions(edge.node, &["setup_dependent_run_environment"]),
        })
}
