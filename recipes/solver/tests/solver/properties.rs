//! Random repositories, against a search of every assignment.

use std::collections::BTreeMap;

use hstore_solver::{Rules, check};
use hstore_spec::{DepTypes, Edge, Graph, Name, Node, Spec, Value, Vertex};
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use crate::world::{World, spec};

/// The last two provide the virtual `v`.
const PACKAGES: [&str; 4] = ["a", "b", "p", "q"];
const ATTRIBUTES: &[&str] = &[
    "", "", "", "@1", "@2", "@2:", "@:2", "@1,3", "+x", "~x", "+x", "k=m", "k=n", "@3+x",
];
const NAMES: &[&str] = &["a", "b", "b", "p", "q", "v", "v"];

fn named() -> impl Strategy<Value = String> {
    (select(NAMES), select(ATTRIBUTES)).prop_map(|(name, attribute)| match name {
        "v" => name.to_owned(),
        _ => format!("{name} {attribute}"),
    })
}

/// A dependency's condition names no other, which the exhaustive search could not order.
fn directive() -> impl Strategy<Value = String> {
    let attribute = || select(ATTRIBUTES);
    let subject = || prop_oneof![3 => attribute().prop_map(str::to_owned), 1 => named().prop_map(|name| format!("^{name}"))];
    prop_oneof![
        5 => (select(&["links", "builds"][..]), named(), attribute()).prop_map(|(kind, spec, when)| format!("{kind} {spec} when * {when}")),
        2 => (subject(), select(&ATTRIBUTES[3..])).prop_map(|(spec, when)| format!("conflicts * {spec} when {when}")),
        1 => (select(&["requires", "one_of"][..]), subject(), subject(), attribute())
            .prop_map(|(kind, first, second, when)| format!("{kind} * {first} | * {second} when * {when}")),
    ]
}

fn recipe(name: &'static str) -> impl Strategy<Value = String> {
    let versions = select(&["3 2 1", "3 2 1", "2 1", "3 2! 1"][..]);
    let variants = select(
        &[
            "variant +x",
            "variant ~x",
            "variant ~x when @2:",
            "variant k=m of m n?@:2",
            "variant +x\nvariant ~x when @1",
        ][..],
    );
    (
        versions,
        variants,
        select(&["", "", "@2:", "+x"][..]),
        vec(directive(), 0..4),
    )
        .prop_map(move |(versions, variants, when, directives)| {
            let provides = if name >= "p" {
                format!("provides v when * {when}")
            } else {
                String::new()
            };
            format!(
                "{name}:\nversions {versions}\n{variants}\n{provides}\n{}\n",
                directives.join("\n")
            )
        })
}

fn repository() -> impl Strategy<Value = String> {
    PACKAGES.map(recipe).prop_map(|recipes| recipes.concat())
}

fn request() -> impl Strategy<Value = String> {
    let dependency =
        prop_oneof![2 => Just(String::new()), 1 => named().prop_map(|name| format!("^{name}"))];
    (select(ATTRIBUTES), dependency)
        .prop_map(|(attribute, dependency)| format!("a {attribute} {dependency}"))
}

/// Every node that a package's versions and one variant allow, and some that they do not.
fn nodes(rules: &Rules) -> Vec<Node> {
    let mut nodes = Vec::new();
    for version in &rules.versions {
        let bare = Node::new("toy", &rules.name, version.version.clone());
        let values = match rules
            .variants
            .iter()
            .find(|rule| bare.satisfies(&rule.when))
        {
            None => vec![None],
            Some(rule) if rule.values.is_empty() => [true, false]
                .map(|on| Some((rule.name.clone(), Value::Bool(on))))
                .to_vec(),
            Some(rule) => rule
                .values
                .iter()
                .map(|listed| Some((rule.name.clone(), Value::One(listed.value.clone()))))
                .collect(),
        };
        nodes.extend(values.into_iter().map(|value| Node {
            variants: value.into_iter().collect(),
            ..bare.clone()
        }));
    }
    for node in &mut nodes {
        if rules.provides.iter().any(|rule| node.satisfies(&rule.when)) {
            node.provides.insert("v".into(), Default::default());
        }
    }
    nodes
}

/// The graph beneath `a` that follows from one node for each package, and a provider.
fn graph(world: &World, nodes: [&Node; 4], provider: usize) -> Graph {
    let vertex = |node: &Node| {
        let mut edges: BTreeMap<usize, Edge> = BTreeMap::new();
        for rule in world.recipes[&node.name]
            .dependencies
            .iter()
            .filter(|rule| node.satisfies(&rule.when))
        {
            let named = PACKAGES
                .iter()
                .position(|&name| rule.spec.name.as_deref() == Some(name));
            let node = named.unwrap_or(provider);
            let edge = edges.entry(node).or_insert(Edge {
                node,
                types: DepTypes::NONE,
                virtuals: Vec::new(),
            });
            edge.types |= rule.types;
            if named.is_none() {
                edge.virtuals = vec![Name::from("v")];
            }
        }
        Vertex {
            node: node.clone(),
            hash: None,
            deps: edges.into_values().collect(),
        }
    };
    Graph {
        roots: vec![0],
        nodes: nodes.map(vertex).to_vec(),
    }
    .subgraph(&[0])
}

/// Every root that some valid graph has.
fn possible_roots(world: &World, request: &Spec) -> Vec<Node> {
    let [a, b, p, q] = PACKAGES.map(|name| nodes(&world.recipes[name]));
    let request = std::slice::from_ref(request);
    let is_valid = |nodes: [&Node; 4], provider| {
        check(
            world,
            &world.policy,
            request,
            &graph(world, nodes, provider),
        )
        .is_ok()
    };
    let is_possible = |a: &&Node| {
        a.satisfies(&request[0])
            && b.iter().any(|b| {
                p.iter().any(|p| {
                    q.iter()
                        .any(|q| is_valid([*a, b, p, q], 2) || is_valid([*a, b, p, q], 3))
                })
            })
    };
    a.iter().filter(is_possible).cloned().collect()
}

fn config() -> Config {
    let cases = std::env::var("PROPTEST_CASES")
        .ok()
        .and_then(|cases| cases.parse().ok())
        .unwrap_or(150);
    Config {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn verdicts_and_root_versions_agree_with_exhaustive_search(recipes in repository(), request in request()) {
        let world = World::new(&recipes);
        let newest = possible_roots(&world, &spec(&request)).into_iter().map(|node| node.version).max();
        match world.graph(&request) {
            Err(refusal) => {
                prop_assert_eq!(newest, None, "{}", refusal);
                prop_assert!(!refusal.reasons.is_empty());
            }
            // The rank of a requirement's alternative comes before any version.
            Ok(_) if recipes.contains('|') => prop_assert!(newest.is_some()),
            Ok(graph) => prop_assert_eq!(Some(graph[0].node.version.clone()), newest),
        }
    }

    #[test]
    fn the_suggested_request_solves(recipes in repository(), request in request()) {
        let world = World::new(&recipes);
        if let Some(nearest) = world.graph(&request).err().and_then(|refusal| refusal.nearest) {
            prop_assert!(world.graph(&nearest[0].to_string()).is_ok());
        }
    }

    #[test]
    fn what_is_installed_changes_no_verdict_and_is_not_built_again(recipes in repository(), first in request(), second in request()) {
        let mut world = World::new(&recipes);
        let verdict = world.graph(&second).is_ok();
        if world.graph(&first).is_ok() {
            world.install(&first);
            prop_assert!(world.graph(&first).unwrap().nodes.iter().all(|vertex| vertex.hash.is_some()));
            prop_assert_eq!(world.graph(&second).is_ok(), verdict);
        }
    }

    #[test]
    fn allowing_duplicates_loses_no_answer(recipes in repository(), request in request()) {
        let mut world = World::new(&recipes.replace("versions", "tool\nversions"));
        let alone = world.graph(&request).is_ok();
        world.policy.duplicates = PACKAGES.map(|name| (name.into(), 2)).into();
        prop_assert!(world.graph(&request).is_ok() || !alone);
    }
}
