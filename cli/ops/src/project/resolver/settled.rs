//! A lock that needs no solve, since one would keep all of it.
//!
//! A lock knows only its project's own files, and the user's and the site's settings bind a solve
//! too. So the home remembers, for each project, under which settings its answer was last found.
//! The recipes, the host and the store are looked at afresh.

use std::path::PathBuf;

use hstore_builder::plan::{self, Pinning, Plan};
use hstore_project::lock::Lock;
use hstore_spec::Graph;
use hstore_store::{disk, format::Digest};

use super::preferences::{LockPreferences, Purpose};
use super::{Resolver, Result};

impl Resolver<'_> {
    /// The plan of the graph in `lock` that an update would arrive at again, if that is known.
    pub(super) fn settled_plan(&mut self, lock: &Lock) -> Result<Option<Plan>> {
        let Ok(remembered) = fs_err::read_to_string(self.memo_path()) else {
            return Ok(None);
        };
        if !lock.changes(self.project).is_empty() || self.splices_differ(lock) {
            return Ok(None);
        }
        for graph in &lock.graphs {
            if self.memo(graph)? != remembered {
                continue;
            }
            let nodes = graph.nodes.iter().map(|vertex| &vertex.node);
            self.planner.context().read_recipes(nodes);
            if let Some(mut plan) = self.plan_exactly(lock, graph)?
                && self.is_intact(&plan, &LockPreferences::new(lock, graph, Purpose::Update))?
            {
                tracing::info!("nothing has changed since the lock was solved");
                plan.notes.extend(plan::mixed_compilers(&plan.graph));
                return Ok(Some(plan));
            }
        }
        Ok(None)
    }

    /// Notes that `graph` is the answer under today's settings. Failing to only costs a solve.
    pub(super) fn settle(&mut self, graph: &Graph) -> Result<()> {
        let _ = disk::write_unflushed(self.memo_path(), self.memo(graph)?);
        Ok(())
    }

    /// Whatever changes these types' debugging form only costs a solve too.
    fn memo(&mut self, graph: &Graph) -> Result<String> {
        let answers = Vec::from_iter(graph.roots.iter().map(|&root| graph[root].hash));
        let request = self.base.with_pinning(Pinning::Nothing);
        let mut facts = format!("{} {request:?} {answers:?}", env!("CARGO_PKG_VERSION"));
        for group in &self.project.groups {
            let (policy, roots) = self.prepare(group, None, 0)?;
            let specs = Vec::from_iter(roots.iter().map(|root| &root.spec));
            facts += &format!("{policy:?} {:?} {specs:?}", group.solving);
        }
        Ok(Digest::of(facts).to_string())
    }

    /// Settings name their file as it was given, so each spelling of its path has a memo.
    fn memo_path(&self) -> PathBuf {
        let file = &self.project.file;
        let name = Digest::of(format!("{:?} {file:?}", std::path::absolute(file).ok()));
        let home = self.planner.context().store.home();
        home.join("index/projects").join(name.to_string())
    }
}
