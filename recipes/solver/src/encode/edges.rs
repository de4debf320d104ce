//! Possible dependencies: when each holds, with which types, and on which copy.

use hstore_spec::{DepTypes, Dependency};
use smallvec::SmallVec;

use super::{Problem, SpecContext, compilers::GCC};
use crate::{
    DependencyRule, Fact,
    catalog::{Compiler, GCC_RUNTIME, Id, Kind, Package},
    sat::{Lit, Lits},
};

const TYPES: [DepTypes; 3] = [DepTypes::BUILD, DepTypes::LINK, DepTypes::RUN];

/// A slot's possible dependency on one name. A virtual has an edge to each of its providers.
#[derive(Clone)]
pub(super) struct SlotEdge {
    pub(super) to: Id,
    /// The dependency exists.
    pub(super) any: Lit,
    /// It exists with each of [`TYPES`].
    typed: [Lit; 3],
    /// It exists as a link or run dependency.
    pub(super) runtime: Lit,
    /// It leads to this slot.
    pub(super) picks: SmallVec<[(usize, Lit); 2]>,
    /// It is on a language, which this compiler provides.
    pub(super) compilers: SmallVec<[(Compiler, Lit); 1]>,
    pub(super) supports: Vec<Support>,
}

/// A directive or an existing build that makes a dependency exist.
#[derive(Clone)]
pub(super) struct Support {
    pub(super) holds: Lit,
    /// It holds without the help of the dependency itself.
    pub(super) founded: Lit,
    pub(super) types: DepTypes,
    /// A position in the recipe's dependencies.
    pub(super) rule: Option<usize>,
}

impl SlotEdge {
    /// It exists with each of `types`.
    pub(super) fn having(&self, types: DepTypes) -> impl Iterator<Item = Lit> + use<> {
        TYPES
            .into_iter()
            .zip(self.typed)
            .filter(move |&(one, _)| types.contains(one))
            .map(|(_, lit)| lit)
    }

    pub(super) fn pick(&self, slot: usize) -> Lit {
        self.picks
            .iter()
            .find(|pick| pick.0 == slot)
            .map_or(Lit::FALSE, |pick| pick.1)
    }
}

impl<'a> Problem<'a> {
    /// Gives a slot its edges.
    pub(super) fn connect(&mut self, slot: usize) {
        let catalog = self.catalog;
        if let Some(Kind::Virtual(providers)) =
            self.slots[slot].id.map(|id| &catalog.entry(id).kind)
        {
            for &provider in providers {
                let chosen = self.sat.variable();
                self.add_edge(slot, provider, chosen, &[DepTypes::ALL]);
            }
        }
        let Some(package) = self.slots[slot].package else {
            return;
        };
        let mut possible: Vec<(Id, SmallVec<[DepTypes; 4]>)> = Vec::new();
        if self.slots[slot].is_expanded {
            for need in &package.needs {
                let types = need
                    .rules
                    .iter()
                    .map(|&rule| package.rules.dependencies[rule].types);
                possible.push((need.id, types.collect()));
            }
        }
        for (id, types) in package
            .offers
            .iter()
            .flat_map(|offer| self.linked_ids(offer))
        {
            match possible.iter_mut().find(|known| known.0 == id) {
                Some((_, known)) if known.contains(&types) => {}
                Some((_, known)) => known.push(types),
                None => possible.push((id, smallvec::smallvec![types])),
            }
        }
        for (id, types) in possible {
            let any = self.sat.variable();
            self.add_edge(slot, id, any, &types);
        }
    }

    /// Adds an edge that exists when `any` holds, and whose supports each have one of `possible` types.
    pub(super) fn add_edge(&mut self, slot: usize, to: Id, any: Lit, possible: &[DepTypes]) {
        let mut lit_for = |wanted: DepTypes| match possible
            .iter()
            .filter(|types| types.intersects(wanted))
            .count()
        {
            0 => Lit::FALSE,
            count if count == possible.len() => any,
            _ => self.sat.variable(),
        };
        let (typed, runtime) = (TYPES.map(&mut lit_for), lit_for(DepTypes::RUNTIME));
        let mut edge = SlotEdge {
            to,
            any,
            typed,
            runtime,
            picks: SmallVec::new(),
            compilers: SmallVec::new(),
            supports: Vec::new(),
        };
        if let Kind::Language(compilers) = &self.catalog.entry(to).kind {
            edge.compilers = self.choose_compiler(to, any, compilers);
        } else {
            let copies = self.declare(to);
            edge.picks = copies
                .clone()
                .zip(self.sat.choice(any, copies.len()))
                .collect();
        }
        for &(copy, pick) in &edge.picks {
            self.sat.implies(&[pick], self.slots[copy].present);
            self.slots[copy].supports.push(pick);
        }
        self.slots[slot].edges.push(edge);
    }

    pub(super) fn edge(&self, slot: usize, to: Id) -> Option<&SlotEdge> {
        self.slots[slot].edges.iter().find(|edge| edge.to == to)
    }

    pub(super) fn state_dependencies(&mut self, slot: usize, package: &'a Package) {
        // An expanded slot's first edges are its needs, in order.
        for (edge, need) in package.needs.iter().enumerate() {
            for &rule in &need.rules {
                self.state_dependency(slot, package, edge, rule);
            }
        }
    }

    fn state_dependency(&mut self, slot: usize, package: &'a Package, edge: usize, index: usize) {
        let DependencyRule {
            spec,
            when,
            types,
            origin,
            ..
        } = &package.rules.dependencies[index];
        let holds = self.built_when(slot, when);
        if holds == Lit::FALSE {
            return;
        }
        let mut founded = holds;
        if !when.deps.is_empty() {
            // `depends_on("x+a", when="^x")` constrains x, but must not be the reason for x.
            self.hidden = Some((slot, self.slots[slot].edges[edge].to));
            founded = self.built_when(slot, when);
            self.hidden = None;
        }
        let guard = self.guard(|| {
            Fact::Depends {
                package: package.name().clone(),
                spec: spec.clone(),
                when: when.clone(),
            }
            .at(package.rules.place(*origin))
        });
        let edge = &mut self.slots[slot].edges[edge];
        edge.supports.push(Support {
            holds,
            founded,
            types: *types,
            rule: Some(index),
        });
        let (any, picks, compilers) = (edge.any, edge.picks.clone(), edge.compilers.clone());
        self.sat.implies(&[holds, guard], any);
        for &(copy, pick) in &picks {
            let pick = if picks.len() == 1 { Lit::TRUE } else { pick };
            self.impose([holds, guard, pick], copy, spec, SpecContext::Recipe);
        }
        // Where a recipe asks for gcc's libraries under another compiler, that one brings the host's.
        let is_other_compiler = |dep: &Dependency| {
            let name = dep.spec.name.as_deref();
            name.is_some_and(|name| name != GCC && self.catalog.is_compiler(name))
        };
        if spec.name.as_deref() != Some(GCC_RUNTIME) || !when.deps.iter().any(is_other_compiler) {
            self.impose_on_compilers([holds, guard], &compilers, spec);
        }
    }

    /// A dependency exists, and has a type, only if one of its supports says so.
    pub(super) fn close_edges(&mut self, slot: usize) {
        if self.slots[slot].is_virtual {
            return;
        }
        for edge in &self.slots[slot].edges {
            self.sat.clause(
                edge.supports
                    .iter()
                    .map(|support| support.founded)
                    .chain([!edge.any]),
            );
            let kinds = TYPES
                .into_iter()
                .zip(edge.typed)
                .chain([(DepTypes::RUNTIME, edge.runtime)]);
            for (types, lit) in kinds.filter(|&(_, lit)| lit != edge.any && lit != Lit::FALSE) {
                let supports: Lits = edge
                    .supports
                    .iter()
                    .filter(|support| support.types.intersects(types))
                    .map(|support| support.holds)
                    .collect();
                supports
                    .iter()
                    .for_each(|&support| self.sat.implies(&[support, edge.any], lit));
                self.sat.clause(supports.into_iter().chain([!lit]));
                self.sat.implies(&[lit], edge.any);
            }
        }
    }

    /// The nodes that a slot may depend on, seen through virtuals, for the edges that `select` picks.
    pub(super) fn dependencies(
        &mut self,
        slot: usize,
        select: impl Fn(&SlotEdge) -> Lit,
    ) -> Vec<(usize, Lit)> {
        let mut found = Vec::new();
        for edge in self.slots[slot]
            .edges
            .iter()
            .filter(|edge| select(edge) != Lit::FALSE)
        {
            for &(copy, pick) in &edge.picks {
                if self.slots[copy].is_virtual {
                    let providers = self.slots[copy]
                        .edges
                        .iter()
                        .flat_map(|choice| &choice.picks);
                    found.extend(providers.map(|&(provider, chosen)| {
                        (provider, self.sat.and([select(edge), chosen]))
                    }));
                } else {
                    found.push((copy, self.sat.and([select(edge), pick])));
                }
            }
        }
        found
    }
}
