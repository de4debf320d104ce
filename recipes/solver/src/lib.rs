//! Turns a request into a concrete graph, or into the reason why there is none.
//!
//! The solver does no I/O. It asks a [`Provider`] about the packages that it reaches, states their
//! rules as clauses, and minimises a list of criteria one after another with a SAT solver. The same
//! inputs give the same graph.

mod catalog;
mod check;
mod defaults;
mod encode;
mod nearest;
mod policy;
mod provider;
mod refusal;
mod request;
mod rules;
mod sat;
mod search;

use hstore_spec::{Graph, Spec};

pub use catalog::fill_provides;
pub use check::{Violation, check};
pub use policy::{Hierarchy, PackagePolicy, Policy, Sourced};
pub use provider::{BuildOffer, ExternalOffer, Lookup, Provider};
pub use refusal::{Fact, Reason, Refusal};
pub use rules::{
    ConflictRule, DependencyRule, Origin, ProvidesRule, Requirement, RequirementRule, Rules,
    ValueRule, VariantRule, VersionRule,
};

use crate::search::Outcome;

/// The best graph that meets every spec of `request`, with one node for each package that they
/// link or run.
///
/// A vertex has a hash if it exists already. It then has only its link and run edges, less those
/// to libc and the compiler's runtime.
pub fn solve(provider: &dyn Provider, policy: &Policy, request: &[Spec]) -> Result<Graph, Refusal> {
    let refusal = |reasons, nearest| Refusal {
        request: request.to_vec(),
        reasons,
        nearest,
    };
    if let Some(spec) = request.iter().find(|spec| spec.name.is_none()) {
        return Err(refusal(
            vec![Reason {
                fact: Fact::Nameless { spec: spec.clone() },
                place: None,
            }],
            None,
        ));
    }
    match search::search(provider, policy, request) {
        Ok(Outcome::Solved(graph)) => Ok(graph),
        Ok(Outcome::Refused(mut reasons)) => {
            let nearest = nearest::nearest_request(provider, policy, request, &reasons);
            refusal::focus::narrow_versions(&mut reasons);
            Err(refusal(reasons, nearest))
        }
        Err(sat::Exhausted) => Err(refusal(Vec::new(), None)),
    }
}

/// Whether an external or an existing build compiles `language`: `c`, `cxx` or `fortran`.
pub fn has_compiler(provider: &dyn Provider, policy: &Policy, language: &str) -> bool {
    search::search(provider, policy, &[Spec::named(language)])
        .is_ok_and(|outcome| matches!(outcome, Outcome::Solved(_)))
}
