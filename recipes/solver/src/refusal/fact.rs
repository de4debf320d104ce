//! The things that can stand in a request's way, and how each is put in words.

use std::fmt;

use hstore_diagnostic::Diagnostic;
use hstore_spec::{Name, Spec, Version, VersionSet};

use crate::Requirement;

/// One of the facts that clash, with the place that states it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reason {
    /// The rule or circumstance.
    pub fact: Fact,
    /// A recipe's `file:line`, or a setting's file and key.
    pub place: Option<String>,
}

/// Something that a request, a recipe, a setting or the machine says.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Fact {
    /// The request's spec number `root` says `part`, perhaps among other things.
    Requested { root: usize, part: Spec },
    /// A spec of the request names no package.
    Nameless { spec: Spec },
    /// `package` needs `spec` under a condition.
    Depends {
        package: Name,
        spec: Spec,
        when: Spec,
    },
    /// `package` cannot be `spec` under a condition.
    Conflicts {
        package: Name,
        spec: Spec,
        when: Spec,
        message: Option<String>,
    },
    /// The recipe of `package`, or a setting for it, has this requirement.
    Requires {
        package: Name,
        requirement: Requirement,
        is_setting: bool,
    },
    /// A setting rules out these alternatives.
    Forbids {
        package: Name,
        requirement: Requirement,
    },
    /// `package` provides `virtuals` only under a condition, and only together.
    Provides {
        package: Name,
        virtuals: Vec<Spec>,
        when: Spec,
    },
    /// Nothing else provides the virtual `name`, and a graph has one provider of it.
    Providers { name: Name, providers: Vec<Name> },
    /// Both `providers` are there to provide the virtual `name`.
    Rivals { name: Name, providers: [Name; 2] },
    /// These are all the compilers for `language`.
    Compilers {
        language: Name,
        compilers: Vec<String>,
    },
    /// `package` has no other versions.
    Versions {
        package: Name,
        versions: Vec<Version>,
    },
    /// None of the many versions of `package` is among those `asked` for.
    NoVersion {
        package: Name,
        asked: VersionSet,
        nearest: Vec<Version>,
    },
    /// These versions of `package` are deprecated.
    Deprecated {
        package: Name,
        versions: Vec<Version>,
    },
    /// The source of `package` can be had only for the `available` versions.
    NoSource {
        package: Name,
        available: Vec<Version>,
    },
    /// A setting forbids building `package`, and only `existing` nodes can be used.
    NotBuildable {
        package: Name,
        existing: Vec<String>,
    },
    /// No repository has `package`.
    Unknown {
        package: Name,
        nearest: Option<Name>,
    },
    /// The recipe of `package` does not load.
    Broken { package: Name, error: Diagnostic },
    /// `package` has no variant of this name.
    NoVariant {
        package: Name,
        variant: Name,
        nearest: Option<Name>,
    },
    /// `package` has the variant only under one of these conditions.
    VariantOnlyWhen {
        package: Name,
        variant: Name,
        when: Vec<Spec>,
    },
    /// The variant takes only these values.
    Values {
        package: Name,
        variant: Name,
        values: Vec<Name>,
        when: Spec,
    },
    /// The variant takes this value only under a condition.
    ValueOnlyWhen {
        package: Name,
        variant: Name,
        value: Name,
        when: Spec,
    },
    /// The variant takes one value at a time.
    OneValue { package: Name, variant: Name },
    /// The variant's values must all come from one of these sets.
    DisjointValues {
        package: Name,
        variant: Name,
        sets: Vec<Vec<Name>>,
    },
    /// The variant keeps its default unless a spec sets it.
    Sticky { package: Name, variant: Name },
    /// `package` does not depend on `dependency` in the way that the request needs.
    NotADependency {
        package: Name,
        dependency: Name,
        direct: bool,
    },
    /// No installed or cached build has a hash that starts so.
    NoSuchHash { hash: Name },
    /// New builds are for this machine.
    Machine {
        platform: Name,
        os: Name,
        targets: Vec<Name>,
    },
    /// A node's link and run dependencies must run wherever it does.
    TargetsAgree,
    /// A node's link dependencies may not be compiled by a newer gcc than it is.
    OlderRuntime,
    /// A setting allows the roots, and what they link or run, one compiler for each language.
    OneCompiler,
    /// A node sees only one node of `package` when it is built and when it runs.
    OneCopy { package: Name },
    /// These packages would depend on each other in a circle.
    Cycle { packages: Vec<Name> },
}

/// A long list shows this many items, and the number of the rest.
pub(super) const MAX_ITEMS_LISTED: usize = 8;

fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>, last: &str) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MAX_ITEMS_LISTED + 1 {
        let more = items.split_off(MAX_ITEMS_LISTED).len();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((tail, head)) if !head.is_empty() => format!("{} {last} {tail}", head.join(", ")),
        _ => items.concat(),
    }
}

fn quoted<'a>(specs: impl IntoIterator<Item = &'a Spec>, last: &str) -> String {
    list(specs.into_iter().map(|spec| format!("`{spec}`")), last)
}

fn condition(when: &Spec) -> String {
    if when.is_empty() {
        String::new()
    } else {
        format!(" when `{when}`")
    }
}

fn because(message: Option<&String>) -> String {
    let words = |text: &String| text.split_whitespace().collect::<Vec<_>>().join(" ");
    message
        .map(|text| format!(": {}", words(text)))
        .unwrap_or_default()
}

fn alternatives(requirement: &Requirement) -> String {
    let Requirement {
        alternatives,
        exactly_one,
        when,
        message,
    } = requirement;
    let count = if *exactly_one && alternatives.len() > 1 {
        "exactly one of "
    } else {
        ""
    };
    format!(
        "{count}{}{}{}",
        quoted(alternatives, "or"),
        condition(when),
        because(message.as_ref())
    )
}

impl Fact {
    fn words(&self) -> String {
        match self {
            Self::Requested { part, .. } => format!("you asked for `{part}`"),
            Self::Nameless { spec } => format!("`{spec}` names no package"),
            Self::Depends {
                package,
                spec,
                when,
            } => format!("{package} depends on `{spec}`{}", condition(when)),
            Self::Conflicts {
                package,
                spec,
                when,
                message,
            } => {
                format!(
                    "{package} conflicts with `{spec}`{}{}",
                    condition(when),
                    because(message.as_ref())
                )
            }
            Self::Requires {
                package,
                requirement,
                is_setting: false,
            } => {
                format!("{package} requires {}", alternatives(requirement))
            }
            Self::Requires {
                package,
                requirement,
                ..
            } => {
                format!(
                    "a setting requires of {package} {}",
                    alternatives(requirement)
                )
            }
            Self::Forbids {
                package,
                requirement,
            } => {
                format!(
                    "a setting forbids {package} to be {}",
                    alternatives(requirement)
                )
            }
            Self::Provides {
                package,
                virtuals,
                when,
            } => {
                let together = if virtuals.len() > 1 { " together" } else { "" };
                format!(
                    "{package} provides {}{together}{}",
                    quoted(virtuals, "and"),
                    condition(when)
                )
            }
            Self::Providers { name, providers } => {
                format!("{name} comes from one provider: {}", list(providers, "or"))
            }
            Self::Rivals { name, providers } => {
                format!(
                    "{} are two providers of {name}, and a graph has one",
                    list(providers, "and")
                )
            }
            Self::Compilers {
                language,
                compilers,
            } => match compilers.as_slice() {
                [] => format!("no {} compiler was found", language_name(language)),
                [only] => format!("the only {} compiler is {only}", language_name(language)),
                _ => format!(
                    "the {} compilers are {}",
                    language_name(language),
                    list(compilers, "and")
                ),
            },
            Self::Versions { package, versions } => match versions.as_slice() {
                [] => format!("{package} declares no version"),
                [only] => format!("the only version of {package} is {only}"),
                _ => format!("the versions of {package} are {}", list(versions, "and")),
            },
            Self::NoVersion {
                package,
                asked,
                nearest,
            } => {
                format!(
                    "{package} has no version {asked}; the nearest are {}",
                    list(nearest, "and")
                )
            }
            Self::Deprecated { package, versions } => {
                let verb = if versions.len() == 1 { "is" } else { "are" };
                format!("{package} {} {verb} deprecated", list(versions, "and"))
            }
            Self::NoSource { package, available } if available.is_empty() => {
                format!("no mirror has a source of {package}")
            }
            Self::NoSource { package, available } => {
                format!(
                    "the source of {package} is available only for {}",
                    list(available, "and")
                )
            }
            Self::NotBuildable { package, existing } if existing.is_empty() => {
                format!("{package} is never built, and the host has no external for it")
            }
            Self::NotBuildable { package, existing } => {
                format!(
                    "{package} is never built, which leaves {}",
                    list(existing, "and")
                )
            }
            Self::Unknown { package, .. } => format!("no repository has a package named {package}"),
            Self::Broken { package, error } => {
                format!("the recipe of {package} does not load: {error}")
            }
            Self::NoVariant {
                package, variant, ..
            } => format!("{package} has no variant `{variant}`"),
            Self::VariantOnlyWhen {
                package,
                variant,
                when,
            } => {
                format!(
                    "{package} has the variant `{variant}` only when {}",
                    quoted(when, "or")
                )
            }
            Self::Values {
                package,
                variant,
                values,
                when,
            } if values.is_empty() => {
                format!(
                    "{package}'s `{variant}` does not accept that value{}",
                    condition(when)
                )
            }
            Self::Values {
                package,
                variant,
                values,
                when,
            } => {
                format!(
                    "{package}'s `{variant}` can be {}{}",
                    list(values, "or"),
                    condition(when)
                )
            }
            Self::ValueOnlyWhen {
                package,
                variant,
                value,
                when,
            } => {
                format!(
                    "{package} allows `{variant}={value}` only{}",
                    condition(when)
                )
            }
            Self::OneValue { package, variant } => {
                format!("{package}'s `{variant}` takes one value")
            }
            Self::DisjointValues {
                package,
                variant,
                sets,
            } => {
                let sets = sets.iter().map(|set| format!("({})", list(set, "and")));
                format!(
                    "{package}'s `{variant}` takes its values from only one of {}",
                    list(sets, "or")
                )
            }
            Self::Sticky { package, variant } => {
                format!("{package}'s `{variant}` keeps its default unless you set it")
            }
            Self::NotADependency {
                package,
                dependency,
                direct: true,
            } => {
                format!("{dependency} would not be a direct dependency of {package}")
            }
            Self::NotADependency {
                package,
                dependency,
                ..
            } => {
                format!(
                    "{package} would not depend on {dependency}, directly or through what it links or runs"
                )
            }
            Self::NoSuchHash { hash } => {
                format!("no build that can be reused has the hash /{hash}")
            }
            Self::Machine {
                platform,
                os,
                targets,
            } => {
                format!(
                    "builds here are for platform={platform} os={os} target={}",
                    list(targets, "or")
                )
            }
            Self::TargetsAgree => "what a package links or runs must run on its target".to_owned(),
            Self::OlderRuntime => {
                "a package cannot link what a newer gcc than its own compiled".to_owned()
            }
            Self::OneCompiler => {
                "a package and what it links or runs must have the same compilers".to_owned()
            }
            Self::OneCopy { package } => {
                format!("one build cannot use two different builds of {package}")
            }
            Self::Cycle { packages } => {
                let names: Vec<&str> = packages
                    .iter()
                    .chain(packages.first())
                    .map(Name::as_str)
                    .collect();
                format!("dependencies cannot form a cycle: {}", names.join(" -> "))
            }
        }
    }

    /// A refusal reads from the request, through the recipes' rules, to the dead end.
    pub(crate) fn display_order(&self) -> u8 {
        match self {
            Self::Requested { .. } => 0,
            Self::Versions { .. }
            | Self::NoVersion { .. }
            | Self::Deprecated { .. }
            | Self::NoSource { .. }
            | Self::NotBuildable { .. }
            | Self::Unknown { .. }
            | Self::Broken { .. }
            | Self::Compilers { .. }
            | Self::NotADependency { .. }
            | Self::OneCopy { .. }
            | Self::Cycle { .. } => 2,
            _ => 1,
        }
    }

    /// The steps that would remove this fact, where there are plain ones.
    pub fn hints(&self) -> Vec<String> {
        vec![match self {
            Self::Broken { error, .. } => return error.hints.clone(),
            Self::Unknown { nearest: Some(nearest), .. } | Self::NoVariant { nearest: Some(nearest), .. } => {
                format!("did you mean `{nearest}`?")
            }
            Self::Unknown { .. } => "`hstore repo add spack` adds Spack's recipes, and `hstore search` lists what there is".to_owned(),
            Self::NoVariant { package, .. } => format!("`hstore info {package}` lists its variants"),
            Self::Sticky { package, variant } => format!("give `{variant}` a value in the request; `hstore info {package}` lists them"),
            Self::NoVersion { package, .. } => format!("`hstore info {package}` lists its versions"),
            Self::Deprecated { .. } => "`--allow-deprecated` allows deprecated versions".to_owned(),
            Self::OneCompiler => "`compiler_mixing` may list the packages that can have another compiler".to_owned(),
            Self::NoSource { .. } => "`hstore mirror add URL` adds a mirror".to_owned(),
            Self::NotBuildable { package, .. } => format!("if the host has it, `hstore host add {package}` declares it"),
            Self::Compilers { language, compilers } if compilers.is_empty() => {
                let program = match language.as_str() {
                    "c" => "gcc",
                    "cxx" => "g++",
                    _ => "gfortran",
                };
                format!("install {program}, or declare another compiler with `hstore host add`")
            }
            _ => return Vec::new(),
        }]
    }
}

fn language_name(language: &str) -> &str {
    match language {
        "c" => "C",
        "cxx" => "C++",
        _ => "Fortran",
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.fact.words())?;
        self.place
            .as_ref()
            .map_or(Ok(()), |place| write!(f, " ({place})"))
    }
}
