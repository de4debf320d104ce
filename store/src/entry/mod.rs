//! Entries: reading them, and the steps that create one.

mod check;
mod claim;
mod layout;
mod lease;
mod links;
mod modes;
mod moved;
mod pins;
mod publish;
mod receive;
mod relocate;
mod restrict;
mod seal;
mod splice;
mod stage;
mod store;
mod summary;

use std::fmt;
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs_err::os::unix::fs::OpenOptionsExt;
use hstore_spec::{EntryHash, EnvOp, Node};
use walkdir::WalkDir;

pub(crate) use claim::all_claims;
pub(crate) use layout::{Area, STORE_LINK};
pub use lease::Lease;
pub(crate) use lease::read_roots;
pub(crate) use links::{Withdrawn, linked_id};
pub use moved::MovedStore;
pub use publish::Sealed;
pub(crate) use publish::{TRASH_PREFIX, WITHDRAWN_PREFIX};
pub use receive::Receiver;
pub use relocate::Mover;
use relocate::Relocation;
pub(crate) use restrict::means_closed;
pub use seal::{SealOptions, Strictness, UNREPLACED};
pub use splice::{SpliceError, Splicer};
pub use stage::Staging;
pub use store::Store;
pub(crate) use store::{read_many, read_record};
pub use summary::Summary;

use crate::format::{EntryId, METADATA_DIRECTORY, ORIGINS_FILE, Origins, RECORD_PATH, Record};
use crate::{Error, Result};

/// An installed package. Clones are cheap, and it displays as `name@version/abcdefg`.
#[derive(Clone)]
pub struct Entry(Arc<Inner>);

struct Inner {
    id: EntryId,
    directory: PathBuf,
    /// Its prefix, if that is in a tree of Spack's.
    in_place: Option<PathBuf>,
    record: Record,
    store: Store,
}

/// One name in an entry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    /// Its path within the entry.
    pub path: PathBuf,
    /// What it is.
    pub kind: ItemKind,
}

/// The three things that an entry can hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ItemKind {
    /// A directory.
    Directory,
    /// A regular file.
    File {
        /// Whether it may be run.
        executable: bool,
        /// Its length in bytes.
        size: u64,
    },
    /// A symbolic link.
    Symlink {
        /// Where it points, with the placeholder for any root.
        target: PathBuf,
    },
}

impl Entry {
    fn new(store: &Store, record: Record) -> Self {
        let id = record.id();
        Self(Arc::new(Inner {
            directory: store.path_of(&id),
            in_place: record.prefix_in_place(),
            id,
            record,
            store: store.clone(),
        }))
    }

    /// Its name, version and hash.
    pub fn id(&self) -> &EntryId {
        &self.0.id
    }

    /// Its hash.
    pub fn hash(&self) -> EntryHash {
        self.0.id.hash()
    }

    /// The package that it is a build of.
    pub fn node(&self) -> &Node {
        &self.0.record.build.node
    }

    /// Its prefix, in the long form.
    pub fn path(&self) -> &Path {
        self.0.in_place.as_ref().unwrap_or(&self.0.directory)
    }

    /// Its directory in the store, which is its prefix unless it is used in a tree of Spack's.
    pub fn directory(&self) -> &Path {
        &self.0.directory
    }

    /// Where the recipe files that built it are.
    pub fn metadata(&self) -> PathBuf {
        self.directory().join(METADATA_DIRECTORY)
    }

    /// Its record.
    pub fn record(&self) -> &Record {
        &self.0.record
    }

    /// The store that it lies in, which may be an upstream one.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// The changes to the environment that it asks for when it is used.
    pub fn run_environment(&self) -> Result<Vec<EnvOp>> {
        let mut operations = self.record().run_environment.clone();
        if !operations.is_empty() {
            self.store()
                .localizer(&self.record().references)?
                .apply_to_environment(&mut operations);
        }
        Ok(operations)
    }

    /// Everything in it but its record, each directory before what it holds.
    pub fn items(&self) -> Result<Vec<Item>> {
        items(self.directory(), self.store().normalizer()?)
    }

    /// The contents of one of its files, with the placeholder for every root.
    pub fn read(&self, item: &Item) -> Result<impl Read + Send + '_> {
        Ok(self
            .store()
            .normalizer()?
            .reader(open_file(&self.directory().join(&item.path))?))
    }

    /// What it was made from, unless an earlier hstore built it.
    pub fn origins(&self) -> Result<Option<Origins>> {
        let path = self.metadata().join(ORIGINS_FILE);
        let bytes = crate::disk::optional(fs_err::read(&path))?;
        let parsed = bytes.as_deref().map(Origins::parse).transpose();
        parsed.map_err(|source| Error::Format { path, source })
    }
}

/// Opens a file without following a link, or waiting for a FIFO that has taken its place.
fn open_file(path: &Path) -> io::Result<fs_err::File> {
    fs_err::OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)
}

fn items(prefix: &Path, normalizer: &Relocation) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for found in WalkDir::new(prefix).min_depth(1).sort_by_file_name() {
        let found = found?;
        let path = found
            .path()
            .strip_prefix(prefix)
            .expect("the walk stays below its start");
        let kind = if found.file_type().is_dir() {
            ItemKind::Directory
        } else if found.file_type().is_file() {
            let metadata = found.metadata()?;
            let executable = metadata.permissions().mode() & 0o111 != 0;
            ItemKind::File {
                executable,
                size: metadata.len(),
            }
        } else if found.file_type().is_symlink() {
            let mut target = fs_err::read_link(found.path())?
                .as_os_str()
                .as_bytes()
                .to_vec();
            normalizer.apply(&mut target);
            ItemKind::Symlink {
                target: std::ffi::OsString::from_vec(target).into(),
            }
        } else {
            return Err(Error::SpecialFile {
                path: path.to_owned(),
                kind: "special file",
            });
        };
        if path != Path::new(RECORD_PATH) {
            items.push(Item {
                path: path.to_owned(),
                kind,
            });
        }
    }
    Ok(items)
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id().fmt(f)
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Entry").field(&self.path()).finish()
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.directory() == other.directory()
    }
}

impl Eq for Entry {}
