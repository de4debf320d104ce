//! Reading an entry back to see whether it is still what was sealed.

use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;

use super::{Entry, Item, ItemKind, Lease, open_file};
use crate::disk::{self, FIXED_TIME, parallel};
use crate::format::{Content, Tree};
use crate::{Error, Result};

impl Lease {
    /// Fails if one of `entries` is no longer what was sealed. It looks at each once, and reads the
    /// files only of those whose times have changed.
    pub fn require_intact(&self, entries: &[Entry]) -> Result<()> {
        for entry in entries {
            if self.intact().contains(&entry.hash()) {
                continue;
            }
            if !entry.has_sealed_times()? && !entry.is_intact()? {
                return Err(Error::Altered(entry.id().clone().into()));
            }
            self.intact().insert(entry.hash());
        }
        Ok(())
    }
}

impl Entry {
    /// Writing a file changes its time, and adding or deleting one changes its directory's.
    ///
    /// Python adds byte code for root whatever the modes say, and that changes no build.
    fn has_sealed_times(&self) -> Result<bool> {
        const BYTE_CODE: &str = "__pycache__";
        let mut items = disk::list_tree(self.path())?;
        items.push((PathBuf::new(), fs_err::metadata(self.path())?));
        items.retain(|(_, found)| found.mtime() != FIXED_TIME);
        let is_byte_code = |path: &Path| {
            let folder = self.path().join(path).join(BYTE_CODE);
            path.iter().any(|part| part == BYTE_CODE)
                || fs_err::metadata(folder).is_ok_and(|found| found.mtime() != FIXED_TIME)
        };
        Ok(items.iter().all(|(path, _)| is_byte_code(path)))
    }

    /// Whether its files are those that its record describes. This reads all of them.
    pub fn is_intact(&self) -> Result<bool> {
        let read = || {
            let items = self.items()?;
            parallel::try_map(&items, parallel::cpu_threads(), |item| self.content(item))
        };
        let tree: Tree = match read() {
            Ok::<Vec<_>, _>(contents) => contents.into_iter().collect(),
            Err(Error::SpecialFile { .. }) => return Ok(false),
            Err(Error::Io(error)) if disk::is_missing(&error) => return Ok(false),
            Err(Error::Io(error)) if error.kind() == ErrorKind::PermissionDenied => {
                return Ok(false);
            }
            Err(error) => return Err(error),
        };
        let record = self.record();
        let is_recorded = |tree: &Tree| {
            (tree.content_hash(), tree.metadata_hash())
                == (record.content_hash, record.metadata_hash)
        };
        Ok(is_recorded(&tree))
    }

    /// Whether it names one of its references at a root where that reference no longer is.
    pub(crate) fn is_stranded(&self) -> Result<bool> {
        let store = self.store();
        let places = store
            .others()?
            .iter()
            .flat_map(|other| self.record().references.iter().map(|id| other.path_of(id)));
        let gone: Vec<_> = places.filter(|path| !path.exists()).collect();
        if gone.is_empty() {
            return Ok(false);
        }
        let searcher = AhoCorasick::new(gone.iter().map(|path| path.as_os_str().as_bytes()))
            .map_err(std::io::Error::other)?;
        for item in self.items()? {
            let path = self.directory().join(&item.path);
            let is_named = match item.kind {
                ItemKind::Directory => false,
                ItemKind::Symlink { .. } => {
                    searcher.is_match(fs_err::read_link(path)?.as_os_str().as_bytes())
                }
                ItemKind::File { .. } => searcher
                    .stream_find_iter(open_file(&path)?)
                    .next()
                    .transpose()?
                    .is_some(),
            };
            if is_named {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn content(&self, item: &Item) -> Result<(PathBuf, Content)> {
        let content = match &item.kind {
            ItemKind::Directory => Content::Directory,
            ItemKind::Symlink { target } => Content::Symlink {
                target: target.as_os_str().as_bytes().to_vec(),
            },
            &ItemKind::File { executable, size } => {
                let digest = blake3::Hasher::new()
                    .update_reader(self.read(item)?)?
                    .finalize()
                    .into();
                Content::File {
                    executable,
                    size,
                    digest,
                }
            }
        };
        Ok((item.path.clone(), content))
    }
}
