//! `unify: when_possible`: each root is solved alone, and then meets what the others demand.
//!
//! A root is solved again only if another demands something that it lacks and does not rule out. The
//! new graph stands only if that is all that changed, so no root takes a provider or a variant just
//! because it makes sharing cheaper. The work grows with the number of roots, and not with their pairs.

mod demands;
mod merge;

use std::collections::{BTreeSet, HashSet};

use hstore_solver::{Policy, Provider, Refusal, Requirement, Sourced};
use hstore_spec::{Graph, Name, Spec, Value};
use hstore_store::disk::parallel;

use self::demands::{Attribute, Demands, OwnDemands, Wish};
use self::merge::MergedGraph;
use super::progress::Progress;

/// How often one root may be solved again. More than once is for packages that a wish brings in, and
/// for wishes that fail.
const MAX_ADJUSTMENTS: usize = 3;

/// One root of a group, with all that solving it takes.
pub(super) struct Member<'a, P> {
    pub(super) spec: &'a Spec,
    pub(super) provider: P,
    /// Makes its policy. Holding one for each of a thousand roots would take too much memory.
    pub(super) policy: Box<dyn Fn() -> Policy + Sync + 'a>,
    /// Whether it stays as the lock has it, whatever the others demand.
    pub(super) is_locked: bool,
    /// Whether it keeps its compilers, and so has nothing to share with what others compile.
    pub(super) keeps_compilers: bool,
}

/// The graph of all `members`, or the first that has no answer, by its position.
///
/// A root that provides one of `levels`, such as `mpi`, asks the others to use it.
pub(super) fn solve<P: Provider>(
    members: &[Member<'_, P>],
    levels: &[Name],
    progress: &Progress<'_>,
) -> Result<Graph, (usize, Refusal)> {
    let (mut demands, mut seen) = (Demands::new(levels), Choices::default());
    let (positions, threads) = (Vec::from_iter(0..members.len()), parallel::cpu_threads());
    let alone = parallel::try_map(&positions, threads, |&position| {
        let member = &members[position];
        let outcome = member.solve(&(member.policy)());
        progress.add_halves(1);
        outcome.map_err(|refusal| (position, refusal))
    })?;
    let mut answers = Vec::new();
    for (member, graph) in members.iter().zip(alone) {
        let own = demands.of(&member.provider, member.spec, &graph);
        demands.add(&own, &graph);
        seen.add(&graph);
        answers.push((member, graph, own));
    }
    let adjusted = parallel::map(&answers, threads, |(member, graph, own)| {
        let adjusted = member.adjust(graph, own, &demands, &seen);
        progress.add_halves(1);
        adjusted
    });
    let mut merged = MergedGraph::default();
    for ((member, graph, _), adjusted) in answers.into_iter().zip(adjusted) {
        merged.add(member.spec, adjusted.unwrap_or(graph));
    }
    Ok(merged.finish())
}

impl<P: Provider> Member<'_, P> {
    /// Another graph than the one that it has `alone`, which meets more of the others' `demands`.
    fn adjust(
        &self,
        alone: &Graph,
        own: &OwnDemands,
        demands: &Demands<'_>,
        seen: &Choices,
    ) -> Option<Graph> {
        let mut best: Option<(Graph, OwnDemands)> = None;
        let (mut granted, mut failed) = (Vec::new(), HashSet::new());
        for _ in 0..if self.is_locked { 0 } else { MAX_ADJUSTMENTS } {
            let (graph, own) = best
                .as_ref()
                .map_or((alone, own), |(graph, own)| (graph, own));
            let mut wishes = demands.wishes(graph, own, self.keeps_compilers);
            wishes.retain(|wish| !failed.contains(wish) && !granted.contains(wish));
            if wishes.is_empty() {
                break;
            }
            let Some(adjusted) = self.solve_with(granted.iter().chain(&wishes)) else {
                break;
            };
            if seen.covers(&adjusted) && demands.explain(graph, &adjusted) {
                let own = demands.of(&self.provider, self.spec, &adjusted);
                best = Some((adjusted, own));
                granted.extend(wishes);
            } else if wishes.iter().all(|wish| wish.is_met(&adjusted)) {
                // One of them costs too much, and the graph does not tell which.
                let dearest = wishes.into_iter().max_by_key(|wish| wish.attribute.clone());
                failed.extend(dearest);
            } else {
                failed.extend(wishes.into_iter().filter(|wish| !wish.is_met(&adjusted)));
            }
        }
        best.map(|(graph, _)| graph)
    }

    fn solve(&self, policy: &Policy) -> Result<Graph, Refusal> {
        hstore_solver::solve(&self.provider, policy, std::slice::from_ref(self.spec))
    }

    /// Wishes are only preferred, so this fails only if the search gives up.
    fn solve_with<'w>(&self, wishes: impl Iterator<Item = &'w Wish>) -> Option<Graph> {
        let mut policy = (self.policy)();
        for Wish {
            name,
            attribute,
            spec,
        } in wishes
        {
            tracing::debug!(
                "`{}` prefers `{spec}` of {name}, for another root",
                self.spec
            );
            let own = &mut policy.packages.entry(name.clone()).or_default().prefer;
            // A package that has a preference of its own loses those for all packages.
            if own.is_empty() && !matches!(attribute, Attribute::Provider) {
                own.clone_from(&policy.all.prefer);
            }
            let value = Requirement {
                alternatives: vec![spec.clone()],
                ..Requirement::default()
            };
            let source = "another root".into();
            own.push(Sourced { value, source });
        }
        self.solve(&policy).ok()
    }
}

/// The values of variants, and the providers, that some root has when it is solved alone.
#[derive(Default)]
struct Choices(BTreeSet<[Name; 3]>);

impl Choices {
    fn add(&mut self, graph: &Graph) {
        self.0.extend(Self::of(graph));
    }

    fn covers(&self, graph: &Graph) -> bool {
        Self::of(graph).all(|choice| self.0.contains(&choice))
    }

    /// Each is a package, a variant and a value; or a virtual, no variant and a provider.
    fn of(graph: &Graph) -> impl Iterator<Item = [Name; 3]> {
        let variants = graph.nodes.iter().flat_map(|vertex| {
            vertex.node.variants.iter().flat_map(|(variant, value)| {
                let values = match value {
                    Value::Bool(_) => vec![value.to_string().into()],
                    _ => value.names().to_vec(),
                };
                let choice = |value| [vertex.node.name.clone(), variant.clone(), value];
                values.into_iter().map(choice)
            })
        });
        let root = graph.roots[0];
        let providers = providers(graph)
            .chain(
                graph[root]
                    .node
                    .provides
                    .keys()
                    .map(move |name| (name, root)),
            )
            .map(|(name, at)| [name.clone(), Name::default(), graph[at].node.name.clone()]);
        variants.chain(providers)
    }
}

/// Each use of a virtual that is no language, with the position of its provider.
fn providers(graph: &Graph) -> impl Iterator<Item = (&Name, usize)> {
    let edges = graph.nodes.iter().flat_map(|vertex| &vertex.deps);
    edges
        .flat_map(|edge| edge.virtuals.iter().map(|name| (name, edge.node)))
        .filter(|(name, _)| !hstore_spec::LANGUAGES.contains(&name.as_str()))
}
