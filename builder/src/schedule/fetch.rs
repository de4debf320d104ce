//! Brings the sources of many builds to this machine.

use std::collections::BTreeMap;

use hstore_spec::Node;
use hstore_store::disk::parallel;

use super::{FetchFailure, Scheduler};
use crate::plan::{Action, Code, Inputs, Plan};
use crate::source::{FetchError, Fetched, Resource, StageLayout};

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
                Some((position, self.fetch(&plan.graph[position].node, inputs)))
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

    fn fetch(&self, node: &Node, inputs: &Inputs) -> Result<StageLayout, FetchError> {
        let (sources, report) = (self.sources, self.report_source);
        let source = match &inputs.source {
            Some(Code::Remote(source)) => Some(sources.fetch(source, report)?),
            Some(Code::Local(local)) => Some(Fetched::Local(local.clone())),
            None => None,
        };
        let mut layout = StageLayout {
            source,
            ..StageLayout::default()
        };
        for (directive, source) in &inputs.resources {
            match (sources.fetch(source, report), &inputs.source) {
                (Ok(fetched), _) => layout.resources.push(Resource {
                    directive: directive.clone(),
                    fetched,
                }),
                // It is still tried first, since a few recipes read the download itself.
                (Err(_), Some(Code::Local(local))) if local.holds(directive) => {}
                (Err(error), _) => return Err(error),
            }
        }
        for (owner, patch) in &inputs.patches {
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
