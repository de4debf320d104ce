//! What a root's request and recipes insist on, as opposed to what it merely has by default.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use hstore_solver::{Lookup, Provider};
use hstore_spec::{
    EntryHash, Graph, LANGUAGES, Name, Spec, Value, VariantSpec, VersionSet, Vertex, Wanted,
};

use super::providers;
use crate::project::resolver::stages::is_compiler;

/// What of a package, or of a virtual, can be demanded. A later one changes more of a graph.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Attribute {
    Variant(Name),
    Version,
    Compiler,
    Provider,
}

#[derive(Clone, PartialEq)]
struct Demand {
    wanted: Spec,
    /// What the root that demands it has.
    actual: Spec,
    toolchain: Arc<Toolchain>,
    /// Whether it comes only from a variant's default, which nothing in its root asks for.
    is_incidental: bool,
}

/// The target of a node, and the compiler for each of its languages.
#[derive(PartialEq)]
struct Toolchain {
    target: Name,
    compilers: BTreeMap<Name, EntryHash>,
}

/// Something that one root would change in order to share with others.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Wish {
    /// The package or the virtual.
    pub(super) name: Name,
    pub(super) attribute: Attribute,
    pub(super) spec: Spec,
}

type ByAttribute = BTreeMap<Attribute, Vec<Demand>>;

/// The demands of one root.
pub(super) struct OwnDemands {
    by_name: HashMap<Name, ByAttribute>,
    /// One for each vertex of its graph.
    toolchains: Vec<Arc<Toolchain>>,
}

/// The demands of all roots, each once, in the order of the roots.
pub(super) struct Demands<'a> {
    levels: &'a [Name],
    by_name: HashMap<Name, ByAttribute>,
    /// The packages that are roots.
    roots: HashSet<Name>,
    /// A solver's graph does not tell what compiled an existing build.
    existing: Mutex<HashMap<EntryHash, Arc<Toolchain>>>,
}

impl<'a> Demands<'a> {
    pub(super) fn new(levels: &'a [Name]) -> Self {
        Self {
            levels,
            by_name: HashMap::new(),
            roots: HashSet::new(),
            existing: Mutex::default(),
        }
    }

    /// What the root `spec` demands of the packages in its `graph`.
    pub(super) fn of(&self, provider: &dyn Provider, spec: &Spec, graph: &Graph) -> OwnDemands {
        let toolchain = |vertex| self.toolchain(provider, graph, vertex);
        let mut own = OwnDemands {
            by_name: HashMap::new(),
            toolchains: graph.nodes.iter().map(toolchain).collect(),
        };
        own.add_request(provider, spec, graph);
        let root = graph.roots[0];
        for level in self.levels {
            if graph[root].node.provides.contains_key(level) && spec.name.as_ref() != Some(level) {
                own.add_provider(graph, level, root);
            }
        }
        for position in graph.bottom_up().into_iter().rev() {
            let Vertex { node, deps, .. } = &graph[position];
            if deps.is_empty() {
                continue;
            }
            let Lookup::Found(rules) = provider.rules(&node.name, None) else {
                continue;
            };
            for rule in &rules.dependencies {
                let Some(name) = &rule.spec.name else {
                    continue;
                };
                if rule.spec.versions.is_any() && rule.spec.variants.is_empty() {
                    continue;
                }
                let leads_there = |edge: &&hstore_spec::Edge| {
                    graph[edge.node].node.name == *name || edge.virtuals.contains(name)
                };
                if let Some(edge) = deps.iter().find(leads_there)
                    && graph.satisfies(position, &rule.when)
                {
                    let mut conditions = rule.when.variants.iter();
                    let is_incidental =
                        !conditions.all(|variant| own.insists_on(&node.name, &variant.name));
                    own.add_spec(graph, edge.node, &rule.spec, is_incidental);
                }
            }
        }
        own
    }

    pub(super) fn add(&mut self, own: &OwnDemands, graph: &Graph) {
        self.roots.insert(graph[graph.roots[0]].node.name.clone());
        for (name, attributes) in &own.by_name {
            let known = self.by_name.entry(name.clone()).or_default();
            for (attribute, demands) in attributes {
                let known = known.entry(attribute.clone()).or_default();
                for demand in demands {
                    if !known.contains(demand) {
                        known.push(demand.clone());
                    }
                }
            }
        }
    }

    /// What others demand that `graph` lacks, and that its `own` demands leave room for.
    pub(super) fn wishes(
        &self,
        graph: &Graph,
        own: &OwnDemands,
        keeps_compilers: bool,
    ) -> Vec<Wish> {
        let packages = graph.nodes.iter().zip(0..);
        let packages = packages.filter(|(vertex, _)| vertex.node.external.is_none());
        let packages = packages.map(|(vertex, position)| (&vertex.node.name, position));
        let mut wishes = Vec::new();
        for (name, position) in packages.chain(providers(graph)) {
            let toolchain = &own.toolchains[position];
            for (attribute, demands) in self.by_name.get(name).into_iter().flatten() {
                let could_share = |demand: &&Demand| {
                    demand.toolchain.target == toolchain.target
                        && (!keeps_compilers || demand.toolchain.agrees_with(toolchain))
                };
                let mut others: Vec<_> = demands.iter().filter(could_share).collect();
                // A site that asks for hdf5 does not want an old one for the sake of some default.
                if *attribute == Attribute::Version && self.roots.contains(name) {
                    others.retain(|demand| !demand.is_incidental);
                }
                let ours = own.by_name.get(name).and_then(|all| all.get(attribute));
                let is_met = |spec: &Spec| graph.satisfies(position, spec);
                let spec = match attribute {
                    Attribute::Version | Attribute::Variant(_) => {
                        reconcile(ours.map_or(&[], Vec::as_slice), others, is_met)
                    }
                    _ if ours.is_some() => None,
                    Attribute::Compiler if keeps_compilers => None,
                    Attribute::Compiler | Attribute::Provider => {
                        // The site's MPI for this compiler comes first, but any of its own will do.
                        if others.is_empty() && *attribute == Attribute::Provider {
                            others.extend(demands);
                        }
                        let is_content = others.iter().any(|demand| is_met(&demand.wanted));
                        let first = others.first().filter(|_| !is_content);
                        first.map(|demand| demand.wanted.clone())
                    }
                };
                let wish = spec.map(|spec| Wish {
                    name: name.clone(),
                    attribute: attribute.clone(),
                    spec,
                });
                wishes.extend(wish.filter(|wish| !wishes.contains(wish)));
            }
        }
        wishes
    }

    /// Whether some root demands each variant and provider in which `after` differs from `before`.
    pub(super) fn explain(&self, before: &Graph, after: &Graph) -> bool {
        let is_demanded = |name: &Name, attribute: Attribute, position: usize| {
            let demands = self.by_name.get(name).and_then(|all| all.get(&attribute));
            let mut demands = demands.into_iter().flatten();
            demands.any(|demand| after.satisfies(position, &demand.wanted))
        };
        let mut earlier: HashMap<&Name, Vec<&Vertex>> = HashMap::new();
        for vertex in &before.nodes {
            earlier.entry(&vertex.node.name).or_default().push(vertex);
        }
        let variants_hold = after
            .nodes
            .iter()
            .zip(0..)
            .all(|(Vertex { node, .. }, position)| {
                let Some(copies) = earlier.get(&node.name) else {
                    return true;
                };
                node.variants.iter().all(|(variant, value)| {
                    // Another version may have other variants, and other defaults.
                    let is_kept = |copy: &&Vertex| {
                        copy.node.version != node.version
                            || copy
                                .node
                                .variants
                                .get(variant)
                                .is_none_or(|old| old == value)
                    };
                    copies.iter().any(is_kept)
                        || is_demanded(&node.name, Attribute::Variant(variant.clone()), position)
                })
            });
        let earlier: HashMap<_, _> = providers(before).collect();
        variants_hold
            && providers(after).all(|(name, position)| {
                let is_kept = |&old: &usize| before[old].node.name == after[position].node.name;
                earlier.get(name).is_none_or(is_kept)
                    || is_demanded(name, Attribute::Provider, position)
            })
    }

    fn toolchain(&self, provider: &dyn Provider, graph: &Graph, vertex: &Vertex) -> Arc<Toolchain> {
        let target = &vertex.node.target;
        let Some(hash) = vertex.hash.filter(|_| vertex.node.external.is_none()) else {
            let edges = vertex.deps.iter();
            let uses = edges.filter_map(|edge| Some((&edge.virtuals, graph[edge.node].hash?)));
            return Toolchain::new(target, uses);
        };
        let read = || {
            let offers = provider.builds(&vertex.node.name);
            let offer = offers.iter().find(|offer| offer.build.hash == hash);
            let links = offer.into_iter().flat_map(|offer| &offer.build.deps);
            Toolchain::new(target, links.map(|link| (&link.virtuals, link.hash)))
        };
        let mut existing = self.existing.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(existing.entry(hash).or_insert_with(read))
    }
}

/// The constraint that meets `ours` and as many `others` as can join it, unless the node meets it.
///
/// What the node meets already joins first, so that it never leaves one root to follow another.
fn reconcile(
    ours: &[Demand],
    mut others: Vec<&Demand>,
    is_met: impl Fn(&Spec) -> bool,
) -> Option<Spec> {
    others.sort_by_key(|demand| !is_met(&demand.wanted));
    let (mut joint, mut joined) = (Spec::default(), Vec::new());
    for demand in ours.iter().chain(others) {
        let mut narrower = joint.clone();
        if narrower.constrain(&demand.wanted).is_ok() {
            joint = narrower;
            joined.push(&demand.actual);
        }
    }
    if is_met(&joint) {
        return None;
    }
    let whole = joined.into_iter().find(|actual| actual.satisfies(&joint));
    Some(whole.cloned().unwrap_or(joint))
}

impl OwnDemands {
    fn insists_on(&self, package: &Name, variant: &Name) -> bool {
        let demands = self
            .by_name
            .get(package)
            .and_then(|all| all.get(&Attribute::Variant(variant.clone())));
        demands
            .into_iter()
            .flatten()
            .any(|demand| !demand.is_incidental)
    }

    fn add_request(&mut self, provider: &dyn Provider, spec: &Spec, graph: &Graph) {
        for part in spec.parts() {
            let Some(name) = &part.name else { continue };
            let is_root = std::ptr::eq(part, spec);
            let by_name = graph
                .nodes
                .iter()
                .position(|vertex| vertex.node.name == *name);
            let by_virtual = || {
                providers(graph)
                    .find(|used| used.0 == name)
                    .map(|used| used.1)
            };
            let position = is_root
                .then(|| graph.roots[0])
                .or(by_name)
                .or_else(by_virtual);
            let Some(position) = position else { continue };
            self.add_spec(graph, position, part, false);
            for (provided, _) in providers(graph).filter(|used| Some(used.1) == by_name) {
                self.add_provider(graph, provided, position);
            }
            let mut compilers = part.deps.clone();
            compilers.retain(|dep| {
                dep.direct
                    && dep
                        .spec
                        .name
                        .as_ref()
                        .is_some_and(|name| is_compiler(provider, name))
            });
            if !compilers.is_empty() {
                let wanted = Spec {
                    deps: compilers,
                    ..Spec::default()
                };
                let name = &graph[position].node.name;
                self.add(
                    name,
                    Attribute::Compiler,
                    position,
                    [wanted.clone(), wanted],
                    false,
                );
            }
        }
    }

    fn add_provider(&mut self, graph: &Graph, name: &Name, position: usize) {
        let wanted = Spec::named(&graph[position].node.name);
        self.add(
            name,
            Attribute::Provider,
            position,
            [wanted.clone(), wanted],
            false,
        );
    }

    /// Adds the version and the variants that `spec` asks of the vertex at `position`.
    fn add_spec(&mut self, graph: &Graph, position: usize, spec: &Spec, is_incidental: bool) {
        let node = &graph[position].node;
        // The versions in `mpi@3` are the virtual's.
        if !spec.versions.is_any() && spec.name.as_ref() == Some(&node.name) {
            let both = [
                spec.versions.clone(),
                VersionSet::exact(node.version.clone()),
            ];
            let both = both.map(|versions| Spec {
                versions,
                ..Spec::default()
            });
            self.add(
                &node.name,
                Attribute::Version,
                position,
                both,
                is_incidental,
            );
        }
        for VariantSpec { name, wanted, .. } in &spec.variants {
            let Some(value) = node.variants.get(name).filter(|_| *wanted != Wanted::Any) else {
                continue;
            };
            let both = match value {
                Value::Bool(_) => [value.to_wanted(), value.to_wanted()],
                Value::One(_) => [(); 2].map(|()| Wanted::Exactly(value.names().to_vec())),
                Value::Many(_) => [wanted.clone(), value.to_wanted()],
            };
            let both = both.map(|wanted| Spec {
                variants: vec![VariantSpec {
                    name: name.clone(),
                    wanted,
                    propagate: false,
                }],
                ..Spec::default()
            });
            self.add(
                &node.name,
                Attribute::Variant(name.clone()),
                position,
                both,
                is_incidental,
            );
        }
    }

    fn add(
        &mut self,
        name: &Name,
        attribute: Attribute,
        position: usize,
        [wanted, actual]: [Spec; 2],
        is_incidental: bool,
    ) {
        let attributes = self.by_name.entry(name.clone()).or_default();
        attributes.entry(attribute).or_default().push(Demand {
            wanted,
            actual,
            toolchain: Arc::clone(&self.toolchains[position]),
            is_incidental,
        });
    }
}

impl Toolchain {
    fn new<'a>(target: &Name, uses: impl Iterator<Item = (&'a Vec<Name>, EntryHash)>) -> Arc<Self> {
        let uses =
            uses.flat_map(|(virtuals, hash)| virtuals.iter().map(move |name| (name.clone(), hash)));
        Arc::new(Self {
            target: target.clone(),
            compilers: uses
                .filter(|(name, _)| LANGUAGES.contains(&name.as_str()))
                .collect(),
        })
    }

    /// A variant may add a language, so only those that both have are compared.
    fn agrees_with(&self, other: &Self) -> bool {
        let is_same = |(language, hash)| {
            other
                .compilers
                .get(language)
                .is_none_or(|other| other == hash)
        };
        self.compilers.iter().all(is_same)
    }
}

impl Wish {
    pub(super) fn is_met(&self, graph: &Graph) -> bool {
        let is_meant = |vertex: &Vertex| {
            vertex.node.name == self.name || vertex.node.provides.contains_key(&self.name)
        };
        let mut vertices = graph.nodes.iter().zip(0..);
        vertices.any(|(vertex, position)| is_meant(vertex) && graph.satisfies(position, &self.spec))
    }
}
