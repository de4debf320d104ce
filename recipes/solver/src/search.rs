//! The rounds of a solve: encode what has been read, find the best model, read what it reaches.

use hstore_spec::{Graph, Spec};

use crate::{
    Policy, Provider, Reason,
    catalog::Catalog,
    encode::{Problem, Purpose, Unread},
    refusal::focus,
    request::Request,
    sat::Exhausted,
};

/// After so many rounds, all that is within one step is read, and not just what a model uses.
const CAREFUL_ROUNDS: usize = 8;

/// After so many rounds of that kind, all that the request could ever reach is read.
const SWEEPS: usize = 1;

/// How a search ended.
pub(crate) enum Outcome {
    Solved(Graph),
    Refused(Vec<Reason>),
}

pub(crate) fn search(
    provider: &dyn Provider,
    policy: &Policy,
    roots: &[Spec],
) -> Result<Outcome, Exhausted> {
    let request = Request::new(roots);
    let mut catalog = Catalog::new(provider, policy, &request);
    let mut budget = policy.budget;
    let (mut round, mut sweeps) = (0, 0);
    loop {
        round += 1;
        let mut problem = Problem::new(&catalog, Purpose::Solve, budget);
        let unread = if problem.optimise()? {
            let mut unread = problem.used_unread();
            if unread.is_empty() {
                return Ok(Outcome::Solved(problem.graph()));
            }
            // Two MPIs never work in one program, so no far way to the second is sought.
            if problem.is_supposing()
                && let Some(reasons) = focus::rival_providers(provider, &request, "mpi")
            {
                return Ok(Outcome::Refused(reasons));
            }
            if problem.is_supposing() || round > CAREFUL_ROUNDS {
                unread.extend(problem.all_unread());
                sweeps += 1;
            }
            unread
        } else {
            problem = Problem::new(&catalog, Purpose::Explain, problem.budget());
            let reasons = problem.clash()?;
            let unread = problem.all_unread();
            if unread.is_empty()
                || !reasons
                    .iter()
                    .any(|reason| catalog.may_overturn(&reason.fact))
            {
                return Ok(Outcome::Refused(focus::blame_rivals(
                    provider, &request, reasons,
                )));
            }
            sweeps += 1;
            unread
        };
        budget = problem.budget();
        drop(problem);
        if sweeps > SWEEPS {
            catalog.expand_all();
        } else {
            read(&mut catalog, unread);
        }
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
        wanted.extend(
            catalog
                .equally_ranked_providers(id)
                .into_iter()
                .map(|rival| (rival, Spec::default())),
        );
    }
    catalog.prefetch(wanted);
}
