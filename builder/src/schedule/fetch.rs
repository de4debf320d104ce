//! Brings the sources of many builds to this machine.

use std::collections::BTreeMap;
use std::io;

use hstore_spec::{DepTypes, Node};
use hstore_store::disk::{self, parallel};

use super::{FetchFailure, Scheduler};
use crate::build::Vendor;
use crate::plan::{Action, Code, Inputs, Plan};
use crate::source::{FetchError, Fetched, Report, Resource, Sources, StageLayout};

/// How many nodes are fetched, or substituted, at once.
pub(super) const TRANSFERS: usize = 6;

impl Scheduler<'_> {
    /// The layout of each build among `positions`, and every failure, so that one new plan can
    /// leave them all out.
    pub(super) fn fetch_all(
        &self,
        plan: &Plan,
        positions: &[usize],
    ) -> (BTreeMap<usize, StageLayout>, Vec<FetchFailure>) {
        let fetch = |&position: &usize| match &plan.steps[position].action {
            Action::Build(inputs) if !self.stop.is_requested() => {
                Some((position, self.fetch(plan, position, inputs, positions)))
            }
            _ => None,
        };
        let results = parallel::map(positions, TRANSFERS, fetch);
        let results: BTreeMap<_, _> = results.into_iter().flatten().collect();
        let (mut layouts, mut failures) = (BTreeMap::new(), Vec::new());
        for (position, result) in results {
            match result {
                Ok(layout) => drop(layouts.insert(position, layout)),
                Err(error) => failures.push(FetchFailure { position, error }),
            }
        }
        (layouts, failures)
    }

    /// Reads the recipes that the builds among `positions` will need, since they may be edited while
    /// those wait. One that has changed already fails its build.
    pub(super) fn retain_recipes(&self, plan: &Plan, positions: &[usize]) {
        let mut recipes = Vec::new();
        for &position in positions {
            if let Action::Build(inputs) = &plan.steps[position].action {
                recipes.push(inputs.recipe.clone());
                recipes.extend(inputs.patches.iter().map(|(owner, _)| owner.clone()));
            }
        }
        if recipes.is_empty() {
            return;
        }
        let nodes = plan.graph.nodes.iter().map(|vertex| &vertex.node);
        for node in nodes.filter(|node| node.external.is_some()) {
            let name = format!("{}.{}", node.namespace, node.name);
            recipes.extend(self.job_context.recipes.get(&name).ok().flatten());
        }
        for recipe in recipes.iter().filter(|recipe| recipe.editable) {
            let _ = recipe.snapshot.retain();
        }
    }

    /// Gives `layout` copies of the patches that lie beside a retained recipe.
    fn keep_patches(&self, inputs: &Inputs, layout: &mut StageLayout) -> Result<(), FetchError> {
        for ((owner, _), patch) in inputs.patches.iter().zip(&mut layout.patches) {
            if let Some(contents) = owner.snapshot.retained(&patch.path) {
                let folder = self.lease.workspace().map_err(io::Error::other)?;
                patch.path = folder.join(patch.path.file_name().unwrap_or_default());
                disk::append(&patch.path, contents)?;
            }
        }
        Ok(())
    }

    /// What lock files name is left for later only if the tool that fetches it is still `missing`.
    fn fetch(
        &self,
        plan: &Plan,
        position: usize,
        inputs: &Inputs,
        missing: &[usize],
    ) -> Result<StageLayout, FetchError> {
        let (build, node) = ((&plan.graph, position), &plan.graph[position].node);
        let mut layout = inputs.fetch(node, self.sources, self.report_source)?;
        self.keep_patches(inputs, &mut layout)?;
        layout.locked = self.vendor.scan(build, inputs, &layout)?;
        let tools = Vendor::needed_tools(build, &layout.locked);
        let needed = plan.graph.closure(&tools, DepTypes::RUNTIME);
        if !needed.iter().any(|below| missing.contains(below)) {
            self.vendor.download(build, &mut layout.locked)?;
        }
        Ok(layout)
    }
}

impl Inputs {
    /// Brings the source, the resources and the patches of `node` to this machine.
    pub fn fetch(
        &self,
        node: &Node,
        sources: &Sources,
        report: Report<'_>,
    ) -> Result<StageLayout, FetchError> {
        let source = match &self.source {
            Some(Code::Remote(source)) => Some(sources.fetch(source, report)?),
            Some(Code::Local(local)) => Some(Fetched::Local(local.clone())),
            None => None,
        };
        let mut layout = StageLayout {
            source,
            ..StageLayout::default()
        };
        for (directive, source) in &self.resources {
            match (sources.fetch(source, report), &self.source) {
                (Ok(fetched), _) => layout.resources.push(Resource {
                    directive: directive.clone(),
                    fetched,
                }),
                // It is still tried first, since a few recipes read the download itself.
                (Err(_), Some(Code::Local(local))) if local.holds(directive) => {}
                (Err(error), _) => return Err(error),
            }
        }
        for (owner, patch) in &self.patches {
            layout.patches.push(sources.fetch_patch(
                &owner.rules.name,
                &node.version.to_string(),
                patch,
                report,
            )?);
        }
        Ok(layout)
    }
}
