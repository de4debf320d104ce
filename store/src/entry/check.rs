//! Reading an entry back to see whether it is still what was sealed.

use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use aho_corasick::AhoCorasick;

use super::{Entry, Item, ItemKind, open_file};
use crate::disk::{self, parallel};
use crate::format::{Content, Tree};
use crate::{Error, Result};

impl Entry {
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
            let path = self.path().join(&item.path);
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
