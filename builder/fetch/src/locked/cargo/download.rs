//! Downloading crates with `cargo fetch`.
//!
//! cargo is given a project of our own that depends on each missing crate. The source's manifests
//! would do only if its lock were up to date, and a Python source release often drops a member of
//! the workspace and keeps the lock as it was.

use std::path::{Path, PathBuf};

use hstore_diagnostic::Diagnostic;
use hstore_store::disk;
use toml::{Table, Value};

use super::settings::Settings;
use super::{registry_of, table};
use crate::locked::download::{Reach, failed, folder_of};
use crate::locked::{Download, Invocation, Lock, Package, Pin};

const PROJECT: &str = "hstore-download";

pub(super) fn download(download: &mut Download<'_>) -> Result<(), Diagnostic> {
    let (lock, mut settings) = (download.lock, Settings::read(download.user)?);
    let mut wanted = Vec::new();
    for package in lock.missing() {
        let address = settings.address_for(registry_of(package));
        // A local registry holds the very files, and cargo makes no copy of them.
        let local = address.as_deref().and_then(folder_of);
        match local.map(|folder| folder.join(file_name(package))) {
            Some(file) if file.is_file() => download.deliver(package, &file)?,
            _ if download.may_ask(address.as_deref()) => wanted.push(package),
            // cargo would ask that registry for the sake of any crate that needs this one.
            _ => return Ok(()),
        }
    }
    if wanted.is_empty() {
        return Ok(());
    }

    download.write("project/Cargo.toml", manifest(&wanted, &mut settings))?;
    download.write("project/Cargo.lock", lock_file(lock, &wanted))?;
    download.write("project/src/lib.rs", "")?;
    download.write("cargo/config.toml", settings.config.to_string())?;
    download.write("cargo/credentials.toml", &settings.credentials)?;
    let home = download.directory().join("cargo");
    let mut cargo = Invocation {
        variables: settings.variables,
        readable: settings.paths,
        ..Invocation::new(download.directory().join("project"))
    };
    cargo.set("CARGO_HOME", home.display());
    if download.reach == Reach::Folders {
        cargo.set("CARGO_NET_RETRY", 0);
    }

    // Only once cargo has read an index is it known where that registry's crates go.
    download.run(&cargo.with_arguments(&["update", "--quiet", "--workspace"]))?;
    let caches = crate_folders(&home).map_err(failed)?;
    for (package, file) in lock.files() {
        if let ([cache], Pin::File(_)) = (&caches[..], &package.pin) {
            let bytes = fs_err::read(file).map_err(failed)?;
            download.write(cache.join(file_name(package)), bytes)?;
        }
    }
    let outcome = download.run(&cargo.with_arguments(&["fetch", "--quiet"]));
    // What did arrive is kept for the next attempt.
    for package in wanted {
        let files = caches.iter().map(|cache| cache.join(file_name(package)));
        let mut files = files.filter(|file| file.is_file());
        if let Some(file) = files.find(|file| package.pin.matches(file).unwrap_or(false)) {
            download.deliver(package, &file)?;
        }
    }
    outcome
}

fn file_name(package: &Package) -> String {
    format!("{}-{}.crate", package.name, package.version)
}

fn crate_folders(home: &Path) -> std::io::Result<Vec<PathBuf>> {
    let registries = disk::names(&home.join("registry/index"))?;
    let cache = |registry| home.join("registry/cache").join(registry);
    Ok(registries.into_iter().map(cache).collect())
}

fn manifest(wanted: &[&Package], settings: &mut Settings) -> String {
    let mut dependencies = Table::new();
    for (number, package) in wanted.iter().enumerate() {
        // A requirement cannot hold the part after `+`.
        let version = package.version.split('+').next().unwrap_or_default();
        let mut dependency = table([
            ("package", package.name.as_str().into()),
            ("version", format!("={version}").into()),
            ("default-features", false.into()),
        ]);
        if let Some(index) = registry_of(package) {
            dependency.insert("registry".into(), settings.declare(index).into());
        }
        dependencies.insert(format!("crate{number}"), dependency.into());
    }
    let sections = [
        ("package", project().into()),
        ("dependencies", dependencies.into()),
        ("workspace", Table::new().into()),
    ];
    table(sections).to_string()
}

/// With the checksums in a lock, cargo checks each crate and also takes those that were yanked.
fn lock_file(lock: &Lock, wanted: &[&Package]) -> String {
    let item = |package: &Package| {
        Some(Value::from(table([
            ("name", package.name.as_str().into()),
            ("version", package.version.as_str().into()),
            ("source", package.origin.as_str().into()),
            ("checksum", package.pin.checksum()?.hex().into()),
        ])))
    };
    let named = |package: &&Package| format!("{package} ({})", package.origin);
    let mut project = project();
    project.insert(
        "dependencies".into(),
        Vec::from_iter(wanted.iter().map(named)).into(),
    );
    let mut items = Vec::from_iter(lock.contents.packages.iter().filter_map(item));
    items.push(project.into());
    table([("version", 3.into()), ("package", items.into())]).to_string()
}

fn project() -> Table {
    table([("name", PROJECT.into()), ("version", "0.0.0".into())])
}
