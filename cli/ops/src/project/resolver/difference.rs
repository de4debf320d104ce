//! How one graph of a project differs from another, in words.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use hstore_project::Develop;
use hstore_project::lock::{Inputs, Lock};
use hstore_spec::{Edge, EntryHash, Graph, Node, Spec};
use hstore_store::format::splice;

use crate::repo::short;

/// Its changes are left out, since they follow from those of the compiler, which are listed.
const RUNTIME: &str = "gcc-runtime";
const OTHER_TOOLS: &str = "the host's base tools, the sandbox or hstore itself differ, so the same packages get other hashes";

/// How the answers in `new` differ from those in `old`, for the roots that both have.
pub(crate) fn updates(old: &Lock, new: &Lock) -> Vec<String> {
    let (before, after) = (&old.graphs[0], &new.graphs[0]);
    let pair = |((group, spec), &is): (&(String, Spec), &usize)| {
        Some((old.answer(before, group, spec)?, is))
    };
    let (were, are): (Vec<_>, Vec<_>) = new.roots.iter().zip(&after.roots).filter_map(pair).unzip();
    let inputs = old
        .inputs
        .clone()
        .into_iter()
        .chain(new.inputs.clone())
        .collect();
    let mut lines = differences(&before.subgraph(&were), &after.subgraph(&are), &inputs, &[]);
    for (lock, other, verb) in [(new, old, "is new"), (old, new, "is gone")] {
        let lone = lock.splices.iter().filter(|it| !other.splices.contains(it));
        lines.extend(lone.map(|splice| format!("the splice `{splice}` {verb}")));
    }
    for now in &new.repositories {
        let then = old
            .repositories
            .iter()
            .find(|then| then.namespace == now.namespace);
        if let (Some(was), Some(is)) = (then.and_then(|then| then.commit.as_ref()), &now.commit)
            && was != is
        {
            let (name, was, is) = (&now.namespace, short(was), short(is));
            lines.push(format!("the recipes of `{name}` at {is} in place of {was}"));
        }
    }
    lines
}

/// The causes of all that differs between graphs whose roots answer the same specs, one a line.
///
/// A package that differs only in what it depends on is not named. Nor is a change to a tree under
/// `develop`.
pub(super) fn differences(
    old: &Graph,
    new: &Graph,
    inputs: &BTreeMap<EntryHash, Inputs>,
    develop: &[Develop],
) -> Vec<String> {
    let mut lines = BTreeSet::new();
    let mut waiting: Vec<_> = old
        .roots
        .iter()
        .copied()
        .zip(new.roots.iter().copied())
        .collect();
    let mut seen = HashSet::new();
    while let Some(pair @ (was, is)) = waiting.pop() {
        let (before, after) = (&old[was], &new[is]);
        if before.hash == after.hash || !seen.insert(pair) {
            continue;
        }
        let mut found = if after.node.name == RUNTIME {
            Vec::new()
        } else {
            of_nodes(&before.node, &after.node)
        };
        let is_replaced = before.node.name != after.node.name
            || before.node.external.is_some()
            || after.node.external.is_some();
        let mut is_inherited = false;
        if !is_replaced {
            for edge in before.deps.iter().filter(|edge| !splice::is_marked(edge)) {
                let Some(other) = counterpart(old, edge, new, is) else {
                    found.push(format!(
                        "{} no longer needs {}",
                        after.node, old[edge.node].node
                    ));
                    continue;
                };
                is_inherited |= old[edge.node].hash != new[other].hash;
                waiting.push((edge.node, other));
            }
            let added = after.deps.iter().filter(|edge| {
                !splice::is_marked(edge) && counterpart(new, edge, old, was).is_none()
            });
            found.extend(
                added.map(|edge| format!("{} now needs {}", after.node, new[edge.node].node)),
            );
            found.retain(|line| !line.contains(&format!("needs {RUNTIME}@")));
        }
        if found.is_empty() && develop.iter().all(|tree| tree.name != after.node.name) {
            let [then, now] = [before, after].map(|vertex| inputs.get(&vertex.entry_hash()));
            found.extend(
                of_inputs(&after.node, then, now)
                    .or_else(|| (!is_inherited).then(|| OTHER_TOOLS.to_owned())),
            );
        }
        lines.extend(found);
    }
    lines.into_iter().collect()
}

/// The dependency of `position` in `other` that plays the part of `edge` in `graph`.
fn counterpart(graph: &Graph, edge: &Edge, other: &Graph, position: usize) -> Option<usize> {
    let edges = || {
        other[position]
            .deps
            .iter()
            .filter(|it| !splice::is_marked(it))
    };
    let same_virtual = edges().find(|theirs| {
        theirs
            .virtuals
            .iter()
            .any(|name| edge.virtuals.contains(name))
    });
    let same_name =
        || edges().find(|theirs| other[theirs.node].node.name == graph[edge.node].node.name);
    same_virtual.or_else(same_name).map(|theirs| theirs.node)
}

fn of_nodes(before: &Node, after: &Node) -> Vec<String> {
    let (was, is) = (describe(before), describe(after));
    if was != is {
        let is_built_instead = before.external.is_some() && after.external.is_none();
        let is = if is_built_instead {
            format!("a build of {is}")
        } else {
            is
        };
        return vec![format!("{is} in place of {was}")];
    }
    if after.external.is_some() {
        return vec![format!("{is} is not the same installation")];
    }
    let (old, new) = (before.to_spec(), after.to_spec());
    let only = |ours: &Spec, theirs: &Spec| Spec {
        variants: ours
            .variants
            .iter()
            .filter(|variant| !theirs.variants.contains(variant))
            .cloned()
            .collect(),
        flags: ours
            .flags
            .iter()
            .filter(|flags| !theirs.flags.contains(flags))
            .cloned()
            .collect(),
        ..Spec::default()
    };
    let or_nothing = |spec: Spec| {
        if spec.is_empty() {
            "nothing".to_owned()
        } else {
            format!("`{spec}`")
        }
    };
    let mut lines = Vec::new();
    if old != new {
        lines.push(format!(
            "{after} has {} in place of {}",
            or_nothing(only(&new, &old)),
            or_nothing(only(&old, &new))
        ));
    }
    for (what, was, is) in [
        ("the target", &before.target, &after.target),
        ("the system", &before.os, &after.os),
    ] {
        lines.extend((was != is).then(|| format!("{what} {is} in place of {was}")));
    }
    lines.extend((before.patches != after.patches).then(|| format!("{after} has other patches")));
    lines
}

fn describe(node: &Node) -> String {
    match &node.external {
        Some(external) => format!("the external {node} in {}", external.prefix.display()),
        None => node.to_string(),
    }
}

fn of_inputs(node: &Node, then: Option<&Inputs>, now: Option<&Inputs>) -> Option<String> {
    let (then, now) = (then?, now?);
    let differ = |a: &Option<String>, b: &Option<String>| a.is_some() && b.is_some() && a != b;
    if differ(&then.source, &now.source) {
        let source = now.source.as_deref()?;
        Some(match source.starts_with(Inputs::LOCAL) {
            true => format!("the local source of {node} has changed"),
            false => format!("{node} has another source: {source}"),
        })
    } else {
        // The rest of a fingerprint is about the node, whose differences have been named.
        let [then, now] = [then, now].map(|inputs| {
            let (recipe, _) = inputs.recipe.as_deref()?.split_once('.')?;
            Some(recipe.to_owned())
        });
        differ(&then, &now).then(|| format!("the recipe of {node} has changed"))
    }
}
