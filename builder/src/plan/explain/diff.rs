//! Why two hashes differ.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt,
};

use hstore_spec::{Edge, Graph, Node};
use hstore_store::format::{Foreign, HashInputs, splice};

/// A hashed graph, and what is known of how its hashes came about.
pub struct Side {
    /// The graph. Its first root is the one compared.
    pub graph: Graph,
    /// For each vertex, what went into its hash besides its node and its dependencies.
    pub inputs: Vec<Option<HashInputs>>,
}

/// One thing that is not the same on both sides.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// What it is, such as `version` or `variant shared`.
    pub what: String,
    /// Its value on the first side, if it has one there.
    pub before: Option<String>,
    /// Its value on the second side.
    pub after: Option<String>,
}

/// Two nodes that have the same place in their graphs, and different hashes.
pub struct Difference {
    /// The position of each in its graph.
    pub positions: [usize; 2],
    /// What differs in the nodes themselves.
    pub changes: Vec<Change>,
    /// The dependencies whose hashes differ too.
    pub through: Vec<String>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => write!(f, "{}: {before} -> {after}", self.what),
            (Some(before), None) => write!(f, "{}: {before} is gone", self.what),
            (None, after) => write!(
                f,
                "{}: {} is new",
                self.what,
                after.as_deref().unwrap_or_default()
            ),
        }
    }
}

/// Labelled values, which are compared label by label.
type Traits = BTreeMap<String, String>;

fn compare(before: &Traits, after: &Traits) -> Vec<Change> {
    let labels: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let changes = labels.into_iter().map(|what| Change {
        what: what.clone(),
        before: before.get(what).cloned(),
        after: after.get(what).cloned(),
    });
    changes
        .filter(|change| change.before != change.after)
        .collect()
}

/// Checksums are told apart by their first characters.
fn abridged(value: &str) -> String {
    const SHOWN: usize = 12;
    let is_checksum = value.len() >= 32
        && value
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b':');
    let prefix = value.find(':').map_or(0, |colon| colon + 1);
    if is_checksum {
        value.chars().take(prefix + SHOWN).collect()
    } else {
        value.to_owned()
    }
}

fn node_traits(node: &Node) -> Traits {
    let origin = node.external.as_ref().map_or_else(
        || format!("recipe in {}", node.namespace),
        |external| format!("external in {}", external.prefix.display()),
    );
    let mut traits = Traits::from([
        ("name".into(), node.name.to_string()),
        ("version".into(), node.version.to_string()),
        ("origin".into(), origin),
    ]);
    if node.external.is_none() {
        traits.extend([
            ("os".into(), node.os.to_string()),
            ("target".into(), node.target.to_string()),
        ]);
        traits.extend(
            node.git_ref
                .iter()
                .map(|reference| ("git reference".into(), reference.to_string())),
        );
        traits.extend(
            node.variants
                .iter()
                .map(|(name, value)| (format!("variant {name}"), value.to_string())),
        );
        traits.extend(
            node.flags
                .iter()
                .map(|(name, flags)| (name.to_string(), flags.join(" "))),
        );
        traits.extend(
            node.patches
                .iter()
                .zip(1..)
                .map(|(checksum, number)| (format!("patch {number}"), abridged(checksum))),
        );
    }
    traits
}

pub(in crate::plan) fn node_changes(before: &Node, after: &Node) -> Vec<Change> {
    let mut changes = compare(&node_traits(before), &node_traits(after));
    // An external says nothing of its variants or its machine, which is not the same as losing them.
    changes.retain(|change| {
        before.external.is_some() == after.external.is_some()
            || change.before.is_some() && change.after.is_some()
    });
    changes.sort_by_key(|change| !matches!(change.what.as_str(), "name" | "version"));
    changes
}

/// What went into a build of Spack's is not known, which is not the same as having been nothing.
fn input_changes(before: &HashInputs, after: &HashInputs) -> Vec<Change> {
    let builder = |inputs: &HashInputs| {
        let builder = match inputs.foreign() {
            Some(Foreign { hash, prefix: None }) => format!("Spack (/{hash:.7})"),
            Some(Foreign { hash, .. }) => format!("Spack (/{hash:.7}, in place)"),
            None => "hstore".into(),
        };
        Traits::from([("built by".into(), builder)])
    };
    match before.foreign().or(after.foreign()) {
        Some(_) => compare(&builder(before), &builder(after)),
        None => compare(&input_traits(before), &input_traits(after)),
    }
}

fn input_traits(inputs: &HashInputs) -> Traits {
    let HashInputs {
        interface,
        isolated,
        code,
        sources,
        host,
    } = inputs;
    let sandbox = if *isolated { "isolated" } else { "host" };
    let mut traits = Traits::from([
        ("build interface".into(), interface.to_string()),
        ("sandbox".into(), sandbox.into()),
    ]);
    for (kind, table) in [("code of", code), ("input", sources), ("host's", host)] {
        traits.extend(
            table
                .iter()
                .map(|(label, checksum)| (format!("{kind} {label}"), abridged(checksum))),
        );
    }
    traits
}

/// A dependency is matched by its name, or else by a virtual: mpich takes the place of openmpi.
fn counterpart(name: &str, edge: &Edge, graph: &Graph, edges: &[&Edge]) -> Option<usize> {
    let by_name = edges
        .iter()
        .position(|other| graph[other.node].node.name == name);
    by_name.or_else(|| {
        edges.iter().position(|other| {
            other
                .virtuals
                .iter()
                .any(|name| edge.virtuals.contains(name))
        })
    })
}

fn edge_kind(edge: &Edge) -> String {
    if edge.virtuals.is_empty() {
        edge.types.to_string()
    } else {
        format!("{} as {}", edge.types, edge.virtuals.join(","))
    }
}

/// Every pair of nodes beneath the two roots that differ, nearest first.
pub fn diff(first: &Side, second: &Side) -> Vec<Difference> {
    let mut differences = Vec::new();
    let mut seen = BTreeSet::new();
    let mut queue = VecDeque::from([[first.graph.roots[0], second.graph.roots[0]]]);
    while let Some(positions @ [ours, theirs]) = queue.pop_front() {
        if first.graph[ours].hash == second.graph[theirs].hash || !seen.insert(positions) {
            continue;
        }
        let (before, after) = (&first.graph[ours].node, &second.graph[theirs].node);
        let mut difference = Difference {
            positions,
            changes: node_changes(before, after),
            through: Vec::new(),
        };
        if before.name != after.name {
            difference.changes.truncate(1);
        } else {
            if let (Some(before), Some(after)) = (&first.inputs[ours], &second.inputs[theirs]) {
                difference.changes.extend(input_changes(before, after));
            }
            queue.extend(compare_edges(&first.graph, &second.graph, &mut difference));
        }
        differences.push(difference);
    }
    differences
}

/// Adds what differs in the edges, and returns the pairs of dependencies that differ.
fn compare_edges(first: &Graph, second: &Graph, difference: &mut Difference) -> Vec<[usize; 2]> {
    let [ours, theirs] = difference.positions;
    let mut unmatched: Vec<&Edge> = second[theirs].deps.iter().collect();
    unmatched.retain(|edge| !splice::is_marked(edge));
    let mut pairs = Vec::new();
    let mut note = |what: String, before, after| {
        difference.changes.push(Change {
            what,
            before,
            after,
        })
    };
    let origin = |graph: &Graph, position: usize| {
        let built = splice::as_built(graph, position);
        (built != position).then(|| format!("/{}", graph[built].entry_hash().short()))
    };
    if origin(first, ours) != origin(second, theirs) {
        note(
            "spliced from".into(),
            origin(first, ours),
            origin(second, theirs),
        );
    }
    for edge in first[ours].deps.iter().filter(|it| !splice::is_marked(it)) {
        let dependency = &first[edge.node];
        let name = &dependency.node.name;
        let Some(other) =
            counterpart(name, edge, second, &unmatched).map(|position| unmatched.remove(position))
        else {
            note("dependency".into(), Some(dependency.node.to_string()), None);
            continue;
        };
        if edge_kind(edge) != edge_kind(other) {
            note(
                format!("use of {name}"),
                Some(edge_kind(edge)),
                Some(edge_kind(other)),
            );
        }
        if dependency.hash != second[other.node].hash {
            difference.through.push(name.to_string());
            pairs.push([edge.node, other.node]);
        }
    }
    for edge in unmatched {
        note(
            "dependency".into(),
            None,
            Some(second[edge.node].node.to_string()),
        );
    }
    pairs
}
