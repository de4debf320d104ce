//! One node of a plan, as data that can be sent to another machine.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use hstore_loader::{Recipe, Recipes, Runtime, Snapshot};
use hstore_spec::{DepTypes, Graph, Name, Vertex};
use hstore_store::format::{HashInputs, Origins, Provenance, splice};
use hstore_store::{Entry, EntryId, Lease};
use serde::{Deserialize, Serialize};

use super::Error;
use super::origins::origins;
use crate::host::{Host, ImpliedCompiler};
use crate::plan::{Action, Inputs, Plan};
use crate::sandbox::View;
use crate::source::StageLayout;

/// What jobs are made from, beside their plan.
#[derive(Clone, Copy)]
pub struct JobContext<'a> {
    /// Gives the hooks of externals, which have no entry to keep them in.
    pub recipes: &'a Recipes,
    /// Gives the base and the compilers.
    pub host: &'a Host,
}

/// All that is needed to run a node's recipe, beside the entries in the store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct BuildContext {
    /// The node, at position 0, and all beneath it.
    pub(super) graph: Graph,
    pub(super) prefixes: Vec<PathBuf>,
    /// The recipes that come from repositories. An installed dependency brings its own.
    pub(super) recipes: Vec<Option<Snapshot>>,
    /// A folder of copies of those, to be read in their place.
    copies: Option<PathBuf>,
    pub(super) view: View,
    /// Files of the host that the request named.
    pub(super) files: Vec<PathBuf>,
    /// The compilers for languages that the recipe did not declare, by language.
    #[serde(default)]
    pub(super) implied_compilers: BTreeMap<Name, PathBuf>,
    pub(super) python: PathBuf,
    pub(super) runtime: Runtime,
    pub(super) isolated: bool,
    /// Whether the settings give this build the host's network.
    #[serde(default)]
    pub(super) has_network: bool,
    #[serde(default)]
    pub(super) runs_tests: bool,
}

/// A build that is ready to run wherever the store and the fetched sources can be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub(super) context: BuildContext,
    pub(super) layout: StageLayout,
    pub(super) inputs: HashInputs,
    /// Its tier is filled in by the machine that builds.
    pub(super) provenance: Provenance,
    pub(super) extends: Vec<Name>,
    #[serde(default)]
    pub(super) origins: Option<Origins>,
    /// Whether a library that the result would not find is only a warning.
    #[serde(default)]
    pub(super) tolerates_missing_libraries: bool,
    /// The libraries that its externals give it, beside their sonames.
    #[serde(default)]
    pub(super) external_libraries: Vec<String>,
}

impl BuildContext {
    /// `is_installed` tells which positions of the plan will be found in the store.
    pub(super) fn new(
        plan: &Plan,
        position: usize,
        isolated: bool,
        job_context: JobContext<'_>,
        is_installed: impl Fn(usize) -> bool,
    ) -> Result<Self, Error> {
        let mut recipes = Vec::new();
        let positions = plan.graph.closure(&[position], DepTypes::ALL);
        for &below in &positions {
            let node = &plan.graph[below].node;
            if splice::is_bridge(node)
                || below != position && node.external.is_none() && is_installed(below)
            {
                recipes.push(None);
                continue;
            }
            let recipe = match &plan.steps[below].action {
                Action::Build(inputs) => Some(inputs.recipe.clone()),
                _ => job_context
                    .recipes
                    .get(&format!("{}.{}", node.namespace, node.name))?,
            };
            recipes.push(recipe.map(|recipe| recipe.snapshot.clone()));
        }
        let inputs = match &plan.steps[position].action {
            Action::Build(inputs) => Some(inputs),
            _ => None,
        };
        let implied = inputs.and_then(|inputs| inputs.implied_compiler.as_ref());
        Ok(Self {
            graph: plan.graph.subgraph(&[position]),
            prefixes: positions
                .iter()
                .map(|&below| plan.steps[below].path.clone())
                .collect(),
            recipes,
            copies: None,
            view: job_context
                .host
                .view(&plan.graph, position, implied, isolated)?,
            files: inputs.map_or_else(Vec::new, |inputs| inputs.files.clone()),
            implied_compilers: implied.map(ImpliedCompiler::programs).unwrap_or_default(),
            python: job_context.host.python(isolated)?,
            runtime: job_context.recipes.runtime()?.clone(),
            isolated,
            has_network: inputs.is_some_and(|inputs| inputs.has_network),
            runs_tests: inputs.is_some_and(|inputs| inputs.runs_tests),
        })
    }

    pub(super) fn vertex(&self) -> &Vertex {
        &self.graph[0]
    }

    /// The store entries that the node's build uses.
    pub(super) fn dependencies(&self) -> Vec<EntryId> {
        let inputs = self
            .graph
            .build_inputs(0)
            .into_iter()
            .map(|position| &self.graph[position]);
        inputs
            .filter(|vertex| vertex.node.external.is_none())
            .map(EntryId::from)
            .collect()
    }

    /// Those entries and all that they refer to, held against collection.
    pub(super) fn hold_dependencies(&self, lease: &Lease) -> Result<Vec<Entry>, Error> {
        let direct = lease.require(&self.dependencies())?;
        let all = lease.store().closure(&direct)?;
        lease.require_intact(&all)?;
        Ok(all)
    }

    /// Copies the recipes into `directory`, each to a folder named by its position.
    pub(super) fn copy_recipes(&self, directory: &Path) -> io::Result<()> {
        for (position, recipe) in self.recipes.iter().enumerate() {
            let Some(recipe) = recipe else { continue };
            let folder = position.to_string();
            let copy = self
                .copies
                .as_ref()
                .map(|copies| recipe.at(&copies.join(&folder)));
            copy.as_ref()
                .unwrap_or(recipe)
                .copy_to(&directory.join(folder))?;
        }
        Ok(())
    }
}

impl Job {
    /// The build of `plan`'s node at `position`, whose sources have been fetched into `layout`.
    pub fn new(
        plan: &Plan,
        position: usize,
        inputs: &Inputs,
        layout: StageLayout,
        job_context: JobContext<'_>,
    ) -> Result<Self, Error> {
        let context = BuildContext::new(plan, position, inputs.isolated, job_context, |_| true)?;
        let graph = &context.graph;
        let libc = graph
            .nodes
            .iter()
            .find(|vertex| vertex.node.name == "glibc");
        let provenance = Provenance {
            tier: String::new(),
            libc: libc.map(|libc| libc.node.version.clone()),
            recipe_fingerprint: inputs.recipe_fingerprint.clone(),
            restricted: inputs
                .recipe
                .restricted_binary
                .iter()
                .any(|when| graph.satisfies(0, when)),
        };
        let extends = extended(graph, &inputs.recipe);
        Ok(Self {
            origins: Some(origins(graph, inputs, &layout.locked)),
            context,
            layout,
            inputs: inputs.hashed.clone(),
            provenance,
            extends,
            tolerates_missing_libraries: inputs.tolerates_missing_libraries,
            external_libraries: job_context.host.unlisted_libraries(&plan.graph, position)?,
        })
    }

    /// The entry that it makes.
    pub fn id(&self) -> EntryId {
        self.context.vertex().into()
    }

    /// The entries that must be in the store before it runs.
    pub(crate) fn dependencies(&self) -> Vec<EntryId> {
        self.context.dependencies()
    }

    /// Makes the job independent of its repositories.
    pub(crate) fn copy_recipes(&mut self, directory: &Path) -> io::Result<()> {
        self.context.copy_recipes(directory)?;
        self.context.copies = Some(directory.to_owned());
        Ok(())
    }
}

/// The dependencies of which the root of `graph` is an extension.
pub(super) fn extended(graph: &Graph, recipe: &Recipe) -> Vec<Name> {
    let rules = recipe.rules.dependencies.iter();
    let rules: Vec<_> = rules
        .filter(|rule| rule.extends && graph.satisfies(0, &rule.when))
        .collect();
    let direct = graph[0].deps.iter().map(|edge| &graph[edge.node].node.name);
    direct
        .filter(|&name| {
            rules
                .iter()
                .any(|rule| rule.spec.name.as_ref() == Some(name))
        })
        .cloned()
        .collect()
}
