//! The part of the user's cargo settings that concerns registries.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Diagnostic, diagnostic};
use toml::{Table, Value};

use super::{DEFAULT_REGISTRY, table};
use crate::locked::UserSettings;
use crate::locked::download::{folder_of, read_settings};

/// The tables that are passed on, and with them the variables that start with their names.
const SECTIONS: [&str; 5] = ["http", "net", "registries", "registry", "source"];

pub(super) struct Settings {
    /// What cargo reads as `config.toml`, with every path absolute.
    pub(super) config: Table,
    /// What it reads as `credentials.toml`.
    pub(super) credentials: String,
    pub(super) variables: BTreeMap<String, String>,
    /// The files and folders that these name.
    pub(super) paths: Vec<PathBuf>,
}

impl Settings {
    pub(super) fn read(user: &UserSettings) -> Result<Self, Diagnostic> {
        let home = user.path("CARGO_HOME", ".cargo");
        let read = |name: &str| -> Result<String, Diagnostic> {
            let text = |name: &str| read_settings(home.as_ref().map(|home| home.join(name)));
            Ok((text(name)?.or(text(&format!("{name}.toml"))?)).unwrap_or_default())
        };
        let mut config: Table = read("config")?.parse().map_err(|error: toml::de::Error| {
            // The line itself may hold a token.
            diagnostic!("cannot read your settings for cargo: {}", error.message())
        })?;
        config.retain(|section, _| SECTIONS.contains(&section));
        let is_wanted = |name: &str| {
            let starts = SECTIONS.map(|section| format!("CARGO_{}_", section.to_uppercase()));
            starts.iter().any(|start| name.starts_with(start))
        };
        let mut variables = user.variables.clone();
        variables.retain(|name, _| is_wanted(name));

        let mut paths = Vec::new();
        let base = home.as_deref().and_then(Path::parent);
        find_paths(&mut config, base.unwrap_or(Path::new("/")), &mut paths);
        paths.extend(variables.get("CARGO_HTTP_CAINFO").map(PathBuf::from));
        paths.extend(variables.values().filter_map(|value| folder_of(value)));
        Ok(Self {
            config,
            credentials: read("credentials")?,
            variables,
            paths,
        })
    }

    /// The address that the user has named for the registry at `index`, or for the default one.
    pub(super) fn address_for(&self, index: Option<&str>) -> Option<String> {
        let sources = self.config.get("source").and_then(Value::as_table);
        let source = |name: &str| sources?.get(name);
        let mut current = match index {
            None => source(DEFAULT_REGISTRY)?,
            Some(index) => {
                let is_it = |source: &&Value| text(source, "registry") == Some(index);
                match sources.and_then(|sources| sources.values().find(is_it)) {
                    Some(source) => source,
                    None => return self.name_of(index).map(|_| index.into()),
                }
            }
        };
        // cargo itself reports a cycle of replacements.
        for _ in 0..sources?.len() {
            let Some(next) = text(current, "replace-with") else {
                break;
            };
            match source(next) {
                Some(source) => current = source,
                None => return self.index_of(next),
            }
        }
        let folder = text(current, "local-registry").map(url::Url::from_file_path);
        let folder = folder.and_then(Result::ok).map(String::from);
        folder.or_else(|| text(current, "registry").map(String::from))
    }

    /// The name of the registry at `index`: the user's, to which their token belongs, or a new one.
    pub(super) fn declare(&mut self, index: &str) -> String {
        if let Some(name) = self.name_of(index) {
            return name;
        }
        let name = format!("locked-{:.8}", blake3::hash(index.as_bytes()).to_hex());
        let registries = self.config.entry("registries");
        if let Value::Table(all) = registries.or_insert(Table::new().into()) {
            all.insert(name.clone(), table([("index", index.into())]).into());
        }
        name
    }

    fn name_of(&self, index: &str) -> Option<String> {
        let in_file = self.config.get("registries").and_then(Value::as_table);
        let in_file = in_file.into_iter().flat_map(Table::keys).cloned();
        let in_variables = self.variables.keys().filter_map(|name| {
            let name = name.strip_prefix("CARGO_REGISTRIES_")?;
            Some(name.strip_suffix("_INDEX")?.to_lowercase())
        });
        let is_it = |name: &String| {
            let found = self.index_of(name);
            found.is_some_and(|found| found.trim_end_matches('/') == index.trim_end_matches('/'))
        };
        in_file.chain(in_variables).find(is_it)
    }

    fn index_of(&self, name: &str) -> Option<String> {
        let variable = format!("CARGO_REGISTRIES_{}_INDEX", name.to_uppercase()).replace('-', "_");
        let in_file = || text(self.config.get("registries")?.get(name)?, "index").map(String::from);
        self.variables.get(&variable).cloned().or_else(in_file)
    }
}

fn text<'a>(table: &'a Value, key: &str) -> Option<&'a str> {
    table.get(key)?.as_str()
}

/// Makes each path absolute, since the settings are read from another place, and collects them.
fn find_paths(table: &mut Table, base: &Path, paths: &mut Vec<PathBuf>) {
    for (key, value) in table {
        match (key.as_str(), value) {
            (_, Value::Table(inner)) => find_paths(inner, base, paths),
            ("cainfo" | "directory" | "local-registry", Value::String(path)) => {
                let absolute = base.join(&*path);
                *path = absolute.display().to_string();
                paths.push(absolute);
            }
            ("index" | "registry", Value::String(address)) => paths.extend(folder_of(address)),
            _ => {}
        }
    }
}
