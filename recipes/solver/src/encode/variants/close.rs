//! What can be said of a variant only once all of its values, and all that sets them, are known.

use hstore_spec::{Name, Value};

use super::{IMPLICIT, Names, Variant, canonical, listed, value_names};
use crate::{
    Fact, Reason, VariantRule,
    catalog::Package,
    encode::{Problem, criteria::Criterion},
    sat::{Lit, Lits},
};

impl<'a> Problem<'a> {
    pub(in crate::encode) fn close_variants(&mut self, slot: usize, package: &'a Package) {
        let variants = std::mem::take(&mut self.slots[slot].variants);
        for variant in &variants.list {
            for &(names, limit) in &variant.limits {
                let others = variant
                    .values
                    .iter()
                    .filter(|value| names.iter().all(|name| canonical(name) != value.name));
                self.sat.define_or(!limit, others.map(|value| value.lit));
            }
            for &(rule, in_force) in &variant.definitions {
                self.close_definition(slot, package, variant, rule, in_force);
            }
            if variant.definitions.is_empty() && IMPLICIT.contains(&variant.name) {
                self.close_implicit(slot, variant);
            }
            if !package.offers.is_empty() {
                self.close_existing(slot, variant);
            }
        }
        self.slots[slot].variants = variants;
    }

    fn close_implicit(&mut self, slot: usize, variant: &Variant) {
        let built = self.slots[slot].built;
        for value in &variant.values {
            self.sat
                .clause(value.setters.iter().copied().chain([!built, !value.lit]));
        }
        self.sat.at_most_one(
            built,
            &variant
                .values
                .iter()
                .map(|value| value.lit)
                .collect::<Lits>(),
        );
    }

    /// An existing node has the values that it has.
    fn close_existing(&mut self, slot: usize, variant: &Variant) {
        let offers = self.slots[slot]
            .package
            .map_or(&[][..], |package| &package.offers);
        let held: Vec<Option<Names>> = offers
            .iter()
            .map(|offer| offer.node().variants.get(variant.name).map(value_names))
            .collect();
        self.define_for_offers(slot, variant.exists, |offer| held[offer].is_some());
        for value in &variant.values {
            self.define_for_offers(slot, value.lit, |offer| {
                held[offer]
                    .as_ref()
                    .is_some_and(|names| names.contains(&value.name))
            });
        }
        for &(names, limit) in &variant.limits {
            let within = |held: &Names| {
                held.iter()
                    .all(|held| names.iter().any(|name| canonical(name) == *held))
            };
            self.define_for_offers(slot, limit, |offer| held[offer].as_ref().is_none_or(within));
        }
    }

    fn close_definition(
        &mut self,
        slot: usize,
        package: &'a Package,
        variant: &Variant<'a>,
        rule: &'a VariantRule,
        in_force: Lit,
    ) {
        let defaults = self.defaults(package, rule);
        let mut order = defaults.clone();
        order.extend(
            listed(rule)
                .into_iter()
                .chain(value_names(&rule.default))
                .filter(|name| !defaults.contains(name)),
        );
        let is_multiple = matches!(rule.default, Value::Many(_));
        self.limit_number(package, variant, rule, in_force);

        // A value implies its variant, so the variant's presence need not be tested again.
        let gate = if in_force == variant.exists {
            Lit::TRUE
        } else {
            in_force
        };
        for value in &variant.values {
            let place = order.iter().position(|name| *name == value.name);
            let is_accepted = || {
                rule.open
                    && !value.setters.is_empty()
                    && self
                        .catalog
                        .provider
                        .accepts(&package.rules, &rule.name, value.name)
            };
            if place.is_none() && !is_accepted() {
                let guard = self.guard(|| valid_values(package, rule));
                self.sat.implies(&[guard, in_force], !value.lit);
                continue;
            }
            let (lit, weight) = if !defaults.contains(&value.name) {
                let is_set = self.sat.or(value.setters.iter().copied());
                (
                    self.sat.and([gate, value.lit, !is_set]),
                    place.unwrap_or(order.len()) + 1,
                )
            } else if is_multiple {
                (self.sat.and([in_force, !value.lit]), 0)
            } else {
                continue;
            };
            self.charge_node(
                slot,
                [Criterion::RootVariants, Criterion::Variants],
                lit,
                weight,
            );
            if weight == 0 || !is_multiple {
                self.charge_node(
                    slot,
                    [Criterion::RootDroppedDefaults, Criterion::DroppedDefaults],
                    lit,
                    1,
                );
            }
            if rule.sticky {
                let guard = self.guard(|| {
                    Fact::Sticky {
                        package: package.name().clone(),
                        variant: rule.name.clone(),
                    }
                    .at(package.rules.place(rule.origin))
                });
                // A default value may be dropped if a spec sets any value of the variant.
                let values = if weight == 0 {
                    &variant.values[..]
                } else {
                    &[]
                };
                let excuses = values
                    .iter()
                    .flat_map(|value| value.setters.iter().copied());
                self.sat.clause(excuses.chain([!guard, !lit]));
            }
        }
    }

    /// At least one value, and no more than the definition allows.
    fn limit_number(
        &mut self,
        package: &'a Package,
        variant: &Variant<'a>,
        rule: &'a VariantRule,
        in_force: Lit,
    ) {
        let lits: Lits = variant.values.iter().map(|value| value.lit).collect();
        if rule.default != Value::Many(Vec::new()) {
            self.sat.clause(lits.iter().copied().chain([!in_force]));
        }
        let (name, place) = (
            || package.name().clone(),
            || package.rules.place(rule.origin),
        );
        let (guard, rivals) = match rule.default {
            Value::Bool(_) => {
                let switches = variant
                    .values
                    .iter()
                    .filter(|value| listed(rule).contains(&value.name));
                (Lit::TRUE, switches.map(|value| value.lit).collect())
            }
            Value::One(_) => (
                self.guard(|| {
                    Fact::OneValue {
                        package: name(),
                        variant: rule.name.clone(),
                    }
                    .at(place())
                }),
                lits,
            ),
            Value::Many(_) if rule.disjoint_sets.is_empty() => return,
            Value::Many(_) => {
                let members = |set: &Vec<Name>| -> Lits {
                    variant
                        .values
                        .iter()
                        .filter(|value| set.iter().any(|name| canonical(name) == value.name))
                        .map(|value| value.lit)
                        .collect()
                };
                let sets = rule
                    .disjoint_sets
                    .iter()
                    .map(|set| self.sat.or(members(set)))
                    .collect();
                let fact = || Fact::DisjointValues {
                    package: name(),
                    variant: rule.name.clone(),
                    sets: rule.disjoint_sets.clone(),
                };
                (self.guard(|| fact().at(place())), sets)
            }
        };
        let premise = self.sat.and([
            guard,
            if in_force == variant.exists {
                Lit::TRUE
            } else {
                in_force
            },
        ]);
        self.sat.at_most_one(premise, &rivals);
    }
}

fn valid_values(package: &Package, rule: &VariantRule) -> Reason {
    let values = if rule.open {
        Vec::new()
    } else {
        listed(rule).into_iter().map(Name::from).collect()
    };
    let fact = Fact::Values {
        package: package.name().clone(),
        variant: rule.name.clone(),
        values,
        when: rule.when.clone(),
    };
    fact.at(package.rules.place(rule.origin))
}
