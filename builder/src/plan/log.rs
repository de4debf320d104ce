//! What a plan decided, for `-v` and `-vv`.

use hstore_spec::{Build, Graph, Name, Vertex};
use rustc_hash::FxHashSet;
use tracing::{Level, debug, info};

use super::{Action, Plan, Planning, explain, provider::SolverProvider};

impl Planning<'_> {
    /// Logs each step, and each build that the solver was offered and did not choose.
    pub(super) fn log_decisions(&self, plan: &Plan) {
        if !tracing::enabled!(Level::INFO) {
            return;
        }
        for (vertex, step) in plan.graph.nodes.iter().zip(&plan.steps) {
            let (node, hash) = (&vertex.node, vertex.entry_hash());
            match &step.action {
                Action::External => info!("{node} is external, in {}", step.path.display()),
                Action::Installed => info!("{node} /{hash} is installed"),
                Action::Substitute(offer) => {
                    info!("{node} /{hash} comes from the cache `{}`", offer.cache())
                }
                Action::Build(_) => info!("{node} /{hash} is to be built"),
                Action::Splice => info!("{node} /{hash} is to be made by splicing"),
                Action::Unneeded => {}
            }
        }
        if tracing::enabled!(Level::DEBUG) {
            // A failure here was an error of the solve already.
            let _ = self.log_unchosen(plan);
        }
    }

    fn log_unchosen(&self, plan: &Plan) -> super::Result<()> {
        let graph = &plan.graph;
        let chosen: FxHashSet<_> = graph.nodes.iter().map(Vertex::entry_hash).collect();
        let provider = SolverProvider::new(self);
        let mut seen: FxHashSet<&Name> = FxHashSet::default();
        for (position, step) in plan.steps.iter().enumerate() {
            let name = &graph[position].node.name;
            if matches!(step.action, Action::Unneeded) || !seen.insert(name) {
                continue;
            }
            for found in &self.builds_of(name)?.builds {
                if !chosen.contains(&found.build.hash) && provider.objection(found).is_none() {
                    debug!(
                        "not reusing {found}: {}",
                        difference(&found.build, graph, position)
                    );
                }
            }
        }
        Ok(())
    }
}

/// How the vertex that the solver chose differs from a build of the same package.
fn difference(build: &Build, graph: &Graph, position: usize) -> String {
    let chosen = graph.build(position);
    let changes = explain::node_changes(&build.node, &chosen.node);
    let mut parts: Vec<_> = changes.iter().map(ToString::to_string).collect();
    let is_new = |link: &&hstore_spec::Link| build.deps.iter().all(|old| old.hash != link.hash);
    parts.extend(
        chosen
            .deps
            .iter()
            .filter(is_new)
            .map(|link| format!("another {}", link.name)),
    );
    if parts.is_empty() {
        parts.push("other inputs, which `hstore diff` lists".into());
    }
    format!(
        "the plan has /{} in its place, with {}",
        chosen.hash.short(),
        parts.join(", ")
    )
}
