//! Reads a graph out of a model.

use hstore_spec::{DepTypes, Edge, EntryHash, Graph, Name, Node, Spec, Vertex};
use rustc_hash::FxHashMap;

use super::{Problem, REQUEST, edges::SlotEdge};
use crate::catalog::{Id, Offer, PLATFORM, Package, fill_provides};

/// Something that the catalog has yet to look at.
pub(crate) struct Unread {
    pub(crate) id: Id,
    /// Which of its nodes, counted from 1.
    pub(crate) copy: usize,
    /// What the model asks of it.
    pub(crate) asked: Vec<Spec>,
}

/// A vertex that is yet to be given its edges.
#[derive(Clone, Copy)]
enum PendingVertex<'a> {
    New(usize, &'a Package),
    Existing(&'a Offer),
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Slot(usize),
    Hash(EntryHash),
}

/// The vertices in the order that they were first needed.
#[derive(Default)]
struct Vertices<'a> {
    sources: Vec<PendingVertex<'a>>,
    positions: FxHashMap<Key, usize>,
}

impl<'a> Vertices<'a> {
    fn position(&mut self, source: PendingVertex<'a>) -> usize {
        let key = match source {
            PendingVertex::New(slot, _) => Key::Slot(slot),
            PendingVertex::Existing(offer) => Key::Hash(offer.build.hash),
        };
        *self.positions.entry(key).or_insert_with(|| {
            self.sources.push(source);
            self.sources.len() - 1
        })
    }
}

impl<'a> Problem<'a> {
    fn describe_unread(&self, slot: usize) -> Option<Unread> {
        let id = self.slots[slot].id?;
        Some(Unread {
            id,
            copy: slot - self.copies[id.index()].start + 1,
            asked: Vec::new(),
        })
    }

    /// Everything unread that the request can reach.
    pub(crate) fn all_unread(&self) -> Vec<Unread> {
        let is_open = |slot: &super::Slot| {
            slot.unread != crate::sat::Lit::FALSE && slot.package.is_none_or(Package::is_buildable)
        };
        (0..self.slots.len())
            .filter(|&slot| is_open(&self.slots[slot]))
            .filter_map(|slot| self.describe_unread(slot))
            .collect()
    }

    /// Everything unread that the model uses.
    pub(crate) fn used_unread(&self) -> Vec<Unread> {
        let used = (0..self.slots.len()).filter(|&slot| self.sat.value(self.slots[slot].unread));
        let mut unread: Vec<Unread> = used.filter_map(|slot| self.describe_unread(slot)).collect();
        for slot in self
            .slots
            .iter()
            .filter(|slot| !unread.is_empty() && self.sat.value(slot.built))
            .collect::<Vec<_>>()
        {
            let Some(package) = slot.package else {
                continue;
            };
            for slot_edge in &slot.edges {
                let Some(unread) = unread.iter_mut().find(|unread| unread.id == slot_edge.to)
                else {
                    continue;
                };
                let rules = slot_edge
                    .supports
                    .iter()
                    .filter(|support| self.sat.value(support.holds))
                    .filter_map(|support| support.rule);
                unread
                    .asked
                    .extend(rules.map(|rule| package.rules.dependencies[rule].spec.clone()));
            }
        }
        unread
    }

    /// The graph in a model that uses nothing unread. The roots come first.
    pub(crate) fn graph(&self) -> Graph {
        let mut vertices = Vertices::default();
        let roots = self.slots[REQUEST]
            .edges
            .iter()
            .filter_map(|slot_edge| self.follow(slot_edge));
        let mut graph = Graph {
            roots: roots.map(|source| vertices.position(source)).collect(),
            nodes: Vec::new(),
        };
        while let Some(&source) = vertices.sources.get(graph.nodes.len()) {
            graph.nodes.push(match source {
                PendingVertex::New(slot, package) => Vertex {
                    node: self.new_node(slot, package),
                    hash: None,
                    deps: self.new_edges(slot, &mut vertices),
                },
                PendingVertex::Existing(offer) => {
                    let edge = |link: &hstore_spec::Link| {
                        let node =
                            vertices.position(PendingVertex::Existing(self.catalog.linked(link)?));
                        Some(Edge {
                            node,
                            types: link.types,
                            virtuals: link.virtuals.clone(),
                        })
                    };
                    Vertex {
                        node: offer.node().clone(),
                        hash: Some(offer.build.hash),
                        deps: offer.shared_links().filter_map(edge).collect(),
                    }
                }
            });
        }
        graph
    }

    /// The node that an edge leads to, if it is in the model.
    fn follow(&self, slot_edge: &SlotEdge) -> Option<PendingVertex<'a>> {
        if let Some(&(compiler, _)) = slot_edge
            .compilers
            .iter()
            .find(|(_, chosen)| self.sat.value(*chosen))
        {
            return Some(PendingVertex::Existing(self.catalog.compiler(compiler)));
        }
        let &(index, _) = slot_edge
            .picks
            .iter()
            .find(|(_, pick)| self.sat.value(*pick))?;
        let slot = &self.slots[index];
        let Some(package) = slot.package else {
            return slot.edges.iter().find_map(|provider| self.follow(provider));
        };
        let offer = slot.offers.iter().position(|&offer| self.sat.value(offer));
        Some(offer.map_or(PendingVertex::New(index, package), |offer| {
            PendingVertex::Existing(&package.offers[offer])
        }))
    }

    /// One edge for each dependency, in the order of their names.
    fn new_edges(&self, slot: usize, vertices: &mut Vertices<'a>) -> Vec<Edge> {
        let mut followed: Vec<(&SlotEdge, PendingVertex)> = self.slots[slot]
            .edges
            .iter()
            .filter_map(|slot_edge| Some((slot_edge, self.follow(slot_edge)?)))
            .collect();
        let name = |source: &PendingVertex<'a>| match *source {
            PendingVertex::New(_, package) => package.name(),
            PendingVertex::Existing(offer) => &offer.node().name,
        };
        followed.sort_by_key(|(slot_edge, source)| {
            (name(source), &self.catalog.entry(slot_edge.to).name)
        });
        let mut edges: Vec<Edge> = Vec::new();
        for (slot_edge, source) in followed {
            let node = vertices.position(source);
            if edges.last().is_none_or(|edge| edge.node != node) {
                edges.push(Edge {
                    node,
                    types: DepTypes::NONE,
                    virtuals: Vec::new(),
                });
            }
            let last = edges.len() - 1;
            let supports = slot_edge
                .supports
                .iter()
                .filter(|support| self.sat.value(support.holds));
            let types = supports.fold(DepTypes::NONE, |types, support| types | support.types);
            // A compiler is a tool, even where a recipe forgot to say so.
            edges[last].types |= if slot_edge.compilers.is_empty() {
                types
            } else {
                DepTypes::BUILD
            };
            let wanted: &Name = &self.catalog.entry(slot_edge.to).name;
            edges[last]
                .virtuals
                .extend((wanted != name(&source)).then(|| wanted.clone()));
        }
        edges
    }

    fn new_node(&self, index: usize, package: &Package) -> Node {
        let slot = &self.slots[index];
        let rank = slot
            .ladder
            .iter()
            .skip(1)
            .take_while(|&&step| self.sat.value(step))
            .count();
        let mut node = Node::new(
            &package.rules.namespace,
            package.name(),
            package.versions[rank].version.clone(),
        );
        node.git_ref = package
            .git
            .as_ref()
            .filter(|(_, version)| *version == node.version)
            .map(|(reference, _)| reference.clone());
        node.variants = self.decode_variants(index);
        node.flags = self.decode_flags(index);
        node.platform = PLATFORM.into();
        node.os = self.catalog.policy.os.clone();
        if let Some(&(target, _)) = slot.targets.iter().find(|(_, lit)| self.sat.value(*lit)) {
            node.target = target.clone();
        }
        fill_provides(&mut node, &package.rules);
        node
    }
}
