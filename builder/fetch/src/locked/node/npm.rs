//! `package-lock.json` and `npm-shrinkwrap.json`.

use std::collections::BTreeMap;
use std::path::Path;

use hstore_diagnostic::Diagnostic;
use serde_json::{Map, Value, json};

use super::settings::Settings;
use super::{
    alias, allows, check_plain, not_from_a_registry, npm_cache, platform, split_descriptor,
};
use crate::locked::download::{Reach, mismatch};
use crate::locked::pin::{from_integrity, to_integrity};
use crate::locked::{Contents, Download, Format, Lock, Package, Pin, Project, unpinned};
use crate::unpack::UnpackError;

pub(in crate::locked) struct Npm;

impl Format for Npm {
    fn read(&self, text: &str, project: &Project<'_>) -> Result<Contents, Diagnostic> {
        let lock: Value = serde_json::from_str(text).map_err(Diagnostic::new)?;
        let mut packages = BTreeMap::new();
        for (name, item) in items(&lock) {
            if is_downloaded(item, project) {
                let package = package(name, item)?;
                packages.insert(package.to_string() + &package.origin, package);
            }
        }
        Ok(Contents {
            packages: packages.into_values().collect(),
            ..Contents::default()
        })
    }

    /// Runs `npm ci` on a flat lock of our own, which names only archives.
    fn download(&self, download: &mut Download<'_>) -> Result<(), Diagnostic> {
        let settings = Settings::of_npm(download.user)?;
        let wanted = settings.wanted(download);
        if wanted.is_empty() {
            return Ok(());
        }
        let (mut dependencies, mut items) = (Map::new(), Map::new());
        for (number, package) in wanted.iter().enumerate() {
            let Package { name, version, .. } = package;
            let integrity = package.pin.checksum().map(to_integrity);
            let mut item = json!({"name": name, "version": version, "integrity": integrity});
            // With no address, npm asks the registry of its settings. So it does for an address at
            // its default registry, but it would go to any other.
            if !package.origin.is_empty() {
                let named = settings.address_of(package);
                let named = named.filter(|_| download.reach != Reach::Anywhere);
                item["resolved"] = named.as_ref().unwrap_or(&package.origin).as_str().into();
            }
            let alias = alias(package, number);
            items.insert(format!("node_modules/{alias}"), item);
            dependencies.insert(alias, format!("npm:{name}@{version}").into());
        }
        let manifest = json!({"dependencies": dependencies});
        download.write("package.json", manifest.to_string())?;
        items.insert(String::new(), manifest);
        let lock = json!({"lockfileVersion": 3, "packages": items});
        download.write("package-lock.json", lock.to_string())?;

        let mut npm = settings.apply(download)?;
        npm.set(
            "npm_config_cache",
            download.directory().join("cache").display(),
        );
        let outcome = download.run(&npm.with_arguments(&[
            "ci",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--no-bin-links",
            "--no-update-notifier",
            "--loglevel=warn",
            "--logs-max=0",
        ]));
        let cache = download.directory().join("cache");
        for package in wanted {
            let Some(sum) = package.pin.checksum() else {
                continue;
            };
            download.deliver(package, &cache.join(npm_cache::content_path(sum)))?;
            // Of a package with other contents, npm gives the sums and not the name.
            if matches!(&outcome, Err(cause) if cause.message.contains(&to_integrity(sum))) {
                return Err(mismatch(package));
            }
        }
        outcome
    }

    fn vendor(&self, locks: &[&Lock], directory: &Path) -> Result<(), UnpackError> {
        npm_cache::write(locks.iter().flat_map(|lock| lock.files()), directory)
    }
}

/// Each item, with the name that it is installed under. Before format 2 they were nested.
fn items(lock: &Value) -> Vec<(&str, &Value)> {
    if let Some(packages) = lock["packages"].as_object() {
        let named = packages
            .iter()
            .map(|(path, item)| Some((path.rsplit_once("node_modules/")?.1, item)));
        return named.flatten().collect();
    }
    let mut items = Vec::new();
    let mut waiting = vec![lock];
    while let Some(parent) = waiting.pop() {
        for (name, item) in parent["dependencies"].as_object().into_iter().flatten() {
            items.push((name.as_str(), item));
            waiting.push(item);
        }
    }
    items
}

/// Whether it is neither a part of the source or of another archive, nor for another machine.
fn is_downloaded(item: &Value, project: &Project<'_>) -> bool {
    let is_local = |key: &str| item[key].as_str().is_some_and(|it| it.starts_with("file:"));
    let fits = |(key, ours): (&str, &str)| {
        let list = item[key].as_array().into_iter().flatten();
        allows(list.filter_map(Value::as_str), ours)
    };
    !["link", "inBundle", "bundled"]
        .iter()
        .any(|key| item[key] == true)
        && !is_local("resolved")
        && !is_local("version")
        && platform(project).into_iter().all(fits)
}

fn package(installed_as: &str, item: &Value) -> Result<Package, Diagnostic> {
    let text = |key: &str| item[key].as_str().unwrap_or_default();
    let (name, version) = match text("version").strip_prefix("npm:") {
        Some(alias) => split_descriptor(alias),
        None => (
            item["name"].as_str().unwrap_or(installed_as),
            text("version"),
        ),
    };
    let origin = text("resolved");
    if version.contains(':') || !(origin.is_empty() || origin.starts_with("http")) {
        return Err(not_from_a_registry(name));
    }
    check_plain(name, version)?;
    let sum = from_integrity(text("integrity")).ok_or_else(|| unpinned(name, version))?;
    Ok(Package::new(name, version, origin, Pin::File(sum)))
}
