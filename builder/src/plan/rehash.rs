//! Follows a lock that an earlier release of hstore wrote.
//!
//! Part of each hash is hstore's own: the build interface number, its choice of the host's files,
//! and the bundled recipes. When only that part has changed, the locked graph is still what the user
//! asked for, so it is built from the locked sources under today's hashes.

use std::collections::BTreeMap;

use hstore_loader::CORE;
use hstore_project::lock;
use hstore_spec::{EntryHash, Graph};
use hstore_store::format::{HashInputs, splice};

use super::complete::LockedSources;
use super::inputs::BUILD_INTERFACE;
use super::{Error, Inputs, Plan, Planning, Result};

impl Planning<'_> {
    pub(super) fn rehash(
        &self,
        locked: &Graph,
        recorded: &BTreeMap<EntryHash, lock::Inputs>,
    ) -> Result<Option<Plan>> {
        let unknown = lock::Inputs::default();
        let recorded = |at: usize| recorded.get(&locked[at].entry_hash()).unwrap_or(&unknown);
        let is_earlier = |at: usize| recorded(at).interface.unwrap_or(1) < BUILD_INTERFACE;
        let absent = self.absent(locked)?;
        // No release that had other hashes could splice.
        let is_spliced = locked.nodes.iter().any(splice::is_made_by_splicing);
        if is_spliced || !absent.iter().any(|&position| is_earlier(position)) {
            return Ok(None);
        }
        let (mut graph, mut sources) = (locked.clone(), LockedSources::new());
        for &position in &absent {
            let node = &locked[position].node;
            let Some(recipe) = self.find_recipe(node)? else {
                return Ok(None);
            };
            let then = recorded(position);
            if node.namespace == CORE {
                let checksum = then.source.as_deref().and_then(|text| text.parse().ok());
                sources.extend(checksum.map(|checksum| (position, checksum)));
            } else if (then.recipe.as_ref())
                .is_some_and(|was| *was != self.fingerprint(&recipe, node))
                || self.differs_unisolated(locked, position, then)?
            {
                return Ok(None);
            }
            graph[position].hash = None;
        }
        match self.complete_with(graph, &sources) {
            Err(Error::Unavailable { .. } | Error::Unpatched { .. } | Error::Withdrawn { .. }) => {
                Ok(None)
            }
            plan => plan.map(Some),
        }
    }

    /// The positions that have to be built, since neither the store nor a cache has them.
    fn absent(&self, graph: &Graph) -> Result<Vec<usize>> {
        let (mut absent, mut waiting) = (Vec::new(), graph.roots.clone());
        let mut seen = vec![false; graph.nodes.len()];
        while let Some(position) = waiting.pop() {
            let vertex = &graph[position];
            if !std::mem::replace(&mut seen[position], true)
                && vertex.node.external.is_none()
                && !self.exists(vertex)?
            {
                absent.push(position);
                waiting.extend(vertex.deps.iter().map(|edge| edge.node));
            }
        }
        Ok(absent)
    }

    /// Whether a build would not be isolated here, though the locked one was. A hash that is not
    /// isolated holds none of the host's files, so the locked one can be worked out again.
    fn differs_unisolated(&self, graph: &Graph, at: usize, then: &lock::Inputs) -> Result<bool> {
        if (self.context.isolated)() {
            return Ok(false);
        }
        let Inputs { mut hashed, .. } = self.todays_inputs(graph, at)?;
        let interface = then.interface.unwrap_or(1);
        if interface == 1 {
            hashed.code.retain(|label, _| label == "recipe");
            hashed.host.clear();
        }
        let links: Vec<_> = graph[at].deps.iter().map(|edge| graph.link(edge)).collect();
        let earlier = HashInputs {
            interface,
            ..hashed
        };
        Ok(earlier.hash(&graph[at].node, &links) != graph[at].entry_hash())
    }
}
