//! Settings, merged from their layers: the site's file, the user's, the home's, a project's, the
//! environment, and flags. Tables merge by key; anything else replaces what a weaker layer says.

mod edit;
mod keys;
mod layer;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use hstore_diagnostic::{Context as _, Error, Result, ensure};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

pub(crate) use edit::set;
pub(crate) use keys::{KEYS, Key, Kind};
pub(crate) use layer::Layer;

use crate::arguments::GlobalFlags;

const SITE_FILE: &str = "/etc/hstore/config.toml";

/// Every layer of settings, weakest first.
pub(crate) struct Settings {
    layers: Vec<Layer>,
    home_file: PathBuf,
}

impl Settings {
    pub(crate) fn load(home: &Path, flags: &GlobalFlags, project: Option<Layer>) -> Result<Self> {
        let home_file = home.join("config.toml");
        let site_file = variable("HSTORE_SITE_CONFIG").map_or(SITE_FILE.into(), PathBuf::from);
        let user_file = variable("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".config")))
            .map(|directory| directory.join("hstore/config.toml"));
        let files = [Some(&site_file), user_file.as_ref(), Some(&home_file)];
        let mut layers = files
            .into_iter()
            .flatten()
            .map(|file| Layer::read(file))
            .collect::<Result<Vec<_>>>()?;

        if let Some(project) = project {
            check_project(&project).with_context(|| format!("cannot use {}", project.origin))?;
            layers.push(project);
        }
        let here = std::env::current_dir().unwrap_or_default();
        for key in KEYS.iter().filter(|key| key.kind != Kind::Table) {
            if let Some(text) = variable(&key.variable()) {
                let value = key.parse(&text.to_string_lossy());
                let value = value.with_context(|| format!("cannot use {}", key.variable()))?;
                layers.push(Layer::new(
                    key.variable(),
                    &here,
                    Table::from_iter([(key.name.into(), value)]),
                ));
            }
        }
        layers.push(Layer::new("the command line", &here, flag_table(flags)));
        Ok(Self { layers, home_file })
    }

    /// The one file that commands write.
    pub(crate) fn home_file(&self) -> &Path {
        &self.home_file
    }

    /// The layers, weakest first.
    pub(crate) fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The strongest layer that says anything under `path`, such as `["repos", "site"]`.
    pub(crate) fn layer_of(&self, path: &[&str]) -> Option<&Layer> {
        let (first, rest) = path.split_first()?;
        self.layers.iter().rev().find(|layer| {
            layer
                .table
                .get(*first)
                .and_then(|value| rest.iter().try_fold(value, |value, key| value.get(key)))
                .is_some()
        })
    }

    /// The merged value of a top-level setting.
    pub(crate) fn value(&self, name: &str) -> Option<Value> {
        let key = Key::find(name).expect("commands read only settings that exist");
        self.layers
            .iter()
            .filter_map(|layer| layer.value(key))
            .reduce(merge)
    }

    pub(crate) fn switch(&self, name: &str) -> Option<bool> {
        self.value(name)?.as_bool()
    }

    pub(crate) fn count(&self, name: &str) -> Option<usize> {
        self.value(name)?.as_integer()?.try_into().ok()
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.value(name)?.as_str().map(str::to_owned)
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(PathBuf::from)
    }

    /// Whether the network may not be used at all.
    pub(crate) fn offline(&self) -> bool {
        self.switch("offline") == Some(true)
    }

    /// Whether recipes' URLs may not be contacted.
    pub(crate) fn mirrors_only(&self) -> bool {
        self.offline() || self.switch("mirrors_only") == Some(true)
    }

    /// The merged table `name`, as the type of the component that it configures.
    pub(crate) fn section<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let Some(merged) = self.value(name) else {
            return Ok(T::default());
        };
        merged.try_into().map_err(|error: toml::de::Error| {
            // A layer may be incomplete by itself, so blame one that has this very mistake.
            let mistakes = self
                .layers
                .iter()
                .rev()
                .filter_map(|layer| layer.section::<T>(name).err());
            mistakes
                .into_iter()
                .find(|mistake| {
                    mistake.chain().last().is_some_and(|cause| {
                        cause.to_string().starts_with(error.message().trim_end())
                    })
                })
                .unwrap_or_else(|| {
                    Error::foreign(error).context(format!("cannot use the `{name}` settings"))
                })
        })
    }
}

fn merge(weaker: Value, stronger: Value) -> Value {
    match (weaker, stronger) {
        (Value::Table(mut merged), Value::Table(stronger)) => {
            for (key, value) in stronger {
                let value = match merged.remove(&key) {
                    Some(weaker) => merge(weaker, value),
                    None => value,
                };
                merged.insert(key, value);
            }
            Value::Table(merged)
        }
        (_, stronger) => stronger,
    }
}

fn check_project(project: &Layer) -> Result<()> {
    for (name, value) in &project.table {
        let key = Key::find(name)?;
        ensure!(
            key.in_projects,
            "a project may not set `{name}`",
            hint = "if you trust the value, move it to your own config.toml"
        );
        key.check(value)?;
    }
    Ok(())
}

fn flag_table(flags: &GlobalFlags) -> Table {
    let given = [
        (
            "mirrors_only",
            flags.mirrors_only.then_some(Value::Boolean(true)),
        ),
        ("offline", flags.offline.then_some(Value::Boolean(true))),
        ("sandbox", flags.sandbox.clone().map(Value::String)),
    ];
    given
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
        .collect()
}

/// An environment variable. One that is empty counts as unset.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Replaces a leading `~` with the user's home directory.
pub(crate) fn expand_tilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}
