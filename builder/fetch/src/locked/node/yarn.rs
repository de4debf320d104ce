//! The `yarn.lock` of Yarn 1. A build finds its archives in yarn's "offline mirror".

use std::collections::BTreeMap;
use std::path::Path;

use hstore_diagnostic::Diagnostic;
use serde_json::{Map, Value, json};

use super::settings::Settings;
use super::{alias, check_plain, is_from_a_registry, not_from_a_registry, split_descriptor};
use crate::locked::pin::{from_integrity, to_integrity};
use crate::locked::{Contents, Download, Format, Lock, Package, Pin, Project, unpinned};
use crate::unpack::{Limits, Tree, UnpackError};

pub(in crate::locked) struct YarnClassic;

/// One entry of a `yarn.lock`, of either kind.
pub(super) struct Entry<'a> {
    /// The first of the dependencies that it satisfies, such as `left-pad@^1.0.0`.
    pub(super) descriptor: &'a str,
    pub(super) fields: BTreeMap<&'a str, &'a str>,
}

impl Format for YarnClassic {
    fn read(&self, text: &str, _: &Project<'_>) -> Result<Contents, Diagnostic> {
        let mut packages = BTreeMap::new();
        for entry in entries(text) {
            if let Some(package) = package(&entry)? {
                packages.insert(package.origin.clone(), package);
            }
        }
        Ok(Contents {
            packages: packages.into_values().collect(),
            ..Contents::default()
        })
    }

    /// Runs `yarn install` on a flat lock of our own, which names only archives.
    fn download(&self, download: &mut Download<'_>) -> Result<(), Diagnostic> {
        let settings = Settings::of_yarn(download.user)?;
        let wanted = settings.wanted(download);
        if wanted.is_empty() {
            return Ok(());
        }
        let (mut dependencies, mut lock, mut files) = (Map::new(), String::new(), Vec::new());
        for (number, &package) in wanted.iter().enumerate() {
            // yarn itself goes to the address in the lock, whatever its settings say.
            let address = settings.address_of(package);
            let address = address.unwrap_or_else(|| package.origin.clone());
            let (alias, version) = (alias(package, number), &package.version);
            let range = format!("npm:{}@{version}", package.name);
            let integrity = package.pin.checksum().map(to_integrity).unwrap_or_default();
            lock += &format!(
                "\"{alias}@{range}\":\n  version \"{version}\"\n  resolved {}\n  integrity {integrity}\n\n",
                Value::from(address.as_str())
            );
            dependencies.insert(alias, range.into());
            files.push((package, Path::new("archives").join(file_name(&address))));
        }
        let manifest = json!({"private": true, "dependencies": dependencies});
        download.write("package.json", manifest.to_string())?;
        download.write("yarn.lock", lock)?;
        download.write(
            ".yarnrc",
            "yarn-offline-mirror \"./archives\"\ndisable-self-update-check true\n",
        )?;
        let yarn = settings.apply(download)?.with_arguments(&[
            "install",
            "--pure-lockfile",
            "--ignore-scripts",
            "--ignore-engines",
            "--ignore-platform",
            "--no-bin-links",
            "--non-interactive",
            "--silent",
        ]);
        download.run(&yarn)?;
        let mut files = files.into_iter();
        files.try_for_each(|(package, file)| {
            download.deliver(package, &download.directory().join(file))
        })
    }

    fn vendor(&self, locks: &[&Lock], directory: &Path) -> Result<(), UnpackError> {
        let mut tree = Tree::new(&directory.join("archives"), Limits::SOURCE)?;
        for (package, file) in locks.iter().flat_map(|lock| lock.files()) {
            let name = file_name(&package.origin);
            tree.file(
                Path::new(&name),
                false,
                None,
                &mut fs_err::File::open(file)?,
            )?;
        }
        Ok(())
    }
}

impl<'a> Entry<'a> {
    /// A field, or nothing.
    pub(super) fn get(&self, key: &str) -> &'a str {
        self.fields.get(key).copied().unwrap_or_default()
    }
}

/// Reads the entries, without the lists that are nested in them.
pub(super) fn entries(text: &str) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry<'_>> = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if let Some(field) = line.strip_prefix("  ") {
            if let (Some(entry), Some((key, value))) = (entries.last_mut(), field.split_once(' ')) {
                let key = key.trim_end_matches(':');
                entry.fields.insert(key, value.trim().trim_matches('"'));
            }
        } else if let Some(descriptors) = line.trim_end().strip_suffix(':') {
            let first = descriptors.split(", ").next().unwrap_or_default();
            entries.push(Entry {
                descriptor: first.trim_matches('"'),
                fields: BTreeMap::new(),
            });
        }
    }
    entries
}

/// An entry, unless it is a part of the source.
fn package(entry: &Entry<'_>) -> Result<Option<Package>, Diagnostic> {
    let (name, range) = split_descriptor(entry.descriptor);
    let name = range
        .strip_prefix("npm:")
        .map_or(name, |alias| split_descriptor(alias).0);
    let (resolved, version) = (entry.get("resolved"), entry.get("version"));
    let (address, sha1) = resolved.split_once('#').unwrap_or((resolved, ""));
    if range.starts_with("file:") || range.starts_with("link:") {
        return Ok(None);
    }
    if !address.is_empty() && (!address.starts_with("http") || address.ends_with(".git")) {
        return Err(not_from_a_registry(name));
    }
    check_plain(name, version)?;
    let sum = from_integrity(entry.get("integrity")).or_else(|| sha1.parse().ok());
    let pin = Pin::File(sum.ok_or_else(|| unpinned(name, version))?);
    let package = Package::new(name, version, address, pin);
    if !is_from_a_registry(&package) && !address.ends_with("gz") {
        return Err(not_from_a_registry(name));
    }
    Ok(Some(package))
}

/// What yarn calls an archive in its offline mirror: the file's name, after its package's scope.
fn file_name(address: &str) -> String {
    let address = address
        .split('?')
        .next()
        .unwrap_or(address)
        .replace("%2f", "/");
    let file = address.rsplit('/').next().unwrap_or_default();
    let package = address.rsplit_once("/-/").map(|(package, _)| package);
    match package.and_then(|package| package.rsplit('/').nth(1)) {
        Some(scope) if scope.starts_with('@') => format!("{scope}-{file}"),
        _ => file.to_owned(),
    }
}
