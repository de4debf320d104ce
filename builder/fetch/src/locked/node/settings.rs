//! The part of the user's npm and yarn settings that concerns registries.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hstore_diagnostic::Diagnostic;

use super::{archive_path, is_from_a_registry};
use crate::locked::download::read_settings;
use crate::locked::{Download, Invocation, Package, UserSettings};

/// The keys that are passed on, beside those that start with a scope or a registry's address.
const KEYS: &str = "_auth _authToken always-auth ca ca[] cafile cert https-proxy key noproxy \
    proxy registry replace-registry-host strict-ssl";

/// The keys of an `.npmrc`, which Yarn 1 reads too.
pub(super) struct Settings(Vec<(String, String)>);

impl Settings {
    pub(super) fn of_npm(user: &UserSettings) -> Result<Self, Diagnostic> {
        let variables = variables(user, "npm_config_");
        let file = variables.get("userconfig").map(PathBuf::from);
        let file = file.or_else(|| Some(user.home.as_ref()?.join(".npmrc")));
        let text = expand(&read_settings(file)?.unwrap_or_default(), user);
        let mut settings = Self(Vec::new());
        settings.extend(text.lines().filter_map(|line| line.split_once('=')));
        settings.extend(variables);
        Ok(settings)
    }

    pub(super) fn of_yarn(user: &UserSettings) -> Result<Self, Diagnostic> {
        let mut settings = Self::of_npm(user)?;
        let text = read_settings(user.home.as_ref().map(|home| home.join(".yarnrc")))?;
        let lines = text.iter().flat_map(|text| text.lines());
        settings.extend(lines.filter_map(|line| line.split_once(' ')));
        settings.extend(variables(user, "yarn_"));
        Ok(settings)
    }

    /// The registry that the user has named for a package.
    fn registry_for(&self, package: &Package) -> Option<&str> {
        let get = |wanted: &str| {
            let last = self.0.iter().rfind(|(key, _)| key == wanted);
            last.map(|(_, value)| value.as_str())
        };
        let scope = package.name.split_once('/');
        let scoped = scope.and_then(|(scope, _)| get(&format!("{scope}:registry")));
        (scoped.or_else(|| get("registry"))).filter(|_| is_from_a_registry(package))
    }

    /// The address of a package's archive at that registry.
    pub(super) fn address_of(&self, package: &Package) -> Option<String> {
        let registry = format!("{}/", self.registry_for(package)?.trim_end_matches('/'));
        Some(match package.origin.starts_with(&registry) {
            true => package.origin.clone(),
            false => registry + &archive_path(package),
        })
    }

    /// The missing packages that the tool may ask for.
    pub(super) fn wanted<'a>(&self, download: &mut Download<'a>) -> Vec<&'a Package> {
        let missing = download.lock.missing();
        Vec::from_iter(missing.filter(|package| download.may_ask(self.registry_for(package))))
    }

    /// Writes them into the download's directory, and returns a run that starts there.
    pub(super) fn apply(&self, download: &Download<'_>) -> Result<Invocation, Diagnostic> {
        let lines = self.0.iter().map(|(key, value)| format!("{key}={value}\n"));
        download.write(".npmrc", String::from_iter(lines))?;
        let names_a_file = |key: &str| {
            ["cafile", "certfile", "keyfile"]
                .iter()
                .any(|end| key.ends_with(end))
        };
        let files = self.0.iter().filter(|(key, _)| names_a_file(key));
        Ok(Invocation {
            readable: files.map(|(_, path)| path.into()).collect(),
            ..Invocation::new(download.directory())
        })
    }

    fn extend(&mut self, pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) {
        let bare = |text: &str| text.trim().trim_matches(['"', '\'']).to_owned();
        for (key, value) in pairs {
            let key = bare(key.as_ref());
            if key.starts_with(['@', '/']) || KEYS.split_whitespace().any(|known| known == key) {
                self.0.push((key, bare(value.as_ref())));
            }
        }
    }
}

/// Replaces each `${NAME}` and `${NAME:-default}`, by which settings keep their tokens out of files.
pub(super) fn expand(text: &str, user: &UserSettings) -> String {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (inside, rest) = piece.split_once('}').unwrap_or(("", piece));
        let (name, default) = inside.split_once('-').unwrap_or((inside, ""));
        expanded += user
            .variable(name.trim_end_matches([':', '?']))
            .unwrap_or(default);
        expanded += rest;
    }
    expanded
}

/// The settings in variables that start with `start`, in either case.
fn variables(user: &UserSettings, start: &str) -> BTreeMap<String, String> {
    let setting = |(name, value): (&String, &String)| {
        let (head, key) = name.split_at_checked(start.len())?;
        let key = match key.starts_with(['/', '_']) {
            true => key.to_owned(),
            false => key.to_lowercase().replace('_', "-"),
        };
        (head.eq_ignore_ascii_case(start) && !value.is_empty()).then(|| (key, value.clone()))
    };
    user.variables.iter().filter_map(setting).collect()
}
