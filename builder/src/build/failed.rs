//! The latest failed builds, which stay for `hstore enter` without being asked for.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_store::disk;

use super::workspace::Workspace;
use super::{Job, KeptBuild};

/// How the name of their folder starts. The user's number follows.
const PREFIX: &str = "failed-";

/// How many are kept.
const LIMIT: usize = 3;

/// One user's failed builds in a build directory.
pub struct FailedBuilds {
    directory: PathBuf,
    folder: PathBuf,
}

impl FailedBuilds {
    /// Those in `directory`, where builds work.
    pub fn in_directory(directory: &Path) -> Self {
        Self {
            directory: directory.to_owned(),
            folder: directory.join(format!("{PREFIX}{}", nix::unistd::getuid())),
        }
    }

    /// Whether `kept` is one of them, and not one that `--keep-failed` asked for.
    pub(super) fn holds(kept: &Path) -> bool {
        let folder = kept.parent().and_then(Path::file_name);
        folder.is_some_and(|name| *name == *format!("{PREFIX}{}", nix::unistd::getuid()))
    }

    /// The latest failed build of `package`, or of any, with those that `--keep-failed` kept.
    pub fn latest(&self, package: Option<&str>) -> io::Result<Option<PathBuf>> {
        let mut all = newest_first(&[&self.folder, &self.directory])?.into_iter();
        Ok(all.find(|path| package.is_none_or(|name| is_of(path, name))))
    }

    /// Deletes those of `package`, or all, unless somebody is inside.
    pub fn discard(&self, package: Option<&str>) -> io::Result<()> {
        let all = newest_first(&[&self.folder])?;
        let mut chosen = (all.iter()).filter(|path| package.is_none_or(|name| is_of(path, name)));
        chosen.try_for_each(|path| remove_unless_entered(path))?;
        if is_ours(&self.folder) {
            disk::remove_empty_dir(&self.folder)?;
        }
        Ok(())
    }

    /// Keeps a build in place of its package's last one, or else of the oldest.
    pub(super) fn add(&self, workspace: Workspace, job: &Job) -> io::Result<PathBuf> {
        let id = job.id();
        self.discard(Some(id.name()))?;
        for old in newest_first(&[&self.folder])?.iter().skip(LIMIT - 1) {
            remove_unless_entered(old)?;
        }
        disk::create_private_dir(&self.folder)?;
        if !is_ours(&self.folder) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let mut paths = (1..).map(|number| self.folder.join(format!("{}-{number}", id.name())));
        let path = paths.find(|path| !path.exists()).expect("numbers go on");
        KeptBuild::keep_as(workspace, job, &path)?;
        Ok(path)
    }
}

/// A build directory may be shared, and a kept build names programs to run.
fn is_ours(path: &Path) -> bool {
    let user = nix::unistd::getuid().as_raw();
    fs_err::symlink_metadata(path).is_ok_and(|found| found.is_dir() && found.uid() == user)
}

fn is_of(path: &Path, package: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.rsplit_once('-').is_some_and(|(own, _)| own == package)
}

/// The user's kept builds in `folders`.
fn newest_first(folders: &[&Path]) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for folder in folders.iter().filter(|folder| folder.is_dir()) {
        for name in disk::names(folder)? {
            let path = folder.join(name);
            if is_ours(&path)
                && let Ok(file) = fs_err::metadata(path.join(KeptBuild::CONTEXT_FILE))
            {
                found.push((file.modified()?, path));
            }
        }
    }
    found.sort();
    Ok(found.into_iter().rev().map(|(_, path)| path).collect())
}

fn remove_unless_entered(path: &Path) -> io::Result<()> {
    if KeptBuild::try_lock(path)?.is_some() {
        disk::remove_tree(path)?;
    }
    Ok(())
}
