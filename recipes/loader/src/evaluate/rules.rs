//! Parses the specs in a recipe's directives, and makes the solver's rules of them.

use hstore_solver::{
    ConflictRule, DependencyRule, Origin, ProvidesRule, Requirement, RequirementRule, Rules,
    ValueRule, VariantRule, VersionRule,
};
use hstore_spec::{DepTypes, Dependency, LANGUAGES, ParseError, Spec};

use super::description::{self, Description, Directive};

/// The file, the line and the cause of a recipe's failure.
pub(super) type Fault = String;

impl Description {
    pub(super) fn rules(&self, namespace: &str) -> Result<Rules, Fault> {
        let mut versions = self.each(&self.versions, version)?;
        versions.sort_by(|a, b| b.version.cmp(&a.version));
        let mut rules = Rules {
            name: self.name.clone(),
            namespace: namespace.into(),
            files: self.files.clone(),
            tags: self.tags.clone(),
            versions,
            variants: self.each(&self.variants, |content, when, origin| {
                self.variant(content, when, origin)
            })?,
            dependencies: self.each(&self.dependencies, |content, when, origin| {
                self.dependency(content, when, origin)
            })?,
            provides: self.each(&self.provides, |texts, when, origin| {
                let virtuals = texts
                    .iter()
                    .map(|text| named(text))
                    .collect::<Result<_, _>>()?;
                Ok(ProvidesRule {
                    virtuals,
                    when,
                    origin,
                })
            })?,
            conflicts: self.each(&self.conflicts, |(text, message), when, origin| {
                Ok(ConflictRule {
                    spec: self.about_itself(text)?,
                    when,
                    message: message.clone(),
                    origin,
                })
            })?,
            requirements: self.each(&self.requirements, |content, when, origin| {
                self.requirement(content, when, origin)
            })?,
        };
        assume_languages(&mut rules, self.api == 1);
        Ok(rules)
    }

    /// Converts each directive whose conditions can hold together.
    pub(super) fn each<T, U>(
        &self,
        directives: &[Directive<T>],
        mut convert: impl FnMut(&T, Spec, Origin) -> Result<U, String>,
    ) -> Result<Vec<U>, Fault> {
        let mut converted = Vec::with_capacity(directives.len());
        for Directive(file, line, conditions, content) in directives {
            let origin = Origin {
                file: *file,
                line: *line,
            };
            if usize::from(*file) >= self.files.len() {
                return Err("a directive stands in no file".into());
            }
            let result = self
                .condition(conditions)
                .and_then(|when| when.map(|when| convert(content, when, origin)).transpose());
            converted.extend(result.map_err(|cause| format!("{}: {cause}", self.locate(origin)))?);
        }
        Ok(converted)
    }

    pub(super) fn locate(&self, origin: Origin) -> String {
        format!("{}:{}", self.files[usize::from(origin.file)], origin.line)
    }

    /// The spec that holds when all of `texts` do, if one can.
    fn condition(&self, texts: &[String]) -> Result<Option<Spec>, String> {
        let mut all: Option<Spec> = None;
        for text in texts {
            let mut spec = self.about_itself(text)?;
            if spec.name.is_some() {
                spec = Spec {
                    deps: vec![Dependency {
                        spec,
                        ..Dependency::default()
                    }],
                    ..Spec::default()
                };
            }
            match &mut all {
                None => all = Some(spec),
                Some(earlier) => {
                    if earlier.constrain(&spec).is_err() {
                        return Ok(None);
                    }
                }
            }
        }
        Ok(Some(all.unwrap_or_default()))
    }

    /// Parses a spec in which the package's own name may be left out, and leaves it out.
    fn about_itself(&self, text: &str) -> Result<Spec, String> {
        let mut spec = parse(text)?;
        spec.name.take_if(|name| *name == self.name);
        Ok(spec)
    }

    fn variant(
        &self,
        variant: &description::Variant,
        when: Spec,
        origin: Origin,
    ) -> Result<VariantRule, String> {
        let mut values = Vec::with_capacity(variant.values.len());
        for (value, conditions) in &variant.values {
            values.extend(self.condition(conditions)?.map(|when| ValueRule {
                value: value.clone(),
                when,
            }));
        }
        Ok(VariantRule {
            name: variant.name.clone(),
            when,
            default: variant.default.clone(),
            values,
            open: variant.open,
            disjoint_sets: variant.sets.clone(),
            sticky: variant.sticky,
            origin,
        })
    }

    fn dependency(
        &self,
        dependency: &description::Dependency,
        when: Spec,
        origin: Origin,
    ) -> Result<DependencyRule, String> {
        let spec = named(&dependency.spec)?;
        if spec.name.as_ref() == Some(&self.name) {
            return Err(format!("{} cannot depend on itself", self.name));
        }
        let types = dependency.types.parse()?;
        Ok(DependencyRule {
            spec,
            when,
            types,
            extends: dependency.extends,
            assumed: false,
            origin,
        })
    }

    fn requirement(
        &self,
        content: &description::Requirement,
        when: Spec,
        origin: Origin,
    ) -> Result<RequirementRule, String> {
        let alternatives = content
            .alternatives
            .iter()
            .map(|text| self.about_itself(text));
        let requirement = Requirement {
            alternatives: alternatives.collect::<Result<_, _>>()?,
            exactly_one: content.exactly_one,
            when,
            message: content.message.clone(),
        };
        Ok(RequirementRule {
            requirement,
            origin,
        })
    }
}

fn version(content: &description::Version, _: Spec, origin: Origin) -> Result<VersionRule, String> {
    let version = content
        .version
        .parse()
        .map_err(|error| format!("{error}"))?;
    Ok(VersionRule {
        version,
        preferred: content.preferred,
        deprecated: content.deprecated,
        origin,
    })
}

fn parse(text: &str) -> Result<Spec, String> {
    text.parse()
        .map_err(|error: ParseError| format!("in `{text}`: {}", error.message))
}

pub(super) fn named(text: &str) -> Result<Spec, String> {
    Some(parse(text)?)
        .filter(|spec| spec.name.is_some())
        .ok_or_else(|| format!("`{text}` names no package"))
}

/// Gives compilers to a recipe that names no language. When version 1 of the API was current, every
/// package had them all without asking. Later ones get away with it under Spack, where a build
/// system that looks for a compiler finds the host's.
fn assume_languages(rules: &mut Rules, is_version_1: bool) {
    let is_language = |spec: &Spec| {
        spec.name
            .as_deref()
            .is_some_and(|name| LANGUAGES.contains(&name))
    };
    let declares = rules
        .dependencies
        .iter()
        .any(|rule| is_language(&rule.spec));
    let is_compiler = rules
        .provides
        .iter()
        .flat_map(|rule| &rule.virtuals)
        .any(is_language);
    let build_system = rules
        .variants
        .iter()
        .rfind(|rule| rule.name == "build_system");
    let build_system = build_system.and_then(|rule| rule.default.names().first());
    let build_system = build_system.map(|name| name.as_str());
    if declares || is_compiler || build_system == Some("bundle") {
        return;
    }
    let languages: &[&str] = if is_version_1 {
        &LANGUAGES
    } else if rules.conflicts.iter().any(rules_out_gcc) {
        &[]
    } else {
        match build_system {
            Some("autotools" | "cmake" | "makefile" | "meson") => &["c", "cxx"],
            Some("perl") => &["c"],
            _ => &[],
        }
    };
    rules
        .dependencies
        .extend(languages.iter().map(|&language| DependencyRule {
            spec: Spec::named(language),
            when: Spec::default(),
            types: DepTypes::BUILD,
            extends: false,
            assumed: true,
            origin: Origin { file: 0, line: 1 },
        }));
}

/// Whether a conflict always holds against today's gcc. Its recipe cannot be counting on the host's
/// compiler, and Spack solves it with none.
fn rules_out_gcc(conflict: &ConflictRule) -> bool {
    let [Dependency { spec: compiler, .. }] = conflict.spec.deps.as_slice() else {
        return false;
    };
    let mut ranges = compiler.versions.ranges().iter();
    compiler.name.as_deref() == Some("gcc")
        && ranges.any(|range| range.high().is_none())
        && conflict.spec.versions.is_any()
        && conflict.spec.variants.is_empty()
        && conflict.when.is_empty()
}
