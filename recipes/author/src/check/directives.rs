//! Variants, dependencies, and the conditions of all directives.

use std::collections::{BTreeMap, BTreeSet};

use hstore_solver::{DependencyRule, VariantRule};
use hstore_spec::{DepTypes, FLAG_NAMES, LANGUAGES, Name, Spec, Value};

use super::specs::{IMPLICIT_VARIANTS, admits_a_version};
use super::{Checker, did_you_mean, own};

impl Checker<'_> {
    pub(super) fn check_directives(&self) {
        let rules = &self.recipe.rules;
        let mut conditions: Vec<(Option<u32>, &Spec)> = Vec::new();
        for rule in &rules.variants {
            own(rule.origin).inspect(|&line| self.check_declaration(line, rule));
        }
        for rule in rules.dependencies.iter().filter(|rule| !rule.assumed) {
            conditions.push((own(rule.origin), &rule.when));
            own(rule.origin).inspect(|&line| self.check_dependency(line, rule));
        }
        let variants = rules
            .variants
            .iter()
            .map(|rule| (own(rule.origin), &rule.when));
        let provides = rules
            .provides
            .iter()
            .map(|rule| (own(rule.origin), &rule.when));
        for (line, when) in variants.chain(provides) {
            // These hold for externals too, which may be of any version.
            match line {
                Some(line) if self.recipe.detectable => self.check_spec(line, when),
                _ => conditions.push((line, when)),
            }
        }
        conditions.extend(
            self.recipe
                .patches
                .iter()
                .map(|patch| (self.line_of(patch), &patch.when)),
        );

        // A loop may cover versions that are gone, so a line is wrong only if it never applies.
        let mut unmet: BTreeMap<u32, Option<&Spec>> = BTreeMap::new();
        for (line, when) in conditions
            .into_iter()
            .filter_map(|(line, when)| Some((line?, when)))
        {
            self.check_spec(line, when);
            let slot = unmet.entry(line).or_insert(Some(when));
            slot.take_if(|_| admits_a_version(when, rules));
        }
        for (line, when) in unmet
            .into_iter()
            .filter_map(|(line, when)| Some((line, when?)))
        {
            let message = format!(
                "this never applies: no version of {} is `@{}`",
                rules.name, when.versions
            );
            self.report(line, message, None);
        }

        // A conflict may well bar versions that the recipe does not offer, since an external can have them.
        for rule in &rules.conflicts {
            let Some(line) = own(rule.origin) else {
                continue;
            };
            self.check_spec(line, &rule.spec);
            self.check_spec(line, &rule.when);
        }
        for rule in &rules.requirements {
            let Some(line) = own(rule.origin) else {
                continue;
            };
            let specs = rule
                .requirement
                .alternatives
                .iter()
                .chain([&rule.requirement.when]);
            specs.for_each(|spec| self.check_spec(line, spec));
        }
    }

    fn check_declaration(&self, line: u32, rule: &VariantRule) {
        let name = rule.name.as_str();
        let reserved = [
            &IMPLICIT_VARIANTS[..],
            &FLAG_NAMES,
            &["arch", "namespace", "os", "platform", "target"],
        ];
        if reserved.concat().contains(&name) {
            self.report(
                line,
                format!("`{name}` has a meaning in every spec, and cannot name a variant"),
                None,
            );
        } else if !pattern!(r"^\w[\w.-]*$").is_match(name) {
            self.report(
                line,
                format!("no spec can spell the variant `{name}`"),
                None,
            );
        }
        let values = || rule.values.iter().map(|listed| &listed.value);
        for default in rule
            .default
            .names()
            .iter()
            .filter(|_| !rule.open && !matches!(rule.default, Value::Bool(_)))
        {
            if !values().any(|value| value == default) {
                let message =
                    format!("the default of `{name}`, `{default}`, is not among its values");
                self.report(line, message, did_you_mean(default, values()));
            }
        }
    }

    fn check_dependency(&self, line: u32, rule: &DependencyRule) {
        self.check_spec(line, &rule.spec);
        let Some(name) = &rule.spec.name else { return };
        if LANGUAGES.contains(&name.as_str())
            && !rule
                .types
                .intersects(DepTypes::BUILD | DepTypes::RUN | DepTypes::TEST)
        {
            self.report(
                line,
                format!("the build gets no compiler for `{name}` from this"),
                Some("write `type=\"build\"`".into()),
            );
        }
        // Nothing needs what only versions that are gone would have needed.
        if !admits_a_version(&rule.when, &self.recipe.rules) {
            return;
        }
        if let Some(theirs) = self
            .rules(name)
            .filter(|theirs| !admits_a_version(&rule.spec, theirs))
        {
            let hint = format!("`hstore recipe checksum {name} VERSION` adds one");
            self.report(
                line,
                format!("no version of {} is `@{}`", theirs.name, rule.spec.versions),
                Some(hint),
            );
        }
        let is_opposed = |other: &&DependencyRule| {
            let is_linked = other.types.intersects(DepTypes::RUNTIME)
                && rule.types.intersects(DepTypes::RUNTIME);
            own(other.origin).is_some_and(|theirs| theirs < line)
                && (is_linked || other.types.intersects(rule.types))
                && other.spec.name == rule.spec.name
                && rule.when.satisfies(&other.when)
                && !rule.spec.intersects(&other.spec)
        };
        if let Some(other) = self.recipe.rules.dependencies.iter().find(is_opposed) {
            let message = format!(
                "`{}` contradicts `{}` on line {}",
                rule.spec, other.spec, other.origin.line
            );
            self.report(line, message, None);
        }
        let is_always = |rule: &DependencyRule| {
            rule.when.is_empty() && rule.types.intersects(DepTypes::RUNTIME)
        };
        if is_always(rule) && self.reaches(name, &self.recipe.rules.name, &is_always, false) {
            self.report(
                line,
                format!(
                    "{name} always depends on {}, so this makes a cycle",
                    self.recipe.rules.name
                ),
                None,
            );
        }
    }

    /// Whether the dependencies that `follows` accepts lead from `start` to `goal`. With
    /// `through_virtuals`, a virtual leads to each provider, and a provider counts as its virtuals.
    pub(super) fn reaches(
        &self,
        start: &str,
        goal: &str,
        follows: &dyn Fn(&DependencyRule) -> bool,
        through_virtuals: bool,
    ) -> bool {
        let providers = |name: &str| {
            self.recipes
                .providers(name)
                .ok()
                .filter(|_| through_virtuals)
                .unwrap_or_default()
        };
        let goals = [vec![Name::from(goal)], providers(goal)].concat();
        let (mut queue, mut seen) = (
            std::collections::VecDeque::from([Name::from(start)]),
            BTreeSet::new(),
        );
        while let Some(name) = queue.pop_front() {
            let next = match self.rules(&name) {
                Some(rules) => Vec::from_iter(
                    rules
                        .dependencies
                        .iter()
                        .filter(|rule| follows(rule))
                        .filter_map(|rule| rule.spec.name.clone()),
                ),
                None => providers(&name),
            };
            if next.iter().any(|name| goals.contains(name)) {
                return true;
            }
            queue.extend(next.into_iter().filter(|name| seen.insert(name.clone())));
        }
        false
    }
}
