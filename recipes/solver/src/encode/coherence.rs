//! Keeping a graph to few compilers, among new builds and reused ones alike.

use std::{cmp::Reverse, collections::BTreeMap};

use hstore_spec::{DepTypes, LANGUAGES, Name, Version};

use super::{Problem, REQUEST, SpecContext, criteria::Criterion, virtuals::UNRANKED};
use crate::{
    Fact, Hierarchy,
    sat::{Lit, Lits},
};

/// A compiler by its name and version, which is all that a build's record tells of it.
type CompilerName<'a> = (&'a Name, &'a Version);

/// A language, and what compiles it.
type Choice<'a> = (&'a str, CompilerName<'a>);

/// A way in which a slot may be compiled.
#[derive(Clone, Copy)]
struct Usage<'a> {
    slot: usize,
    choice: Choice<'a>,
    is_reused: bool,
    holds: Lit,
}

impl<'a> Problem<'a> {
    pub(super) fn state_coherence(&mut self) {
        let usages = self.usages();
        if usages
            .iter()
            .all(|usage| usage.choice.1 == usages[0].choice.1)
        {
            return;
        }
        let usages = self.merged(usages);
        let of_roots = self.gather(&usages, |problem, usage| problem.slots[usage.slot].root);
        self.charge_reused_compilers(&usages, &of_roots);

        let policy = self.catalog.policy;
        if policy.one_compiler.is_none() && policy.hierarchy.is_none() {
            return;
        }
        let loaded = self.beneath(REQUEST, DepTypes::RUNTIME);
        self.forbid_mixing(&usages, &loaded);
        if let Some(hierarchy) = &policy.hierarchy {
            self.charge_unreachable(hierarchy, &usages, &loaded, &of_roots);
        }
    }

    fn usages(&self) -> Vec<Usage<'a>> {
        let (catalog, mut usages) = (self.catalog, Vec::new());
        for slot in REQUEST + 1..self.slots.len() {
            for edge in self.language_edges(slot) {
                usages.extend(edge.compilers.iter().map(|&(compiler, holds)| {
                    let node = catalog.compiler(compiler).node();
                    let language = catalog.entry(edge.to).name.as_str();
                    Usage {
                        slot,
                        choice: (language, (&node.name, &node.version)),
                        is_reused: false,
                        holds,
                    }
                }));
            }
            let package = self.slots[slot].package;
            let offers = package.into_iter().flat_map(|package| &package.offers);
            for (offer, &holds) in offers.zip(&self.slots[slot].offers) {
                for link in &offer.build.deps {
                    let languages = link.virtuals.iter().map(Name::as_str);
                    let languages = languages.filter(|name| LANGUAGES.contains(name));
                    usages.extend(languages.map(|language| Usage {
                        slot,
                        choice: (language, (&link.name, &link.version)),
                        is_reused: true,
                        holds,
                    }));
                }
            }
        }
        usages
    }

    /// One usage for all the existing builds of a slot that were compiled alike.
    fn merged(&mut self, mut usages: Vec<Usage<'a>>) -> Vec<Usage<'a>> {
        let key = |usage: &Usage<'a>| (usage.slot, usage.is_reused, usage.choice);
        usages.sort_by_key(key);
        let merge = |alike: &[Usage<'a>]| Usage {
            holds: self.sat.or(alike.iter().map(|usage| usage.holds)),
            ..alike[0]
        };
        usages
            .chunk_by(|a, b| key(a) == key(b))
            .map(merge)
            .collect()
    }

    /// For each choice: some slot of which `counts` holds makes it.
    fn gather(
        &mut self,
        usages: &[Usage<'a>],
        counts: impl Fn(&Self, &Usage<'a>) -> Lit,
    ) -> BTreeMap<Choice<'a>, Lit> {
        let mut ways: BTreeMap<Choice<'a>, Lits> = BTreeMap::new();
        for usage in usages {
            let lit = self.sat.and([counts(self, usage), usage.holds]);
            ways.entry(usage.choice).or_default().push(lit);
        }
        let any = |(choice, lits)| (choice, self.sat.or(lits));
        ways.into_iter().map(any).collect()
    }

    /// One of the `choices` that `select` picks is made.
    fn any_choice(
        &mut self,
        choices: &BTreeMap<Choice<'a>, Lit>,
        select: impl Fn(&Choice<'a>) -> bool,
    ) -> Lit {
        let selected = choices.iter().filter(|(choice, _)| select(choice));
        self.sat.or(selected.map(|(_, &lit)| lit))
    }

    fn charge_reused_compilers(
        &mut self,
        usages: &[Usage<'a>],
        of_roots: &BTreeMap<Choice<'a>, Lit>,
    ) {
        let reused = self.gather(usages, |_, usage| usage.is_reused.into());
        let mut compilers: Vec<CompilerName<'a>> = reused.keys().map(|choice| choice.1).collect();
        compilers.sort_by_key(|&(name, version)| {
            let rank = self.catalog.policy.provider_rank(LANGUAGES[0], name);
            (rank.unwrap_or(UNRANKED), name, Reverse(version))
        });
        compilers.dedup();
        for (rank, compiler) in compilers.into_iter().enumerate() {
            let is_used = self.any_choice(&reused, |choice| choice.1 == compiler);
            let is_shared = self.any_choice(of_roots, |choice| choice.1 == compiler);
            let is_foreign = self.sat.and([is_used, !is_shared]);
            self.charge(Criterion::ForeignCompilers, is_foreign, 1);
            self.charge(Criterion::ReusedCompilers, is_used, rank);
        }
        for usage in usages.iter().filter(|usage| usage.is_reused) {
            let is_unlike = self.sat.and([usage.holds, !of_roots[&usage.choice]]);
            let has_rival = self.any_choice(of_roots, |choice| choice.0 == usage.choice.0);
            let is_unlike = self.sat.and([is_unlike, has_rival]);
            self.charge(Criterion::UnlikeRoots, is_unlike, 1);
        }
    }

    /// All that is `loaded` with the roots has one compiler for each language.
    fn forbid_mixing(&mut self, usages: &[Usage<'a>], loaded: &[Lit]) {
        let Some(setting) = &self.catalog.policy.one_compiler else {
            return;
        };
        let made = self.gather(usages, |problem, usage| {
            let slot = &problem.slots[usage.slot];
            let is_compiler = slot
                .package
                .is_some_and(|package| package.rules.is_compiler());
            if is_compiler || setting.value.contains(slot.name) {
                Lit::FALSE
            } else {
                loaded[usage.slot]
            }
        });
        let guard = self.guard(|| Fact::OneCompiler.at(Some(setting.source.clone())));
        for language in LANGUAGES {
            let rivals = made.iter().filter(|(choice, _)| choice.0 == language);
            let rivals: Lits = rivals.map(|(_, &lit)| lit).collect();
            self.sat.at_most_one(guard, &rivals);
        }
    }

    /// Charges for each node whose module would not appear beside those of the roots.
    fn charge_unreachable(
        &mut self,
        hierarchy: &'a Hierarchy,
        usages: &[Usage<'a>],
        loaded: &[Lit],
        of_roots: &BTreeMap<Choice<'a>, Lit>,
    ) {
        let in_level = self.in_levels(&hierarchy.levels);
        let mut strays = BTreeMap::new();
        for (&choice, &is_made) in of_roots {
            let (language, compiler) = choice;
            // A language that no root has should go to a compiler that they have for another.
            let is_decided = self.any_choice(of_roots, |other| other.0 == language);
            let is_shared = self.any_choice(of_roots, |other| other.1 == compiler);
            let could_be_shared = self.any_choice(of_roots, |other| {
                of_roots.contains_key(&(language, other.1))
            });
            let strays_alone = self.sat.and([!is_decided, !is_shared, could_be_shared]);
            let strays_from_roots = self.sat.and([is_decided, !is_made]);
            strays.insert(choice, self.sat.or([strays_alone, strays_from_roots]));

            if self.catalog.request.roots.len() > 1 {
                let earlier =
                    self.any_choice(of_roots, |other| other.0 == language && *other < choice);
                let roots_differ = self.sat.and([is_made, earlier]);
                self.charge(Criterion::Unreachable, roots_differ, 1);
            }
        }
        for usage in usages
            .iter()
            .filter(|usage| loaded[usage.slot] != Lit::FALSE)
        {
            let (slot, (name, version)) = (usage.slot, usage.choice.1);
            let is_core = hierarchy.core_compilers.iter().any(|spec| {
                spec.name.as_ref().is_none_or(|core| core == name)
                    && spec.versions.contains(version)
            });
            let mut lits: Lits = [usage.holds, loaded[slot], strays[&usage.choice]]
                .into_iter()
                .chain(is_core.then_some(in_level[slot]))
                .collect();
            for spec in &hierarchy.core_specs {
                if spec.name.as_deref() == Some(self.slots[slot].name) {
                    lits.push(!self.meets_if(Lit::TRUE, slot, spec, SpecContext::Recipe));
                }
            }
            let is_unreachable = self.sat.and(lits);
            let criterion = match usage.is_reused {
                true => Criterion::ReusedUnreachable,
                false => Criterion::Unreachable,
            };
            self.charge(criterion, is_unreachable, 1);
        }
    }

    /// For each slot: it makes one of `levels`, or links or runs what does.
    fn in_levels(&mut self, levels: &[Name]) -> Vec<Lit> {
        let mut makes = vec![Lit::FALSE; self.slots.len()];
        for level in levels {
            for slot in self.slots_named(level) {
                let makers = if self.slots[slot].is_virtual {
                    self.providers_named(slot, &hstore_spec::Spec::default())
                } else {
                    vec![(slot, self.slots[slot].present)]
                };
                for (maker, lit) in makers {
                    makes[maker] = self.sat.or([makes[maker], lit]);
                }
            }
        }
        let above = self.above(&makes, DepTypes::RUNTIME, false);
        let either = |(makes, above)| self.sat.or([makes, above]);
        makes.into_iter().zip(above).map(either).collect()
    }
}
