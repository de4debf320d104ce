//! What a recipe's methods refer to.

use hstore_loader::{Inspection, Recipe};
use hstore_spec::{Spec, VariantSpec, Wanted};

use super::{Checker, is_runtime};

impl Checker<'_> {
    pub(super) fn check_code(&self, inspection: Inspection) {
        let own = &self.recipe.rules;
        for (line, message, hint) in inspection.mistakes {
            self.report(line, message, hint);
        }
        for (line, text) in inspection.specs {
            match text.parse::<Spec>() {
                Ok(_) if pattern!(r"^\d+\.").is_match(&text) => {
                    self.report(line, format!("the version `{text}` lacks its `@`"), None);
                }
                Ok(spec) => self.check_spec(line, &spec),
                Err(error) => self.report(line, format!("in `{text}`: {}", error.message), None),
            }
        }
        for (line, name) in inspection.variants {
            self.check_variant(
                line,
                own,
                &VariantSpec {
                    name,
                    wanted: Wanted::Any,
                    propagate: false,
                },
            );
        }
        for (line, query) in inspection.packages {
            // What follows a colon is a question to the package, as in `hdf5:hl`.
            let name = query.split(':').next().unwrap_or_default();
            let is_own = name == own.name
                || own
                    .provides
                    .iter()
                    .flat_map(|rule| &rule.virtuals)
                    .any(|it| it.name.as_deref() == Some(name));
            let is_implied = matches!(name, "compiler-wrapper" | "libc")
                || self.rules(name).is_some_and(|it| is_runtime(&it));
            if !is_own
                && !is_implied
                && self.check_name(line, name)
                && !self.reaches(&own.name, name, &|_| true, true)
            {
                let hint = format!("add `depends_on(\"{name}\")`");
                self.report(
                    line,
                    format!("`{name}` is not among the dependencies of {}", own.name),
                    Some(hint),
                );
            }
        }
        for (line, name) in inspection.globals {
            if !self.is_given(&name) {
                self.report(
                    line,
                    format!("`{name}` is not defined, and no dependency defines it"),
                    None,
                );
            }
        }
    }

    /// Whether the recipe or a direct dependency may set this global, through `module.NAME = …` or `setattr`.
    fn is_given(&self, name: &str) -> bool {
        let Ok(assignment) = regex::Regex::new(&format!(r"\.{name}\s*=[^=]")) else {
            return true;
        };
        let is_listed = |text: &str| {
            text.contains("setattr(")
                && ['"', '\'']
                    .iter()
                    .any(|it| text.contains(&format!("{it}{name}{it}")))
        };
        let sets = |recipe: &Recipe| {
            let mut texts = recipe
                .snapshot
                .code()
                .filter_map(|file| fs_err::read_to_string(file).ok());
            texts.any(|text| assignment.is_match(&text) || is_listed(&text))
        };
        let direct = self
            .recipe
            .rules
            .dependencies
            .iter()
            .filter_map(|rule| rule.spec.name.clone());
        let names: std::collections::BTreeSet<_> = direct
            .flat_map(|name| {
                [
                    self.recipes.providers(&name).unwrap_or_default(),
                    vec![name],
                ]
                .concat()
            })
            .collect();
        sets(self.recipe)
            || names
                .iter()
                .filter_map(|name| self.recipes.get(name).ok()?)
                .any(|it| sets(&it))
    }
}
