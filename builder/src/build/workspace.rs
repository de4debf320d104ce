//! The private directory of one build.
//!
//! Only its owner may enter it, and the build is shown what lies inside, never the directory itself.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hstore_store::disk::{self, PendingDir};
use walkdir::WalkDir;

const PROGRAM: &str = "hstore";
const PRIVATE: u32 = 0o700;
const SET_ID_BITS: u32 = 0o6000;

/// Dropping it removes it, unless it has been kept.
pub(super) struct Workspace {
    path: PathBuf,
    retention: Retention,
}

enum Retention {
    /// If we are killed, a later build recognises it as abandoned.
    Temporary(PendingDir),
    /// A build tree cannot be moved, so one that may be kept has a lasting name from the start.
    Keepable,
    Kept,
}

impl Workspace {
    pub(super) fn temporary(parent: &Path) -> io::Result<Self> {
        // A shared parent may hold what we have no right to remove.
        let _ = disk::remove_abandoned(parent);
        let pending = PendingDir::create(parent.join("build"))?;
        disk::set_mode(pending.path(), PRIVATE)?;
        // An inherited list names users whom a sandbox does not know, so `cp -p` would fail there.
        disk::remove_access_lists(pending.path());
        Ok(Self {
            path: pending.path().to_owned(),
            retention: Retention::Temporary(pending),
        })
    }

    pub(super) fn keepable(parent: &Path, name: &str) -> io::Result<Self> {
        disk::create_dir_all(parent)?;
        let mut number = 1;
        loop {
            let path = parent.join(format!("{name}-{number}"));
            if disk::create_private_dir(&path)? {
                disk::remove_access_lists(&path);
                return Ok(Self {
                    path,
                    retention: Retention::Keepable,
                });
            }
            number += 1;
        }
    }

    /// One that an earlier process kept.
    pub(super) fn kept(path: PathBuf) -> Self {
        Self {
            path,
            retention: Retention::Kept,
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// What the build may write.
    pub(super) fn build(&self) -> PathBuf {
        self.path.join("build")
    }

    /// Copies of the recipes, which the build may only read.
    pub(super) fn recipes(&self) -> PathBuf {
        self.path.join("recipes")
    }

    /// The script that stands in for `cp`, which the build may only run.
    pub(super) fn copy_wrapper(&self) -> PathBuf {
        self.path.join("cp")
    }

    /// This very binary, which an upgrade of hstore does not replace there.
    pub(super) fn program(&self) -> io::Result<PathBuf> {
        let path = self.path.join(PROGRAM);
        crate::sandbox::keep_own_program(&path).map(|()| path)
    }

    /// Leaves it for a person to look at. Every process of the build must have ended.
    pub(super) fn keep(mut self) -> io::Result<PathBuf> {
        self.disarm()?;
        self.retention = Retention::Kept;
        Ok(self.path.clone())
    }

    /// The same for a temporary one, which moves to `destination`.
    pub(super) fn keep_as(mut self, destination: &Path) -> io::Result<()> {
        self.disarm()?;
        let is_moved = match std::mem::replace(&mut self.retention, Retention::Kept) {
            Retention::Temporary(pending) => pending.with_flush(false).commit_as(destination)?,
            Retention::Keepable | Retention::Kept => disk::rename_new(&self.path, destination)?,
        };
        is_moved
            .then_some(())
            .ok_or_else(|| io::ErrorKind::AlreadyExists.into())
    }

    /// Takes away the rights that the build may have given to others.
    fn disarm(&self) -> io::Result<()> {
        // It may be another name of the installed file, and is put back when it is needed.
        disk::remove_file(self.path.join(PROGRAM))?;
        for item in WalkDir::new(&self.path).into_iter().flatten() {
            let mode = item.metadata()?.permissions().mode();
            disk::remove_access_lists(item.path());
            if item.file_type().is_file() && mode & SET_ID_BITS != 0 {
                disk::set_mode(item.path(), mode & 0o777)?;
            }
        }
        Ok(())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if matches!(self.retention, Retention::Keepable) {
            // The build's own outcome matters more than what could not be tidied.
            let _ = disk::remove_tree(&self.path);
        }
    }
}
