//! Packages that are installed outside the store.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hstore_spec::{External, FLAG_NAMES, LANGUAGES, Name, Spec, VersionSet};

use super::{ExternalDependency, Reader, references};
use crate::document::{Fields, Value};
use crate::error::{Position, Result};
use crate::interpolation::Scope;

/// An external as a file declares it. Nothing has looked at the machine yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeclaredExternal {
    /// What it is taken to be. It has a name, and may lack a version or hold a `%compiler`.
    pub spec: Spec,
    /// Where it is. The prefix is empty, and a compiler a bare name, where only modules can tell.
    pub external: External,
    /// The name by which other externals may depend on it.
    pub id: Option<String>,
    /// The other externals that it links or runs.
    pub dependencies: Vec<ExternalDependency>,
    /// Where it is declared.
    pub place: Position,
}

impl Reader<'_> {
    pub(super) fn externals(
        &mut self,
        name: &str,
        versions: &[VersionSet],
        fields: &mut Fields<'_>,
    ) -> Result<()> {
        let mut found = fields.list("externals", |item| self.external(name, item))?;
        // Until 0.15, externals were two maps from specs.
        for entry in fields.map("paths")? {
            let external = External {
                prefix: self.scope.path(&entry.value)?,
                ..External::default()
            };
            found.push(DeclaredExternal {
                spec: entry.key_spec()?,
                external,
                id: None,
                dependencies: Vec::new(),
                place: entry.place.clone(),
            });
        }
        for entry in fields.map("modules")? {
            let external = External {
                modules: entry.value.each(Value::string)?,
                ..External::default()
            };
            found.push(DeclaredExternal {
                spec: entry.key_spec()?,
                external,
                id: None,
                dependencies: Vec::new(),
                place: entry.place.clone(),
            });
        }
        for DeclaredExternal { spec, .. } in &mut found {
            spec.name.get_or_insert_with(|| name.into());
            if spec.versions.is_any()
                && let Some(preferred) = versions.first()
            {
                spec.versions = preferred.clone();
            }
        }
        self.packages.externals.extend(found);
        self.references
            .resize_with(self.packages.externals.len(), Vec::new);
        Ok(())
    }

    fn external(&mut self, name: &str, item: &Value) -> Result<DeclaredExternal> {
        let parent = format!("packages.{name}.externals");
        let mut fields = item.fields()?;
        let spec = fields.require("spec")?.spec()?;
        let mut external = External {
            prefix: fields
                .read("prefix", |prefix| self.scope.path(prefix))?
                .unwrap_or_default(),
            modules: fields.list("modules", Value::string)?,
            ..External::default()
        };
        // Spack nests these a level deeper than hstore's settings need to.
        attributes(&mut external, &mut fields, self.scope)?;
        if let Some(extra) = fields.take("extra_attributes") {
            let mut fields = extra.fields()?;
            attributes(&mut external, &mut fields, self.scope)?;
            self.ignored_keys
                .ignore_rest(&format!("{parent}.extra_attributes"), fields);
        }
        let id = fields.read("id", Value::string)?;
        self.references.push(references::read(&spec, &mut fields)?);
        self.ignored_keys.ignore_rest(&parent, fields);
        if external == External::default() {
            let error = item
                .place
                .error(format_args!("nothing says where `{spec}` is"));
            return Err(error.hint("give the external a `prefix`, or `modules`"));
        }
        Ok(DeclaredExternal {
            spec,
            external,
            id,
            dependencies: Vec::new(),
            place: item.place.clone(),
        })
    }
}

/// Reads what says how an external is used.
pub(super) fn attributes(
    external: &mut External,
    fields: &mut Fields<'_>,
    scope: Scope<'_>,
) -> Result<()> {
    for entry in fields.map("compilers")? {
        if !LANGUAGES.contains(&entry.key.as_str()) {
            continue;
        }
        if let Some(program) = program(&entry.value, scope)? {
            external.compilers.insert(Name::from(&entry.key), program);
        }
    }
    external
        .flags
        .extend(fields.read("flags", flags)?.unwrap_or_default());
    if let Some(changes) = fields.take("environment") {
        external.environment.extend(scope.changes(changes)?);
    }
    for key in ["extra_rpaths", "implicit_rpaths"] {
        // `implicit_rpaths` was once a switch.
        let listed = fields.take(key).filter(|value| value.as_flag().is_none());
        for folder in listed.into_iter().flat_map(Value::items) {
            external.extra_rpaths.push(scope.path(folder)?);
        }
    }
    Ok(())
}

/// A compiler's program. A bare name stays one, to be found through modules.
pub(super) fn program(value: &Value, scope: Scope<'_>) -> Result<Option<PathBuf>> {
    if value.is_empty() || value.text()? == "None" {
        return Ok(None);
    }
    let text = scope.expand(value.text()?);
    Ok(Some(if text.contains('/') {
        scope.path(value)?
    } else {
        text.into()
    }))
}

fn flags(section: &Value) -> Result<BTreeMap<Name, Vec<Name>>> {
    let mut flags = BTreeMap::new();
    for entry in section.entries()? {
        if !FLAG_NAMES.contains(&entry.key.as_str()) {
            let error = entry
                .place
                .error(format_args!("`{}` is not a kind of flag", entry.key));
            return Err(error.hint(format!("the kinds are {}", FLAG_NAMES.join(", "))));
        }
        let texts = entry.value.each(Value::string)?;
        let words: Vec<_> = texts
            .iter()
            .flat_map(|text| text.split_whitespace())
            .map(Name::from)
            .collect();
        if !words.is_empty() {
            flags.insert(Name::from(&entry.key), words);
        }
    }
    Ok(flags)
}
