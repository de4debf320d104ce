//! Conflicts, requirements and preferences, from recipes and from settings.

use hstore_spec::{Dependency, LANGUAGES, Spec};

use super::{
    Problem, SpecContext, compilers::is_wanted, criteria::Criterion, variants::could_have,
};
use crate::{
    ConflictRule, Fact, PackagePolicy, Requirement, Sourced,
    catalog::{Package, Supply, link_matches},
    sat::{Lit, Lits},
};

/// How a setting's alternatives bind.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strength {
    Require,
    Prefer,
    Hold,
    Forbid,
}

type List = fn(&PackagePolicy) -> &Vec<Sourced<Requirement>>;

const LISTS: [(Strength, List); 4] = [
    (Strength::Require, |setting| &setting.require),
    (Strength::Prefer, |setting| &setting.prefer),
    (Strength::Hold, |setting| &setting.held),
    (Strength::Forbid, |setting| &setting.conflict),
];

impl<'a> Problem<'a> {
    /// A recipe's constraints are about building it, so they do not bind what exists already.
    pub(super) fn state_recipe_constraints(&mut self, slot: usize, package: &'a Package) {
        for rule in &package.rules.conflicts {
            self.state_conflict(slot, package, rule);
        }
        for rule in &package.rules.requirements {
            let requirement = &rule.requirement;
            let applies = self.built_when(slot, &requirement.when);
            if applies == Lit::FALSE {
                continue;
            }
            let guard = self.guard(|| {
                let fact = Fact::Requires {
                    package: package.name().clone(),
                    requirement: requirement.clone(),
                    is_setting: false,
                };
                fact.at(package.rules.place(rule.origin))
            });
            if let [only] = requirement.alternatives.as_slice()
                && only.name.is_none()
            {
                self.impose([applies, guard, Lit::TRUE], slot, only, SpecContext::Recipe);
                continue;
            }
            let mut met = Lits::new();
            for alternative in &requirement.alternatives {
                let lits = self.condition(slot, alternative);
                let lit = self.sat.and(lits.into_iter().chain([applies]));
                if alternative
                    .name
                    .as_ref()
                    .is_none_or(|name| name == package.name())
                {
                    self.note_setter(lit, slot, alternative, SpecContext::Recipe);
                }
                met.push(lit);
            }
            self.bind(
                Strength::Require,
                [applies, guard],
                &met,
                requirement.exactly_one,
            );
        }
    }

    fn state_conflict(&mut self, slot: usize, package: &'a Package, rule: &'a ConflictRule) {
        let ConflictRule {
            spec,
            when,
            message,
            origin,
        } = rule;
        let mut premises = self.condition(slot, spec);
        if premises.contains(&Lit::FALSE) {
            return;
        }
        premises.extend(self.condition(slot, when));
        premises.push(self.guard(|| {
            let (spec, when, message) = (spec.clone(), when.clone(), message.clone());
            Fact::Conflicts {
                package: package.name().clone(),
                spec,
                when,
                message,
            }
            .at(package.rules.place(*origin))
        }));
        self.sat.implies(&premises, !self.slots[slot].built);
    }

    /// States what follows from alternatives that are `met`, and charges for each that is passed over.
    fn bind(
        &mut self,
        strength: Strength,
        [applies, guard]: [Lit; 2],
        met: &[Lit],
        exactly_one: bool,
    ) {
        match strength {
            Strength::Forbid => {
                return met
                    .iter()
                    .for_each(|&lit| self.sat.implies(&[applies, guard], !lit));
            }
            Strength::Require => self
                .sat
                .clause(met.iter().copied().chain([!applies, !guard])),
            Strength::Hold => {
                let kept = self.sat.or(met.iter().copied());
                if kept != Lit::FALSE {
                    let lost = self.sat.and([applies, !kept]);
                    self.charge(Criterion::Alternatives, lost, 1);
                }
                return;
            }
            Strength::Prefer => {}
        }
        if exactly_one && strength == Strength::Require {
            let premise = self.sat.and([applies, guard]);
            self.sat.at_most_one(premise, met);
        }
        let mut passed_over = applies;
        for &lit in &met[..met
            .len()
            .saturating_sub(usize::from(strength == Strength::Require))]
        {
            passed_over = self.sat.and([passed_over, !lit]);
            self.charge(Criterion::Alternatives, passed_over, 1);
        }
    }

    fn setting_guard(
        &mut self,
        strength: Strength,
        name: &str,
        setting: &Sourced<Requirement>,
    ) -> Lit {
        if matches!(strength, Strength::Prefer | Strength::Hold) {
            return Lit::TRUE;
        }
        self.guard(|| {
            let (package, requirement) = (name.into(), setting.value.clone());
            let fact = match strength {
                Strength::Forbid => Fact::Forbids {
                    package,
                    requirement,
                },
                _ => Fact::Requires {
                    package,
                    requirement,
                    is_setting: true,
                },
            };
            fact.at(Some(setting.source.clone()))
        })
    }

    pub(super) fn state_settings(&mut self, slot: usize) {
        let (policy, name) = (self.catalog.policy, self.slots[slot].name);
        let is_package = self.slots[slot].package.is_some();
        if !is_package && !self.slots[slot].is_virtual {
            return;
        }
        for (strength, list) in LISTS {
            match policy.own(name, list) {
                Some(own) => own
                    .iter()
                    .for_each(|setting| self.state_setting(slot, strength, setting, false)),
                None if is_package => list(&policy.all)
                    .iter()
                    .for_each(|setting| self.state_setting(slot, strength, setting, true)),
                None => {}
            }
        }
        for language in LANGUAGES
            .into_iter()
            .filter(|language| policy.packages.contains_key(*language))
        {
            self.state_language_settings(slot, language);
        }
    }

    /// A setting for all packages leaves out externals, and alternatives that name a variant which
    /// the package lacks.
    fn state_setting(
        &mut self,
        slot: usize,
        strength: Strength,
        setting: &'a Sourced<Requirement>,
        is_for_all: bool,
    ) {
        let Requirement {
            alternatives,
            exactly_one,
            when,
            ..
        } = &setting.value;
        let package = if is_for_all {
            self.slots[slot].package
        } else {
            None
        };
        let makes_sense = |spec: &&Spec| {
            package.is_none_or(|package| {
                spec.variants
                    .iter()
                    .all(|variant| variant.propagate || could_have(package, variant))
            })
        };
        let alternatives: Vec<&'a Spec> = alternatives.iter().filter(makes_sense).collect();
        if alternatives.is_empty() {
            return;
        }
        let exempt = self.any_offer(slot, |offer| is_for_all && offer.supply == Supply::External);
        let concerned = self.sat.and([self.slots[slot].present, !exempt]);
        let applies = self.meets_if(concerned, slot, when, SpecContext::Request);
        let guard = self.setting_guard(strength, self.slots[slot].name, setting);
        let context = if strength == Strength::Forbid {
            SpecContext::Request
        } else {
            SpecContext::Setting
        };
        if let (Strength::Require, [only]) = (strength, alternatives.as_slice()) {
            return self.impose([applies, guard, Lit::TRUE], slot, only, context);
        }
        let mut met = Lits::new();
        for alternative in alternatives {
            let lit = self.meets_if(applies, slot, alternative, context);
            if strength != Strength::Forbid {
                self.note_setter(lit, slot, alternative, context);
            }
            met.push(lit);
        }
        self.bind(strength, [applies, guard], &met, *exactly_one);
    }

    /// A setting for a language is about the compiler that each node has for it.
    fn state_language_settings(&mut self, slot: usize, name: &str) {
        let catalog = self.catalog;
        let edge = catalog
            .find(name)
            .and_then(|language| self.edge(slot, language));
        let choices = edge.map(|edge| edge.compilers.clone()).unwrap_or_default();
        let compiled_with = |problem: &mut Self, spec: &Spec| {
            let wanted = Dependency {
                spec: spec.clone(),
                virtuals: vec![name.into()],
                ..Default::default()
            };
            let reused = problem.any_offer(slot, |offer| {
                offer
                    .build
                    .deps
                    .iter()
                    .any(|link| link_matches(catalog, link, &wanted))
            });
            let fitting = choices
                .iter()
                .filter(|(compiler, _)| is_wanted(catalog, catalog.compiler(*compiler), spec));
            problem
                .sat
                .or(fitting.map(|choice| choice.1).chain([reused]))
        };
        for (strength, list) in LISTS {
            for setting in catalog.policy.own(name, list).unwrap_or_default() {
                let applies = compiled_with(self, &setting.value.when);
                let met: Lits = setting
                    .value
                    .alternatives
                    .iter()
                    .map(|alternative| compiled_with(self, alternative))
                    .collect();
                let guard = self.setting_guard(strength, name, setting);
                self.bind(strength, [applies, guard], &met, setting.value.exactly_one);
            }
        }
    }
}
