//! Why a package is in a graph, and why at that version.

use std::collections::VecDeque;

use hstore_solver::{Fact, Lookup, Policy, Provider, Reason, Requirement, Sourced, solve};
use hstore_spec::{Edge, Graph, Node, Spec, Version, VersionRange, VersionSet};

use super::{Change, diff::node_changes};

/// The source of the requirement by which a newer version is tried.
const TRIAL: &str = "why";

/// The answer for one vertex.
pub struct Why {
    /// The shortest way to it from a root. It is empty for a root.
    pub path: Vec<Demand>,
    /// Its other dependents.
    pub others: Vec<Demand>,
    /// Why it has its version.
    pub version: VersionChoice,
}

/// One edge, and what calls for it.
pub struct Demand {
    /// The dependent's position in the graph.
    pub dependent: usize,
    /// The edge.
    pub edge: Edge,
    /// The directives that apply. There are none for the toolchain, which hstore adds itself.
    pub reasons: Vec<Reason>,
}

/// What stands between a node and a newer release.
pub enum VersionChoice {
    /// The recipe has no newer release.
    Newest,
    /// No graph has a newer one.
    Forced {
        /// The newest release.
        newest: Version,
        /// The facts that rule out each newer release.
        reasons: Vec<Reason>,
    },
    /// A graph with a newer one exists, but ranks lower.
    Outranked {
        /// The release that the next best graph has.
        newer: Version,
        /// Whether the recipe or a setting prefers the chosen version.
        preferred: bool,
        /// What else is different in that graph.
        changes: Vec<(String, Change)>,
    },
}

/// Explains the vertex at `position` of the graph that `request` solved to.
pub fn why(
    provider: &dyn Provider,
    policy: &Policy,
    request: &[Spec],
    graph: &Graph,
    position: usize,
) -> Why {
    let demand = |(dependent, edge): (usize, &Edge)| Demand {
        dependent,
        edge: edge.clone(),
        reasons: directives(provider, graph, dependent, edge),
    };
    let path = shortest_path(graph, position);
    let last = path.last().map(|&(dependent, _)| dependent);
    let edges = (0..graph.nodes.len()).flat_map(|dependent| {
        graph[dependent]
            .deps
            .iter()
            .map(move |edge| (dependent, edge))
    });
    let others =
        edges.filter(|&(dependent, edge)| edge.node == position && Some(dependent) != last);
    Why {
        others: others.map(demand).collect(),
        path: path.into_iter().map(demand).collect(),
        version: version_choice(provider, policy, request, &graph[position].node),
    }
}

fn shortest_path(graph: &Graph, goal: usize) -> Vec<(usize, &Edge)> {
    let mut arrivals: Vec<Option<(usize, &Edge)>> = vec![None; graph.nodes.len()];
    let mut queue = VecDeque::from(graph.roots.clone());
    while let Some(position) = queue.pop_front() {
        for edge in &graph[position].deps {
            if arrivals[edge.node].is_none() && !graph.roots.contains(&edge.node) {
                arrivals[edge.node] = Some((position, edge));
                queue.push_back(edge.node);
            }
        }
    }
    let mut path: Vec<_> =
        std::iter::successors(arrivals[goal], |&(dependent, _)| arrivals[dependent]).collect();
    path.reverse();
    path
}

fn directives(
    provider: &dyn Provider,
    graph: &Graph,
    dependent: usize,
    edge: &Edge,
) -> Vec<Reason> {
    let node = &graph[dependent].node;
    let Lookup::Found(rules) = provider.rules(&node.name, Some(&node.namespace)) else {
        return Vec::new();
    };
    let leads_there = |spec: &Spec| {
        spec.name
            .as_ref()
            .is_some_and(|name| graph.leads_to(edge, name))
    };
    let applying = rules
        .dependencies
        .iter()
        .filter(|rule| leads_there(&rule.spec) && graph.satisfies(dependent, &rule.when));
    let reasons = applying.map(|rule| Reason {
        fact: Fact::Depends {
            package: node.name.clone(),
            spec: rule.spec.clone(),
            when: rule.when.clone(),
        },
        place: rules.place(rule.origin),
    });
    reasons.collect()
}

/// Solves again with a newer release required, and sees what comes of it.
fn version_choice(
    provider: &dyn Provider,
    policy: &Policy,
    request: &[Spec],
    node: &Node,
) -> VersionChoice {
    let Lookup::Found(rules) = provider.rules(&node.name, Some(&node.namespace)) else {
        return VersionChoice::Newest;
    };
    let is_newer = |version: &&Version| {
        **version > node.version && !version.is_develop() && !version.is_prerelease()
    };
    let newer: Vec<&Version> = rules
        .versions
        .iter()
        .map(|rule| &rule.version)
        .filter(is_newer)
        .collect();
    let ranges = newer
        .iter()
        .map(|&version| VersionRange::Exact(version.clone()))
        .collect();
    let (Some(&newest), Some(versions)) = (newer.iter().max(), VersionSet::from_ranges(ranges))
    else {
        return VersionChoice::Newest;
    };

    let forced = |reasons| VersionChoice::Forced {
        newest: newest.clone(),
        reasons,
    };
    let trial = match solve(provider, &requiring(policy, node, versions), request) {
        Ok(trial) => trial,
        Err(refusal) => {
            return forced(
                refusal
                    .shown_reasons()
                    .filter(|reason| reason.place.as_deref() != Some(TRIAL))
                    .cloned()
                    .collect(),
            );
        }
    };
    // The graph may have escaped the requirement by doing without the package.
    let newer = trial
        .nodes
        .iter()
        .map(|vertex| &vertex.node)
        .find(|other| other.name == node.name);
    let is_wished = policy
        .packages
        .get(&node.name)
        .is_some_and(|own| own.versions.iter().any(|wish| wish.contains(&node.version)));
    let mut changes = solve(provider, policy, request)
        .map(|chosen| changes_between(&chosen, &trial))
        .unwrap_or_default();
    changes.retain(|(name, change)| *name != node.name || change.what != "version");
    VersionChoice::Outranked {
        newer: newer.map_or(newest, |node| &node.version).clone(),
        preferred: is_wished
            || rules
                .versions
                .iter()
                .any(|rule| rule.preferred && rule.version == node.version),
        changes,
    }
}

fn requiring(policy: &Policy, node: &Node, versions: VersionSet) -> Policy {
    let mut policy = policy.clone();
    let own = policy.packages.entry(node.name.clone()).or_default();
    if own.require.is_empty() {
        // A package's own list replaces the one for all packages.
        let has_variants = |spec: &Spec| {
            spec.variants
                .iter()
                .all(|variant| node.variants.contains_key(&variant.name))
        };
        own.require.extend(
            policy
                .all
                .require
                .iter()
                .filter(|setting| setting.value.alternatives.iter().any(has_variants))
                .cloned(),
        );
    }
    let alternatives = vec![Spec {
        versions,
        ..Spec::default()
    }];
    own.require.push(Sourced {
        value: Requirement {
            alternatives,
            ..Requirement::default()
        },
        source: TRIAL.to_owned(),
    });
    policy
}

/// What differs between the nodes of two graphs, by package.
fn changes_between(before: &Graph, after: &Graph) -> Vec<(String, Change)> {
    let nodes = |graph: &'_ Graph| {
        graph
            .nodes
            .iter()
            .map(|vertex| vertex.node.clone())
            .collect::<Vec<_>>()
    };
    let (mut old, mut new) = (nodes(before), nodes(after));
    old.retain(|node| after.nodes.iter().all(|vertex| vertex.node != *node));
    new.retain(|node| before.nodes.iter().all(|vertex| vertex.node != *node));
    let presence = |node: &Node, is_new: bool| {
        let version = Some(node.version.to_string());
        let (before, after) = if is_new {
            (None, version)
        } else {
            (version, None)
        };
        (
            node.name.to_string(),
            Change {
                what: "node".to_owned(),
                before,
                after,
            },
        )
    };
    let mut changes = Vec::new();
    for node in &old {
        match new.iter().position(|other| other.name == node.name) {
            Some(position) => {
                let found = node_changes(node, &new.remove(position));
                changes.extend(
                    found
                        .into_iter()
                        .map(|change| (node.name.to_string(), change)),
                );
            }
            None => changes.push(presence(node, false)),
        }
    }
    changes.extend(new.iter().map(|node| presence(node, true)));
    changes
}
