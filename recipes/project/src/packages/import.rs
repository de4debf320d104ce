//! Taking a site's Spack settings over as hstore's own.

use std::path::Path;

use super::{DeclaredExternal, Packages};
use crate::document::{Kind, Value};
use crate::error::{Error, Result};
use crate::ignored::IgnoredKeys;
use crate::interpolation::{Interpolation, Scope};
use crate::layers;
use crate::project::build_jobs;
use crate::specs::Toolchains;

/// The keys of a package that mean the same in hstore's settings.
const PREFERENCES: [&str; 8] = [
    "version",
    "variants",
    "target",
    "providers",
    "require",
    "prefer",
    "conflict",
    "buildable",
];

/// What `packages.yaml`, `compilers.yaml`, `spack.yaml` or a folder of them says about packages.
#[derive(Debug)]
pub struct Import {
    /// The externals and compilers.
    pub externals: Vec<DeclaredExternal>,
    /// Everything else, in the form of the `packages` table of the settings.
    pub preferences: toml::Table,
    /// The settings that `config` gives.
    pub settings: toml::Table,
    /// The keys that were not imported.
    pub ignored_keys: IgnoredKeys,
}

impl Import {
    /// Reads a file, with what it includes, or a folder.
    pub fn read(path: &Path, interpolation: &Interpolation<'_>) -> Result<Self> {
        Self::read_in(path, Scope::of(path, interpolation)).map_err(Error::noting_lookalikes)
    }

    fn read_in(path: &Path, scope: Scope<'_>) -> Result<Self> {
        let mut ignored_keys = IgnoredKeys::default();
        let layered = layers::read(path, None, scope, &mut ignored_keys)?.sections;
        let mut sections = layered.fields()?;
        if (["packages", "compilers", "config"].iter()).all(|key| sections.take(key).is_none()) {
            let error = layered.error("there is no `packages`, `compilers` or `config` section");
            return Err(error.hint("import Spack's packages.yaml, compilers.yaml or config.yaml"));
        }
        Self::of(&layered, scope, ignored_keys)
    }

    /// Reads the sections of settings that have been merged.
    pub(crate) fn of(
        layered: &Value,
        scope: Scope<'_>,
        mut ignored_keys: IgnoredKeys,
    ) -> Result<Self> {
        let mut sections = layered.fields()?;
        let (section, compilers) = (sections.take("packages"), sections.take("compilers"));
        let config = sections.take("config");
        let packages = Packages::read(
            section,
            compilers,
            &Toolchains::default(),
            scope,
            &mut ignored_keys,
        )?;
        let mut settings = toml::Table::new();
        if let Some(config) = config {
            let mut fields = config.fields()?;
            settings.extend(
                fields
                    .read("build_jobs", build_jobs)?
                    .map(|jobs| ("jobs".into(), jobs)),
            );
            let stages = fields.list("build_stage", Value::string)?;
            settings.extend((!stages.is_empty()).then(|| ("build_stage".into(), stages.into())));
            ignored_keys.ignore_rest("config", fields);
        }
        sections
            .rest()
            .for_each(|entry| ignored_keys.ignore(&entry.key));

        let mut preferences = toml::Table::new();
        for package in section.map(Value::entries).transpose()?.unwrap_or_default() {
            let kept = PREFERENCES
                .into_iter()
                .filter(|&key| key != "providers" || package.key == "all")
                .filter_map(|key| Some((key.to_owned(), setting(key, package.value.get(key)?)?)));
            let mut table: toml::Table = kept.collect();
            if let Some(attributes) = packages.attributes.get(package.key.as_str()) {
                let attributes = toml::Value::try_from(attributes).map_err(|_| {
                    package
                        .place
                        .error("a setting cannot hold an attribute with no value")
                })?;
                table.insert("package_attributes".into(), attributes);
            }
            if !table.is_empty() {
                preferences.insert(package.key.clone(), table.into());
            }
        }
        Ok(Self {
            externals: packages.externals,
            preferences,
            settings,
            ignored_keys,
        })
    }
}

fn setting(key: &str, value: &Value) -> Option<toml::Value> {
    if value.is_empty() {
        return None;
    }
    match &value.kind {
        Kind::Text(_) if key == "buildable" => value.as_flag().map(Into::into),
        Kind::Text(text) => Some(text.as_str().into()),
        Kind::Map(entries) => {
            let pairs = entries
                .iter()
                .filter_map(|entry| Some((entry.key.clone(), setting(&entry.key, &entry.value)?)));
            Some(toml::Value::Table(pairs.collect()))
        }
        _ => Some(toml::Value::Array(
            value
                .items()
                .filter_map(|item| setting(key, item))
                .collect(),
        )),
    }
}
