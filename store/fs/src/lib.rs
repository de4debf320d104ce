//! Every write to stored state, and the one [parallel map](parallel).
//!
//! Each function here is one step that either happens or does not, and passes a
//! [fault point](fault) first, so that tests can stop hstore between any two of them. The steps
//! are those that NFS and Lustre make atomic across hosts: `mkdir`, `symlink` and `rename`.
//! Nothing depends on `flock`, hard links or extended attributes.

#![allow(
    clippy::disallowed_methods,
    reason = "the one place that writes; `step` puts the path in each error"
)]

pub mod fault;
mod lock;
mod owner;
pub mod parallel;
mod pending;
mod restriction;
mod sharing;
mod staleness;
mod tilde;
mod tree;

use std::ffi::CStr;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Hint, hints, io_error};
use nix::NixPath;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

pub use lock::Lock;
pub use owner::{Heartbeat, LEASE_EXPIRY, Owner};
pub use pending::{NewFile, PendingDir, PendingFile, remove_abandoned, temporary_beside};
pub use restriction::Restriction;
pub use sharing::{
    give_to_group, inherit, inherit_throughout, is_shared, other_owner, share, user_name,
};
pub use staleness::{cache_lifetime, refresh};
pub use tilde::expand_tilde;
pub use tree::{flush_each, flush_tree, list_tree, remove_or_leave, remove_tree};

/// The time of every sealed file: 2 January 1980, since zip archives can hold none before 1980.
pub const FIXED_TIME: i64 = 315_619_200;

/// A step that failed, with the path that the operating system's error leaves out.
#[derive(Debug, thiserror::Error)]
#[error("cannot {verb} `{}`", .path.display())]
struct StepError {
    verb: &'static str,
    path: PathBuf,
    source: io::Error,
}

impl Hint for StepError {
    fn hints(&self) -> Vec<String> {
        if is_full(&self.source) {
            hints!["`hstore profile prune` and `hstore gc` free space, and need none to do it"]
        } else {
            self.source.hints()
        }
    }
}

/// Whether an error means that the disk or a quota is full, of bytes or of inodes.
pub fn is_full(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

/// Whether an error means that the file is not there. NFS says ESTALE if another host removed it.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::StaleNetworkFileHandle
    )
}

/// Turns "not there" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_missing(&error) => Ok(None),
        other => other.map(Some),
    }
}

/// The names in a directory, sorted; none if it is missing.
pub fn names(directory: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for item in optional(fs_err::read_dir(directory))?.into_iter().flatten() {
        names.extend(optional(item)?.and_then(|item| item.file_name().into_string().ok()));
    }
    names.sort_unstable();
    Ok(names)
}

/// Whether anything has this name, be it a dangling link.
pub fn exists(path: &Path) -> io::Result<bool> {
    Ok(optional(fs_err::symlink_metadata(path))?.is_some())
}

fn step<T>(
    verb: &'static str,
    path: &Path,
    action: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    fault::before(verb, path)
        .and_then(|()| action())
        .map_err(|source| {
            let path = path.to_owned();
            io_error(source.kind(), StepError { verb, path, source })
        })
}

/// Turns "it already exists" into `false`.
fn won(result: io::Result<()>) -> io::Result<bool> {
    match result {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty
            ) =>
        {
            Ok(false)
        }
        other => other.map(|()| true),
    }
}

fn parent_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Makes a directory and its missing parents, under the user's umask unless they are [shared](share).
pub fn create_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    if path.is_dir() {
        return Ok(());
    }
    if !is_shared(parent_of(path)) {
        return step("create", path, || fs::create_dir_all(path));
    }
    create_dir_all(parent_of(path))?;
    if create_dir(path)? {
        inherit(path)?;
    }
    Ok(())
}

/// Makes a directory and its missing parents readable by all, whatever the umask.
///
/// Whether others can read a store is then decided in one place: the mode of its home.
pub fn create_public_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    if path.is_dir() {
        return Ok(());
    }
    create_public_dir_all(parent_of(path))?;
    if create_dir(path)? {
        inherit(path)?;
        let mode = fs_err::metadata(path)?.permissions().mode() & 0o7777;
        if mode & 0o055 != 0o055 {
            set_mode(path, mode | 0o055)?;
        }
    }
    Ok(())
}

/// Makes one directory. Of several callers, exactly one is told `true`.
pub fn create_dir(path: impl AsRef<Path>) -> io::Result<bool> {
    let path = path.as_ref();
    won(step("create", path, || fs::create_dir(path)))
}

/// Like [`create_dir`], for a directory that only its owner may enter.
pub fn create_private_dir(path: impl AsRef<Path>) -> io::Result<bool> {
    let path = path.as_ref();
    won(step("create", path, || {
        fs::DirBuilder::new().mode(0o700).create(path)
    }))
}

/// Replaces a file's contents durably: a reader sees all of the old or all of the new.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let mut file = PendingFile::create(path)?;
    file.write_all(contents.as_ref())?;
    file.commit()
}

/// Like [`write()`] without waiting for the disk, for a file whose readers detect what a power cut
/// may leave of it.
pub fn write_unflushed(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let mut file = PendingFile::plain(path.as_ref())?;
    file.write_all(contents.as_ref())?;
    file.commit_unflushed()
}

/// Writes a secret that only its owner may ever read. Returns `false`, and changes nothing, if the
/// file is already there.
pub fn write_private(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<bool> {
    let mut file = PendingFile::with_mode(path, 0o600)?;
    file.write_all(contents.as_ref())?;
    file.commit_new()
}

/// Adds to the end of a file, and closes it so that other hosts see the addition.
pub fn append(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let path = path.as_ref();
    step("write", path, || {
        let mut file = fs::OpenOptions::new()
            .append(true)
            .create(true)
            .open(path)?;
        file.write_all(contents.as_ref())?;
        Ok(nix::unistd::close(file)?)
    })?;
    inherit(path)
}

/// Makes a link. Of several callers with different targets, exactly one is told `true`.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<bool> {
    let (target, link) = (target.as_ref(), link.as_ref());
    let create = || fault::reply(std::os::unix::fs::symlink(target, link), libc::EEXIST);
    // NFS may answer a repeated request with EEXIST for the link that it has just made.
    Ok(won(step("link", link, create))? || fs::read_link(link).is_ok_and(|found| found == target))
}

/// Points a link somewhere else, durably, with no moment at which it is missing.
pub fn replace_symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    replace_symlink_unflushed(target, &link)?;
    flush(parent_of(link.as_ref()))
}

/// The same, for a link that a power cut may take back.
pub fn replace_symlink_unflushed(
    target: impl AsRef<Path>,
    link: impl AsRef<Path>,
) -> io::Result<()> {
    let temporary = temporary_beside(link.as_ref());
    symlink(target, &temporary)?;
    rename(&temporary, link).inspect_err(|_| drop(remove_file(&temporary)))
}

/// Gives a file, or a symbolic link itself, a second name. Not every filesystem can.
pub fn hard_link(existing: impl AsRef<Path>, new: impl AsRef<Path>) -> io::Result<()> {
    let new = new.as_ref();
    step("hard-link", new, || fs::hard_link(existing, new))
}

/// Renames. Whoever calls this must own `from`, or else be the only one to use `to`.
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    step("rename", from, || {
        match fault::reply(fs::rename(from, to), libc::ENOENT) {
            // NFS may answer a repeated request with ENOENT for the rename that it has just done.
            Err(error) if is_missing(&error) && fs::symlink_metadata(to).is_ok() => Ok(()),
            other => other,
        }
    })
}

/// Renames a directory unless `to` holds anything. Of several callers, one is told `true`.
pub fn rename_new(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<bool> {
    won(rename(from, to))
}

/// Swaps two names in one step, and returns whether it could. NFS cannot.
pub fn exchange(first: &Path, second: &Path) -> io::Result<bool> {
    step("rename", first, || {
        match renameat2(
            AT_FDCWD,
            first,
            AT_FDCWD,
            second,
            RenameFlags::RENAME_EXCHANGE,
        ) {
            Err(Errno::EINVAL | Errno::ENOSYS | Errno::EOPNOTSUPP | Errno::ENOENT) => Ok(false),
            other => Ok(other.map(|()| true)?),
        }
    })
}

/// Removes a file or link, and returns whether it was there.
pub fn remove_file(path: impl AsRef<Path>) -> io::Result<bool> {
    let path = path.as_ref();
    Ok(optional(step("remove", path, || fs::remove_file(path)))?.is_some())
}

/// Removes a directory if it is empty, and returns whether it was.
pub fn remove_empty_dir(path: impl AsRef<Path>) -> io::Result<bool> {
    let path = path.as_ref();
    Ok(optional(won(step("remove", path, || fs::remove_dir(path))))? == Some(true))
}

/// Sets the permission bits of a file or directory that the caller knows not to be a link.
pub fn set_mode(path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
    let path = path.as_ref();
    step("set the mode of", path, || {
        fs::set_permissions(path, fs::Permissions::from_mode(mode))
    })
}

/// Gives a file of ours to a group that we are in.
fn set_group(path: &Path, group: u32) -> io::Result<()> {
    step("set the group of", path, || {
        std::os::unix::fs::chown(path, None, Some(group))
    })
}

/// Removes the rights that a mode does not show.
///
/// A filesystem may have no such attributes, or refuse to part with them. Neither stops anything:
/// the mode caps what an access list grants.
pub fn remove_access_lists(path: &Path) {
    for name in [
        c"system.posix_acl_access",
        c"system.posix_acl_default",
        c"security.capability",
    ] {
        let _ = step("remove an attribute of", path, || {
            // SAFETY: both pointers are to strings that end in NUL and outlive the call.
            let remove = |path: &CStr| unsafe { libc::lremovexattr(path.as_ptr(), name.as_ptr()) };
            Ok(Errno::result(path.with_nix_path(remove)?)?)
        });
    }
}

/// Sets when a file, or a link itself, was modified, in seconds since 1970.
///
/// It was last read now. Scratch filesystems purge by that time, so it must be true.
pub fn set_time(path: impl AsRef<Path>, seconds: i64) -> io::Result<()> {
    let path = path.as_ref();
    step("set the time of", path, || {
        set_times(path, &TimeSpec::new(seconds, 0))
    })
}

/// Sets the times of a file, or of a link itself, to the present by the filesystem's clock.
pub fn touch(path: &Path) -> io::Result<()> {
    step("set the time of", path, || {
        set_times(path, &TimeSpec::UTIME_NOW)
    })
}

fn set_times(path: &Path, modified: &TimeSpec) -> io::Result<()> {
    Ok(utimensat(
        AT_FDCWD,
        path,
        &TimeSpec::UTIME_NOW,
        modified,
        UtimensatFlags::NoFollowSymlink,
    )?)
}

/// Waits until a file's contents, or a directory's names, would survive a power cut.
pub fn flush(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    step("flush", path, || {
        sync(
            &fs::OpenOptions::new()
                .read(true)
                .custom_flags(libc::O_NONBLOCK)
                .open(path)?,
        )
    })
}

fn sync(file: &fs::File) -> io::Result<()> {
    match file.sync_all() {
        // Some network and FUSE filesystems have nothing to flush for a directory.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        other => other,
    }
}
