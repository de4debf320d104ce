//! Brings the sources of many builds to this machine.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use hstore_spec::Node;

use super::{FetchFailure, Scheduler};
use crate::plan::{Action, Code, Inputs, Plan};
use crate::source::{FetchError, Layout, Resource};

/// How many nodes are fetched, or substituted, at once.
pub(super) const TRANSFERS: usize = 6;

impl Scheduler<'_> {
    /// The layout of each build among `positions`, and every failure, so that one new plan can
    /// leave them all out.
    pub(super) fn fetch_all(
        &self,
        plan: &Plan,
        positions: &[usize],
    ) -> (BTreeMap<usize, Layout>, Vec<FetchFailure>) {
        let next = AtomicUsize::new(0);
        let take = || {
            positions
                .get(next.fetch_add(1, Ordering::Relaxed))
                .filter(|_| !self.stop.is_requested())
        };
        let fetch = |&position: &usize| match &plan.steps[position].action {
            Action::Build(inputs) => {
                Some((position, self.fetch(&plan.graph[position].node, inputs)))
            }
            _ => None,
        };
        let work = || {
            std::iter::from_fn(take)
                .filter_map(fetch)
                .collect::<Vec<_>>()
        };
        let results: BTreeMap<_, _> = thread::scope(|scope| {
            // Where threads are rationed, fewer will do.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..TRANSFERS.min(positions.len()))
                .filter_map(spawn)
                .collect();
            let own = work();
            let theirs = helpers
                .into_iter()
                .flat_map(|helper| helper.join().expect("fetching does not panic"));
            theirs.chain(own).collect()
        });
        let (mut layouts, mut failures) = (BTreeMap::new(), Vec::new());
        for (position, result) in results {
            match result {
                Ok(layout) => drop(layouts.insert(position, layout)),
                Err(error) => failures.push(FetchFailure { position, error }),
            }
        }
        (layouts, failures)
    }

    fn fetch(&self, node: &Node, inputs: &Inputs) -> Result<Layout, FetchError> {
        let (sources, report) = (self.sources, self.report_source);
        let source = match &inputs.source {
            Some(Code::Remote(source)) => Some(sources.fetch(source, report)?),
            Some(Code::Local(local)) => Some(local.clone().into_fetched()),
            None => None,
        };
        let mut layout = Layout {
            source,
            ..Layout::default()
        };
        for (directive, source) in &inputs.resources {
            layout.resources.push(Resource {
                directive: directive.clone(),
                fetched: sources.fetch(source, report)?,
            });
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
