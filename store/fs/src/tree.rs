//! Listing, flushing and removing whole trees.

use std::ffi::{CStr, CString};
use std::fs;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, renameat};
use nix::sys::stat::{FchmodatFlags, Mode, fchmod, fchmodat, fstat};
use nix::unistd::{UnlinkatFlags, syncfs, unlinkat};
use walkdir::WalkDir;

use super::pending::TEMPORARY_PREFIX;
use super::{Owner, exists, flush, optional, other_owner, parallel, remove_file, step};

/// Above this many files, one flush of the whole filesystem costs less than one for each.
const MAX_SINGLE_FLUSHES: usize = 64;

/// Removal keeps a descriptor open for each level, so it moves deeper directories up first.
const MAX_OPEN_LEVELS: usize = 64;

/// With fewer directories at one depth, starting threads costs more than it saves.
const MIN_PARALLEL_DIRECTORIES: usize = 16;

/// Everything in a tree, by its path from `root`, in a fixed order with parents first.
///
/// It opens no file and follows no link below `root`. It leaves out what is not there to stay:
/// unfinished files, and the names under which NFS and FUSE keep deleted files that are open.
pub fn list_tree(root: &Path) -> io::Result<Vec<(PathBuf, fs::Metadata)>> {
    let (mut listed, mut level) = (Vec::new(), vec![PathBuf::new()]);
    while !level.is_empty() {
        let threads = match level.len() {
            ..MIN_PARALLEL_DIRECTORIES => 1,
            _ => parallel::cpu_threads(),
        };
        let found = parallel::try_map(&level, threads, |below| list_directory(root, below))?;
        let start = listed.len();
        listed.extend(found.into_iter().flatten());
        let directories = listed[start..].iter().filter(|(_, found)| found.is_dir());
        level = directories.map(|(path, _)| path.clone()).collect();
    }
    Ok(listed)
}

fn list_directory(root: &Path, below: &Path) -> io::Result<Vec<(PathBuf, fs::Metadata)>> {
    const PASSING: [&str; 3] = [".nfs", ".fuse_hidden", TEMPORARY_PREFIX];
    let (mut listed, items) = (Vec::new(), optional(fs_err::read_dir(root.join(below)))?);
    for item in items.into_iter().flatten() {
        let item = item?;
        let name = item.file_name();
        let starts_with = |start: &str| name.as_bytes().starts_with(start.as_bytes());
        if !PASSING.into_iter().any(starts_with) {
            listed.extend(optional(item.metadata())?.map(|found| (below.join(name), found)));
        }
    }
    listed.sort_unstable_by(|(one, _), (other, _)| one.as_os_str().cmp(other.as_os_str()));
    Ok(listed)
}

/// Waits until all of a tree would survive a power cut.
pub fn flush_tree(root: impl AsRef<Path>) -> io::Result<()> {
    let root = root.as_ref();
    let paths: Vec<_> = flushable(root)
        .take(MAX_SINGLE_FLUSHES + 1)
        .collect::<io::Result<_>>()?;
    if paths.len() > MAX_SINGLE_FLUSHES {
        return step("flush", root, || Ok(syncfs(fs::File::open(root)?)?));
    }
    paths.iter().try_for_each(flush)
}

/// Like [`flush_tree`], but file by file, so that it never waits for other programs' data.
pub fn flush_each(root: impl AsRef<Path>) -> io::Result<()> {
    flushable(root.as_ref()).try_for_each(|path| flush(path?))
}

/// The files and directories of a tree, each directory after its contents.
fn flushable(root: &Path) -> impl Iterator<Item = io::Result<PathBuf>> {
    let walk = WalkDir::new(root).contents_first(true).into_iter();
    walk.filter(|item| {
        !item
            .as_ref()
            .is_ok_and(|item| item.file_type().is_symlink())
    })
    .map(|item| Ok(item?.into_path()))
}

/// Removes a file, link or whole tree, read-only or not. It is no error if nothing is there.
///
/// It works through directory descriptors and never follows a link.
pub fn remove_tree(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    match optional(fs_err::symlink_metadata(path))? {
        None => return Ok(()),
        Some(metadata) if !metadata.is_dir() => return remove_file(path).map(drop),
        Some(_) => {}
    }
    let name = CString::new(path.as_os_str().as_bytes())?;
    let remove = || {
        let top = open_writable(AT_FDCWD, &name)?;
        while empty(top.as_fd(), top.as_fd(), 0)? {}
        unlinkat(AT_FDCWD, name.as_c_str(), UnlinkatFlags::RemoveDir)
    };
    match step("remove", path, || Ok(remove()?)) {
        // Another process was removing it too.
        Err(_) if !exists(path)? => Ok(()),
        other => other,
    }
}

/// Like [`remove_tree`], but what is another user's and not ours to remove is left for them.
pub fn remove_or_leave(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    let holds_anothers = || {
        let mut items = WalkDir::new(path).into_iter().flatten();
        other_owner(path).is_some() || items.any(|item| other_owner(item.path()).is_some())
    };
    match remove_tree(path) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && holds_anothers() => Ok(()),
        other => other,
    }
}

fn open_writable(parent: BorrowedFd<'_>, name: &CStr) -> nix::Result<Dir> {
    let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let directory = match Dir::openat(parent, name, flags, Mode::empty()) {
        // A link would have given ELOOP or ENOTDIR, so this is a directory that we may not read.
        Err(Errno::EACCES) => {
            fchmodat(parent, name, Mode::S_IRWXU, FchmodatFlags::FollowSymlink)?;
            Dir::openat(parent, name, flags, Mode::empty())?
        }
        other => other?,
    };
    // The group keeps its rights, since another of its members may have to finish the removal.
    let mode = Mode::from_bits_truncate(fstat(&directory)?.st_mode) | Mode::S_IRWXU;
    // Only the owner may do this; for anybody else the removal itself shows whether it mattered.
    let _ = fchmod(&directory, mode);
    Ok(directory)
}

/// Empties a directory, and returns whether it moved anything up to `top` in doing so.
///
/// It goes on past what it may not remove, so that each owner's share of a tree goes in turn.
fn empty(top: BorrowedFd<'_>, directory: BorrowedFd<'_>, depth: usize) -> nix::Result<bool> {
    let mut listing = Dir::openat(directory, c".", OFlag::O_CLOEXEC, Mode::empty())?;
    let names: Vec<CString> = listing
        .iter()
        .map(|item| Ok(item?.file_name().to_owned()))
        .collect::<nix::Result<_>>()?;
    drop(listing);
    let (mut moved, mut refusal) = (false, None);
    for name in names
        .iter()
        .filter(|name| !matches!(name.to_bytes(), b"." | b".."))
    {
        match remove_child(top, directory, name, depth) {
            Err(Errno::ENOENT | Errno::ESTALE) => {}
            Err(error @ (Errno::EACCES | Errno::EPERM)) => refusal = Some(error),
            other => moved |= other?,
        }
    }
    refusal.map_or(Ok(moved), Err)
}

fn remove_child(
    top: BorrowedFd<'_>,
    parent: BorrowedFd<'_>,
    name: &CStr,
    depth: usize,
) -> nix::Result<bool> {
    match unlinkat(parent, name, UnlinkatFlags::NoRemoveDir) {
        Err(Errno::EISDIR | Errno::EPERM) => {}
        other => return other.map(|()| false),
    }
    let child = open_writable(parent, name)?;
    if depth == MAX_OPEN_LEVELS {
        renameat(parent, name, top, Owner::fresh().to_string().as_str())?;
        return Ok(true);
    }
    let moved = empty(top, child.as_fd(), depth + 1)?;
    unlinkat(parent, name, UnlinkatFlags::RemoveDir)?;
    Ok(moved)
}

#[cfg(test)]
mod tests {
    use crate as disk;

    #[test]
    fn removal_enters_closed_and_deep_directories_but_no_link() {
        let directory = tempfile::tempdir().unwrap();
        let (tree, outside) = (
            directory.path().join("tree"),
            directory.path().join("outside"),
        );
        disk::write(outside.join("kept"), "").unwrap();
        disk::write(tree.join("d/".repeat(300)).join("file"), "").unwrap();
        disk::symlink(&outside, tree.join("d/link")).unwrap();
        disk::set_mode(tree.join("d"), 0).unwrap();
        disk::remove_tree(&tree).unwrap();
        assert_eq!(disk::names(directory.path()).unwrap(), ["outside"]);
        assert_eq!(disk::names(&outside).unwrap(), ["kept"]);
    }
}
