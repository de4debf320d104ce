//! Whether a spec names packages, versions, variants and machines that exist.

use std::sync::Arc;

use hstore_solver::Rules;
use hstore_spec::{Spec, Value, VariantSpec, Wanted, target};

use super::{Checker, did_you_mean};

/// Any node may have these, though no recipe declares them.
pub(super) const IMPLICIT_VARIANTS: [&str; 3] = ["commit", "dev_path", "patches"];

const PLATFORMS: [&str; 6] = ["cray", "darwin", "freebsd", "linux", "test", "windows"];

impl Checker<'_> {
    /// The recipe for `name`. One that does not load has its own finding.
    pub(super) fn rules(&self, name: &str) -> Option<Arc<Rules>> {
        // Another repository's recipe may shadow the one that is being checked.
        let own = Some(&self.recipe.rules).filter(|own| own.name == name);
        own.cloned()
            .or_else(|| self.recipes.rules(name).ok().flatten())
    }

    pub(super) fn is_virtual(&self, name: &str) -> bool {
        self.recipes
            .providers(name)
            .is_ok_and(|providers| !providers.is_empty())
    }

    /// Reports `name` unless it is a package or a virtual, and returns whether it is.
    pub(super) fn check_name(&self, line: u32, name: &str) -> bool {
        let exists = name == self.recipe.rules.name
            || !matches!(self.recipes.rules(name), Ok(None))
            || self.is_virtual(name);
        if !exists {
            let hint = if self
                .recipe
                .rules
                .variants
                .iter()
                .any(|rule| rule.name == name)
            {
                Some(format!("the variant is `+{name}`"))
            } else {
                did_you_mean(name, self.recipes.names().unwrap_or_default())
            };
            self.report(line, format!("no repository has a recipe `{name}`"), hint);
        }
        exists
    }

    /// Checks a spec and its dependencies. One with no name is about the recipe itself.
    pub(super) fn check_spec(&self, line: u32, spec: &Spec) {
        for (position, part) in spec.parts().into_iter().enumerate() {
            self.check_machine(line, part);
            let rules = match &part.name {
                None if position == 0 => Some(Arc::clone(&self.recipe.rules)),
                Some(name) if self.check_name(line, name) => self.rules(name),
                _ => None,
            };
            for variant in part.variants.iter().filter(|variant| !variant.propagate) {
                rules
                    .iter()
                    .for_each(|rules| self.check_variant(line, rules, variant));
            }
        }
    }

    pub(super) fn check_variant(&self, line: u32, rules: &Rules, asked: &VariantSpec) {
        let (package, name) = (&rules.name, &asked.name);
        if IMPLICIT_VARIANTS.contains(&name.as_str()) {
            return;
        }
        let declared: Vec<_> = rules
            .variants
            .iter()
            .filter(|rule| rule.name == *name)
            .collect();
        if declared.is_empty() {
            let hint = did_you_mean(name, rules.variants.iter().map(|rule| &rule.name));
            return self.report(line, format!("{package} has no variant `{name}`"), hint);
        }
        if declared.iter().any(|rule| rule.open) {
            return;
        }
        let is_boolean = declared
            .iter()
            .any(|rule| matches!(rule.default, Value::Bool(_)));
        let values = declared.iter().flat_map(|rule| &rule.values);
        let values: Vec<_> = values.map(|rule| rule.value.as_str()).collect();
        let wrong = match &asked.wanted {
            Wanted::Bool(on)
                if !is_boolean
                    && !values
                        .iter()
                        .any(|it| it.eq_ignore_ascii_case(&on.to_string())) =>
            {
                let hint = values
                    .first()
                    .map(|value| format!("give it a value, as in `{name}={value}`"));
                return self.report(
                    line,
                    format!("the variant `{name}` of {package} is no switch"),
                    hint,
                );
            }
            wanted => wanted
                .names()
                .iter()
                .find(|value| !values.contains(&value.as_str())),
        };
        if let Some(value) = wrong {
            let hint = match is_boolean {
                true => Some(format!("write `+{name}` or `~{name}`")),
                false => did_you_mean(value, values),
            };
            self.report(
                line,
                format!("the variant `{name}` of {package} has no value `{value}`"),
                hint,
            );
        }
    }

    fn check_machine(&self, line: u32, spec: &Spec) {
        if let Some(platform) = spec.platform().filter(|it| !PLATFORMS.contains(it)) {
            self.report(
                line,
                format!("there is no platform `{platform}`"),
                did_you_mean(platform, PLATFORMS),
            );
        }
        for name in spec.target().iter().flat_map(|targets| targets.names()) {
            if !target::is_known(name) {
                self.report(
                    line,
                    format!("there is no target `{name}`"),
                    did_you_mean(name, target::names()),
                );
            }
        }
    }
}

/// Whether `spec` admits a version that `rules` declare. A recipe with none is for externals.
pub(super) fn admits_a_version(spec: &Spec, rules: &Rules) -> bool {
    let mut versions = rules.versions.iter();
    spec.git_ref.is_some()
        || rules.versions.is_empty()
        || versions.any(|rule| spec.versions.contains(&rule.version))
}
