//! Files and directories that are written under a temporary name and appear all at once.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::sys::stat::futimens;
use nix::sys::time::TimeSpec;

use super::{
    Heartbeat, LEASE_EXPIRY, Owner, Restriction, create_dir, create_dir_all, exchange, exists,
    flush, flush_tree, hard_link, inherit, names, optional, parent_of, remove_or_leave,
    remove_tree, rename, rename_new, step, sync,
};

pub(crate) const TEMPORARY_PREFIX: &str = ".partial-";

/// A fresh name in the same directory, which tells [`remove_abandoned`] who is using it.
pub fn temporary_beside(path: &Path) -> PathBuf {
    parent_of(path).join(format!("{TEMPORARY_PREFIX}{}", Owner::fresh()))
}

/// Removes what dead processes left half written directly in a directory.
pub fn remove_abandoned(directory: impl AsRef<Path>) -> io::Result<()> {
    let directory = directory.as_ref();
    for name in names(directory)? {
        let path = directory.join(&name);
        if let Some(owner) = name.strip_prefix(TEMPORARY_PREFIX).and_then(Owner::parse)
            && !owner.is_alive(&path, LEASE_EXPIRY)?
        {
            remove_or_leave(path)?;
        }
    }
    Ok(())
}

/// Whatever lies under a temporary name, removed on drop unless it was moved away.
#[derive(Debug)]
struct Temporary {
    path: PathBuf,
    destination: PathBuf,
}

impl Temporary {
    fn beside(destination: &Path) -> io::Result<Self> {
        create_dir_all(parent_of(destination))?;
        Ok(Self {
            path: temporary_beside(destination),
            destination: destination.to_owned(),
        })
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        // What cannot be removed now is found by `remove_abandoned`.
        let _ = remove_tree(&self.path);
    }
}

/// A file made in place, in a tree that nobody sees yet.
#[derive(Debug)]
pub struct NewFile {
    file: fs::File,
    path: PathBuf,
}

impl NewFile {
    /// Makes the file, with `mode` less the umask. It never opens one that is there, or a link.
    pub fn create(path: &Path, mode: u32) -> io::Result<Self> {
        let open = || {
            fs::OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(path)
        };
        Ok(Self {
            file: step("create", path, open)?,
            path: path.to_owned(),
        })
    }

    /// Sets the permission bits exactly, whatever the umask.
    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        let permissions = fs::Permissions::from_mode(mode);
        step("set the mode of", &self.path, || {
            self.file.set_permissions(permissions)
        })
    }

    /// The same for a file that was made private, less what any restriction takes away.
    pub fn finish_mode(&self, mode: u32, restriction: Option<Restriction>) -> io::Result<()> {
        match restriction {
            None => self.set_mode(mode),
            Some(restriction) => {
                self.set_mode(mode & 0o700)?;
                restriction.apply(&self.path)
            }
        }
    }

    /// The same as [`set_time`](super::set_time).
    pub fn set_time(&self, seconds: i64) -> io::Result<()> {
        let modified = TimeSpec::new(seconds, 0);
        let set = || Ok(futimens(&self.file, &TimeSpec::UTIME_NOW, &modified)?);
        step("set the time of", &self.path, set)
    }

    /// Closes the file. This is when NFS reports a full quota.
    pub fn close(self) -> io::Result<()> {
        step("write", &self.path, || Ok(nix::unistd::close(self.file)?))
    }

    fn flush_and_close(self) -> io::Result<()> {
        step("flush", &self.path, || sync(&self.file))?;
        self.close()
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        step("write", &self.path, || self.file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A file that appears at its destination only when it is committed. Writes are not buffered.
#[derive(Debug)]
pub struct PendingFile {
    file: NewFile,
    temporary: Temporary,
}

impl PendingFile {
    /// Starts a file, and makes its parents. It keeps the mode of the file that it replaces.
    pub fn create(destination: impl AsRef<Path>) -> io::Result<Self> {
        match optional(fs_err::metadata(destination.as_ref()))? {
            Some(old) => Self::with_mode(destination, old.permissions().mode() & 0o777),
            None => Self::plain(destination.as_ref()),
        }
    }

    /// Like [`create`](Self::create), but under any restriction from before its first byte.
    pub fn restricted(destination: &Path, restriction: Option<Restriction>) -> io::Result<Self> {
        let Some(restriction) = restriction else {
            return Self::create(destination);
        };
        let pending = Self::with_mode(destination, 0o600)?;
        restriction.apply(pending.path())?;
        Ok(pending)
    }

    pub(crate) fn plain(destination: &Path) -> io::Result<Self> {
        let pending = Self::start(destination, 0o666)?;
        inherit(pending.path())?;
        Ok(pending)
    }

    /// Starts a file that has exactly this mode, whatever the umask.
    pub fn with_mode(destination: impl AsRef<Path>, mode: u32) -> io::Result<Self> {
        let pending = Self::start(destination.as_ref(), mode)?;
        pending.file.set_mode(mode)?;
        Ok(pending)
    }

    fn start(destination: &Path, mode: u32) -> io::Result<Self> {
        let temporary = Temporary::beside(destination)?;
        let mut file = NewFile::create(&temporary.path, mode)?;
        // Errors should name the file that the user knows.
        file.path = destination.to_owned();
        Ok(Self { file, temporary })
    }

    /// Where the bytes written so far can be read.
    pub fn path(&self) -> &Path {
        &self.temporary.path
    }

    /// Flushes the file and puts it in place of any that is there.
    pub fn commit(self) -> io::Result<()> {
        let Temporary { path, destination } = &self.temporary;
        self.file.flush_and_close()?;
        rename(path, destination)?;
        flush(parent_of(destination))
    }

    /// Puts the file in place without waiting for the disk, or needing to read its directory.
    pub fn commit_unflushed(self) -> io::Result<()> {
        self.file.close()?;
        rename(&self.temporary.path, &self.temporary.destination)
    }

    /// Flushes the file and puts it in place unless one is there, and returns whether it did.
    ///
    /// On a filesystem without hard links, two callers at the same instant may both succeed.
    pub fn commit_new(self) -> io::Result<bool> {
        let Temporary { path, destination } = &self.temporary;
        self.file.flush_and_close()?;
        match hard_link(path, destination) {
            Ok(()) => {}
            Err(_) if exists(destination)? => return Ok(false),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::Unsupported
                ) =>
            {
                rename(path, destination)?;
            }
            Err(error) => return Err(error),
        }
        flush(parent_of(destination))?;
        Ok(true)
    }
}

impl io::Seek for PendingFile {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.file.file.seek(to)
    }
}

impl Write for PendingFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A directory that appears at its destination only when it is committed.
///
/// Nobody sees it until then, so it may be filled by any means.
#[derive(Debug)]
pub struct PendingDir {
    temporary: Temporary,
    flush: bool,
    _heartbeat: Heartbeat,
}

impl PendingDir {
    /// Starts an empty directory beside its destination, and makes their parents.
    pub fn create(destination: impl AsRef<Path>) -> io::Result<Self> {
        let temporary = Temporary::beside(destination.as_ref())?;
        create_dir(&temporary.path)?;
        let _heartbeat = Heartbeat::start(temporary.path.clone());
        Ok(Self {
            temporary,
            flush: true,
            _heartbeat,
        })
    }

    /// Sets whether committing waits until the tree would survive a power cut.
    #[must_use]
    pub fn with_flush(self, flush: bool) -> Self {
        Self { flush, ..self }
    }

    /// The directory to fill.
    pub fn path(&self) -> &Path {
        &self.temporary.path
    }

    /// Flushes the tree and moves it into place. The first to do so wins, and is told `true`.
    pub fn commit(self) -> io::Result<bool> {
        let destination = self.temporary.destination.clone();
        self.commit_as(destination)
    }

    /// Like [`commit`](Self::commit), for a name that was not known until the tree was filled.
    pub fn commit_as(self, destination: impl AsRef<Path>) -> io::Result<bool> {
        if self.flush {
            flush_tree(self.path())?;
        }
        let won = rename_new(self.path(), &destination)?;
        if self.flush {
            flush(parent_of(destination.as_ref()))?;
        }
        Ok(won)
    }

    /// Flushes the tree and puts it in place of the one that is there: in one step, except on NFS.
    pub fn replace(self) -> io::Result<()> {
        let Temporary { path, destination } = &self.temporary;
        flush_tree(path)?;
        if !exchange(path, destination)? {
            let old = Temporary::beside(destination)?;
            optional(rename(destination, &old.path))?;
            rename(path, destination).inspect_err(|_| drop(rename(&old.path, destination)))?;
        }
        flush(parent_of(destination))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate as disk;

    #[test]
    fn a_file_that_is_not_committed_leaves_nothing() {
        let directory = tempfile::tempdir().unwrap();
        let mut file = PendingFile::create(directory.path().join("a")).unwrap();
        file.write_all(b"half").unwrap();
        drop(file);
        assert!(names(directory.path()).unwrap().is_empty());
    }

    #[test]
    fn a_secret_is_kept_and_stays_secret_when_replaced() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("key");
        assert!(disk::write_private(&path, "first").unwrap());
        assert!(!disk::write_private(&path, "second").unwrap());
        assert_eq!(fs_err::read_to_string(&path).unwrap(), "first");
        disk::write(&path, "third").unwrap();
        assert_eq!(
            fs_err::metadata(&path).unwrap().permissions().mode() & 0o777,
            0o600
        );
        assert_eq!(names(directory.path()).unwrap(), ["key"]);
    }

    #[test]
    fn the_first_directory_wins() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("tree");
        let commit = |name| {
            let pending = PendingDir::create(&path).unwrap();
            disk::write(pending.path().join(name), "").unwrap();
            pending.commit().unwrap()
        };
        assert!(commit("first"));
        assert!(!commit("second"));
        assert_eq!(names(&path).unwrap(), ["first"]);
        assert_eq!(names(directory.path()).unwrap(), ["tree"]);
    }
}
