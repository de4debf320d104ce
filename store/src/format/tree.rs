//! The content hash: our own encoding of a tree of files.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Digest, Encoder};

/// Where in an entry or a generation hstore keeps what it knows about it.
pub const METADATA_DIRECTORY: &str = ".hstore";

/// Where in an entry its record is.
pub const RECORD_PATH: &str = ".hstore/record.json";

/// What counts of one name in a tree. Every root in it has been replaced by the placeholder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Content {
    Directory,
    File {
        executable: bool,
        size: u64,
        digest: Digest,
    },
    Symlink {
        target: Vec<u8>,
    },
}

/// The names in an entry but for its record. They may be added in any order.
#[derive(Debug, Default)]
pub(crate) struct Tree(BTreeMap<PathBuf, Content>);

impl Tree {
    pub(crate) fn insert(&mut self, path: PathBuf, content: Content) {
        self.0.insert(path, content);
    }

    pub(crate) fn get(&self, path: &Path) -> Option<&Content> {
        self.0.get(path)
    }

    /// Every name, each directory before what it holds.
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (&Path, &Content)> {
        self.0
            .iter()
            .map(|(path, content)| (path.as_path(), content))
    }

    /// The digest of what the build installed.
    pub(crate) fn content_hash(&self) -> Digest {
        self.hash(|path| !path.starts_with(METADATA_DIRECTORY))
    }

    /// The digest of the recipe files, which dependents' builds run.
    pub(crate) fn metadata_hash(&self) -> Digest {
        self.hash(|path| {
            path.parent()
                .is_some_and(|parent| parent.starts_with(METADATA_DIRECTORY))
        })
    }

    /// The bytes in all of its files.
    pub(crate) fn size(&self) -> u64 {
        let size = |content: &Content| {
            if let Content::File { size, .. } = content {
                *size
            } else {
                0
            }
        };
        self.0.values().map(size).sum()
    }

    fn hash(&self, wanted: impl Fn(&Path) -> bool) -> Digest {
        let items: Vec<_> = self.iter().filter(|(path, _)| wanted(path)).collect();
        let mut encoder = Encoder::new("hstore tree 1");
        encoder.list(items, |encoder, (path, content)| {
            encoder.bytes(path.as_os_str().as_bytes());
            match content {
                Content::Directory => encoder.number(0),
                Content::Symlink { target } => encoder.number(1).bytes(target),
                Content::File {
                    executable, digest, ..
                } => encoder
                    .number(2 + u64::from(*executable))
                    .bytes(digest.as_bytes()),
            }
        });
        encoder.finish()
    }
}

impl FromIterator<(PathBuf, Content)> for Tree {
    fn from_iter<I: IntoIterator<Item = (PathBuf, Content)>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_encoding_is_pinned_and_leaves_the_metadata_apart() {
        let file = |executable| Content::File {
            executable,
            size: 2,
            digest: Digest::of("hi"),
        };
        let mut tree = Tree::from_iter([
            ("bin/x".into(), file(true)),
            ("bin".into(), Content::Directory),
            ("bin.txt".into(), file(false)),
            (
                "sbin".into(),
                Content::Symlink {
                    target: b"bin".to_vec(),
                },
            ),
        ]);
        let (content, metadata) = (tree.content_hash(), tree.metadata_hash());
        insta::assert_snapshot!(content, @"d463548d4f603d9c851fa42789c74fe9731f0bc38e0e30177359a9637502b555");
        tree.insert(".hstore/package.py".into(), file(false));
        assert_eq!(tree.content_hash(), content);
        assert_ne!(tree.metadata_hash(), metadata);
    }
}
