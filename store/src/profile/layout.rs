//! The tree of a generation, worked out in memory before any of it is written.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::borrow::is_borrowed;
use super::generation::MANIFESTS;
use crate::disk::{self, NewFile, Restriction, parallel};
use crate::format::{Digest, METADATA_DIRECTORY};
use crate::{Error, Result};

/// A level of the tree with fewer names than this is written by one thread.
const MIN_PARALLEL_NAMES: usize = 64;

/// A directory of the generation's own.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct LinkTree(pub(super) BTreeMap<OsString, Node>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Node {
    Directory(LinkTree),
    Link(PathBuf),
    File { contents: Vec<u8>, executable: bool },
}

impl LinkTree {
    /// The directory at `path`, made if it is missing. A link on the way becomes a directory of
    /// links, so that something can be put beside what it leads to.
    pub(super) fn open(&mut self, path: &Path) -> Result<&mut Self> {
        let unusable = |reason| Error::UnsafePath {
            path: path.to_owned(),
            reason,
        };
        let mut directory = self;
        for component in path
            .components()
            .filter(|component| *component != Component::CurDir)
        {
            let Component::Normal(name) = component else {
                return Err(unusable("would lie outside the profile"));
            };
            let node = directory
                .0
                .entry(name.to_owned())
                .or_insert_with(|| Node::Directory(Self::default()));
            if let Node::Link(target) = node
                && target.is_absolute()
                && target.is_dir()
            {
                let links = fs_err::read_dir(&*target)?
                    .map(|found| found.map(|found| (found.file_name(), Node::Link(found.path()))));
                *node = Node::Directory(Self(links.collect::<io::Result<_>>()?));
            }
            let Node::Directory(next) = node else {
                return Err(unusable(
                    "is needed as a directory of the profile, and is a file",
                ));
            };
            directory = next;
        }
        Ok(directory)
    }

    /// Puts a node at `path`, in place of any that is there.
    pub(super) fn insert(&mut self, path: &Path, node: Node) -> Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(Error::UnsafePath {
                path: path.to_owned(),
                reason: "names no file",
            });
        };
        self.open(parent)?.0.insert(name.to_owned(), node);
        Ok(())
    }

    /// Reads a generation back, without its manifests.
    pub(super) fn read(generation: &Path) -> Result<Self> {
        let mut layout = Self::read_directory(generation)?;
        layout.read_borrowed(generation)?;
        let metadata = layout.open(Path::new(METADATA_DIRECTORY))?;
        metadata
            .0
            .retain(|name, _| !MANIFESTS.iter().any(|manifest| name == manifest));
        Ok(layout)
    }

    pub(super) fn read_directory(directory: &Path) -> io::Result<Self> {
        let mut layout = Self::default();
        for found in fs_err::read_dir(directory)? {
            let found = found?;
            let (path, kind) = (found.path(), found.file_type()?);
            let node = if kind.is_symlink() {
                Node::Link(fs_err::read_link(path)?)
            } else if found.file_name() == "__pycache__" && Self::is_byte_code(&path)? {
                continue;
            } else if kind.is_dir() {
                Node::Directory(Self::read_directory(&path)?)
            } else {
                let executable = found.metadata()?.permissions().mode() & 0o100 != 0;
                let contents = if kind.is_file() {
                    fs_err::read(path)?
                } else {
                    Vec::new()
                };
                Node::File {
                    contents,
                    executable,
                }
            };
            layout.0.insert(found.file_name(), node);
        }
        Ok(layout)
    }

    /// Whether Python made this directory, as it can for root whatever the modes say.
    fn is_byte_code(directory: &Path) -> io::Result<bool> {
        Ok(!disk::names(directory)?
            .iter()
            .any(|name| directory.join(name).is_symlink()))
    }

    /// The target of every link.
    pub(super) fn targets(&self) -> Vec<&Path> {
        let targets = self.0.values().flat_map(|node| match node {
            Node::Directory(directory) => directory.targets(),
            Node::Link(target) => vec![target.as_path()],
            Node::File { .. } => Vec::new(),
        });
        targets.collect()
    }

    /// The digest of every name, link target and file in it.
    pub(super) fn digest(&self) -> Digest {
        let mut bytes = b"hstore generation 1\0".to_vec();
        self.encode(&mut bytes);
        Digest::of(bytes)
    }

    /// Names and targets hold no NUL, so that ends them.
    fn encode(&self, bytes: &mut Vec<u8>) {
        for (name, node) in &self.0 {
            bytes.extend(name.as_bytes());
            bytes.push(0);
            match node {
                Node::Directory(directory) => {
                    bytes.push(b'd');
                    directory.encode(bytes);
                }
                Node::Link(target) => {
                    bytes.push(b'l');
                    bytes.extend(target.as_os_str().as_bytes());
                }
                Node::File {
                    contents,
                    executable,
                } => {
                    bytes.push(if *executable { b'x' } else { b'f' });
                    bytes.extend(Digest::of(contents).as_bytes());
                }
            }
            bytes.push(0);
        }
    }

    /// Fills an empty directory, and makes it read-only.
    ///
    /// A link that `earlier` has too gets a second name and not a second inode. That is several
    /// times as fast, and costs nothing of a quota.
    pub(super) fn write(
        &self,
        directory: &Path,
        earlier: Option<&Path>,
        restricted: &BTreeMap<PathBuf, Restriction>,
    ) -> io::Result<()> {
        let mut level = vec![Unfilled {
            contents: self,
            path: directory.to_owned(),
            earlier: earlier.map(Path::to_owned),
        }];
        while !level.is_empty() {
            let names: usize = level.iter().map(|unfilled| unfilled.contents.0.len()).sum();
            let threads = if names < MIN_PARALLEL_NAMES {
                1
            } else {
                parallel::cpu_threads()
            };
            // The kernel serialises additions to one directory, so threads take whole directories.
            let below = parallel::try_map(&level, threads, |unfilled| unfilled.fill(restricted))?;
            level = below.into_iter().flatten().collect();
        }
        Ok(())
    }
}

/// A directory that has been made and is still empty.
struct Unfilled<'a> {
    contents: &'a LinkTree,
    path: PathBuf,
    /// The same directory in an earlier generation.
    earlier: Option<PathBuf>,
}

impl Unfilled<'_> {
    /// Makes the directory's own names, and returns its subdirectories.
    fn fill(&self, restricted: &BTreeMap<PathBuf, Restriction>) -> io::Result<Vec<Self>> {
        let mut below = Vec::new();
        for (name, node) in &self.contents.0 {
            let path = self.path.join(name);
            let earlier = self.earlier.as_ref().map(|earlier| earlier.join(name));
            node.create(&path, earlier.as_deref(), restricted.get(&path).copied())?;
            if let Node::Directory(contents) = node {
                // Behind any other link lies an entry, which has nothing to share.
                let earlier = earlier.filter(|earlier| {
                    (!earlier.is_symlink() || is_borrowed(earlier)) && earlier.is_dir()
                });
                below.push(Self {
                    contents,
                    path,
                    earlier,
                });
            }
        }
        disk::set_mode(&self.path, 0o555)?;
        Ok(below)
    }
}

impl Node {
    /// A file to be read.
    pub(super) fn text(contents: impl Into<Vec<u8>>) -> Self {
        Self::File {
            contents: contents.into(),
            executable: false,
        }
    }

    /// A file to be run.
    pub(super) fn program(contents: impl Into<Vec<u8>>) -> Self {
        Self::File {
            contents: contents.into(),
            executable: true,
        }
    }

    fn create(
        &self,
        path: &Path,
        earlier: Option<&Path>,
        restriction: Option<Restriction>,
    ) -> io::Result<()> {
        match self {
            Self::Directory(_) => disk::create_dir(path).map(drop),
            Self::Link(target) => {
                let is_same = |earlier: &&Path| {
                    nix::fcntl::readlink(*earlier).is_ok_and(|old| old == target.as_os_str())
                };
                match earlier
                    .filter(is_same)
                    .map(|earlier| disk::hard_link(earlier, path))
                {
                    Some(Ok(())) => Ok(()),
                    _ => disk::symlink(target, path).map(drop),
                }
            }
            Self::File {
                contents,
                executable,
            } => {
                let mut file = NewFile::create(path, 0o600)?;
                file.write_all(contents)?;
                file.finish_mode(if *executable { 0o555 } else { 0o444 }, restriction)?;
                file.close()
            }
        }
    }
}
