//! Taking in an entry that was built at another root.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hstore_spec::Build;

use super::modes::{file_mode, seal_directory};
use super::{Entry, ItemKind, Lease, Relocation, Sealed, Staging, items, open_file};
use crate::disk::{self, FIXED_TIME, NewFile, Restriction};
use crate::format::{Content, Facts, METADATA_DIRECTORY, RECORD_PATH, Record, Tree};
use crate::{Error, Result};

/// Writes the [items](Entry::items) of an entry from elsewhere, relocating and hashing as it goes.
///
/// A directory must come before what it holds. Otherwise any order, and any number of threads,
/// will do. Nothing can be written outside the entry, or beyond the size in its record.
#[derive(Debug)]
pub struct Receiver {
    staging: Staging,
    record: Record,
    localizer: Relocation,
    tree: Mutex<Tree>,
    received: AtomicU64,
}

impl Lease {
    /// Starts to receive the entry that a record describes. The caller has checked who signed it.
    pub fn receive(&self, record: Record) -> Result<Receiver> {
        if let Some(binding) = &record.bound
            && !self.store().can_receive(&record)
        {
            return Err(Error::Bound {
                entry: record.id().into(),
                file: binding.file.clone(),
            });
        }
        self.protect(record.references.iter().map(|id| id.hash()))?;
        let localizer = self.store().localizer(&record.references)?;
        let staging = self.stage(&record.id())?;
        disk::set_mode(&staging.prefix, 0o755)?;
        disk::create_dir(staging.prefix.join(METADATA_DIRECTORY))?;
        let tree = Tree::from_iter([(METADATA_DIRECTORY.into(), Content::Directory)]);
        Ok(Receiver {
            staging,
            record,
            localizer,
            tree: tree.into(),
            received: AtomicU64::new(0),
        })
    }

    /// Copies an entry of any store into this one, with the references that it would have here.
    pub fn copy(&self, entry: &Entry) -> Result<Sealed> {
        self.copy_from(entry.path(), entry.record(), entry.store().normalizer()?)
    }

    /// The same for the files in `prefix`, whose roots `normalizer` knows.
    pub(super) fn copy_from(
        &self,
        prefix: &Path,
        record: &Record,
        normalizer: &Relocation,
    ) -> Result<Sealed> {
        let mut receiver = self.receive(record.clone())?;
        receiver.restrict_like(prefix)?;
        for item in items(prefix, normalizer)? {
            match &item.kind {
                ItemKind::Directory => receiver.directory(&item.path)?,
                ItemKind::Symlink { target } => receiver.symlink(&item.path, target)?,
                ItemKind::File { executable, .. } => {
                    let contents = normalizer.reader(open_file(&prefix.join(&item.path))?);
                    receiver.file(&item.path, *executable, contents)?;
                }
            }
        }
        receiver.finish()
    }
}

impl Receiver {
    /// Adds a directory.
    pub fn directory(&self, path: &Path) -> Result<()> {
        if path == Path::new(METADATA_DIRECTORY) {
            return Ok(());
        }
        let path = self.admit(path)?;
        if !disk::create_dir(self.staging.prefix.join(&path))? {
            return Err(Error::UnsafePath {
                path,
                reason: "occurs twice",
            });
        }
        self.tree().insert(path, Content::Directory);
        Ok(())
    }

    /// Adds a file, whose contents have the placeholder for every root.
    pub fn file(&self, path: &Path, executable: bool, contents: impl Read) -> Result<()> {
        let path = self.admit(path)?;
        let mut file = NewFile::create(&self.staging.prefix.join(&path), 0o600)?;
        let mut hasher = blake3::Hasher::new();
        let mut relocated = self.localizer.reader(Hashed {
            contents,
            hasher: &mut hasher,
        });
        loop {
            let chunk = relocated.next_chunk()?;
            let length = chunk.len() as u64;
            if length == 0 {
                break;
            }
            if self.received.fetch_add(length, Ordering::Relaxed) + length > self.record.size {
                return Err(self.wrong_contents());
            }
            file.write_all(chunk)?;
        }
        file.set_mode(file_mode(executable))?;
        file.set_time(FIXED_TIME)?;
        file.close()?;
        let (size, digest) = (hasher.count(), hasher.finalize().into());
        self.tree().insert(
            path,
            Content::File {
                executable,
                size,
                digest,
            },
        );
        Ok(())
    }

    /// Adds a symbolic link, whose target has the placeholder for any root.
    pub fn symlink(&self, path: &Path, target: &Path) -> Result<()> {
        let path = self.admit(path)?;
        let target = target.as_os_str().as_bytes().to_vec();
        let mut local = target.clone();
        self.localizer.apply(&mut local);
        let link = self.staging.prefix.join(&path);
        if !disk::symlink(OsStr::from_bytes(&local), &link)? {
            return Err(Error::UnsafePath {
                path,
                reason: "occurs twice",
            });
        }
        disk::set_time(link, FIXED_TIME)?;
        self.tree().insert(path, Content::Symlink { target });
        Ok(())
    }

    /// Checks that what was added is exactly what the record describes.
    pub fn finish(self) -> Result<Sealed> {
        let tree = std::mem::take(&mut *self.tree());
        let expected = (self.record.content_hash, self.record.metadata_hash);
        if (tree.content_hash(), tree.metadata_hash()) != expected {
            return Err(self.wrong_contents());
        }
        for (path, content) in tree.iter() {
            if *content == Content::Directory && path != Path::new(METADATA_DIRECTORY) {
                seal_directory(&self.staging.prefix.join(path))?;
            }
        }
        Sealed::new(self.staging, self.record)
    }

    /// Makes the entry no more open than `original`.
    pub(super) fn restrict_like(&mut self, original: &Path) -> Result<()> {
        let theirs = Restriction::of(original)?.map(Restriction::or_owner);
        self.staging.restriction = self.staging.restriction.or(theirs);
        Ok(())
    }

    /// Finishes an entry that is made here, whose record must yet learn its digests and its graph.
    pub(super) fn finish_new(mut self, beneath: Vec<Build>) -> Result<Sealed> {
        let facts = {
            let tree = self.tree();
            Facts {
                content_hash: tree.content_hash(),
                metadata_hash: tree.metadata_hash(),
                size: tree.size(),
                beneath,
                ..Facts::clone(&self.record)
            }
        };
        self.record = Record::new(facts).map_err(io::Error::other)?;
        self.finish()
    }

    /// Accepts a new name in a directory that this receiver made, so never one behind a link.
    fn admit(&self, given: &Path) -> Result<PathBuf> {
        let path: PathBuf = given.components().collect();
        let parent = path
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty());
        let is_plain = path
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        let tree = self.tree();
        let reason = if !is_plain || path.as_os_str().is_empty() {
            "would lie outside the entry"
        } else if parent.is_some_and(|parent| tree.get(parent) != Some(&Content::Directory)) {
            "is not in a directory of the entry"
        } else if tree.get(&path).is_some() || path == Path::new(RECORD_PATH) {
            "occurs twice"
        } else {
            return Ok(path);
        };
        Err(Error::UnsafePath {
            path: given.to_owned(),
            reason,
        })
    }

    fn tree(&self) -> MutexGuard<'_, Tree> {
        self.tree.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wrong_contents(&self) -> Error {
        Error::WrongContents(self.record.id().into())
    }
}

/// Hashes what is read through it.
struct Hashed<'a, R> {
    contents: R,
    hasher: &'a mut blake3::Hasher,
}

impl<R: Read> Read for Hashed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.contents.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}
