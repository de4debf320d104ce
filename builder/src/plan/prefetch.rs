//! Tells the caches what a plan is about to ask them, so that they can ask a server for it at once.

use std::sync::Arc;

use hstore_spec::{DepTypes, Graph};
use hstore_store::cache::Offer;
use hstore_store::format::Record;

use super::index::Location;
use super::{Error, Pinning, Planning, Result};

impl Planning<'_> {
    /// Fetches the records of the vertices that would be substituted, as far as the indexes tell.
    pub(super) fn prefetch_records(&self, graph: &Graph) -> Result<()> {
        let (caches, report) = (&self.context.caches, &*self.context.report_cache);
        if !caches.has_remote() {
            return Ok(());
        }
        caches.expect(graph.nodes.iter().map(|vertex| vertex.node.name.as_str()));
        let (mut offers, mut needed) = (Vec::new(), graph.roots.clone());
        let mut seen = vec![false; graph.nodes.len()];
        while let Some(position) = needed.pop() {
            let vertex = &graph[position];
            if std::mem::replace(&mut seen[position], true) || vertex.node.external.is_some() {
                continue;
            }
            let builds = self.builds_with(&vertex.node.name, vertex.entry_hash())?;
            let location = builds.get(vertex.entry_hash()).map(|found| &found.location);
            if let Some(Location::Cache(offer)) = location {
                offers.push(offer.clone());
            }
            let types = location.map_or(DepTypes::ALL, |_| DepTypes::RUNTIME);
            let edges = vertex.deps.iter().filter(|it| it.types.intersects(types));
            needed.extend(edges.map(|edge| edge.node));
        }
        match self.is_only_shown() {
            true => caches.prefetch_records(&offers, report),
            false => caches.prefetch_entries(&offers, report),
        }
        Ok(())
    }

    /// The signed record behind an offer, whose facts so far came from the cache's unsigned index.
    pub(super) fn record(&self, offer: &Offer) -> Result<Arc<Record>> {
        let (caches, report) = (&self.context.caches, &*self.context.report_cache);
        let record = match self.is_only_shown() {
            true => caches.signed_record(offer, report),
            false => caches.record(offer, report),
        };
        record.map_err(|error| Error::Withdrawn {
            hash: offer.build.hash,
            error: Box::new(error),
        })
    }

    /// Only a plan in which all is pinned can be carried out or locked.
    fn is_only_shown(&self) -> bool {
        matches!(self.request.pinning, Pinning::Nothing)
    }
}
