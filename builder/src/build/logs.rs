//! The folder of build logs. A log is named like its entry, and holds the latest attempt.

#![allow(
    clippy::disallowed_methods,
    reason = "a build writes its log as it runs, and nothing relies on it"
)]

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs_err::os::unix::fs::OpenOptionsExt;
use hstore_spec::{EntryHash, Spec, Vertex};
use hstore_store::EntryId;
use hstore_store::disk::{self, Restriction};
use serde::{Deserialize, Serialize};

const SUFFIX: &str = ".log";
/// Comes before the node, on the first line.
const HEADING: &str = "==> building ";

/// Where logs are kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logs(pub PathBuf);

/// The log of one build, whether it succeeded, failed or still runs.
#[derive(Debug)]
pub struct Log {
    /// The file.
    pub path: PathBuf,
    /// The hash of the entry that it was to make.
    pub hash: EntryHash,
    /// When it was last written.
    pub modified: SystemTime,
}

impl Logs {
    /// The logs of a home.
    pub fn in_home(home: &Path) -> Self {
        Self(home.join("logs"))
    }

    /// The log of `entry`, which may not exist.
    pub fn path(&self, entry: &EntryId) -> PathBuf {
        self.0.join(entry.directory() + SUFFIX)
    }

    /// Every log, newest first.
    pub fn all(&self) -> io::Result<Vec<Log>> {
        let mut logs = Vec::new();
        for name in disk::names(&self.0)? {
            let path = self.0.join(&name);
            if let Some((hash, _)) = name
                .strip_suffix(SUFFIX)
                .and_then(|entry| entry.split_once('-'))
                && let Ok(hash) = hash.parse()
                && let Some(file) = disk::optional(fs_err::metadata(&path))?
            {
                logs.push(Log {
                    path,
                    hash,
                    modified: file.modified()?,
                });
            }
        }
        logs.sort_by_key(|log| std::cmp::Reverse(log.modified));
        Ok(logs)
    }

    /// Starts a log, which whoever may read its entry may read. An earlier attempt that still runs
    /// keeps writing to its own file.
    pub(super) fn start(
        &self,
        vertex: &Vertex,
        restriction: Option<Restriction>,
    ) -> io::Result<fs_err::File> {
        self.create(vertex, restriction, HEADING)
    }

    /// Starts the log of an entry's stand-alone tests.
    pub(super) fn start_tests(
        &self,
        vertex: &Vertex,
        restriction: Option<Restriction>,
    ) -> io::Result<fs_err::File> {
        Self(self.0.join("tests")).create(vertex, restriction, "==> testing ")
    }

    fn create(
        &self,
        vertex: &Vertex,
        restriction: Option<Restriction>,
        heading: &str,
    ) -> io::Result<fs_err::File> {
        let path = self.path(&vertex.into());
        disk::create_public_dir_all(&self.0)?;
        disk::remove_file(&path)?;
        let mut log = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(&path)?;
        match restriction {
            Some(restriction) => restriction.apply(&path)?,
            None => disk::set_mode(&path, 0o644)?,
        }
        log.write_all(format!("{heading}{}\n", vertex.node.to_spec()).as_bytes())?;
        Ok(log)
    }
}

impl Log {
    /// Whether the node in its heading meets `spec`. A failed build has no record to ask.
    pub fn is_of(&self, spec: &Spec) -> bool {
        let hash_fits = spec
            .hash
            .as_ref()
            .is_none_or(|start| self.hash.to_string().starts_with(&**start));
        let rest = Spec {
            hash: None,
            ..spec.clone()
        };
        hash_fits && self.heading().is_some_and(|node| node.satisfies(&rest))
    }

    fn heading(&self) -> Option<Spec> {
        let line = BufReader::new(fs_err::File::open(&self.path).ok()?)
            .lines()
            .next()?
            .ok()?;
        line.strip_prefix(HEADING)?.parse().ok()
    }
}
