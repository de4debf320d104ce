//! Settings, merged from their layers: the site's file, the user's, the home's, a project's, the
//! environment, and flags. Tables merge by key; anything else replaces what a weaker layer says.

mod edit;
mod keys;
mod layer;

use std::path::{Path, PathBuf};

use hstore_diagnostic::{Context as _, Error, Result, ensure};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

pub use edit::set;
pub use keys::{KEYS, Key, Kind};
pub use layer::Layer;

use crate::environment::variable;

const SITE_FILE: &str = "/etc/hstore/config.toml";

/// Every layer of settings, weakest first.
#[derive(Clone)]
pub struct Settings {
    layers: Vec<Layer>,
    /// How many of the layers are files. The last of them is the home's.
    files: usize,
    home_file: PathBuf,
}

impl Settings {
    /// Reads the files and the variables, and lays `flags` over them.
    pub(crate) fn load(home: &Path, flags: Table) -> Result<Self> {
        let home_file = home.join("config.toml");
        let site_file = variable("HSTORE_SITE_CONFIG").map_or(SITE_FILE.into(), PathBuf::from);
        let user_file = variable("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".config")))
            .map(|directory| directory.join("hstore/config.toml"));
        let files = [Some(&site_file), user_file.as_ref()];
        let mut layers = files
            .into_iter()
            .flatten()
            .map(|file| Layer::read(file))
            .collect::<Result<Vec<_>>>()?;
        let way_back = || {
            let hint = "mend it; or delete it, and `hstore verify --repair` puts it back as a command last left it";
            home.join(edit::COPY).exists().then(|| hint.to_owned())
        };
        layers.push(Layer::read(&home_file).map_err(|error| error.with_hints(way_back()))?);

        let files = layers.len();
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
        layers.push(Layer::new("the command line", &here, flags));
        Ok(Self {
            layers,
            files,
            home_file,
        })
    }

    /// Reads the home's file alone.
    pub(crate) fn of_home(home: &Path) -> Result<Self> {
        let home_file = home.join("config.toml");
        Ok(Self {
            layers: vec![Layer::read(&home_file)?],
            files: 1,
            home_file,
        })
    }

    /// The same settings with a project's, which outranks the files but not variables or flags.
    pub(crate) fn with_project(&self, project: Layer) -> Result<Self> {
        check_project(&project).with_context(|| format!("cannot use {}", project.origin))?;
        let mut settings = self.clone();
        settings.layers.insert(self.files, project);
        Ok(settings)
    }

    /// The same settings with the home's file as it is now.
    pub(crate) fn reloaded(&self) -> Result<Self> {
        let mut settings = self.clone();
        settings.layers[self.files - 1] = Layer::read(&self.home_file)?;
        Ok(settings)
    }

    /// The same settings, as if no layer had the top-level setting `name`.
    pub fn without(mut self, name: &str) -> Self {
        for layer in &mut self.layers {
            layer.table.remove(name);
        }
        self
    }

    /// The one file that commands write.
    pub fn home_file(&self) -> &Path {
        &self.home_file
    }

    /// The strongest layer that says anything under `path`, such as `["repos", "site"]`.
    pub fn layer_of(&self, path: &[&str]) -> Option<&Layer> {
        Some(&self.layers[self.strength(path)?])
    }

    /// The position of that layer, counted from the weakest.
    pub(crate) fn strength(&self, path: &[&str]) -> Option<usize> {
        let (first, rest) = path.split_first()?;
        self.layers.iter().rposition(|layer| {
            layer
                .table
                .get(*first)
                .and_then(|value| rest.iter().try_fold(value, |value, key| value.get(key)))
                .is_some()
        })
    }

    /// The merged value of a top-level setting.
    pub fn value(&self, name: &str) -> Option<Value> {
        let key = Key::find(name).expect("commands read only settings that exist");
        self.layers
            .iter()
            .filter_map(|layer| layer.value(key))
            .reduce(merge)
    }

    /// The same from the files of the site, the user and the home, which no project has a say in.
    pub fn value_in_own_files(&self, name: &str) -> Option<Value> {
        let key = Key::find(name).expect("commands read only settings that exist");
        let layers = self.layers[..self.files].iter();
        layers.filter_map(|layer| layer.value(key)).reduce(merge)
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

    /// The merged table `name`, as the type of the component that it configures.
    pub fn section<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let Some(merged) = self.value(name) else {
            return Ok(T::default());
        };
        merged.try_into().map_err(|error: toml::de::Error| {
            // A layer may be incomplete by itself, so blame one that has this very mistake.
            let mut layers = self.layers.iter().rev();
            layers
                .find_map(|layer| layer.locate::<T>(name, &error))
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
