//! Externals in the settings: `[[packages.NAME.externals]]`.

use hstore_builder::host::Installation;
use hstore_diagnostic::{Context as _, Error, Result};
use hstore_project::{DeclaredExternal, ExternalDependency};
use hstore_spec::{EnvOp, External, Spec, Version, VersionSet};
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::name;
use crate::Session;

/// Writes `externals` into the home's settings. They replace those of the same name and place;
/// one whose version is unchanged keeps its comments and the keys that were added by hand.
pub(super) fn declare(
    session: &Session,
    document: &mut DocumentMut,
    externals: &[Installation],
) -> Result<()> {
    for installation in externals {
        let is_replaced = |entry: &Table| {
            let is_renewed = |new| name(new) == name(installation) && is_same(entry, new);
            is_at(entry, &installation.external) && !externals.iter().any(is_renewed)
        };
        let entries = list_of(session, document, name(installation))?;
        entries.retain(|entry| !is_replaced(entry));
        if !entries.iter().any(|entry| is_same(entry, installation)) {
            let mut entry = Table::new();
            describe(installation, &mut entry);
            entries.push(entry);
        }
        entries
            .iter_mut()
            .filter(|entry| is_same(entry, installation))
            .for_each(|entry| describe(installation, entry));
    }
    Ok(())
}

/// Gives the entry of `installation` the `id` and the dependencies that it was `declared` with.
pub(super) fn relate(
    session: &Session,
    document: &mut DocumentMut,
    installation: &Installation,
    declared: &DeclaredExternal,
) -> Result<()> {
    let reference = |ExternalDependency {
                         external,
                         types,
                         virtuals,
                     }: &ExternalDependency| {
        let target = match &external.id {
            Some(id) => ("id", id.into()),
            None => ("spec", external.spec.to_string().into()),
        };
        let fields: [(_, Value); 3] = [
            target,
            ("deptypes", Array::from_iter(types.names()).into()),
            (
                "virtuals",
                Array::from_iter(virtuals.iter().map(|name| name.as_str())).into(),
            ),
        ];
        InlineTable::from_iter(fields.into_iter().filter(|(_, value)| !is_empty(value)))
    };
    let entries = list_of(session, document, name(installation))?;
    for entry in entries
        .iter_mut()
        .filter(|entry| is_same(entry, installation))
    {
        if let Some(id) = &declared.id {
            entry["id"] = toml_edit::value(id);
        }
        if !declared.dependencies.is_empty() {
            entry["dependencies"] = toml_edit::value(Array::from_iter(
                declared.dependencies.iter().map(reference),
            ));
        }
    }
    Ok(())
}

/// Takes the externals of `name` whose version is among `versions` out of the home's list, and
/// returns whether there were any.
pub(super) fn withdraw(
    session: &Session,
    document: &mut DocumentMut,
    name: &str,
    versions: &VersionSet,
) -> Result<bool> {
    let mut edited = document.clone();
    let entries = list_of(session, &mut edited, name)?;
    let count = entries.len();
    entries.retain(|entry| !version(entry).is_some_and(|version| versions.contains(&version)));
    let has_shrunk = entries.len() < count;
    if has_shrunk {
        *document = edited;
    }
    Ok(has_shrunk)
}

/// The list of externals for `name` in the home's file. A list replaces those of weaker
/// layers, so a new one starts as a copy of what they say.
fn list_of<'a>(
    session: &Session,
    document: &'a mut DocumentMut,
    name: &str,
) -> Result<&'a mut ArrayOfTables> {
    let malformed = || format!("`packages.{name}.externals` is not a list of tables");
    if document
        .get("packages")
        .and_then(|all| all.get(name)?.get("externals"))
        .is_none()
    {
        let packages = session.config.settings.value("packages");
        let inherited = packages
            .as_ref()
            .and_then(|all| all.get(name)?.get("externals"));
        let inherited = inherited.map_or_else(|| "[]".into(), toml::Value::to_string);
        hstore_config::set(
            document,
            &["packages", name, "externals"],
            inherited.parse().map_err(Error::foreign)?,
        )?;
    }
    let list = ["packages", name]
        .into_iter()
        .try_fold(document.as_item_mut(), |parent, key| {
            let child = parent.get_mut(key)?;
            // Only a table with a header can hold a list of such tables.
            *child = Item::Table(std::mem::take(child).into_table().ok()?);
            child.as_table_mut()?.set_implicit(true);
            Some(child)
        });
    let package = list.and_then(Item::as_table_mut).with_context(malformed)?;
    if let Some(inline) = package.get("externals").and_then(Item::as_array) {
        let tables = inline
            .iter()
            .map(|entry| Some(entry.as_inline_table()?.clone().into_table()));
        let tables = tables
            .collect::<Option<ArrayOfTables>>()
            .with_context(malformed)?;
        package.insert("externals", Item::ArrayOfTables(tables));
    }
    package["externals"]
        .as_array_of_tables_mut()
        .with_context(malformed)
}

fn is_at(entry: &Table, external: &External) -> bool {
    let prefix = entry
        .get("prefix")
        .and_then(Item::as_str)
        .unwrap_or_default();
    let modules = entry
        .get("modules")
        .and_then(Item::as_array)
        .into_iter()
        .flatten();
    external.prefix == std::path::Path::new(prefix)
        && modules.filter_map(Value::as_str).eq(&external.modules)
}

fn is_same(entry: &Table, installation: &Installation) -> bool {
    is_at(entry, &installation.external)
        && version(entry).as_ref() == installation.spec.versions.as_single()
}

fn version(entry: &Table) -> Option<Version> {
    let spec: Spec = entry.get("spec")?.as_str()?.parse().ok()?;
    spec.versions.as_single().cloned()
}

fn describe(Installation { spec, external }: &Installation, entry: &mut Table) {
    let text = |path: &std::path::PathBuf| path.display().to_string();
    let compilers = external
        .compilers
        .iter()
        .map(|(language, program)| (language.as_str(), text(program)));
    let flags = external
        .flags
        .iter()
        .map(|(kind, flags)| (kind.as_str(), flags.join(" ")));
    let fields: [(_, Value); 7] = [
        ("spec", spec.to_string().into()),
        ("prefix", text(&external.prefix).into()),
        ("modules", Array::from_iter(&external.modules).into()),
        ("compilers", InlineTable::from_iter(compilers).into()),
        ("flags", InlineTable::from_iter(flags).into()),
        ("environment", environment(&external.environment).into()),
        (
            "extra_rpaths",
            Array::from_iter(external.extra_rpaths.iter().map(text)).into(),
        ),
    ];
    for (key, mut value) in fields.into_iter().filter(|(_, value)| !is_empty(value)) {
        match entry.get_mut(key).and_then(Item::as_value_mut) {
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => entry[key] = value.into(),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_str() == Some("")
        || value.as_array().is_some_and(Array::is_empty)
        || value.as_inline_table().is_some_and(TableLike::is_empty)
}

/// Changes to variables as Spack's files spell them, which is where these come from.
fn environment(changes: &[EnvOp]) -> InlineTable {
    let (mut actions, mut unset) = (InlineTable::new(), Array::new());
    for change in changes {
        let (action, value) = match change {
            EnvOp::Set { value, .. } => ("set", value),
            EnvOp::Prepend { value, .. } => ("prepend_path", value),
            EnvOp::Append { value, .. } => ("append_path", value),
            EnvOp::Remove { value, .. } => ("remove_path", value),
            EnvOp::Unset { name } => {
                unset.push(name);
                continue;
            }
            EnvOp::Dedupe { .. } => continue,
        };
        if let Value::InlineTable(variables) = actions.get_or_insert(action, InlineTable::new()) {
            variables.insert(change.name(), value.into());
        }
    }
    actions.extend(
        Some(unset)
            .filter(|unset| !unset.is_empty())
            .map(|unset| ("unset", unset)),
    );
    actions
}
