//! The rounds of a solve: encode what has been read, find the best model, read what it reaches.

use hstore_spec::{Graph, Spec};

use crate::{
    Fact, Policy, Provider, Reason,
    catalog::Catalog,
    encode::{Problem, Purpose, Unread},
    request::Request,
    sat::Exhausted,
};

/// How a search ended.
pub(crate) enum Outcome {
    /// The best graph, and the roots that it leaves out.
    Solved(Graph, Vec<usize>),
    Refused(Vec<Reason>),
}

pub(crate) fn search(
    provider: &dyn Provider,
    policy: &Policy,
    roots: &[Spec],
    purpose: Purpose,
) -> Result<Outcome, Exhausted> {
    let request = Request::new(roots);
    let mut catalog = Catalog::new(provider, policy, &request);
    let mut budget = policy.budget;
    loop {
        let mut problem = Problem::new(&catalog, purpose, budget);
        let unread = if let Some(left_out) = problem.optimise()? {
            let unread = problem.used_unread();
            if unread.is_empty() {
                return Ok(Outcome::Solved(problem.graph(), left_out));
            }
            unread
        } else {
            problem = Problem::new(&catalog, Purpose::Explain, problem.budget());
            let reasons = problem.clash()?;
            let unread = problem.all_unread();
            // Any recipe may set a sticky variant, so that reason stands only once all are read.
            if unread.is_empty()
                || !reasons
                    .iter()
                    .any(|reason| matches!(reason.fact, Fact::Sticky { .. }))
            {
                return Ok(Outcome::Refused(reasons));
            }
            unread
        };
        budget = problem.budget();
        drop(problem);
        read(&mut catalog, unread);
    }
}

fn read(catalog: &mut Catalog, unread: Vec<Unread>) {
    let mut wanted = Vec::new();
    for Unread { id, copy, asked } in unread {
        if catalog.package(id).is_some() {
            catalog.expand(id, copy);
        }
        wanted.extend(
            asked
                .into_iter()
                .chain([Spec::default()])
                .map(|spec| (id, spec)),
        );
        catalog.read(id);
    }
    catalog.anticipate(wanted);
}
