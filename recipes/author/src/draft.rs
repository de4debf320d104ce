//! A new recipe, and its text.

use std::fmt;

use hstore_spec::{DepTypes, LANGUAGES};

use crate::names;
use crate::survey::{BuildSystem, Switch};
use crate::text::quoted;

/// All that a new recipe says. It displays as its `package.py`.
pub struct Draft {
    /// The package.
    pub name: String,
    /// Its one version.
    pub version: String,
    /// Where that comes from.
    pub origin: Origin,
    /// How it is built.
    pub system: BuildSystem,
    /// The folder of the source that holds the build system's files, unless it is the top one.
    pub subdirectory: Option<String>,
    /// One line about it.
    pub description: Option<String>,
    /// The project's page.
    pub homepage: Option<String>,
    /// An SPDX expression.
    pub licence: Option<String>,
    /// What it needs, and what it may use.
    pub dependencies: Vec<Dependency>,
    /// What it needs and no recipe is known to give, in words.
    pub unknown: Vec<String>,
    /// The build system's options that the recipe sets.
    pub switches: Vec<(String, Switch)>,
}

/// Where the source of a new recipe is.
pub enum Origin {
    /// A file.
    Archive {
        /// Its URL.
        url: String,
        /// Its SHA-256 sum.
        sha256: String,
        /// Whether the URLs of other versions follow from this one.
        is_pattern: bool,
    },
    /// A git repository, and a commit of it.
    Git(String, String),
    /// The `file://` URL of a folder, which is built as it is on the day.
    Folder(String),
}

/// A `depends_on` directive.
#[derive(Clone, PartialEq, Eq)]
pub struct Dependency {
    /// The package or virtual.
    pub package: String,
    /// The versions that will do, such as `@1.2:`, or nothing.
    pub versions: String,
    /// How it is needed.
    pub types: DepTypes,
    /// When it is needed, or nothing.
    pub when: String,
    /// An optional one is written as a comment.
    pub is_required: bool,
}

impl Draft {
    /// Adds a dependency, or widens the one on the same package. Returns whether builds gain by it.
    pub fn add(&mut self, new: Dependency) -> bool {
        if new.package == self.name {
            return false;
        }
        let is_same = |old: &&mut Dependency| old.package == new.package && old.when == new.when;
        let Some(old) = self.dependencies.iter_mut().find(is_same) else {
            self.dependencies.push(new);
            return true;
        };
        let before = old.clone();
        if new.is_required && !old.is_required {
            *old = new;
        } else if new.is_required == old.is_required {
            // What every build has, its tests have too.
            old.types = match (old.types, new.types) {
                (DepTypes::TEST, types) | (types, DepTypes::TEST) => types,
                (one, other) => one | other,
            };
            if old.versions.is_empty() {
                old.versions = new.versions;
            }
        }
        *old != before
    }

    fn write_source(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (attribute, arguments) = match &self.origin {
            Origin::Archive {
                url,
                sha256,
                is_pattern: true,
            } => (Some(("url", url)), format!("sha256=\"{sha256}\"")),
            Origin::Archive { url, sha256, .. } => {
                (None, format!("sha256=\"{sha256}\", url={}", quoted(url)))
            }
            Origin::Git(url, commit) => (Some(("git", url)), format!("commit={}", quoted(commit))),
            Origin::Folder(url) => (None, format!("url={}", quoted(url))),
        };
        let homepage = self.homepage.as_ref().map(|page| ("homepage", page));
        let attributes = homepage.into_iter().chain(attribute);
        paragraph(
            f,
            attributes.map(|(name, value)| format!("{name} = {}", quoted(value))),
        )?;
        paragraph(
            f,
            self.licence
                .iter()
                .map(|licence| format!("license({})", quoted(licence))),
        )?;
        paragraph(
            f,
            [format!("version({}, {arguments})", quoted(&self.version))],
        )
    }

    fn write_dependencies(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sorted: Vec<_> = self.dependencies.iter().collect();
        sorted.sort_by_key(|each| (each.types != DepTypes::BUILD, &each.package));
        let (required, optional): (Vec<&Dependency>, Vec<_>) =
            sorted.into_iter().partition(|each| each.is_required);
        let is_language = |each: &&Dependency| LANGUAGES.contains(&each.package.as_str());
        let (languages, others): (Vec<_>, Vec<_>) = required.into_iter().partition(is_language);
        for group in [languages, others] {
            paragraph(f, group.iter().map(ToString::to_string))?;
        }
        let optional = optional.iter().map(ToString::to_string).collect();
        for (heading, lines) in [
            ("It can also use these:", &optional),
            (
                "It asks for these too, and no recipe is known for them:",
                &self.unknown,
            ),
        ] {
            let heading = (!lines.is_empty()).then_some(heading);
            let lines = heading.into_iter().chain(lines.iter().map(String::as_str));
            paragraph(
                f,
                lines.map(|line| format!("# {}", line.replace(char::is_control, " "))),
            )?;
        }
        Ok(())
    }

    fn write_methods(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self
            .subdirectory
            .as_deref()
            .zip(self.system.directory_attribute());
        paragraph(
            f,
            place.map(|(folder, name)| format!("{name} = {}", quoted(folder))),
        )?;
        let argument = |(name, switch): &(String, Switch)| match (self.system, switch) {
            (BuildSystem::CMake, Switch::Tests) => {
                format!("self.define({}, self.run_tests)", quoted(name))
            }
            (BuildSystem::CMake, _) => format!("self.define({}, False)", quoted(name)),
            (_, Switch::Tests) => format!(
                "{} + str(self.run_tests).lower()",
                quoted(&format!("-D{name}="))
            ),
            (_, Switch::Off) => quoted(&format!("-D{name}=false")),
        };
        let list = |opening: &str, items: Vec<String>| {
            let mut lines = vec![format!("def {opening}(self):")];
            if items.is_empty() {
                lines.push("    return []".into());
            } else {
                lines.push("    return [".into());
                lines.extend(items.iter().map(|item| format!("        {item},")));
                lines.push("    ]".into());
            }
            lines
        };
        let arguments = self.switches.iter().map(argument).collect();
        match self.system {
            BuildSystem::CMake => paragraph(f, list("cmake_args", arguments)),
            BuildSystem::Meson => paragraph(f, list("meson_args", arguments)),
            BuildSystem::Autotools => paragraph(f, list("configure_args", Vec::new())),
            BuildSystem::Makefile => {
                for (name, goal) in [("build_targets", ""), ("install_targets", "\"install\", ")] {
                    let places = r#"f"PREFIX={self.prefix}", f"prefix={self.prefix}""#;
                    let body = format!("    return [{goal}{places}]");
                    paragraph(f, ["@property".into(), format!("def {name}(self):"), body])?;
                }
                Ok(())
            }
            BuildSystem::Generic => {
                let body = r#"    raise InstallError("the recipe does not say how to install it")"#;
                paragraph(f, ["def install(self, spec, prefix):", body])
            }
            _ => Ok(()),
        }
    }
}

/// Writes lines of the class's body after an empty one.
fn paragraph(
    f: &mut fmt::Formatter<'_>,
    lines: impl IntoIterator<Item: fmt::Display>,
) -> fmt::Result {
    for (position, line) in lines.into_iter().enumerate() {
        writeln!(f, "{}    {line}", if position == 0 { "\n" } else { "" })?;
    }
    Ok(())
}

impl fmt::Display for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (module, base) = (self.system.name(), self.system.class());
        writeln!(f, "from spack.package import *")?;
        writeln!(
            f,
            "from spack_repo.builtin.build_systems.{module} import {base}\n\n"
        )?;
        writeln!(f, "class {}({base}):", names::class(&self.name))?;
        let description = self.description.as_deref().unwrap_or(&self.name);
        writeln!(f, "    \"\"{}\"\"", quoted(description))?;
        self.write_source(f)?;
        self.write_dependencies(f)?;
        self.write_methods(f)
    }
}

impl fmt::Display for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "depends_on({}",
            quoted(&format!("{}{}", self.package, self.versions))
        )?;
        if !self.when.is_empty() {
            write!(f, ", when={}", quoted(&self.when))?;
        }
        match Vec::from_iter(self.types.names().map(quoted)).as_slice() {
            _ if self.types == DepTypes::BUILD | DepTypes::LINK => write!(f, ")"),
            [one] => write!(f, ", type={one})"),
            several => write!(f, ", type=({}))", several.join(", ")),
        }
    }
}
