//! What a planner looks at.

use std::sync::Arc;

use hstore_loader::Recipes;
use hstore_project::Packages;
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
