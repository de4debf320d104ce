//! Variants: a literal for each value, and the definition that is in force.

use std::collections::BTreeMap;

use hstore_spec::{Name, Spec, Value, VariantSpec, Wanted, suggest};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Problem, criteria::Criterion};
use crate::{
    Fact, Reason, VariantRule,
    catalog::Package,
    sat::{Lit, Lits},
};

/// Variants that no recipe declares, and that any node has once a spec sets them.
const IMPLICIT: [&str; 2] = ["commit", "dev_path"];

type Names<'a> = SmallVec<[&'a str; 4]>;

/// The variants of one slot that any rule has named so far.
#[derive(Default)]
pub(super) struct Variants<'a> {
    positions: FxHashMap<&'a str, usize>,
    list: Vec<Variant<'a>>,
}

struct Variant<'a> {
    name: &'a str,
    exists: Lit,
    values: SmallVec<[Choice<'a>; 2]>,
    /// Each literal says that the variant has no value outside its list.
    limits: Vec<(&'a [Name], Lit)>,
    /// Each definition, with the literal that says it is in force.
    definitions: SmallVec<[(&'a VariantRule, Lit); 1]>,
}

struct Choice<'a> {
    name: &'a str,
    lit: Lit,
    /// When one of these holds, a spec asks for this value.
    setters: Lits,
}

/// `+x` and `x=True` name the same value.
fn canonical(name: &str) -> &str {
    ["true", "false"]
        .into_iter()
        .find(|word| name.eq_ignore_ascii_case(word))
        .unwrap_or(name)
}

fn word(on: bool) -> &'static str {
    if on { "true" } else { "false" }
}

fn wanted_names(wanted: &Wanted) -> Names<'_> {
    match wanted {
        &Wanted::Bool(on) => smallvec![word(on)],
        _ => wanted.names().iter().map(|name| canonical(name)).collect(),
    }
}

pub(super) fn value_names(value: &Value) -> Names<'_> {
    match value {
        &Value::Bool(on) => smallvec![word(on)],
        _ => value.names().iter().map(|name| canonical(name)).collect(),
    }
}

/// The values that a definition lists, in its order.
fn listed(rule: &VariantRule) -> Names<'_> {
    match rule.default {
        Value::Bool(on) => smallvec![word(on), word(!on)],
        _ => rule
            .values
            .iter()
            .map(|value| canonical(&value.value))
            .collect(),
    }
}

fn definitions<'a>(
    package: &'a Package,
    name: &str,
) -> impl DoubleEndedIterator<Item = &'a VariantRule> + Clone + use<'a> {
    let group = package
        .variants
        .binary_search_by(|group| group.name.as_str().cmp(name));
    group
        .map_or(&[][..], |group| &package.variants[group].rules)
        .iter()
        .map(|&rule| &package.rules.variants[rule])
}

/// Whether some definition of the variant could take the values that `wanted` names.
pub(super) fn could_have(
    package: &Package,
    VariantSpec { name, wanted, .. }: &VariantSpec,
) -> bool {
    definitions(package, name).any(|rule| is_valid(rule, &wanted_names(wanted)))
}

fn is_valid(rule: &VariantRule, names: &[&str]) -> bool {
    let known = [listed(rule), value_names(&rule.default)];
    rule.open
        || names
            .iter()
            .all(|name| known.iter().any(|known| known.contains(name)))
}

impl<'a> Problem<'a> {
    /// The position of a variant in its slot.
    fn variant(&mut self, slot: usize, package: &'a Package, name: &'a str) -> usize {
        if let Some(&position) = self.slots[slot].variants.positions.get(name) {
            return position;
        }
        let mut rules = definitions(package, name);
        let is_declared = rules.clone().next().is_some();
        let exists = if package.offers.is_empty() && rules.any(|rule| rule.when.is_empty()) {
            self.slots[slot].present
        } else {
            self.sat.variable()
        };
        if !is_declared && !IMPLICIT.contains(&name) {
            let guard = self.guard(|| {
                let nearest =
                    suggest::nearest(name, package.variants.iter().map(|group| &group.name))
                        .cloned();
                Fact::NoVariant {
                    package: package.name().clone(),
                    variant: name.into(),
                    nearest,
                }
                .at(package.rules.files.first().cloned())
            });
            self.sat.implies(&[guard, self.slots[slot].built], !exists);
        }
        self.sat.implies(&[exists], self.slots[slot].present);
        let variants = &mut self.slots[slot].variants;
        variants.positions.insert(name, variants.list.len());
        variants.list.push(Variant {
            name,
            exists,
            values: SmallVec::new(),
            limits: Vec::new(),
            definitions: SmallVec::new(),
        });
        variants.list.len() - 1
    }

    fn value(&mut self, slot: usize, variant: usize, name: &'a str) -> &mut Choice<'a> {
        let variant = &mut self.slots[slot].variants.list[variant];
        let position = variant
            .values
            .iter()
            .position(|value| value.name == name)
            .unwrap_or_else(|| {
                let lit = self.sat.variable();
                self.sat.implies(&[lit], variant.exists);
                variant.values.push(Choice {
                    name,
                    lit,
                    setters: Lits::new(),
                });
                variant.values.len() - 1
            });
        &mut variant.values[position]
    }

    /// Adds to `lits` what must hold for a present slot to meet `spec`.
    pub(super) fn has_variant(
        &mut self,
        slot: usize,
        package: &'a Package,
        spec: &'a VariantSpec,
        lits: &mut Lits,
    ) {
        if spec.name == "patches" {
            // A new build's patches are chosen after the solve.
            let patches = Spec {
                variants: vec![spec.clone()],
                ..Spec::default()
            };
            let patched = self.any_offer(slot, |offer| offer.matches(&patches));
            return lits.push(self.sat.or([patched, self.slots[slot].built]));
        }
        if spec.propagate && !could_have(package, spec) {
            return;
        }
        let position = self.variant(slot, package, &spec.name);
        let mut values: Lits = wanted_names(&spec.wanted)
            .into_iter()
            .map(|name| self.value(slot, position, name).lit)
            .collect();
        let variant = &mut self.slots[slot].variants.list[position];
        match &spec.wanted {
            Wanted::Any => values.push(variant.exists),
            Wanted::Exactly(names) => {
                let limit = self.sat.variable();
                variant.limits.push((names, limit));
                values.push(limit);
            }
            Wanted::Bool(_) | Wanted::AtLeast(_) => {}
        }
        if spec.propagate {
            let all = self.sat.and(values);
            lits.push(self.sat.or([!variant.exists, all]));
        } else {
            lits.extend(values);
        }
    }

    pub(super) fn set_variant(
        &mut self,
        setter: Lit,
        slot: usize,
        package: &'a Package,
        spec: &'a VariantSpec,
    ) {
        if spec.name == "patches" || spec.propagate && !could_have(package, spec) {
            return;
        }
        let variant = self.variant(slot, package, &spec.name);
        for name in wanted_names(&spec.wanted) {
            self.value(slot, variant, name).setters.push(setter);
        }
    }

    /// States which definition of each variant is in force: the last whose condition holds.
    pub(super) fn state_variants(&mut self, slot: usize, package: &'a Package) {
        for group in &package.variants {
            let variant = self.variant(slot, package, &group.name);
            let exists = self.slots[slot].variants.list[variant].exists;
            let mut defined = Lit::FALSE;
            for rule in definitions(package, &group.name).rev() {
                let applies = self.built_when(slot, &rule.when);
                let in_force = self.sat.and([applies, !defined]);
                defined = self.sat.or([defined, applies]);
                if in_force != Lit::FALSE {
                    self.sat.implies(&[in_force], exists);
                    self.state_values(slot, package, variant, rule, in_force);
                }
                if rule.when.is_empty() {
                    break;
                }
            }
            let guard = self.guard(|| only_when(package, &group.name));
            self.sat
                .implies(&[guard, self.slots[slot].built, exists], defined);
        }
    }

    fn state_values(
        &mut self,
        slot: usize,
        package: &'a Package,
        variant: usize,
        rule: &'a VariantRule,
        in_force: Lit,
    ) {
        self.slots[slot].variants.list[variant]
            .definitions
            .push((rule, in_force));
        for name in self.defaults(package, rule).into_iter().chain(listed(rule)) {
            self.value(slot, variant, name);
        }
        for value in rule.values.iter().filter(|value| !value.when.is_empty()) {
            let listings = rule
                .values
                .iter()
                .filter(|other| other.value == value.value);
            let allowed: Lits = listings
                .map(|listing| self.built_when(slot, &listing.when))
                .collect();
            let guard = self.guard(|| {
                let (variant, when) = (rule.name.clone(), value.when.clone());
                Fact::ValueOnlyWhen {
                    package: package.name().clone(),
                    variant,
                    value: value.value.clone(),
                    when,
                }
                .at(package.rules.place(rule.origin))
            });
            let chosen = self.value(slot, variant, canonical(&value.value)).lit;
            self.sat
                .clause(allowed.into_iter().chain([!guard, !in_force, !chosen]));
        }
    }

    /// The values that cost nothing. A setting replaces the recipe's, and so does a request for
    /// some values of a multi-valued variant.
    pub(super) fn defaults(&self, package: &'a Package, rule: &'a VariantRule) -> Names<'a> {
        let (policy, is_multiple) = (self.catalog.policy, matches!(rule.default, Value::Many(_)));
        let requested = is_multiple
            .then(|| self.catalog.request.about(package.name()))
            .into_iter()
            .flatten();
        let settings = policy
            .packages
            .get(package.name())
            .into_iter()
            .chain([&policy.all]);
        let specs = requested.chain(settings.map(|setting| &setting.variants));
        let mut wishes = specs
            .filter_map(|spec| spec.variant(&rule.name))
            .map(wanted_names);
        let fits = |names: &Names| {
            (names.len() == 1 || is_multiple && !names.is_empty()) && is_valid(rule, names)
        };
        wishes
            .find(fits)
            .unwrap_or_else(|| value_names(&rule.default))
    }

    pub(super) fn close_variants(&mut self, slot: usize, package: &'a Package) {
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
                let excuses = variant
                    .values
                    .iter()
                    .filter(|_| weight == 0)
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
        let (name, place) = (|| package.name().clone(), || package.rules.place(rule.origin));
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

    /// The variants of a new build in the model.
    pub(super) fn decode_variants(&self, slot: usize) -> BTreeMap<Name, Value> {
        let decode = |variant: &Variant| {
            let chosen = variant
                .values
                .iter()
                .filter(|value| self.sat.value(value.lit));
            let mut names = chosen.map(|value| value.name);
            let Some((rule, _)) = variant
                .definitions
                .iter()
                .find(|(_, in_force)| self.sat.value(*in_force))
            else {
                return Some((variant.name.into(), Value::One(names.next()?.into())));
            };
            let spellings = || {
                rule.values
                    .iter()
                    .map(|value| &value.value)
                    .chain(rule.default.names())
            };
            let as_written = |name: &str| {
                spellings()
                    .find(|written| canonical(written) == name)
                    .cloned()
                    .unwrap_or_else(|| name.into())
            };
            let value = match rule.default {
                Value::Bool(_) => Value::Bool(names.next()? == word(true)),
                Value::One(_) => Value::One(as_written(names.next()?)),
                Value::Many(_) => {
                    let mut names: Vec<Name> = names.map(as_written).collect();
                    names.sort_unstable();
                    Value::Many(names)
                }
            };
            Some((rule.name.clone(), value))
        };
        self.slots[slot]
            .variants
            .list
            .iter()
            .filter_map(decode)
            .collect()
    }
}

fn only_when(package: &Package, variant: &Name) -> Reason {
    let rules = definitions(package, variant);
    let place = rules
        .clone()
        .next()
        .and_then(|rule| package.rules.place(rule.origin));
    let when = rules.map(|rule| rule.when.clone()).collect();
    Fact::VariantOnlyWhen {
        package: package.name().clone(),
        variant: variant.clone(),
        when,
    }
    .at(place)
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
