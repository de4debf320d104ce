//! Finds a request that solves by giving up as little as possible of one that does not.

use hstore_spec::{Graph, Node, Spec, VersionSet};

use crate::{
    Fact, Policy, Provider, Reason,
    request::split,
    search::{Outcome, search},
};

/// The most parts of a request that are given up. Each costs a solve.
const MAX_CHANGES: usize = 3;

/// Gives up the last part that each refusal blames, then asks for what the graph has in its place.
pub(crate) fn nearest_request(
    provider: &dyn Provider,
    policy: &Policy,
    request: &[Spec],
    reasons: &[Reason],
) -> Option<Vec<Spec>> {
    let mut parts: Vec<Vec<Spec>> = request.iter().map(split).collect();
    let (mut reasons, mut given_up) = (reasons.to_vec(), Vec::new());
    for _ in 0..MAX_CHANGES {
        let (root, position) = reasons.iter().rev().find_map(|reason| match &reason.fact {
            Fact::Requested { root, part } => {
                Some((*root, parts[*root].iter().position(|known| known == part)?))
            }
            _ => None,
        })?;
        given_up.push((root, parts[root].remove(position)));
        match search(provider, policy, &assemble(request, &parts)?).ok()? {
            Outcome::Refused(next) => reasons = next,
            Outcome::Solved(graph) => {
                for (root, part) in given_up {
                    parts[root].extend(as_solved(&graph, graph.roots[root], &part));
                }
                return assemble(request, &parts);
            }
        }
    }
    None
}

fn assemble(request: &[Spec], parts: &[Vec<Spec>]) -> Option<Vec<Spec>> {
    let assemble_one = |(root, parts): (&Spec, &Vec<Spec>)| {
        let mut spec = Spec {
            name: root.name.clone(),
            namespace: root.namespace.clone(),
            ..Spec::default()
        };
        parts
            .iter()
            .try_for_each(|part| spec.constrain(part))
            .ok()
            .map(|()| spec)
    };
    request.iter().zip(parts).map(assemble_one).collect()
}

/// `part` with the version or value that the graph has, if it has one.
fn as_solved(graph: &Graph, root: usize, part: &Spec) -> Option<Spec> {
    let mut solved = part.clone();
    match solved.deps.as_mut_slice() {
        [] => take_from(&graph[root].node, &mut solved)?,
        [dependency] => {
            let named = |node: &&Node| Some(&node.name) == dependency.spec.name.as_ref();
            let node = graph
                .build_inputs(root)
                .into_iter()
                .map(|position| &graph[position].node)
                .find(named)?;
            take_from(node, &mut dependency.spec)?;
        }
        _ => return None,
    }
    graph.satisfies(root, &solved).then_some(solved)
}

fn take_from(node: &Node, part: &mut Spec) -> Option<()> {
    if let [variant] = part.variants.as_mut_slice() {
        if variant.propagate {
            return None;
        }
        variant.wanted = node.variants.get(&variant.name)?.to_wanted();
    } else if !part.versions.is_any() && part.name.as_ref() == Some(&node.name) {
        part.versions = node.version.as_str().parse::<VersionSet>().ok()?;
        part.git_ref = None;
    } else {
        return None;
    }
    Some(())
}
