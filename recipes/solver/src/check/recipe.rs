//! Whether a new build obeys its recipe.

use std::mem::discriminant;

use hstore_spec::{DepTypes, Dependency, Edge, Name, Spec, Value, Wanted};

use super::{Checker, Verdict, ensure, is_language, matching::MatchMode};
use crate::{DependencyRule, Lookup, Rules, VariantRule};

impl Checker<'_> {
    pub(super) fn new_build(&self, at: usize, rules: &Rules) -> Verdict {
        self.version(at, rules)?;
        self.variants(at, rules)?;
        for rule in rules
            .dependencies
            .iter()
            .filter(|rule| self.condition(at, &rule.when, MatchMode::TRIGGER))
        {
            ensure!(
                self.is_supplied(at, rule),
                "it lacks its dependency `{}`",
                rule.spec
            );
        }
        self.graph[at]
            .deps
            .iter()
            .try_for_each(|edge| self.edge(at, rules, edge))?;
        for rule in &rules.conflicts {
            let fires = [&rule.when, &rule.spec]
                .into_iter()
                .all(|spec| self.condition(at, spec, MatchMode::TRIGGER));
            ensure!(
                !fires,
                "it conflicts with `{}` when `{}`",
                rule.spec,
                rule.when
            );
        }
        let requirements = rules.requirements.iter().map(|rule| &rule.requirement);
        for requirement in requirements
            .filter(|requirement| self.condition(at, &requirement.when, MatchMode::TRIGGER))
        {
            let met = |test| {
                requirement
                    .alternatives
                    .iter()
                    .filter(|spec| self.condition(at, spec, test))
                    .count()
            };
            let is_met = met(MatchMode::DEMAND) > 0
                && (!requirement.exactly_one || met(MatchMode::TRIGGER) < 2);
            ensure!(
                is_met,
                "it does not meet its requirement {:?}",
                requirement.alternatives
            );
        }
        Ok(())
    }

    fn version(&self, at: usize, rules: &Rules) -> Verdict {
        let node = &self.graph[at].node;
        let setting = self
            .policy
            .packages
            .get(&node.name)
            .and_then(|own| own.buildable.as_ref());
        ensure!(
            setting.is_none_or(|buildable| buildable.value),
            "it may not be built"
        );
        if node.git_ref.is_some() || self.policy.own_source.contains(&node.name) {
            return Ok(());
        }
        let declared = rules
            .versions
            .iter()
            .find(|rule| rule.version == node.version);
        ensure!(declared.is_some(), "its version is not declared");
        ensure!(
            self.policy.allow_deprecated || declared.is_some_and(|rule| !rule.deprecated),
            "it is deprecated"
        );
        ensure!(
            self.provider.can_fetch(rules, &node.version),
            "its source cannot be had"
        );
        Ok(())
    }

    fn variants(&self, at: usize, rules: &Rules) -> Verdict {
        let node = &self.graph[at].node;
        let declared = rules.variants.iter().map(|rule| &rule.name);
        for name in declared.chain(node.variants.keys()) {
            let mut definitions = rules
                .variants
                .iter()
                .rev()
                .filter(|rule| rule.name == *name);
            let in_force =
                definitions.find(|rule| self.condition(at, &rule.when, MatchMode::DEMAND));
            match (in_force, node.variants.get(name)) {
                (Some(rule), Some(value)) => self.value(at, rules, rule, value)?,
                (Some(_), None) => ensure!(false, "it lacks the variant {name}"),
                (None, value) => ensure!(
                    value.is_none() || name == "commit" || name == "dev_path",
                    "it has no variant {name}"
                ),
            }
        }
        Ok(())
    }

    fn value(&self, at: usize, rules: &Rules, rule: &VariantRule, value: &Value) -> Verdict {
        let name = &rule.name;
        ensure!(
            discriminant(value) == discriminant(&rule.default),
            "{name} has the wrong kind of value"
        );
        ensure!(
            *value != Value::Many(Vec::new()) || *value == rule.default,
            "{name} has no value"
        );
        for word in value.names() {
            let mut listings = rule
                .values
                .iter()
                .filter(|listed| listed.value == *word)
                .peekable();
            let is_valid = match listings.peek() {
                Some(_) => {
                    listings.any(|listed| self.condition(at, &listed.when, MatchMode::DEMAND))
                }
                None => {
                    rule.default.names().contains(word)
                        || rule.open && self.provider.accepts(rules, name, word)
                }
            };
            ensure!(is_valid, "{name} cannot be {word}");
        }
        let touched = rule
            .disjoint_sets
            .iter()
            .filter(|set| value.names().iter().any(|word| set.contains(word)));
        ensure!(
            touched.count() < 2,
            "{name} mixes values that exclude each other"
        );
        ensure!(
            !rule.sticky || *value == rule.default || self.is_set(at, rules, name),
            "nothing sets the sticky {name}"
        );
        Ok(())
    }

    /// Whether the request, a setting, a dependent or the package's own requirements name the variant.
    fn is_set(&self, at: usize, rules: &Rules, variant: &str) -> bool {
        let names_it = |spec: &Spec| {
            spec.parts().iter().any(|part| {
                part.variant(variant)
                    .is_some_and(|wanted| *wanted != Wanted::Any)
            })
        };
        let settings = self.policy.packages.values().chain([&self.policy.all]);
        let by_dependent = |dependent: usize| {
            let node = &self.graph[dependent].node;
            let Lookup::Found(theirs) = self.provider.rules(&node.name, Some(&node.namespace))
            else {
                return false;
            };
            let active = theirs
                .dependencies
                .iter()
                .filter(|rule| self.condition(dependent, &rule.when, MatchMode::DEMAND));
            let required = theirs
                .requirements
                .iter()
                .flat_map(|rule| &rule.requirement.alternatives);
            active.map(|rule| &rule.spec).chain(required).any(names_it)
        };
        self.request.iter().any(names_it)
            || settings.into_iter().any(|own| {
                names_it(&own.variants)
                    || own
                        .wishes()
                        .any(|setting| setting.value.alternatives.iter().any(names_it))
            })
            || rules
                .requirements
                .iter()
                .any(|rule| rule.requirement.alternatives.iter().any(names_it))
            || (0..self.graph.nodes.len())
                .filter(|&other| self.graph[other].deps.iter().any(|edge| edge.node == at))
                .any(by_dependent)
    }

    fn is_supplied(&self, at: usize, rule: &DependencyRule) -> bool {
        let name = rule.spec.name.as_deref().unwrap_or_default();
        let types = match without_tests(rule.types) {
            types if is_language(name) && types != DepTypes::NONE => DepTypes::BUILD,
            types => types,
        };
        let wanted = Dependency {
            spec: rule.spec.clone(),
            types,
            ..Dependency::default()
        };
        let has_compiler = || {
            let exists = |package: &Name| {
                let by_build = self
                    .provider
                    .builds(package)
                    .iter()
                    .any(|offer| offer.build.node.provides.contains_key(name));
                by_build
                    || self
                        .provider
                        .externals(package)
                        .iter()
                        .any(|offer| offer.external.compilers.contains_key(name))
            };
            self.provider.providers(name).iter().any(exists)
        };
        matches!(name, "compiler-wrapper" | "gcc-runtime")
            || types == DepTypes::NONE
            || self.graph[at]
                .deps
                .iter()
                .any(|edge| self.edge_fits(edge, &wanted, MatchMode::DEMAND))
            || rule.assumed && !has_compiler()
    }

    /// An edge is called for by some directive, with each of its types and virtuals.
    fn edge(&self, at: usize, rules: &Rules, edge: &Edge) -> Verdict {
        let target = &self.graph[edge.node];
        let name = &target.node.name;
        let active = |wanted: &Name| {
            let rules = rules
                .dependencies
                .iter()
                .filter(|rule| match rule.spec.name.as_deref() {
                    Some("gcc-runtime") => wanted == "cxx",
                    name => name == Some(wanted),
                });
            let rules = rules.filter(|rule| self.condition(at, &rule.when, MatchMode::DEMAND));
            rules.fold(DepTypes::NONE, |types, rule| types | rule.types)
        };
        let mut types = active(name);
        for provided in &edge.virtuals {
            ensure!(
                active(provided) != DepTypes::NONE,
                "it does not need {provided}"
            );
            ensure!(
                !is_language(provided) || target.hash.is_some(),
                "its compiler {name} does not exist yet"
            );
            types |= if is_language(provided) {
                DepTypes::BUILD
            } else {
                active(provided)
            };
            self.provision(at, edge, provided)?;
        }
        let is_called_for =
            without_tests(edge.types) != DepTypes::NONE && types.contains(edge.types);
        ensure!(is_called_for, "it does not need {name} as {}", edge.types);
        Ok(())
    }

    fn provision(&self, at: usize, edge: &Edge, provided: &Name) -> Verdict {
        let node = &self.graph[edge.node].node;
        let Lookup::Found(rules) = self.provider.rules(&node.name, Some(&node.namespace)) else {
            return Ok(());
        };
        let naming = rules.provides.iter().filter(|rule| {
            rule.virtuals
                .iter()
                .any(|spec| spec.name.as_ref() == Some(provided))
        });
        let applying: Vec<_> = naming
            .filter(|rule| self.condition(edge.node, &rule.when, MatchMode::DEMAND))
            .collect();
        ensure!(!applying.is_empty(), "{node} does not provide {provided}");
        for companion in applying
            .iter()
            .flat_map(|rule| &rule.virtuals)
            .filter_map(|spec| spec.name.as_ref())
        {
            let elsewhere = self.graph[at]
                .deps
                .iter()
                .any(|other| other.node != edge.node && other.virtuals.contains(companion));
            ensure!(
                !elsewhere,
                "it takes {provided} from {node}, but not {companion}"
            );
        }
        Ok(())
    }
}

fn without_tests(types: DepTypes) -> DepTypes {
    let kept = [DepTypes::BUILD, DepTypes::LINK, DepTypes::RUN]
        .into_iter()
        .filter(|&one| types.contains(one));
    kept.fold(DepTypes::NONE, |all, one| all | one)
}
