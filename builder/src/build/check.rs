//! Building an entry again, to learn whether the result is the same.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hstore_store::format::METADATA_DIRECTORY;
use walkdir::WalkDir;

use super::{Failure, Job, LocalExecutor, Phase};

/// A name under which two builds of one entry differ.
#[derive(Debug, PartialEq, Eq)]
pub struct Difference {
    /// Its path within the entry.
    pub path: PathBuf,
    /// How the second build differs.
    pub change: Change,
}

/// How a second build differs from the installed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Only the second has it.
    Added,
    /// Only the first has it.
    Removed,
    /// Its kind, contents or executable bit differ.
    Changed,
}

#[derive(PartialEq)]
enum Contents {
    Directory,
    File {
        executable: bool,
        digest: blake3::Hash,
    },
    Link(PathBuf),
}

impl LocalExecutor<'_> {
    /// Builds an installed entry again, and returns what differs. The store is left as it was.
    pub fn check(&self, job: &Job, on_phase: &dyn Fn(Phase)) -> Result<Vec<Difference>, Failure> {
        self.attempt(job, on_phase, &drop, |second| {
            let first = self.lease.require(&[job.id()])?.remove(0);
            if first.record().content_hash == second.record().content_hash {
                return Ok(Vec::new());
            }
            let differences = compare(first.path(), second.path())?;
            if differences.is_empty() {
                return Err(hstore_store::Error::WrongContents(job.id().into()).into());
            }
            Ok(differences)
        })
    }
}

fn compare(first: &Path, second: &Path) -> io::Result<Vec<Difference>> {
    let (first, mut second) = (survey(first)?, survey(second)?);
    let mut changes = BTreeMap::new();
    for (path, before) in first {
        match second.remove(&path) {
            Some(after) if after == before => None,
            Some(_) => changes.insert(path, Change::Changed),
            None => changes.insert(path, Change::Removed),
        };
    }
    changes.extend(second.into_keys().map(|path| (path, Change::Added)));
    Ok(changes
        .into_iter()
        .map(|(path, change)| Difference { path, change })
        .collect())
}

fn survey(root: &Path) -> io::Result<BTreeMap<PathBuf, Contents>> {
    let mut tree = BTreeMap::new();
    let metadata = root.join(METADATA_DIRECTORY);
    for item in WalkDir::new(root)
        .min_depth(1)
        .into_iter()
        .filter_entry(|item| item.path() != metadata)
    {
        let item = item?;
        let contents = if item.file_type().is_dir() {
            Contents::Directory
        } else if item.file_type().is_symlink() {
            Contents::Link(fs_err::read_link(item.path())?)
        } else {
            Contents::File {
                executable: item.metadata()?.permissions().mode() & 0o100 != 0,
                digest: blake3::Hasher::new()
                    .update_reader(fs_err::File::open(item.path())?)?
                    .finalize(),
            }
        };
        let path = item
            .path()
            .strip_prefix(root)
            .expect("a walk stays below its root");
        tree.insert(path.to_owned(), contents);
    }
    Ok(tree)
}
