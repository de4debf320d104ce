//! A directory that can be filled from untrusted names without anything landing outside it.

#![allow(
    clippy::disallowed_methods,
    reason = "it fills a build's private directory"
)]

use std::fs::Permissions;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;

use super::UnpackError;

/// The time of an entry that brings none: the start of 1980, the earliest that a zip can hold.
const DEFAULT_AGE: Duration = Duration::from_secs(315_532_800);

/// How much one source may unpack to.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The bytes in all of its files.
    pub bytes: u64,
    /// Its files, directories and links.
    pub entries: u64,
    /// The parts of one name.
    pub depth: u64,
}

impl Limits {
    /// Well above real use: vendors' toolkits reach some 15 GiB, and Rust 400,000 files.
    pub(crate) const SOURCE: Self = Self {
        bytes: 128 << 30,
        entries: 2_000_000,
        depth: 256,
    };
}

/// A private directory being filled. Every parent of a new entry is checked to be a real
/// directory, so no link is ever followed. Modes do not depend on the umask.
pub(crate) struct Tree {
    root: PathBuf,
    /// The directories that are known not to be links, with the times that they are to get. None
    /// is ever replaced.
    directories: FxHashMap<PathBuf, Option<SystemTime>>,
    limits: Limits,
    bytes: u64,
    entries: u64,
    buffer: Vec<u8>,
}

impl Tree {
    /// Starts to fill `root`, which is made if it is missing.
    pub(crate) fn new(root: &Path, limits: Limits) -> io::Result<Self> {
        fs_err::create_dir_all(root)?;
        fs_err::set_permissions(root, Permissions::from_mode(0o755))?;
        Ok(Self {
            root: root.to_owned(),
            directories: FxHashMap::from_iter([(PathBuf::new(), None)]),
            limits,
            bytes: 0,
            entries: 0,
            buffer: vec![0; 128 << 10],
        })
    }

    /// Fails at once if this much more would not fit.
    pub(super) fn expect(&self, entries: u64, bytes: u64) -> Result<(), UnpackError> {
        within(
            self.entries.saturating_add(entries),
            self.limits.entries,
            "entries",
        )?;
        within(
            self.bytes.saturating_add(bytes),
            self.limits.bytes,
            "unpacked bytes",
        )
    }

    /// Counts an entry that writes nothing.
    pub(super) fn skip(&mut self, size: u64) -> Result<(), UnpackError> {
        self.count(1, size)
    }

    fn count(&mut self, entries: u64, bytes: u64) -> Result<(), UnpackError> {
        self.expect(entries, bytes)?;
        self.entries += entries;
        self.bytes += bytes;
        Ok(())
    }

    pub(crate) fn directory(
        &mut self,
        name: &Path,
        modified: Option<SystemTime>,
    ) -> Result<(), UnpackError> {
        let relative = self.confine(name)?;
        if self.directories.contains_key(&relative) {
            self.count(1, 0)?;
        }
        self.make_directories(&relative, name)?;
        if modified.is_some() {
            self.directories.insert(relative, modified);
        }
        Ok(())
    }

    /// Gives the directories their times, which each new entry in them has changed. A Makefile may
    /// depend on a directory as it does on a file.
    pub(crate) fn finish(&self) -> io::Result<()> {
        for (relative, modified) in &self.directories {
            if let Some(modified) = modified {
                fs_err::File::open(self.root.join(relative))?.set_modified(*modified)?;
            }
        }
        Ok(())
    }

    pub(crate) fn file(
        &mut self,
        name: &Path,
        executable: bool,
        modified: Option<SystemTime>,
        contents: &mut dyn Read,
    ) -> Result<(), UnpackError> {
        let path = self.locate(name)?;
        self.count(1, 0)?;
        let mut file = replacing(&path, || fs_err::File::create_new(&path))?;
        loop {
            let count = contents.read(&mut self.buffer)?;
            if count == 0 {
                break;
            }
            self.count(0, count as u64)?;
            file.write_all(&self.buffer[..count])?;
        }
        file.set_permissions(Permissions::from_mode(if executable {
            0o755
        } else {
            0o644
        }))?;
        // make decides by these times whether to run autoconf again.
        Ok(file.set_modified(modified.unwrap_or(SystemTime::UNIX_EPOCH + DEFAULT_AGE))?)
    }

    pub(crate) fn text(&mut self, name: &Path, text: &str) -> Result<(), UnpackError> {
        self.file(name, false, None, &mut text.as_bytes())
    }

    /// The target may be anything, since we never follow it.
    pub(crate) fn symlink(&mut self, name: &Path, target: &Path) -> Result<(), UnpackError> {
        let path = self.locate(name)?;
        self.count(1, 0)?;
        Ok(replacing(&path, || {
            fs_err::os::unix::fs::symlink(target, &path)
        })?)
    }

    /// Makes a copy, which works on every filesystem and keeps a patch to one name off the other.
    pub(super) fn hard_link(&mut self, name: &Path, target: &Path) -> Result<(), UnpackError> {
        let original = self.locate(target)?;
        if original == self.locate(name)? {
            return self.count(1, 0);
        }
        self.copy(&original, name)
    }

    /// Copies one file, link or empty directory from anywhere.
    pub(crate) fn copy(&mut self, original: &Path, name: &Path) -> Result<(), UnpackError> {
        let metadata = fs_err::symlink_metadata(original)?;
        if metadata.is_dir() {
            self.directory(name, metadata.modified().ok())
        } else if metadata.is_symlink() {
            self.symlink(name, &fs_err::read_link(original)?)
        } else if metadata.is_file() {
            let executable = metadata.permissions().mode() & 0o100 != 0;
            self.file(
                name,
                executable,
                metadata.modified().ok(),
                &mut fs_err::File::open(original)?,
            )
        } else {
            Err(UnpackError::Special(name.to_owned()))
        }
    }

    /// The full path for a name, once its parents exist.
    pub(crate) fn locate(&mut self, name: &Path) -> Result<PathBuf, UnpackError> {
        let relative = self.confine(name)?;
        self.make_directories(relative.parent().unwrap_or(&relative), name)?;
        Ok(self.root.join(relative))
    }

    fn confine(&self, name: &Path) -> Result<PathBuf, UnpackError> {
        within(
            name.components().count() as u64,
            self.limits.depth,
            "nested directories",
        )?;
        let parts = name.components().filter(|part| *part != Component::CurDir);
        parts
            .map(|part| match part {
                Component::Normal(part) => Ok(part),
                _ => Err(UnpackError::Outside(name.to_owned())),
            })
            .collect()
    }

    fn make_directories(&mut self, relative: &Path, entry: &Path) -> Result<(), UnpackError> {
        if self.directories.contains_key(relative) {
            return Ok(());
        }
        self.make_directories(relative.parent().unwrap_or(Path::new("")), entry)?;
        self.count(1, 0)?;
        let path = self.root.join(relative);
        let modified = match fs_err::create_dir(&path) {
            Ok(()) => {
                fs_err::set_permissions(&path, Permissions::from_mode(0o755))?;
                Some(SystemTime::UNIX_EPOCH + DEFAULT_AGE)
            }
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            Err(_) if fs_err::symlink_metadata(&path)?.is_dir() => None,
            Err(_) => {
                return Err(UnpackError::BelowLink {
                    entry: entry.to_owned(),
                    parent: relative.to_owned(),
                });
            }
        };
        self.directories.insert(relative.to_owned(), modified);
        Ok(())
    }
}

/// As in tar, a later entry of the same name wins. It never writes through the earlier one.
fn replacing<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            fs_err::remove_file(path)?;
            create()
        }
        outcome => outcome,
    }
}

fn within(amount: u64, limit: u64, what: &'static str) -> Result<(), UnpackError> {
    if amount > limit {
        return Err(UnpackError::Limit { limit, what });
    }
    Ok(())
}
