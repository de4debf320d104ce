//! Reading, changing and checking settings by their dotted names.

use hstore_builder::schedule::slurm;
use hstore_config::{KEYS, Key, Kind, RemoteKind};
use hstore_diagnostic::{Context as _, Error, Result, bail, diagnostic, ensure};
use toml::Value;

use crate::session::HostSettings;
use crate::{Session, Usage};

/// One value, and where it is set.
pub struct Setting {
    /// Its dotted name.
    pub key: String,
    /// Its value, merged across the layers.
    pub value: Value,
    /// The strongest layer that sets it.
    pub origin: String,
}

/// Every value that is set.
pub fn list(session: &Session) -> Vec<Setting> {
    let mut settings = Vec::new();
    for key in KEYS {
        if let Some(value) = session.config.settings.value(key.name) {
            flatten(session, &[key.name], &value, &mut settings);
        }
    }
    settings
}

fn flatten(session: &Session, path: &[&str], value: &Value, settings: &mut Vec<Setting>) {
    if let Value::Table(table) = value {
        for (name, value) in table {
            flatten(session, &[path, &[name.as_str()]].concat(), value, settings);
        }
    } else if let Some(layer) = session.config.settings.layer_of(path) {
        settings.push(Setting {
            key: path.join("."),
            value: value.clone(),
            origin: layer.origin.clone(),
        });
    }
}

/// The top-level setting that `dotted` starts with, and all its parts.
fn split(dotted: &str) -> Result<(&'static Key, Vec<&str>)> {
    let path: Vec<_> = dotted.split('.').collect();
    let key = Key::find(path[0]).map_err(|error| Usage(error.flatten()))?;
    if path.contains(&"") || (path.len() > 1 && key.kind != Kind::Table) {
        bail!(Usage(diagnostic!(
            "there is no setting `{dotted}`",
            hint = "did you mean `{}`?",
            key.name
        )));
    }
    Ok((key, path))
}

/// One value or table, which must be set.
pub fn get(session: &Session, dotted: &str) -> Result<Setting> {
    let (key, path) = split(dotted)?;
    let top = session.config.settings.value(key.name);
    let value = top.and_then(|top| {
        path[1..]
            .iter()
            .try_fold(&top, |value, part| value.get(part))
            .cloned()
    });
    let (value, layer) = value
        .zip(session.config.settings.layer_of(&path))
        .with_context(|| {
            diagnostic!(
                "`{dotted}` is not set",
                hint = "set it with `hstore config set {dotted} VALUE`"
            )
        })?;
    Ok(Setting {
        key: dotted.to_owned(),
        value,
        origin: layer.origin.clone(),
    })
}

/// Sets a value in the home's file. In a table, `text` may be TOML.
pub fn set(session: &Session, dotted: &str, text: &str) -> Result<()> {
    let (key, path) = split(dotted)?;
    let value: toml_edit::Value = match key.kind {
        // A version such as 1.10 or 2018-12-19 must not turn into a number or a date.
        Kind::Table => match text.parse() {
            Ok(toml_edit::Value::Float(_) | toml_edit::Value::Datetime(_)) | Err(_) => text.into(),
            Ok(value) => value,
        },
        Kind::Path if !text.starts_with('~') => {
            std::path::absolute(text)?.to_string_lossy().as_ref().into()
        }
        _ => key
            .parse(text)
            .map_err(|error| Usage(error.flatten()))?
            .to_string()
            .parse()
            .map_err(Error::foreign)?,
    };
    session.config.settings.set(&path, value)?;
    // A table is filled in key by key, so a fault may be only for now.
    if let Err(error) = check(&session.reloaded()?, key.name) {
        session.warn(error.describe());
    }
    Ok(())
}

/// Removes a value or a table from the home's file.
pub fn unset(session: &Session, dotted: &str) -> Result<()> {
    let settings = &session.config.settings;
    ensure!(
        settings.unset(&split(dotted)?.1)?,
        "`{dotted}` is not set in {}",
        settings.home_file().display(),
        hint = "`hstore config list` shows where each setting comes from"
    );
    Ok(())
}

/// Reads a top-level setting as its component would, and opens nothing.
pub(crate) fn check(session: &Session, name: &str) -> Result<()> {
    let config = &session.config;
    match name {
        "caches" | "upstreams" => config.remotes(RemoteKind::Cache).map(drop),
        "executor" => config.executor().map(drop),
        "host" => config.settings.section::<HostSettings>(name).map(drop),
        "mirrors" => config.remotes(RemoteKind::Mirror).map(drop),
        "packages" => session.packages().map(drop),
        "repos" => config.repositories().map(drop),
        "sandbox" => session.sandbox_options().map(drop),
        "slurm" => config.settings.section::<slurm::Settings>(name).map(drop),
        "target" => session.machine_policy().map(drop),
        _ => Ok(()),
    }
}
