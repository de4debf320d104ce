//! The cost of a graph as `docs/solving.md` defines it, and the least cost over every possible graph.
//!
//! Nothing here knows of clauses. It covers the repositories of `properties.rs`: four packages with
//! one variant each, one virtual, no compilers and no duplicates.

use std::{cmp::Reverse, collections::BTreeMap};

use hstore_solver::{BuildOffer, Rules, VariantRule, check};
use hstore_spec::{DepTypes, Dependency, Edge, Graph, Name, Node, Spec, Value, Vertex};

use crate::world::World;

/// The first is the root, and the last two provide [`VIRTUAL`].
pub(crate) const PACKAGES: [&str; 4] = ["a", "b", "p", "q"];
const VIRTUAL: &str = "v";

/// The rank of a provider that the settings do not list.
const UNRANKED: usize = 100;

/// The criteria, in the order in which they are compared.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost {
    alternatives: usize,
    deprecated: usize,
    root_version: usize,
    root_variants: usize,
    variants: usize,
    providers: usize,
    versions: usize,
    builds: usize,
    not_installed: usize,
    reused_root_version: usize,
    reused_root_variants: usize,
    reused_variants: usize,
    reused_providers: usize,
    reused_versions: usize,
    edge_versions: usize,
}

/// The least cost of a valid graph, or `None` if there is no such graph.
pub(crate) fn least_cost(world: &World, request: &Spec) -> Option<Cost> {
    let [mut a, b, p, q] = PACKAGES.map(|name| candidates(world, name));
    a.retain(|root| root.node.satisfies(request));
    let mut best: Option<Cost> = None;
    let mut consider = |chosen: [&Vertex; 4], provider| {
        let graph = graph(world, chosen, provider);
        let cost = cost(world, request, &graph);
        let is_valid =
            || check(world, &world.policy, std::slice::from_ref(request), &graph).is_ok();
        if best.as_ref().is_none_or(|best| cost < *best) && is_valid() {
            best = Some(cost);
        }
    };
    for a in &a {
        for b in &b {
            for p in &p {
                for q in &q {
                    consider([a, b, p, q], 2);
                    consider([a, b, p, q], 3);
                }
            }
        }
    }
    best
}

fn offers<'a>(world: &'a World, name: &'a str) -> impl Iterator<Item = &'a BuildOffer> {
    world
        .builds
        .iter()
        .filter(move |offer| offer.build.node.name == name)
}

fn offer<'a>(world: &'a World, vertex: &Vertex) -> Option<&'a BuildOffer> {
    world
        .builds
        .iter()
        .find(|offer| Some(offer.build.hash) == vertex.hash)
}

/// Of several definitions of a variant, the last whose condition holds.
fn variant_rule<'a>(rules: &'a Rules, node: &Node) -> Option<&'a VariantRule> {
    rules
        .variants
        .iter()
        .rfind(|rule| node.satisfies(&rule.when))
}

/// Every existing build of a package, and a new one for each version and value, valid or not.
fn candidates(world: &World, name: &str) -> Vec<Vertex> {
    let rules = &world.recipes[name];
    let mut nodes = Vec::new();
    for version in &rules.versions {
        let bare = Node::new("toy", name, version.version.clone());
        let bare = Node {
            os: world.policy.os.clone(),
            target: world.policy.target.clone(),
            ..bare
        };
        let Some(rule) = variant_rule(rules, &bare) else {
            nodes.push(bare);
            continue;
        };
        let values: Vec<Value> = if rule.values.is_empty() {
            vec![Value::Bool(true), Value::Bool(false)]
        } else {
            rule.values
                .iter()
                .map(|listed| Value::One(listed.value.clone()))
                .collect()
        };
        nodes.extend(values.into_iter().map(|value| Node {
            variants: [(rule.name.clone(), value)].into(),
            ..bare.clone()
        }));
    }
    for node in &mut nodes {
        if rules.provides.iter().any(|rule| node.satisfies(&rule.when)) {
            node.provides.insert(VIRTUAL.into(), Default::default());
        }
    }
    let existing =
        offers(world, name).map(|offer| (offer.build.node.clone(), Some(offer.build.hash)));
    let new = nodes.into_iter().map(|node| (node, None));
    new.chain(existing)
        .map(|(node, hash)| Vertex {
            node,
            hash,
            deps: Vec::new(),
        })
        .collect()
}

/// The names that a vertex depends on, with their types. An existing build keeps its runtime links.
fn needs<'a>(world: &'a World, vertex: &Vertex) -> Vec<(&'a str, DepTypes)> {
    let mut needs = Vec::new();
    if let Some(offer) = offer(world, vertex) {
        for link in &offer.build.deps {
            if link.types.intersects(DepTypes::RUNTIME) {
                let names = link.virtuals.iter().chain([&link.name]);
                needs.extend(names.map(|name| (name.as_str(), link.types)));
            }
        }
    } else {
        for rule in &world.recipes[&vertex.node.name].dependencies {
            if vertex.node.satisfies(&rule.when) {
                needs.push((rule.spec.name.as_deref().unwrap(), rule.types));
            }
        }
    }
    needs
}

/// The graph beneath the root that follows from one vertex for each package, and a provider.
fn graph(world: &World, chosen: [&Vertex; 4], provider: usize) -> Graph {
    let with_edges = |vertex: &Vertex| {
        let mut edges: BTreeMap<usize, Edge> = BTreeMap::new();
        for (name, types) in needs(world, vertex) {
            let node = PACKAGES
                .iter()
                .position(|it| *it == name)
                .unwrap_or(provider);
            let edge = edges.entry(node).or_insert(Edge {
                node,
                types,
                virtuals: Vec::new(),
            });
            edge.types |= types;
            if name == VIRTUAL {
                edge.virtuals = vec![Name::from(VIRTUAL)];
            }
        }
        Vertex {
            deps: edges.into_values().collect(),
            ..vertex.clone()
        }
    };
    let nodes = chosen.map(with_edges).to_vec();
    Graph {
        roots: vec![0],
        nodes,
    }
    .subgraph(&[0])
}

/// Preferred versions first and deprecated ones last, then newest first.
fn version_rank(world: &World, node: &Node) -> usize {
    let mut versions = Vec::from_iter(&world.recipes[&node.name].versions);
    versions.sort_by_key(|rule| (!rule.preferred, rule.deprecated, Reverse(&rule.version)));
    versions
        .iter()
        .position(|rule| rule.version == node.version)
        .unwrap()
}

/// Whether a vertex meets a spec of its own recipe, in which `^x` is a direct dependency.
fn meets(graph: &Graph, at: usize, spec: &Spec) -> bool {
    let has = |wanted: &Dependency| {
        graph[at]
            .deps
            .iter()
            .any(|edge| match wanted.spec.name.as_deref() {
                Some(VIRTUAL) => !edge.virtuals.is_empty(),
                _ => graph[edge.node].node.satisfies(&wanted.spec),
            })
    };
    graph[at].node.satisfies(spec) && spec.deps.iter().all(has)
}

/// The packages whose variant some spec in force names, so that its value costs nothing.
fn packages_with_set_variants<'a>(
    world: &'a World,
    request: &'a Spec,
    graph: &'a Graph,
) -> Vec<&'a Name> {
    let mut in_force = vec![(&graph[0].node.name, request)];
    for (at, vertex) in graph
        .nodes
        .iter()
        .enumerate()
        .filter(|(_, it)| it.hash.is_none())
    {
        let rules = &world.recipes[&vertex.node.name];
        for rule in &rules.dependencies {
            if vertex.node.satisfies(&rule.when) {
                in_force.push((&rules.name, &rule.spec));
            }
        }
        for rule in &rules.requirements {
            if meets(graph, at, &rule.requirement.when) {
                let alternatives = rule.requirement.alternatives.iter();
                let met = alternatives.filter(|spec| meets(graph, at, spec));
                in_force.extend(met.map(|spec| (&rules.name, spec)));
            }
        }
    }
    let mut packages = Vec::new();
    for (owner, spec) in in_force {
        let setting = spec
            .parts()
            .into_iter()
            .filter(|part| !part.variants.is_empty());
        packages.extend(setting.map(|part| part.name.as_ref().unwrap_or(owner)));
    }
    packages
}

/// The cost of a graph whose root comes first.
pub(crate) fn cost(world: &World, request: &Spec, graph: &Graph) -> Cost {
    let mut cost = Cost::default();
    let set = packages_with_set_variants(world, request, graph);
    for (at, vertex) in graph.nodes.iter().enumerate() {
        let (node, rules) = (&vertex.node, &world.recipes[&vertex.node.name]);
        let version = version_rank(world, node);
        let is_changed =
            variant_rule(rules, node).is_some_and(|rule| node.variants[&rule.name] != rule.default);
        if let Some(offer) = offer(world, vertex) {
            let any_installed = offers(world, &node.name).any(|offer| offer.installed);
            cost.not_installed += usize::from(any_installed && !offer.installed);
            if at == 0 {
                cost.reused_root_version = version;
                cost.reused_root_variants = is_changed.into();
            } else {
                cost.reused_versions += version;
                cost.reused_variants += usize::from(is_changed);
            }
        } else {
            cost.builds += 1;
            cost.alternatives += alternatives_passed_over(rules, graph, at);
            let is_deprecated = rules
                .versions
                .iter()
                .any(|rule| rule.deprecated && rule.version == node.version);
            cost.deprecated += usize::from(is_deprecated);
            let variants = usize::from(is_changed && !set.contains(&&node.name));
            if at == 0 {
                (cost.root_version, cost.root_variants) = (version, variants);
            } else {
                cost.versions += version;
                cost.variants += variants;
            }
        }
        let named = needs(world, vertex);
        for edge in &vertex.deps {
            let dependency = &graph[edge.node].node;
            if named.iter().any(|(name, _)| *name == dependency.name) {
                cost.edge_versions += version_rank(world, dependency);
            }
        }
    }
    // A virtual counts once, however many nodes need it.
    let mut edges = graph.nodes.iter().flat_map(|vertex| &vertex.deps);
    if let Some(edge) = edges.find(|edge| !edge.virtuals.is_empty()) {
        let provider = &graph[edge.node];
        let rank = world.policy.providers[VIRTUAL]
            .iter()
            .position(|spec| provider.node.satisfies(spec));
        match provider.hash {
            Some(_) => cost.reused_providers = rank.unwrap_or(UNRANKED),
            None => cost.providers = rank.unwrap_or(UNRANKED),
        }
        cost.edge_versions += version_rank(world, &provider.node);
    }
    cost
}

fn alternatives_passed_over(rules: &Rules, graph: &Graph, at: usize) -> usize {
    let requirements = rules.requirements.iter().map(|rule| &rule.requirement);
    requirements
        .filter(|requirement| meets(graph, at, &requirement.when))
        .map(|requirement| {
            requirement
                .alternatives
                .iter()
                .take_while(|spec| !meets(graph, at, spec))
                .count()
        })
        .sum()
}
