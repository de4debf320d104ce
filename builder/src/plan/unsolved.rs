//! A request with no graph, and the existing build that would have given it one.

use hstore_diagnostic::Hint;
use hstore_solver::Refusal;
use hstore_spec::Graph;

use super::{Planning, Result, Reuse, planner::Solve, provider::SolverProvider};

/// No graph meets the request.
#[derive(Debug, thiserror::Error)]
#[error("{refusal}")]
pub struct Unsolved {
    refusal: Refusal,
    /// A build that stands in a graph under [`Reuse::Any`], and why it was not offered.
    outdated: Option<String>,
}

impl Unsolved {
    /// The hint to use `--reuse-any`, if that solves the request.
    pub fn reuse_hint(&self) -> Option<String> {
        let build = self.outdated.as_ref()?;
        Some(format!("`--reuse-any` solves it with {build}"))
    }
}

impl Hint for Unsolved {
    fn hints(&self) -> Vec<String> {
        let mut hints = self.refusal.hints();
        hints.extend(self.reuse_hint());
        hints
    }
}

impl Planning<'_> {
    /// Completes a refusal. The solver cannot speak of builds that `provider` kept from it, so
    /// if there were any, it is asked again with them.
    pub(super) fn unsolved(
        &self,
        refusal: Refusal,
        provider: &SolverProvider<'_>,
        solve: Solve<'_>,
    ) -> Result<Unsolved> {
        let mut outdated = None;
        if provider.withheld_outdated() {
            let lenient = SolverProvider::with_reuse(self, Reuse::Any);
            if let Ok(graph) = solve(&lenient, &self.policy, &self.specs)
                && lenient.finish().is_ok()
            {
                outdated = self.first_outdated(&graph, provider)?;
            }
        }
        Ok(Unsolved { refusal, outdated })
    }

    /// Describes the build nearest to the roots that `provider` objects to.
    fn first_outdated(
        &self,
        graph: &Graph,
        provider: &SolverProvider<'_>,
    ) -> Result<Option<String>> {
        for &position in graph.bottom_up().iter().rev() {
            let vertex = &graph[position];
            let builds = self.builds_of(&vertex.node.name)?;
            if let Some(found) = vertex.hash.and_then(|hash| builds.get(hash))
                && let Some(objection) = provider.objection(found)
            {
                return Ok(Some(format!(
                    "{} /{}, which is not reused since {objection}",
                    vertex.node,
                    found.build.hash.short()
                )));
            }
        }
        Ok(None)
    }
}
