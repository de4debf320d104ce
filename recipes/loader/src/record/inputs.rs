//! The files and host facts that an evaluation depended on, and whether they have changed.

use std::{
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::{SystemTime, UNIX_EPOCH},
};

use hstore_spec::Name;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Digest, Repository, files, probe::Probe};

/// Some filesystems keep times in whole seconds, so a file this young can change again unnoticed.
const SETTLING_SECONDS: i64 = 2;

/// Everything outside a recipe's own text that could change its record.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// Files and folders, but for those of pinned repositories.
    pub files: Vec<Watched>,
    pub probes: Vec<(Probe, Option<String>)>,
    /// The root that each namespace stood for.
    pub namespaces: Vec<(Name, Option<String>)>,
}

/// A file or a folder, as it was.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Watched {
    path: String,
    /// If it still has this stamp, its contents need not be read.
    stamp: Option<Stamp>,
    contents: Digest,
}

/// What `stat` says that changes whenever contents do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self {
            inode: metadata.ino(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    /// Whether any further change is sure to give another stamp.
    pub(crate) fn is_settled(&self) -> bool {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map_or(0, |since| since.as_secs());
        now.cast_signed() - self.changed.0 > SETTLING_SECONDS
    }

    /// The size, and the time of change in nanoseconds, as Python reports them.
    pub(crate) fn as_python_sees_it(&self) -> (u64, i128) {
        (
            self.size,
            i128::from(self.modified.0) * 1_000_000_000 + i128::from(self.modified.1),
        )
    }
}

impl Watched {
    /// `stamp` must have been taken before `contents` were read.
    pub(crate) fn new(path: &Path, stamp: Option<Stamp>, contents: Digest) -> Self {
        Self {
            path: path.to_string_lossy().into(),
            stamp: stamp.filter(Stamp::is_settled),
            contents,
        }
    }

    /// Watches whatever is at `path` now, even nothing.
    pub(crate) fn now(path: &Path) -> Self {
        Self::new(path, Stamp::of(path), contents(path))
    }

    fn is_unchanged(&self, stamp: Option<Stamp>) -> bool {
        self.stamp.is_some() && self.stamp == stamp || contents(self.path.as_ref()) == self.contents
    }
}

/// The digest of a file's bytes, of a folder's names, or of why there are neither.
fn contents(path: &Path) -> Digest {
    let digest = match path.is_dir() {
        true => listing(path).map(|entries| digest_listing(&entries)),
        false => files::read_at_most(path, files::SIZE_LIMIT).map(|bytes| Digest::of_bytes(&bytes)),
    };
    digest.unwrap_or_else(|error| Digest::of_bytes(format!("\0{}", error.kind()).as_bytes()))
}

/// What a recipe's folder holds, sorted, without what editors, Python and NFS leave in it.
pub(crate) fn listing(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let is_litter = |name: &str| {
        [
            "__pycache__",
            "__init__.py",
            "detection_test.yaml",
            ".git",
            ".DS_Store",
        ]
        .contains(&name)
            || [".#", "#", ".nfs", "._"]
                .iter()
                .any(|start| name.starts_with(start))
            || ["~", ".pyc", ".swp", ".swo", ".bak"]
                .iter()
                .any(|end| name.ends_with(end))
            || name.starts_with("package.py.")
    };
    let mut entries = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        if entry
            .file_name()
            .to_str()
            .is_some_and(|name| !is_litter(name))
        {
            entries.push(entry.path());
        }
    }
    entries.sort_unstable();
    Ok(entries)
}

pub(crate) fn digest_listing(entries: &[PathBuf]) -> Digest {
    let names: Vec<_> = entries
        .iter()
        .map(|path| path.as_os_str().as_encoded_bytes())
        .collect();
    Digest::of_bytes(&names.join(&0))
}

/// Checks inputs. Thousands of recipes share a few build systems, which it looks at once.
#[derive(Debug, Default)]
pub(crate) struct Checker {
    stamps: Mutex<FxHashMap<String, Option<Stamp>>>,
}

impl Checker {
    pub(crate) fn hold(&self, inputs: &Inputs, repositories: &[Repository]) -> bool {
        inputs
            .namespaces
            .iter()
            .all(|(name, root)| root_of(name, repositories) == root.as_deref())
            && inputs
                .probes
                .iter()
                .all(|(probe, answer)| probe.look() == *answer)
            && inputs
                .files
                .iter()
                .all(|file| file.is_unchanged(self.stamp(&file.path)))
    }

    fn stamp(&self, path: &str) -> Option<Stamp> {
        if !path.contains("/build_systems/") {
            return Stamp::of(path.as_ref());
        }
        let mut stamps = self.stamps.lock().unwrap_or_else(PoisonError::into_inner);
        match stamps.get(path) {
            Some(stamp) => *stamp,
            None => *stamps
                .entry(path.to_owned())
                .or_insert(Stamp::of(path.as_ref())),
        }
    }
}

pub(crate) fn root_of<'a>(namespace: &str, repositories: &'a [Repository]) -> Option<&'a str> {
    repositories
        .iter()
        .find(|repository| repository.namespace() == namespace)?
        .root()
        .to_str()
}
