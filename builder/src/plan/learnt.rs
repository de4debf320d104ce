//! What one command finds out between its plans.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use hstore_project::{AddedDependency, Packages};
use hstore_solver::Rules;
use hstore_spec::{EntryHash, Name, Version};

use super::locked;
use crate::source::{FetchError, LocalSource, Source};

/// Facts about caches, sources and recipes that hold for every later plan.
#[derive(Default)]
pub(super) struct Learnt {
    excluded_builds: Mutex<BTreeSet<EntryHash>>,
    vanished: Mutex<BTreeSet<EntryHash>>,
    excluded_versions: Mutex<BTreeSet<(Name, Version)>>,
    /// The namespace, name and version of each source that the mirrors have been asked for.
    looked_up: Mutex<BTreeSet<(Name, Name, Version)>>,
    added_dependencies: Mutex<BTreeMap<Name, Vec<AddedDependency>>>,
    /// Each source that named a branch or a tag, and the same with its commit.
    pinned: Mutex<Vec<(Source, Source)>>,
    folders: Mutex<BTreeMap<PathBuf, LocalSource>>,
    prefers_bundled: AtomicBool,
}

impl Learnt {
    /// Returns `false` if it was excluded already.
    pub(super) fn exclude_build(&self, hash: EntryHash) -> bool {
        locked(&self.excluded_builds).insert(hash)
    }

    /// Returns `false` if it has vanished before.
    pub(super) fn note_vanished(&self, hash: EntryHash) -> bool {
        locked(&self.vanished).insert(hash)
    }

    pub(super) fn excludes_build(&self, hash: EntryHash) -> bool {
        locked(&self.excluded_builds).contains(&hash)
    }

    /// Returns `false` if it was excluded already.
    pub(super) fn exclude_version(&self, name: &str, version: &Version) -> bool {
        locked(&self.excluded_versions).insert((name.into(), version.clone()))
    }

    pub(super) fn excludes_version(&self, name: &str, version: &Version) -> bool {
        let excluded = locked(&self.excluded_versions);
        excluded
            .iter()
            .any(|(other, its)| other == name && its == version)
    }

    pub(super) fn note_looked_up(&self, rules: &Rules, version: &Version) {
        locked(&self.looked_up).insert(source_key(rules, version));
    }

    pub(super) fn has_looked_up(&self, rules: &Rules, version: &Version) -> bool {
        locked(&self.looked_up).contains(&source_key(rules, version))
    }

    pub(super) fn add_dependency(&self, package: &str, dependency: AddedDependency) {
        let mut added = locked(&self.added_dependencies);
        added.entry(package.into()).or_default().push(dependency);
    }

    /// What `settings` add to the dependencies of `package`, and then what this command has.
    pub(super) fn added_dependencies(
        &self,
        settings: &Packages,
        package: &str,
    ) -> Vec<AddedDependency> {
        let own = locked(&self.added_dependencies);
        let lists = [settings.dependencies.get(package), own.get(package)];
        lists.into_iter().flatten().flatten().cloned().collect()
    }

    /// What `pin` first made of `source`, so that a branch has one commit in all of a command's plans.
    pub(super) fn pin_once(
        &self,
        source: Source,
        pin: impl FnOnce(&Source) -> Result<Source, FetchError>,
    ) -> Result<Source, FetchError> {
        let mut known = locked(&self.pinned);
        if let Some((_, pinned)) = known.iter().find(|(other, _)| *other == source) {
            return Ok(pinned.clone());
        }
        let pinned = pin(&source)?;
        known.push((source, pinned.clone()));
        Ok(pinned)
    }

    /// A folder as a source, which is hashed once.
    pub(super) fn folder(&self, path: PathBuf) -> io::Result<LocalSource> {
        let mut folders = locked(&self.folders);
        if let Some(known) = folders.get(&path) {
            return Ok(known.clone());
        }
        let source = LocalSource::open(&path)?;
        Ok(folders.entry(path).or_insert(source).clone())
    }

    /// Whether bundled recipes come before those that shadow them.
    pub(super) fn prefers_bundled(&self) -> bool {
        self.prefers_bundled.load(Ordering::Relaxed)
    }

    pub(super) fn prefer_bundled(&self, prefers: bool) {
        self.prefers_bundled.store(prefers, Ordering::Relaxed);
    }
}

fn source_key(rules: &Rules, version: &Version) -> (Name, Name, Version) {
    (rules.namespace.clone(), rules.name.clone(), version.clone())
}
