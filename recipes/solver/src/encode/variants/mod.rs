//! Variants: a literal for each value, and the definition that is in force.

mod close;

use std::collections::BTreeMap;

use hstore_spec::{Name, Spec, Value, VariantSpec, Wanted, suggest};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Problem;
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
        let mut preferences = specs
            .filter_map(|spec| spec.variant(&rule.name))
            .map(wanted_names);
        let fits = |names: &Names| {
            (names.len() == 1 || is_multiple && !names.is_empty()) && is_valid(rule, names)
        };
        preferences
            .find(fits)
            .unwrap_or_else(|| value_names(&rule.default))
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
