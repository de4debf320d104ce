//! Gathering what `why` and `diff` explain.

use hstore_builder::plan::Action;
use hstore_builder::plan::explain::{self, Side, Why};
use hstore_diagnostic::{Result, bail};
use hstore_spec::{Graph, Spec, Vertex, suggest};
use hstore_store::format::{HashInputs, splice};

use crate::plan::{self, SolveOptions};
use crate::{Session, query};

/// The graph of `specs`, and the reasons for each of its nodes that `subject` names, by position.
pub fn why(
    session: &Session,
    subject: &Spec,
    specs: &[Spec],
    options: &SolveOptions,
) -> Result<(Graph, Vec<(usize, Why)>)> {
    let request = plan::request(session, specs, options)?;
    let planner = plan::planner(session, options)?;
    let graph = splice::without_history(&planner.plan(&request)?.graph);
    let positions = find(&graph, subject, specs)?;
    let answers = planner.with_solver(&request, |provider, policy, specs| {
        let why = |position| {
            (
                position,
                explain::why(provider, policy, specs, &graph, position),
            )
        };
        positions.into_iter().map(why).collect()
    })?;
    Ok((graph, answers))
}

/// The nodes of the package that `subject` names, whatever their versions: `why zlib@1.3` is asked
/// when the graph has another.
fn find(graph: &Graph, subject: &Spec, request: &[Spec]) -> Result<Vec<usize>> {
    let name = Spec {
        name: subject.name.clone(),
        hash: subject.hash.clone(),
        ..Spec::default()
    };
    let positions: Vec<usize> = (0..graph.nodes.len())
        .filter(|&position| graph.satisfies(position, &name))
        .collect();
    if positions.is_empty() {
        let request = request
            .iter()
            .map(Spec::to_string)
            .collect::<Vec<_>>()
            .join(" ");
        let names = graph.nodes.iter().map(|vertex| &vertex.node.name);
        let hint = match suggest::nearest(&name.to_string(), names) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "the package to explain comes first, then the request: `hstore why zlib hdf5`"
                .to_owned(),
        };
        bail!("{name} is not in the graph of `{request}`", hint = "{hint}");
    }
    Ok(positions)
}

/// One side of a comparison: an installed entry that `spec` names by hash, or else its solve.
pub fn side(session: &Session, spec: &Spec, options: &SolveOptions) -> Result<Side> {
    // An installed entry is taken as it was built, even if its recipe has changed since.
    if let Some(graph) = installed(session, spec)? {
        let inputs = graph
            .nodes
            .iter()
            .map(|vertex| recorded_inputs(session, vertex))
            .collect::<Result<_>>()?;
        return Ok(Side { graph, inputs });
    }
    let plan = plan::plan(session, std::slice::from_ref(spec), options)?;
    let inputs = plan
        .graph
        .nodes
        .iter()
        .zip(plan.steps)
        .map(|(vertex, step)| match step.action {
            Action::Build(inputs) => Ok(Some(inputs.hashed)),
            _ => recorded_inputs(session, vertex),
        });
    Ok(Side {
        inputs: inputs.collect::<Result<_>>()?,
        graph: plan.graph,
    })
}

fn installed(session: &Session, spec: &Spec) -> Result<Option<Graph>> {
    let Some(start) = &spec.hash else {
        return Ok(None);
    };
    match query::installed(session, spec)?.as_slice() {
        [] => Ok(None),
        [entry] => Ok(Some(entry.record().graph()?)),
        _ => bail!(
            "several entries have a hash that starts with /{start}",
            hint = "`hstore list` shows more of each"
        ),
    }
}

fn recorded_inputs(session: &Session, vertex: &Vertex) -> Result<Option<HashInputs>> {
    let entry = session
        .store()?
        .get(&vertex.node.name, vertex.entry_hash())?;
    Ok(entry.map(|entry| entry.record().inputs.clone()))
}
