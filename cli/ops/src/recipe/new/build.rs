//! `recipe new --build`: building a new recipe, and declaring what each failure shows it to lack.

use std::path::PathBuf;

use hstore_author::Dependency;
use hstore_builder::schedule;
use hstore_diagnostic::{Error, Result};
use hstore_spec::{DepTypes, Spec};

use super::Written;
use crate::Session;
use crate::plan::SolveOptions;
use crate::realise::{BuildOptions, RootOptions, realise};
use crate::recipe::refreshed;

impl Written {
    /// Builds it until it works or a failure names no new dependency, and returns the entry's path.
    pub fn build(&mut self, session: &Session, options: &BuildOptions) -> Result<PathBuf> {
        let spec = Spec {
            namespace: Some(self.namespace.as_str().into()),
            ..Spec::named(&self.draft.name)
        };
        loop {
            let (solve, roots) = (SolveOptions::default(), RootOptions::default());
            let error = match realise(
                &refreshed(session)?,
                std::slice::from_ref(&spec),
                &solve,
                options,
                roots,
            ) {
                Ok(realised) => {
                    return Ok(realised.plan.steps[realised.plan.graph.roots[0]]
                        .path
                        .clone());
                }
                Err(error) => error,
            };
            if !self.learn_from(session, &error) {
                return Err(self.advise(error));
            }
            self.save()?;
        }
    }

    /// Returns whether the recipe has changed.
    fn learn_from(&mut self, session: &Session, error: &Error) -> bool {
        let Some(schedule::Error::Failed { failures, .. }) = error.downcast_ref() else {
            return false;
        };
        let own = failures
            .iter()
            .find(|report| report.package() == self.draft.name);
        let Some((need, missing)) = own.and_then(|report| report.missing_dependencies()) else {
            return false;
        };
        let mut has_changed = false;
        for each in missing {
            let dependency = Dependency {
                package: each.package.to_string(),
                versions: String::new(),
                types: each.types,
                when: String::new(),
                is_required: true,
            };
            // A module is of no use without its interpreter.
            let interpreter =
                [("py-", "python"), ("perl-", "perl")]
                    .into_iter()
                    .find(|(prefix, _)| {
                        each.package.starts_with(prefix) && self.draft.system.prefix() != *prefix
                    });
            if let Some((_, package)) = interpreter {
                self.draft.add(Dependency {
                    package: package.into(),
                    types: DepTypes::BUILD,
                    ..dependency.clone()
                });
            }
            if self.draft.add(dependency.clone()) {
                session.status("Added", format_args!("{dependency}, for {need}"));
                has_changed = true;
            }
        }
        has_changed
    }

    fn advise(&self, error: Error) -> Error {
        let name = &self.draft.name;
        let others = self.other_systems.iter().map(|system| {
            format!(
                "the source has files for {0} too, which `--force --build-system {0}` tries",
                system.name()
            )
        });
        let next = format!(
            "the recipe stays: change it with `hstore recipe edit {name}`, and try it with `hstore realise {name}`"
        );
        let hints = others.chain([next]);
        match error.downcast_ref() {
            // Failed builds are printed one by one, without the hints of the whole.
            Some(schedule::Error::Failed {
                failures, others, ..
            }) if failures.len() == 1 && others.is_empty() => {
                Error::copy_of(&failures[0]).with_hints(hints)
            }
            _ => error.with_hints(hints),
        }
    }
}
