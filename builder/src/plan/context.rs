//! What a planner looks at.

use std::collections::BTreeSet;
use std::sync::Arc;

use hstore_loader::Recipes;
use hstore_project::Packages;
use hstore_spec::Node;
use hstore_store::disk::parallel;
use hstore_store::{
    Store,
    cache::{self, Caches},
};

use crate::{
    host::Host,
    source::{self, Sources},
};

/// The recipes, the machine and the places that builds may come from.
#[derive(Clone)]
#[expect(missing_docs, reason = "the types say it all")]
pub struct PlanContext {
    pub recipes: Arc<Recipes>,
    pub store: Store,
    pub caches: Arc<Caches>,
    pub spack: Arc<hstore_spack::Catalog>,
    pub host: Arc<Host>,
    pub sources: Arc<Sources>,
    pub packages: Arc<Packages>,
    /// Whether new builds will be isolated. Finding out starts a process, so it is asked late.
    pub isolated: Arc<dyn Fn() -> bool + Send + Sync>,
    /// Receives the events of the search for sources.
    pub report_source: Arc<dyn Fn(source::Event) + Send + Sync>,
    /// Receives warnings about caches.
    pub report_cache: Arc<dyn Fn(cache::Event) + Send + Sync>,
}

impl PlanContext {
    /// Reads the recipes of `nodes` on all cores. A failure comes again when that recipe is needed.
    pub fn read_recipes<'a>(&self, nodes: impl Iterator<Item = &'a Node>) {
        /// A thread takes as long to start as this many recipes take to read.
        const RECIPES_PER_THREAD: usize = 8;
        let built = nodes.filter(|node| node.external.is_none());
        let names = BTreeSet::from_iter(built.map(|node| (&node.namespace, &node.name)));
        let threads = parallel::cpu_threads().min(1 + names.len() / RECIPES_PER_THREAD);
        parallel::map(&Vec::from_iter(names), threads, |(namespace, name)| {
            drop(self.recipes.get(&format!("{namespace}.{name}")));
        });
    }
}
