//! What a solve could not keep of a `spack.lock`, and why.

use std::collections::{BTreeMap, HashMap, HashSet};

use hstore_builder::plan::Plan;
use hstore_project::spack::SpackLock;
use hstore_solver::{Fact, Lookup, Policy, Provider};
use hstore_spec::{
    DepTypes, Dependency, Edge, EntryHash, Graph, Node, Spec, VariantSpec, VersionSet,
};

use super::super::{Note, Resolver, Result};
use super::{Inherited, lack};

/// What hstore supplies in its own way, and what follows from the compiler.
const TOOLCHAIN: [&str; 4] = ["compiler-wrapper", "gcc-runtime", "glibc", "musl"];

/// How often the solver is asked for a reason, and how many of its facts are shown.
const MAX_SOLVES: usize = 20;
const MAX_FACTS: usize = 3;

/// A walk down the two graphs, side by side.
struct Comparison<'a> {
    provider: &'a dyn Provider,
    policy: Policy,
    spack: &'a SpackLock,
    spack_hashes: &'a HashMap<EntryHash, EntryHash>,
    theirs: &'a Graph,
    ours: &'a Graph,
    seen: HashSet<(usize, usize)>,
    /// For each of their nodes that was met, what was lost of it.
    outcomes: BTreeMap<usize, Vec<String>>,
    solves: usize,
}

pub(super) fn note(
    resolver: &Resolver<'_>,
    inherited: &Inherited<'_>,
    plan: &Plan,
) -> Result<Option<Note>> {
    let Some((spack, spack_hashes)) = &inherited.spack else {
        return Ok(None);
    };
    let (lock, mut answers) = (&inherited.lock, plan.graph.roots.iter());
    resolver.with_provider(|provider| {
        let mut comparison = Comparison {
            provider,
            policy: Policy::default(),
            spack,
            spack_hashes,
            theirs: &lock.graphs[0],
            ours: &plan.graph,
            seen: HashSet::new(),
            outcomes: BTreeMap::new(),
            solves: 0,
        };
        let mut losses = Vec::new();
        for group in &resolver.project.groups {
            let is_steered = inherited.groups.iter().any(|it| it.name == group.name);
            comparison.policy = resolver.policy(group);
            comparison.policy.allow_deprecated = true;
            for (root, &ours) in group.roots.iter().zip(&mut answers) {
                match lock.answer(comparison.theirs, &group.name, &root.spec) {
                    Some(theirs) => comparison.visit(theirs, ours, root.spec.clone()),
                    None if is_steered => {
                        losses.push(format!("`{}` is not among its roots", root.spec))
                    }
                    None => {}
                }
            }
        }
        let outcomes = comparison.outcomes;
        let kept = outcomes.values().filter(|lost| lost.is_empty()).count();
        let total = outcomes.len();
        losses.extend(outcomes.into_values().flatten());
        losses.sort();
        losses.dedup();
        Some(Note::Inherited {
            file: spack.path.clone(),
            kept,
            total,
            losses,
        })
    })
}

impl Comparison<'_> {
    /// `context` is a request that brings the package in as it was brought in here.
    fn visit(&mut self, theirs: usize, ours: usize, context: Spec) {
        if !self.seen.insert((theirs, ours)) {
            return;
        }
        let (old, new) = (&self.theirs[theirs], &self.ours[ours]);
        let is_reused = old.hash == new.hash;
        let lost = match is_reused {
            true => Vec::new(),
            false => self.differences(theirs, ours, &context),
        };
        let known = self.outcomes.entry(theirs).or_default();
        if known.is_empty() {
            *known = lost;
        }
        if new.node.external.is_some() {
            return;
        }
        let parent = Spec {
            variants: new.node.to_spec().variants,
            ..exactly(&new.node)
        };
        for edge in &old.deps {
            let needed = &self.theirs[edge.node].node;
            let has_name = |at: &usize| self.ours[*at].node.name == needed.name;
            let direct = || new.deps.iter().map(|edge| edge.node).find(has_name);
            let shares_virtual =
                |other: &&Edge| other.virtuals.iter().any(|it| edge.virtuals.contains(it));
            let indirect = || {
                self.ours
                    .closure(&[ours], DepTypes::ALL)
                    .into_iter()
                    .find(has_name)
            };
            let counterpart = direct()
                .or_else(|| Some(new.deps.iter().find(shares_virtual)?.node))
                .or_else(indirect);
            // With none, today's recipe no longer needs it, or it only built what is reused.
            if let Some(position) =
                counterpart.filter(|_| !TOOLCHAIN.contains(&needed.name.as_str()))
            {
                self.visit(edge.node, position, parent.clone());
            }
        }
    }

    fn differences(&mut self, theirs: usize, ours: usize, context: &Spec) -> Vec<String> {
        let (vertex, new) = (&self.theirs[theirs], &self.ours[ours].node);
        // The graph has only what today's recipes can give, and the lock has it all.
        let whole = self.spack_hashes.get(&vertex.entry_hash());
        let old = whole.map_or(&vertex.node, |hash| &self.spack.nodes[hash].node);
        let rules = match self.provider.rules(&old.name, None) {
            Lookup::Found(rules) => Some(rules),
            _ => None,
        };
        if (&old.name, &old.version) != (&new.name, &new.version) {
            let reason = match &rules {
                _ if old.external.is_some() => {
                    "it was an external, and this machine has not declared it".into()
                }
                _ if new.external.is_some() => "that is an external here".into(),
                None => "it has no recipe here".into(),
                Some(rules) if rules.versions.iter().all(|it| it.version != old.version) => {
                    "its recipe no longer has that version".into()
                }
                Some(_) => self.ask(context, exactly(old)),
            };
            return vec![format!("{old} became {new}: {reason}")];
        }
        // An external's variants say only what its site declared.
        let Some(rules) = rules.filter(|_| old.external.is_none() && new.external.is_none()) else {
            return Vec::new();
        };
        let (now, mut lost) = (new.to_spec().variants, Vec::new());
        for variant in old.to_spec().variants {
            let (name, value) = (&variant.name, &old.variants[&variant.name]);
            let is_same = new.variants.get(name).is_some_and(|is| {
                is == value || !value.names().is_empty() && is.names() == value.names()
            });
            if is_same {
                continue;
            }
            let reason = lack(&rules, old, name, value).unwrap_or_else(|| {
                let variants = vec![variant.clone()];
                self.ask(
                    context,
                    Spec {
                        variants,
                        ..exactly(old)
                    },
                )
            });
            let change = match now.iter().find(|other| other.name == *name) {
                Some(other) => format!("has {} for {}", quoted(other), quoted(&variant)),
                None => format!("is without {}", quoted(&variant)),
            };
            lost.push(format!("{old} {change}: {reason}"));
        }
        lost
    }

    /// Why `wanted` cannot be had within `context`, in the solver's words.
    fn ask(&mut self, context: &Spec, wanted: Spec) -> String {
        self.solves += 1;
        let mut request = context.clone();
        if request.name != wanted.name {
            request.deps.push(Dependency {
                spec: wanted,
                ..Dependency::default()
            });
        } else if request.constrain(&wanted).is_err() {
            return format!("the project asks for `{context}`");
        }
        if self.solves > MAX_SOLVES {
            return format!(
                "today's recipes or settings rule it out, as `hstore spec '{request}'` shows"
            );
        }
        let Err(refusal) = hstore_solver::solve(self.provider, &self.policy, &[request]) else {
            return "it does not go with the rest of the project under today's recipes".into();
        };
        let facts = refusal.shown_reasons();
        let facts = facts.filter(|reason| !matches!(reason.fact, Fact::Requested { .. }));
        let facts = Vec::from_iter(facts.take(MAX_FACTS).map(ToString::to_string));
        match facts.is_empty() {
            true => format!("the project asks for `{context}`"),
            false => facts.join("; "),
        }
    }
}

fn exactly(node: &Node) -> Spec {
    Spec {
        versions: VersionSet::exact(node.version.clone()),
        ..Spec::named(&node.name)
    }
}

fn quoted(variant: &VariantSpec) -> String {
    let variants = vec![variant.clone()];
    let spec = Spec {
        variants,
        ..Spec::default()
    };
    format!("`{}`", spec.to_string().trim())
}
