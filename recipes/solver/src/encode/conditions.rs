//! Specs as literals: testing whether a slot meets one, and making it do so.

use hstore_spec::{Dependency, Spec};
use smallvec::{SmallVec, smallvec};

use super::{Problem, SpecContext, propagation::Propagation};
use crate::{
    Fact,
    catalog::{Id, Kind, Package, is_shared, link_matches},
    sat::{Lit, Lits},
};

/// The slots that a dependency can be, each with the literal that says it is.
type Ways = SmallVec<[(usize, Lit); 2]>;

impl<'a> Problem<'a> {
    /// A recipe's condition on a present slot. One that names another package is about that
    /// package, wherever it is in the graph.
    pub(super) fn condition(&mut self, slot: usize, spec: &'a Spec) -> Lits {
        let Some(other) = spec
            .name
            .as_ref()
            .filter(|name| *name != self.slots[slot].name)
        else {
            return self.meets(slot, spec, SpecContext::Recipe);
        };
        let copies = self.slots_named(other);
        let found: Lits = copies
            .map(|copy| self.meets_if(self.slots[copy].present, copy, spec, SpecContext::Recipe))
            .collect();
        smallvec![self.sat.or(found)]
    }

    /// The slot is a new build, and `when` holds of it.
    pub(super) fn built_when(&mut self, slot: usize, when: &'a Spec) -> Lit {
        let mut lits = self.condition(slot, when);
        lits.push(self.slots[slot].built);
        self.sat.and(lits)
    }

    /// `premise` holds, and the slot meets `spec`.
    pub(super) fn meets_if(
        &mut self,
        premise: Lit,
        slot: usize,
        spec: &'a Spec,
        context: SpecContext,
    ) -> Lit {
        if premise == Lit::FALSE {
            return Lit::FALSE;
        }
        let mut lits = self.meets(slot, spec, context);
        lits.push(premise);
        self.sat.and(lits)
    }

    /// Literals that all hold exactly when a present slot meets `spec`.
    pub(super) fn meets(&mut self, slot: usize, spec: &'a Spec, context: SpecContext) -> Lits {
        match self.slots[slot].package {
            Some(package) if package.missing.is_some() && package.offers.is_empty() => Lits::new(),
            Some(package) => self.package_meets(slot, package, spec, context),
            None if self.slots[slot].is_virtual => self.virtual_meets(slot, spec, context),
            None if spec.versions.is_any() && !says_more_than_versions(spec) => Lits::new(),
            None => smallvec![self.sat.variable()],
        }
    }

    fn package_meets(
        &mut self,
        slot: usize,
        package: &'a Package,
        spec: &'a Spec,
        context: SpecContext,
    ) -> Lits {
        let mut lits = Lits::new();
        // The versions in `mpi@3 +cuda` are the virtual's, and the rest is about its provider.
        if !spec.versions.is_any() && spec.name.as_ref().is_none_or(|name| name == package.name()) {
            lits = self.in_range(slot, package, &spec.versions);
        }
        if spec.arch.is_some() {
            lits.push(self.on_machine(slot, spec));
        }
        if spec.hash.is_some() || spec.git_ref.is_some() {
            lits.push(self.has_identity(slot, package, spec));
        }
        if lits.contains(&Lit::FALSE) {
            return smallvec![Lit::FALSE];
        }
        for variant in &spec.variants {
            self.has_variant(slot, package, variant, &mut lits);
        }
        lits.extend(spec.flags.iter().map(|flags| self.has_flags(slot, flags)));
        lits.extend(
            spec.deps
                .iter()
                .map(|dependency| self.has_dependency(slot, dependency, context)),
        );
        lits
    }

    /// The slot has the hash, or comes from the git reference, that `spec` names.
    fn has_identity(&mut self, slot: usize, package: &'a Package, spec: &'a Spec) -> Lit {
        let identity = Spec {
            hash: spec.hash.clone(),
            git_ref: spec.git_ref.clone(),
            ..Spec::default()
        };
        let existing = self.any_offer(slot, |offer| offer.matches(&identity));
        let otherwise = match (&spec.hash, &package.git) {
            (Some(hash), _) if existing == Lit::FALSE => {
                self.ruled_out(|| Fact::NoSuchHash { hash: hash.clone() }.at(None))
            }
            (None, Some((reference, version))) if spec.git_ref.as_ref() == Some(reference) => {
                let rank = package
                    .versions
                    .iter()
                    .take_while(|known| known.version != *version)
                    .count();
                self.sat.and(
                    self.slots[slot]
                        .has_rank(rank)
                        .into_iter()
                        .chain([self.slots[slot].built]),
                )
            }
            _ => Lit::FALSE,
        };
        self.sat.or([existing, otherwise])
    }

    pub(super) fn has_dependency(
        &mut self,
        slot: usize,
        wanted: &'a Dependency,
        context: SpecContext,
    ) -> Lit {
        let mut found: Lits = Lits::new();
        for (target, located) in self.ways(slot, wanted, context) {
            found.push(self.meets_if(located, target, &wanted.spec, context));
        }
        found.push(self.has_compiler(slot, wanted, context));
        let catalog = self.catalog;
        found.push(self.any_offer(slot, |offer| {
            offer
                .build
                .deps
                .iter()
                .any(|link| !is_shared(link) && link_matches(catalog, link, wanted))
        }));
        found.push(self.may_have_unread(slot, wanted, context));
        if let Some(when) = &wanted.when {
            found.push(!self.meets_if(Lit::TRUE, slot, when, SpecContext::Recipe));
        }
        if let Some(name) = &wanted.spec.name
            && context == SpecContext::Request
            && self.is_explaining()
            && self.slots_named(name).is_empty()
            && !catalog.is_compiler(name)
        {
            found.push(self.ruled_out_dependency(slot, name, wanted.direct));
        }
        self.sat.or(found)
    }

    /// A free literal, where what has not been read could supply the dependency.
    fn may_have_unread(&mut self, slot: usize, wanted: &Dependency, context: SpecContext) -> Lit {
        let mut unread: Lits = smallvec![self.slots[slot].unread];
        let name = wanted.spec.name.as_deref();
        for edge in &self.slots[slot].edges {
            let entry = self.catalog.entry(edge.to);
            if matches!(entry.kind, Kind::Unread)
                && entry
                    .providers
                    .iter()
                    .any(|provider| name.is_none_or(|name| provider == name))
            {
                unread.push(edge.any);
            }
        }
        if !wanted.direct
            && context != SpecContext::Recipe
            && name.is_none_or(|name| self.slots_named(name).is_empty())
        {
            unread.push(self.reaches_unread(slot));
        }
        unread.retain(|lit| *lit != Lit::FALSE);
        if unread.is_empty() {
            return Lit::FALSE;
        }
        let free = self.sat.variable();
        self.sat.clause(unread.into_iter().chain([!free]));
        free
    }

    pub(super) fn ways(
        &mut self,
        slot: usize,
        wanted: &'a Dependency,
        context: SpecContext,
    ) -> Ways {
        let targets = match wanted.spec.name.as_ref().or(wanted.virtuals.first()) {
            Some(name) => self.slots_named(name),
            None => 1..self.slots.len(),
        };
        let mut ways = Ways::new();
        for target in targets {
            let mut located: Lits = Lits::new();
            for name in wanted
                .virtuals
                .iter()
                .filter(|name| *name != self.slots[target].name)
                .collect::<Vec<_>>()
            {
                let Some(provided) = self.slots_named(name).next() else {
                    located.push(Lit::FALSE);
                    continue;
                };
                located.push(self.leads_to(slot, provided, wanted, context));
                if self.slots[provided].is_virtual {
                    located.push(self.chosen(provided, target));
                }
            }
            if located.is_empty() {
                located.push(self.leads_to(slot, target, wanted, context));
            }
            ways.push((target, self.sat.and(located)));
        }
        ways.retain(|way| way.1 != Lit::FALSE);
        ways
    }

    fn leads_to(
        &mut self,
        slot: usize,
        target: usize,
        wanted: &Dependency,
        context: SpecContext,
    ) -> Lit {
        let direct = self.is_direct(slot, target, wanted.types);
        let indirect = match (context, wanted.direct) {
            (SpecContext::Recipe, _) | (SpecContext::Setting, true) => return direct,
            (SpecContext::Request, true) if !self.is_explaining() => return direct,
            (SpecContext::Request, true) => Lit::FALSE,
            (_, false) => self.reaches(slot, target),
        };
        let supposed = self.supposed(slot, target, wanted.direct);
        self.sat.or([direct, indirect, supposed])
    }

    pub(super) fn ruled_out_dependency(&mut self, slot: usize, name: &str, direct: bool) -> Lit {
        let package = self.slots[slot].name.into();
        self.ruled_out(|| {
            Fact::NotADependency {
                package,
                dependency: name.into(),
                direct,
            }
            .at(None)
        })
    }

    /// The slot depends on `target` with all of `types`, by name or through a virtual.
    pub(super) fn is_direct(
        &mut self,
        slot: usize,
        target: usize,
        types: hstore_spec::DepTypes,
    ) -> Lit {
        let id = self.slots[target].id;
        let mut found = Lits::new();
        for edge in self.slots[slot]
            .edges
            .iter()
            .filter(|edge| self.hidden != Some((slot, edge.to)))
        {
            let picked = if Some(edge.to) == id {
                [edge.pick(target), Lit::TRUE]
            } else if let [(provided, _)] = edge.picks[..]
                && self.slots[provided].is_virtual
            {
                [edge.any, self.chosen(provided, target)]
            } else {
                continue;
            };
            if picked[1] != Lit::FALSE {
                found.push(self.sat.and(edge.having(types).chain(picked)));
            }
        }
        self.sat.or(found)
    }

    /// The virtual in the slot `provided` is provided by the slot `target`.
    pub(super) fn chosen(&self, provided: usize, target: usize) -> Lit {
        let edge = self.slots[target]
            .id
            .and_then(|id: Id| self.edge(provided, id));
        edge.map_or(Lit::FALSE, |edge| edge.pick(target))
    }

    /// When all of `premises` hold, the slot meets `spec`.
    pub(super) fn impose(
        &mut self,
        premises: [Lit; 3],
        slot: usize,
        spec: &'a Spec,
        context: SpecContext,
    ) {
        if self.slots[slot].package.is_none() && !self.slots[slot].is_virtual {
            return;
        }
        for lit in self.meets(slot, spec, context) {
            self.sat.implies(&premises, lit);
        }
        if says_more_than_versions(spec) {
            let premise = self.sat.and(premises);
            self.note_setter(premise, slot, spec, context);
        }
    }

    /// Records that `premise` sets the values in `spec`, which makes them cost nothing.
    pub(super) fn note_setter(
        &mut self,
        premise: Lit,
        slot: usize,
        spec: &'a Spec,
        context: SpecContext,
    ) {
        if premise == Lit::FALSE || !says_more_than_versions(spec) {
            return;
        }
        if self.slots[slot].is_virtual {
            for (provider, chosen) in self.providers_named(slot, spec) {
                let premise = self.sat.and([premise, chosen]);
                self.note_setter(premise, provider, spec, context);
            }
        }
        let Some(package) = self.slots[slot].package else {
            return;
        };
        spec.variants
            .iter()
            .for_each(|variant| self.set_variant(premise, slot, package, variant));
        spec.flags
            .iter()
            .for_each(|flags| self.set_flags(premise, slot, flags));
        self.propagations
            .extend(Propagation::of(premise, slot, spec));
        for dependency in spec
            .deps
            .iter()
            .filter(|dependency| says_more_than_versions(&dependency.spec))
        {
            let applies = dependency.when.as_ref().map_or(premise, |when| {
                self.meets_if(premise, slot, when, SpecContext::Recipe)
            });
            for (target, located) in self.ways(slot, dependency, context) {
                let premise = self.sat.and([applies, located]);
                self.note_setter(premise, target, &dependency.spec, context);
            }
        }
    }
}

pub(super) fn says_more_than_versions(spec: &Spec) -> bool {
    let Spec {
        variants,
        flags,
        arch,
        hash,
        git_ref,
        deps,
        ..
    } = spec;
    !(variants.is_empty()
        && flags.is_empty()
        && deps.is_empty()
        && arch.is_none()
        && hash.is_none()
        && git_ref.is_none())
}
