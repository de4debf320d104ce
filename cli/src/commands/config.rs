//! `hstore config`.

use std::path::Path;

use clap::{Args, Subcommand};
use hstore_diagnostic::{Context as _, Error, Result, bail, diagnostic, ensure};
use serde::Serialize;
use toml::Value;

use crate::context::Context;
use crate::failure::{self, Usage};
use crate::settings::{KEYS, Key, Kind};

#[derive(Args)]
pub(crate) struct Config {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Show every setting that is set, and where (the default)
    List,
    /// Print one setting
    Get {
        /// A name such as `jobs` or `packages.hdf5.variants`
        key: String,
    },
    /// Change a setting in the home's file
    Set {
        /// A name such as `jobs` or `packages.hdf5.variants`
        key: String,
        /// Plain text, or a TOML value such as `["mpich", "openmpi"]`
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a setting from the home's file
    Unset {
        /// A name such as `jobs` or `packages.hdf5`
        key: String,
    },
    /// Print the path of the home's file
    Path,
}

#[derive(Serialize)]
struct Setting {
    key: String,
    value: Value,
    origin: String,
}

#[derive(Serialize)]
struct PathJson<'a> {
    path: &'a Path,
}

impl Config {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        match self.action.as_ref().unwrap_or(&Action::List) {
            Action::List => self.list(context),
            Action::Get { key } => self.print(context, get(context, key)?),
            Action::Set { key, value } => set(context, key, value),
            Action::Unset { key } => {
                let file = context.settings.home_file().display();
                ensure!(
                    context.settings.unset(&split(key)?.1)?,
                    "`{key}` is not set in {file}",
                    hint = "`hstore config list` shows where each setting comes from"
                );
                Ok(())
            }
            Action::Path => {
                let path = context.settings.home_file();
                if self.json {
                    context.ui.json(&PathJson { path })
                } else {
                    context.ui.line(path.display())
                }
            }
        }
    }

    fn list(&self, context: &Context) -> Result<()> {
        let mut settings = Vec::new();
        for key in KEYS {
            if let Some(value) = context.settings.value(key.name) {
                flatten(context, &[key.name], &value, &mut settings);
            }
        }
        if self.json {
            return context.ui.json(&settings);
        }
        if settings.is_empty() {
            context
                .ui
                .note("every setting has its default; `hstore config set KEY VALUE` changes one");
        }
        let row = |setting: Setting| {
            [
                format!("{} = {}", setting.key, setting.value),
                format!("# {}", setting.origin),
            ]
        };
        context.ui.table(settings.into_iter().map(row))
    }

    fn print(&self, context: &Context, setting: Setting) -> Result<()> {
        if self.json {
            return context.ui.json(&setting);
        }
        match setting.value {
            Value::String(text) => context.ui.line(text),
            Value::Table(table) => context.ui.write(table.to_string().as_bytes()),
            value => context.ui.line(value),
        }
    }
}

fn flatten(context: &Context, path: &[&str], value: &Value, settings: &mut Vec<Setting>) {
    if let Value::Table(table) = value {
        for (name, value) in table {
            flatten(context, &[path, &[name.as_str()]].concat(), value, settings);
        }
    } else if let Some(layer) = context.settings.layer_of(path) {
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

fn get(context: &Context, dotted: &str) -> Result<Setting> {
    let (key, path) = split(dotted)?;
    let top = context.settings.value(key.name);
    let value = top.and_then(|top| {
        path[1..]
            .iter()
            .try_fold(&top, |value, part| value.get(part))
            .cloned()
    });
    let (value, layer) = value
        .zip(context.settings.layer_of(&path))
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

fn set(context: &Context, dotted: &str, text: &str) -> Result<()> {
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
    context.settings.set(&path, value)?;
    // A table is filled in key by key, so a fault may be only for now.
    if let Err(error) = context.reloaded()?.check_setting(key.name) {
        failure::warn(&context.ui, &error);
    }
    Ok(())
}
