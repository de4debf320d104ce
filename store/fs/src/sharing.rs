//! Trees that the members of a Unix group write together.
//!
//! What is made in such a tree takes its group, and that group's rights, from the directory above
//! it, whatever the umask. A private directory therefore keeps all below it private.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use nix::unistd::{Uid, User, geteuid};
use walkdir::WalkDir;

use super::{parent_of, set_group, set_mode};

const GROUP_WRITE: u32 = 0o020;

/// What a directory passes on: setgid, the group's rights, and reading for others.
const INHERITED_BY_DIRECTORIES: u32 = 0o2075;
const INHERITED_BY_PROGRAMS: u32 = 0o075;
const INHERITED_BY_FILES: u32 = 0o064;

/// Only trees that were named count. A private home may well lie in a project's writable folder.
static SHARED: RwLock<Vec<PathBuf>> = RwLock::new(Vec::new());

/// Treats the tree at `top` as shared for the rest of this process, if its group may write to it.
pub fn share(top: &Path) {
    if fs_err::metadata(top).is_ok_and(|found| found.mode() & GROUP_WRITE != 0) {
        let mut shared = SHARED.write().unwrap_or_else(PoisonError::into_inner);
        for spelling in [Some(top.to_owned()), fs_err::canonicalize(top).ok()] {
            let new = spelling.filter(|path| !shared.contains(path));
            shared.extend(new);
        }
    }
}

/// Whether a path lies in a shared tree.
pub fn is_shared(path: &Path) -> bool {
    let shared = SHARED.read().unwrap_or_else(PoisonError::into_inner);
    shared.iter().any(|top| path.starts_with(top))
}

/// Opens something new to the group that shares the directory above it, if one does.
pub fn inherit(path: &Path) -> io::Result<()> {
    if !is_shared(parent_of(path)) {
        return Ok(());
    }
    let parent = fs_err::metadata(parent_of(path))?;
    let own = fs_err::symlink_metadata(path)?;
    if parent.mode() & GROUP_WRITE == 0 || own.is_symlink() || own.uid() != geteuid().as_raw() {
        return Ok(());
    }
    // The owner of a tree need not be in its group, and the rights are not meant for their own.
    if own.gid() != parent.gid() && set_group(path, parent.gid()).is_err() {
        return Ok(());
    }
    let inherited = if own.is_dir() {
        INHERITED_BY_DIRECTORIES
    } else if own.mode() & 0o100 != 0 {
        INHERITED_BY_PROGRAMS
    } else {
        INHERITED_BY_FILES
    };
    let mode = own.mode() & 0o7777 | parent.mode() & inherited;
    if mode == own.mode() & 0o7777 {
        return Ok(());
    }
    set_mode(path, mode)
}

/// The same as [`inherit`] for a whole tree, such as one that another program has filled.
pub fn inherit_throughout(top: &Path) -> io::Result<()> {
    if !is_shared(top) {
        return Ok(());
    }
    WalkDir::new(top)
        .into_iter()
        .try_for_each(|item| inherit(item?.path()))
}

/// Gives a tree of ours to the group of `shared`, if a group shares that. No mode changes.
pub fn give_to_group(top: &Path, shared: &Path) -> io::Result<()> {
    if !is_shared(shared) {
        return Ok(());
    }
    let group = fs_err::metadata(shared)?.gid();
    for item in WalkDir::new(top) {
        let item = item?;
        if !item.file_type().is_symlink()
            && item.metadata()?.gid() != group
            && set_group(item.path(), group).is_err()
        {
            // We are not in it.
            break;
        }
    }
    Ok(())
}

/// The user who owns a file, if that is not us. Root counts as every owner.
pub fn other_owner(path: &Path) -> Option<u32> {
    let (us, owner) = (geteuid(), fs_err::symlink_metadata(path).ok()?.uid());
    (!us.is_root() && owner != us.as_raw()).then_some(owner)
}

/// A user's name, or their number if they have no account here.
pub fn user_name(user: u32) -> String {
    match User::from_uid(Uid::from_raw(user)) {
        Ok(Some(account)) => account.name,
        _ => format!("user {user}"),
    }
}
