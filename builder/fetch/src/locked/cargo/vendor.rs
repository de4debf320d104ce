//! A home for cargo in which every registry and repository is replaced by a folder of crates.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use hstore_store::disk;
use serde_json::json;
use toml::Table;
use walkdir::WalkDir;

use super::{DEFAULT_REGISTRY, git_source, registry_of, table};
use crate::locked::{Lock, Package, Pin};
use crate::stage::expand;
use crate::unpack::{Limits, Tree, UnpackError};

/// What marks a folder as a crate of a replaced source.
const CHECKSUM_FILE: &str = ".cargo-checksum.json";

pub(super) fn vendor(locks: &[&Lock], directory: &Path) -> Result<(), UnpackError> {
    let mut origins = BTreeMap::<&str, BTreeMap<String, (&Package, &Path)>>::new();
    for (package, file) in locks.iter().flat_map(|lock| lock.files()) {
        let crates = origins.entry(&package.origin).or_default();
        let folder = format!("{}-{}", package.name, package.version);
        crates.insert(folder, (package, file));
    }
    let mut tree = Tree::new(directory, Limits::SOURCE)?;
    let mut sources = Table::new();
    for (number, (origin, crates)) in origins.into_iter().enumerate() {
        let Some(&(first, _)) = crates.values().next() else {
            continue;
        };
        let (kind, name, mut source) = match (&first.pin, registry_of(first)) {
            (Pin::Commit { .. }, _) => ("git", origin, git_source(origin)),
            (_, Some(index)) => ("registry", origin, table([("registry", index.into())])),
            (_, None) => ("registry", DEFAULT_REGISTRY, Table::new()),
        };
        let folder = format!("{kind}-{number}");
        for (name, (package, file)) in crates {
            let place = Path::new(&folder).join(name);
            match &package.pin {
                Pin::Commit { commit, .. } => {
                    link_from_commit(package, file, commit, &place, &mut tree)?;
                }
                pin => {
                    expand(file, "crate", &tree.locate(&place)?)?;
                    let sums = json!({"files": {}, "package": pin.checksum()});
                    tree.text(&place.join(CHECKSUM_FILE), &sums.to_string())?;
                }
            }
        }
        source.insert("replace-with".into(), folder.as_str().into());
        sources.insert(name.into(), source.into());
        // cargo starts a relative path at the folder that holds its home.
        sources.insert(folder.clone(), table([("directory", folder.into())]).into());
    }
    let names = locks.iter().flat_map(|lock| &lock.contents.registries);
    let registries = names.map(|(name, index)| {
        let registry = table([("index", index.as_str().into())]);
        (name.as_str(), registry.into())
    });
    let config = table([
        ("source", sources.into()),
        ("registries", table(registries).into()),
    ]);
    tree.text(Path::new("home/config.toml"), &config.to_string())
}

/// Links `place` to a crate in a repository, whose other files it may read while it compiles.
fn link_from_commit(
    package: &Package,
    archive: &Path,
    commit: &str,
    place: &Path,
    tree: &mut Tree,
) -> Result<(), UnpackError> {
    let repository = Path::new("commits").join(commit);
    let checkout = tree.locate(&repository)?;
    if !disk::exists(&checkout)? {
        expand(archive, commit, &checkout)?;
    }
    let manifests = manifests(&checkout)?;
    let is_it = |manifest: &Table| {
        let name = manifest.get("package").and_then(|table| table.get("name"));
        name.and_then(|name| name.as_str()) == Some(&package.name)
    };
    let found = manifests.iter().filter(|(_, manifest)| is_it(manifest));
    let Some((folder, _)) = found.min_by_key(|(folder, _)| folder.components().count()) else {
        let error = format!("the commit {commit} has no crate {}", package.name);
        return Err(io::Error::other(error).into());
    };
    let inside = repository.join(folder);
    tree.symlink(place, &Path::new("..").join(&inside))?;
    tree.text(&inside.join(CHECKSUM_FILE), r#"{"files":{}}"#)?;
    // cargo seeks the workspace that a crate inherits from above the link, not above its target.
    let mut above = folder
        .ancestors()
        .skip(1)
        .flat_map(|path| manifests.get(path));
    match above.find(|manifest| manifest.contains_key("workspace")) {
        Some(root) => tree.text(&place.with_file_name("Cargo.toml"), &root.to_string()),
        None => Ok(()),
    }
}

/// The manifests of a repository, by their folders.
fn manifests(checkout: &Path) -> io::Result<BTreeMap<PathBuf, Table>> {
    let mut manifests = BTreeMap::new();
    for item in WalkDir::new(checkout) {
        let item = item?;
        if item.file_type().is_file()
            && item.file_name() == "Cargo.toml"
            && let Ok(manifest) = String::from_utf8_lossy(&fs_err::read(item.path())?).parse()
            && let Ok(path) = item.path().strip_prefix(checkout)
        {
            manifests.extend(path.parent().map(|folder| (folder.to_owned(), manifest)));
        }
    }
    Ok(manifests)
}
