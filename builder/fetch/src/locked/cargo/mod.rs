//! `Cargo.lock`.

mod download;
mod settings;
mod vendor;

use std::collections::BTreeMap;
use std::path::Path;

use hstore_diagnostic::{Diagnostic, diagnostic};
use toml::{Table, Value};
use url::Url;

use super::{Contents, Download, Format, Lock, Package, Pin, Project, unpinned};
use crate::git::is_full_commit;
use crate::unpack::UnpackError;

/// What cargo's settings call its default registry.
const DEFAULT_REGISTRY: &str = "crates-io";

pub(super) struct Cargo;

impl Format for Cargo {
    fn read(&self, text: &str, project: &Project<'_>) -> Result<Contents, Diagnostic> {
        let lock: Table = text.parse().map_err(Diagnostic::new)?;
        let mut contents = Contents::default();
        let items = lock.get("package").and_then(Value::as_array);
        for item in items.into_iter().flatten() {
            contents.packages.extend(package(item, &lock)?);
        }
        if contents.packages.iter().any(is_from_another_registry) {
            contents.registries = registry_names(project, &contents.packages);
        }
        Ok(contents)
    }

    fn download(&self, download: &mut Download<'_>) -> Result<(), Diagnostic> {
        download::download(download)
    }

    fn vendor(&self, locks: &[&Lock], directory: &Path) -> Result<(), UnpackError> {
        vendor::vendor(locks, directory)
    }
}

/// Whether the source's own settings send cargo to a folder of crates.
pub(super) fn is_vendored(project: &Project<'_>) -> bool {
    let files = project
        .folder
        .ancestors()
        .flat_map(|folder| [".cargo/config.toml", ".cargo/config"].map(|name| folder.join(name)));
    let mut settings = files.filter_map(|file| project.read_in_source(&file)?.parse().ok());
    settings.any(|settings: Table| {
        let sources = settings.get("source").and_then(Value::as_table);
        sources.is_some_and(|all| all.values().any(|one| one.get("directory").is_some()))
    })
}

pub(super) fn has_dependencies(project: &Project<'_>) -> bool {
    let manifest = project.read("Cargo.toml");
    let Some(manifest) = manifest.and_then(|text| text.parse::<Table>().ok()) else {
        return false;
    };
    let workspace = manifest.get("workspace").and_then(Value::as_table);
    let owners = [Some(&manifest), workspace];
    let tables = owners.into_iter().flatten().flat_map(|owner| {
        ["dependencies", "build-dependencies"].map(|name| owner.get(name)?.as_table())
    });
    let mut dependencies = tables.flatten().flat_map(Table::values);
    dependencies.any(|each| each.get("path").is_none() && each.get("workspace").is_none())
}

/// An item of the lock, unless it is a part of the source.
fn package(item: &Value, lock: &Table) -> Result<Option<Package>, Diagnostic> {
    let text = |key| item.get(key).and_then(Value::as_str);
    let Some(origin) = text("source") else {
        return Ok(None);
    };
    let (name, version) = text("name").zip(text("version")).unwrap_or_default();
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.+".contains(letter);
    if name.is_empty() || !name.chars().chain(version.chars()).all(is_plain) {
        return Err(diagnostic!("`{name} {version}` is not a crate"));
    }
    if let Some(address) = origin.strip_prefix("git+") {
        let (reference, commit) = address.split_once('#').unwrap_or((address, ""));
        if !is_full_commit(commit) {
            return Err(diagnostic!("it has no commit for {name} {version}"));
        }
        let url = reference.split_once('?').map_or(reference, |(url, _)| url);
        let (url, commit) = (url.into(), commit.into());
        let pin = Pin::Commit { url, commit };
        return Ok(Some(Package::new(name, version, reference, pin)));
    }
    // The first format keeps its checksums in a table of their own.
    let in_metadata = || {
        let key = format!("checksum {name} {version} ({origin})");
        lock.get("metadata")?.get(key)?.as_str()
    };
    let sum = text("checksum").or_else(in_metadata);
    let sum = sum.and_then(|sum| sum.parse().ok());
    let pin = Pin::File(sum.ok_or_else(|| unpinned(name, version))?);
    Ok(Some(Package::new(name, version, origin, pin)))
}

/// The address by which settings name a crate's registry. The default registry has none.
fn registry_of(package: &Package) -> Option<&str> {
    let origin = &package.origin;
    let address = origin.strip_prefix("registry+").unwrap_or(origin);
    (!address.ends_with("/rust-lang/crates.io-index")).then_some(address)
}

fn is_from_another_registry(package: &Package) -> bool {
    matches!(package.pin, Pin::File(_)) && registry_of(package).is_some()
}

/// Manifests call a registry by a name from somebody's settings, and only the lock has its address.
fn registry_names(project: &Project<'_>, packages: &[Package]) -> BTreeMap<String, String> {
    let manifests = project.all_named("Cargo.toml");
    let mut tables = Vec::from_iter(manifests.filter_map(|(_, text)| text.parse::<Table>().ok()));
    let mut names = BTreeMap::new();
    while let Some(table) = tables.pop() {
        for (key, value) in table {
            let Value::Table(inner) = value else { continue };
            let text = |key| inner.get(key).and_then(Value::as_str);
            if let Some(registry) = text("registry") {
                let name = text("package").unwrap_or(&key);
                let mut named = packages.iter().filter(|package| package.name == name);
                let found = named.find(|package| is_from_another_registry(package));
                names.extend(
                    found
                        .and_then(registry_of)
                        .map(|url| (registry.into(), url.into())),
                );
            }
            tables.push(inner);
        }
    }
    names
}

/// The keys with which settings name a git source: `git`, and its `branch`, `tag` or `rev`.
fn git_source(reference: &str) -> Table {
    let (url, _) = reference.split_once('?').unwrap_or((reference, ""));
    let mut source = table([("git", url.into())]);
    if let Ok(url) = Url::parse(reference) {
        let pairs = url.query_pairs();
        source.extend(pairs.map(|(key, value)| (key.into(), value.as_ref().into())));
    }
    source
}

fn table<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Table {
    let owned = entries.into_iter().map(|(key, value)| (key.into(), value));
    owned.collect()
}
