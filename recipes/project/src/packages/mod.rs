//! The `packages` section: preferences, requirements and externals.

mod attributes;
mod compilers;
mod external;
mod import;
mod permissions;
mod references;
mod requirement;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hstore_solver::{PackagePolicy, Policy, Sourced};
use hstore_spec::{DepTypes, Name, Spec, VersionSet};

pub use self::attributes::Attributes;
pub use self::external::DeclaredExternal;
pub use self::import::Import;
pub use self::permissions::{Permissions, Readers};
pub use self::references::ExternalDependency;
use crate::document::{Entry, Fields, Value};
use crate::error::Result;
use crate::ignored::IgnoredKeys;
use crate::interpolation::{Interpolation, Scope};
use crate::specs::{self, Toolchains};

const KEYS: &str = "version, variants, target, providers, require, prefer, conflict, buildable, externals, dependencies, package_attributes, missing_libraries, permissions and network";

/// What settings say about packages, from `[packages.NAME]` or from Spack's `packages:`.
#[derive(Debug, Clone, Default)]
pub struct Packages {
    /// The externals, in the order written, which is best first.
    pub externals: Vec<DeclaredExternal>,
    /// For each package, the dependencies that its recipe should have declared.
    pub dependencies: BTreeMap<Name, Vec<AddedDependency>>,
    /// For each package, the attributes that replace those of its recipe's class.
    pub attributes: BTreeMap<Name, Attributes>,
    /// Who may read each package.
    pub permissions: Permissions,
    /// For each package that says, and for `all`, whether a missing library is only a warning.
    tolerant: BTreeMap<Name, bool>,
    /// The packages whose builds have the host's network.
    networked: BTreeSet<Name>,
    all: PackagePolicy,
    policies: BTreeMap<Name, PackagePolicy>,
    providers: BTreeMap<Name, Vec<Spec>>,
}

/// A dependency that a setting adds to a recipe.
#[derive(Debug, Clone)]
pub struct AddedDependency {
    /// The package or virtual, and what is asked of it.
    pub spec: Spec,
    /// When it is needed.
    pub when: Spec,
    /// How it is needed: to build and to link, unless the setting says otherwise.
    pub types: DepTypes,
}

impl Packages {
    /// Reads the `packages` table of hstore's settings.
    pub fn from_settings(table: &toml::Value, interpolation: &Interpolation<'_>) -> Result<Self> {
        let section = Value::from_setting("packages", table)?;
        let scope = Scope {
            interpolation,
            folder: Path::new("."),
        };
        let mut ignored_keys = IgnoredKeys::default();
        let packages = Self::read(
            Some(&section),
            None,
            &Toolchains::default(),
            scope,
            &mut ignored_keys,
        )?;
        ignored_keys.check().map(|()| packages)
    }

    /// The externals and added dependencies of several groups, which one planner serves.
    pub fn joined<'a>(groups: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for group in groups {
            let is_new = |declared: &&DeclaredExternal| !all.externals.contains(declared);
            let new: Vec<_> = group.externals.iter().filter(is_new).cloned().collect();
            all.externals.extend(new);
            all.dependencies.extend(group.dependencies.clone());
            all.attributes.extend(group.attributes.clone());
            all.permissions.join(&group.permissions);
            all.tolerant.extend(group.tolerant.clone());
            all.networked.extend(group.networked.clone());
        }
        all
    }

    /// Whether a library that an installed file of `package` would not find is only a warning.
    pub fn tolerates_missing_libraries(&self, package: &str) -> bool {
        let own = self.tolerant.get(package);
        own.or_else(|| self.tolerant.get("all")) == Some(&true)
    }

    /// Whether the build of `package` has the host's network.
    pub fn has_network(&self, package: &str) -> bool {
        self.networked.contains(package)
    }

    /// Lays these settings over the defaults that `policy` holds.
    pub fn apply(&self, policy: &mut Policy) {
        overlay(&self.all, &mut policy.all);
        for (name, ours) in &self.policies {
            overlay(ours, policy.packages.entry(name.clone()).or_default());
        }
        for (name, ours) in &self.providers {
            let order = policy.providers.entry(name.clone()).or_default();
            order.retain(|default| ours.iter().all(|spec| spec.name != default.name));
            order.splice(..0, ours.iter().cloned());
        }
    }

    /// Reads the section, and the `compilers` section that came before compilers were packages.
    pub(crate) fn read(
        section: Option<&Value>,
        compilers: Option<&Value>,
        toolchains: &Toolchains,
        scope: Scope<'_>,
        ignored_keys: &mut IgnoredKeys,
    ) -> Result<Self> {
        let mut reader = Reader {
            packages: Self::default(),
            references: Vec::new(),
            toolchains,
            scope,
            ignored_keys,
        };
        for entry in section.map(Value::entries).transpose()?.unwrap_or_default() {
            reader.package(entry)?;
        }
        let (mut packages, references) = (reader.packages, reader.references);
        if let Some(compilers) = compilers.filter(|compilers| !compilers.is_empty()) {
            if packages
                .externals
                .iter()
                .any(|declared| !declared.external.compilers.is_empty())
            {
                ignored_keys.ignore("compilers");
            } else {
                packages
                    .externals
                    .extend(compilers.each(|item| compilers::read(item, scope))?);
            }
        }
        references::resolve(&mut packages.externals, &references)?;
        Ok(packages)
    }
}

fn overlay(ours: &PackagePolicy, under: &mut PackagePolicy) {
    under.versions.splice(..0, ours.versions.iter().cloned());
    under.targets.splice(..0, ours.targets.iter().cloned());
    under.require.splice(..0, ours.require.iter().cloned());
    under.prefer.splice(..0, ours.prefer.iter().cloned());
    under.conflict.splice(..0, ours.conflict.iter().cloned());
    if !ours.variants.is_empty() {
        under.variants = ours.variants.clone();
    }
    if ours.buildable.is_some() {
        under.buildable = ours.buildable.clone();
    }
}

struct Reader<'a> {
    packages: Packages,
    /// The dependencies of each external so far.
    references: Vec<Vec<references::Reference>>,
    toolchains: &'a Toolchains,
    scope: Scope<'a>,
    ignored_keys: &'a mut IgnoredKeys,
}

impl Reader<'_> {
    fn package(&mut self, entry: &Entry) -> Result<()> {
        let name = Name::from(&entry.key);
        let mut fields = entry.value.fields()?;
        let policy = self.policy(&name, &mut fields)?;
        self.externals(&name, &policy.versions, &mut fields)?;

        let added = fields.list("dependencies", added_dependency)?;
        if !added.is_empty() {
            self.packages.dependencies.insert(name.clone(), added);
        }
        if let Some(tolerant) = fields.read("missing_libraries", is_warning)? {
            self.packages.tolerant.insert(name.clone(), tolerant);
        }
        if fields.read("network", |value| network(&name, value))? == Some(true) {
            self.packages.networked.insert(name.clone());
        }
        if let Some(section) = fields
            .take("package_attributes")
            .filter(|section| !section.is_empty())
        {
            let attributes = attributes::read(&name, section, self.scope)?;
            self.packages.attributes.insert(name.clone(), attributes);
        }
        if let Some(value) = fields.take("permissions") {
            (self.packages.permissions).read(&name, value, self.ignored_keys)?;
        }
        if name == "all" {
            for virtual_package in fields.map("providers")? {
                let order = virtual_package.value.each(Value::spec)?;
                self.packages
                    .providers
                    .insert(Name::from(&virtual_package.key), order);
            }
            self.packages.all = policy;
        } else {
            self.packages.policies.insert(name.clone(), policy);
        }
        fields
            .rest()
            .for_each(|unread| self.set_aside(&name, unread));
        Ok(())
    }

    fn policy(&self, name: &str, fields: &mut Fields<'_>) -> Result<PackagePolicy> {
        let mut rules = |key| fields.list(key, |item| requirement::read(item, self.toolchains));
        Ok(PackagePolicy {
            require: rules("require")?,
            prefer: rules("prefer")?,
            held: Vec::new(),
            conflict: rules("conflict")?,
            versions: fields.list("version", version)?,
            targets: fields.list("target", |item| item.text().map(Name::from))?,
            variants: fields
                .read("variants", |value| variants(name, value))?
                .unwrap_or_default(),
            buildable: fields.read("buildable", |value| {
                Ok(Sourced {
                    value: value.flag()?,
                    source: value.place.to_string(),
                })
            })?,
        })
    }

    fn set_aside(&mut self, name: &str, entry: &Entry) {
        if entry.value.is_empty() {
            return;
        }
        let parent = format!("packages.{name}");
        match entry.key.as_str() {
            "compiler" | "providers" => {
                self.ignored_keys
                    .ignore(format_args!("{parent}.{}", entry.key));
            }
            _ => self.ignored_keys.refuse_unknown(&parent, entry, KEYS),
        }
    }
}

fn is_warning(value: &Value) -> Result<bool> {
    match value.text()? {
        "warn" => Ok(true),
        "error" => Ok(false),
        _ => Err(value.expected("`error` or `warn`")),
    }
}

/// A project's file comes from strangers, and must not lift the confinement of its own recipes.
fn network(name: &str, value: &Value) -> Result<bool> {
    match (value.flag()?, value.place.file()) {
        (true, _) if name == "all" => Err(value
            .error("the network is given to one package at a time")
            .hint("run `hstore config set packages.NAME.network true` for each that needs it")),
        (true, Some(_)) => Err(value
            .error("only your own or the site's settings can give a build the network")
            .hint(format!(
                "remove the key, and run `hstore config set packages.{name}.network true`"
            ))),
        (has_network, _) => Ok(has_network),
    }
}

fn version(item: &Value) -> Result<VersionSet> {
    let text = format!("@{}", item.text()?.trim_start_matches('@'));
    Ok(specs::parse(&text, &item.place)?.versions)
}

/// Preferred variants, as one text or as a list. Of two values, the first is the stronger.
fn variants(name: &str, value: &Value) -> Result<Spec> {
    let mut preferred = Spec::default();
    for item in value.items() {
        let spec = item.spec()?;
        if spec.name.as_ref().is_some_and(|written| written != name) {
            return Err(item.expected("variants, such as `+mpi` or `build_type=Debug`"));
        }
        for variant in spec.variants {
            if preferred.variant(&variant.name).is_none() {
                preferred
                    .add_variant(variant)
                    .map_err(|error| item.error(error))?;
            }
        }
    }
    Ok(preferred)
}

fn added_dependency(item: &Value) -> Result<AddedDependency> {
    let usual = DepTypes::BUILD | DepTypes::LINK;
    let mut added = AddedDependency {
        spec: Spec::default(),
        when: Spec::default(),
        types: usual,
    };
    if item.is_map() {
        let mut fields = item.fields()?;
        added.spec = fields.require("spec")?.spec()?;
        added.when = fields.read("when", Value::spec)?.unwrap_or_default();
        let types = fields.list("type", |kind| {
            kind.text()?.parse().map_err(|error| kind.error(error))
        })?;
        added.types = types
            .into_iter()
            .reduce(|one: DepTypes, other| one | other)
            .unwrap_or(usual);
        fields.finish("`spec`, `when` and `type`")?;
    } else {
        added.spec = item.spec()?;
    }
    if added.spec.name.is_none() {
        return Err(item.error("a dependency must name a package"));
    }
    Ok(added)
}
