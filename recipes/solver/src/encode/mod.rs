//! Turns what the catalog has read into clauses and costs.
//!
//! Each possible node is a [`Slot`], and each possible dependency a [`SlotEdge`]. What has not been
//! read is left free and costs nothing. So a problem with no model has none however much more is
//! read, and a best model that uses nothing unread is the answer.

mod coherence;
mod compilers;
mod conditions;
mod criteria;
mod decode;
mod edges;
mod flags;
mod guards;
mod offers;
mod propagation;
mod reach;
mod requirements;
mod roots;
mod targets;
mod variants;
mod versions;
mod virtuals;

use std::ops::Range;

use hstore_spec::{Name, VersionSet};
use rustc_hash::FxHashMap;

pub(crate) use decode::Unread;

use self::{criteria::Criterion, edges::SlotEdge, guards::Guards};
use crate::{
    catalog::{Catalog, Id, Kind, Package},
    sat::{Cost, Lit, Lits, Sat},
};

/// The slot whose edges lead to the roots.
const REQUEST: usize = 0;

/// A node that the graph may hold: one copy of a package, a virtual, or the request itself.
struct Slot<'a> {
    name: &'a str,
    id: Option<Id>,
    /// `None` unless it is a package that has been read.
    package: Option<&'a Package>,
    is_virtual: bool,
    /// Whether the rules for building it are encoded.
    is_expanded: bool,
    present: Lit,
    /// It is present as a new build.
    built: Lit,
    /// It is present in a way whose rules are not encoded.
    unread: Lit,
    /// It is the answer to a spec of the request.
    root: Lit,
    /// For each of the package's offers: that is the node.
    offers: Vec<Lit>,
    /// At `k`: its version is no better than the one of rank `k`.
    ladder: Vec<Lit>,
    ranges: FxHashMap<&'a VersionSet, Lits>,
    variants: variants::Variants<'a>,
    flags: flags::Flags<'a>,
    /// The targets that a new build may have.
    targets: Vec<(&'a Name, Lit)>,
    edges: Vec<SlotEdge>,
    /// It is present only if one of these holds.
    supports: Vec<Lit>,
}

impl<'a> Slot<'a> {
    fn new(name: &'a str, id: Option<Id>, present: Lit) -> Self {
        Slot {
            name,
            id,
            package: None,
            is_virtual: false,
            is_expanded: false,
            present,
            built: Lit::FALSE,
            unread: Lit::FALSE,
            root: Lit::FALSE,
            offers: Vec::new(),
            ladder: Vec::new(),
            ranges: FxHashMap::default(),
            variants: Default::default(),
            flags: Default::default(),
            targets: Vec::new(),
            edges: Vec::new(),
            supports: Vec::new(),
        }
    }
}

/// Who wrote a spec, which decides what its dependencies mean.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SpecContext {
    /// `^x` and `%x` both test direct dependencies.
    Recipe,
    /// `^x` also looks through the link and run closure.
    Request,
    /// As in a request, but `%gcc` is met by a node that needs no compiler.
    Setting,
}

/// What a problem is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The best graph for all roots.
    Solve,
    /// The reasons why there is no graph: every rule can be switched off.
    Explain,
}

/// The clauses and costs of one round.
pub(crate) struct Problem<'a> {
    catalog: &'a Catalog<'a>,
    sat: Sat,
    slots: Vec<Slot<'a>>,
    /// The slots of each name in the catalog.
    copies: Vec<Range<usize>>,
    costs: [Vec<Cost>; Criterion::COUNT],
    /// The costs that break the last ties: one list for each slot that has alternatives.
    listings: Vec<Vec<Cost>>,
    guards: Option<Guards>,
    reach: reach::Reach,
    propagations: Vec<propagation::Propagation<'a>>,
    /// An edge that conditions cannot see for the moment.
    hidden: Option<(usize, Id)>,
}

impl<'a> Problem<'a> {
    pub(crate) fn new(catalog: &'a Catalog<'a>, purpose: Purpose, budget: u64) -> Self {
        let mut problem = Problem {
            catalog,
            sat: Sat::new(budget),
            slots: vec![Slot::new("", None, Lit::TRUE)],
            copies: vec![0..0; catalog.len()],
            costs: std::array::from_fn(|_| Vec::new()),
            listings: Vec::new(),
            guards: (purpose == Purpose::Explain).then(Guards::default),
            reach: Default::default(),
            propagations: Vec::new(),
            hidden: None,
        };
        problem.lay_out(purpose);
        problem.state_rules();
        problem.close();
        problem
    }

    /// What is left of the budget.
    pub(crate) fn budget(&self) -> u64 {
        self.sat.budget()
    }

    /// Makes every slot and edge that the request can reach, so that any rule can refer to any.
    fn lay_out(&mut self, purpose: Purpose) {
        self.connect_roots(purpose);
        let mut slot = REQUEST + 1;
        while slot < self.slots.len() {
            self.connect(slot);
            slot += 1;
        }
        self.mark_roots();
        self.prepare_reach();
    }

    fn state_rules(&mut self) {
        self.state_request();
        for slot in REQUEST + 1..self.slots.len() {
            if self.slots[slot].is_virtual {
                self.state_providers(slot);
            }
            if let Some(package) = self.slots[slot].package {
                self.state_offers(slot, package);
                if self.slots[slot].is_expanded {
                    self.state_variants(slot, package);
                    self.state_dependencies(slot, package);
                    self.state_recipe_constraints(slot, package);
                }
            }
            self.state_settings(slot);
        }
        self.state_compilers();
        self.state_coherence();
        self.state_targets();
        self.state_propagations();
    }

    /// States what needs whole lists: all that can set a value, or lead to a node.
    fn close(&mut self) {
        for slot in REQUEST + 1..self.slots.len() {
            if let Some(package) = self.slots[slot].package {
                self.close_variants(slot, package);
                self.close_flags(slot);
                self.charge_version(slot, package);
            } else {
                self.close_virtual_versions(slot);
            }
            self.close_edges(slot);
            let Slot {
                present, supports, ..
            } = &self.slots[slot];
            self.sat.clause(supports.iter().copied().chain([!*present]));
        }
    }

    /// The slots of `id`, made on first use.
    fn declare(&mut self, id: Id) -> Range<usize> {
        if self.copies[id.index()].is_empty() {
            let first = self.slots.len();
            for copy in 0..self.catalog.package(id).map_or(1, |package| package.copies) {
                self.declare_copy(id, copy);
            }
            self.copies[id.index()] = first..self.slots.len();
        }
        self.copies[id.index()].clone()
    }

    fn declare_copy(&mut self, id: Id, copy: usize) {
        let (entry, index) = (self.catalog.entry(id), self.slots.len());
        let present = self.sat.variable();
        let mut slot = Slot::new(&entry.name, Some(id), present);
        match &entry.kind {
            Kind::Unread => slot.unread = present,
            Kind::Unbuilt => (slot.unread, slot.built) = (present, present),
            Kind::Virtual(_) | Kind::Language(_) => slot.is_virtual = true,
            Kind::Package(package) => {
                slot.offers = self
                    .sat
                    .choice(present, package.offers.len() + 1)
                    .into_vec();
                slot.built = slot.offers.pop().unwrap_or(present);
                slot.package = Some(package);
                slot.is_expanded = copy < package.expanded;
                slot.unread = if slot.is_expanded {
                    Lit::FALSE
                } else {
                    slot.built
                };
            }
        }
        self.charge(Criterion::Builds, slot.built, 1);
        self.slots.push(slot);
        if let Some(package) = self.slots[index].package {
            self.declare_versions(index, package);
            self.declare_targets(index);
        }
        if copy > 0 {
            self.charge(Criterion::Duplicates, present, 1);
            self.order_copies(index - 1, index);
        }
    }

    /// The slots of `name`. There are none if the request cannot reach it.
    fn slots_named(&self, name: &str) -> Range<usize> {
        self.catalog
            .find(name)
            .map_or(0..0, |id| self.copies[id.index()].clone())
    }
}
