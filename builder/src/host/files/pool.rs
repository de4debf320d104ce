//! One copy of each of the host's files, to which every layer that holds it has a hard link.
//!
//! Layers overlap, since each is whole by itself, and a cluster's quota counts inodes.

#![allow(clippy::disallowed_methods, reason = "it fills a `PendingDir`")]

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use hstore_store::disk;
use hstore_store::format::Digest;

/// A directory of files that are named by what they hold. It may be deleted at any time.
#[derive(Debug)]
pub(super) struct Pool(pub(super) PathBuf);

impl Pool {
    /// Makes `copy` a file with the contents of `original`, and with `mode`. Returns their digest.
    pub(super) fn copy(&self, original: &Path, copy: &Path, mode: u32) -> io::Result<Digest> {
        let digest = digest_of(original)?;
        // Python judges a module's compiled form by the module's time, so that must be its own.
        let time = match original.extension() {
            Some(ending) if ending == "py" => fs_err::metadata(original)?.mtime(),
            _ => 0,
        };
        let shared = self.0.join(format!("{digest:.32}-{mode:o}-{time}"));
        // Not every filesystem has hard links, nor may a user link another's file.
        if fs_err::hard_link(&shared, copy).is_ok() {
            if digest_of(copy)? == digest {
                return Ok(digest);
            }
            fs_err::remove_file(copy)?;
            disk::remove_file(&shared)?;
        }
        copy_file(original, copy, mode)?;
        let _ = fs_err::hard_link(copy, shared);
        Ok(digest)
    }

    /// The files whose names say that they have this digest.
    pub(super) fn find(&self, digest: Digest) -> Vec<PathBuf> {
        let (start, names) = (format!("{digest:.32}-"), disk::names(&self.0));
        let names = names.into_iter().flatten();
        let matching = names.filter(|name| name.starts_with(&start));
        matching.map(|name| self.0.join(name)).collect()
    }

    /// Deletes the files that no layer holds.
    pub(super) fn remove_unused(&self) -> io::Result<()> {
        for name in disk::names(&self.0)? {
            let path = self.0.join(name);
            if fs_err::symlink_metadata(&path).is_ok_and(|file| file.nlink() == 1) {
                disk::remove_file(path)?;
            }
        }
        Ok(())
    }
}

pub(super) fn digest_of(file: &Path) -> io::Result<Digest> {
    let file = fs_err::File::open(file)?;
    Ok(blake3::Hasher::new().update_reader(file)?.finalize().into())
}

/// Keeps the time, by which Python judges its caches and make its targets.
fn copy_file(original: &Path, copy: &Path, mode: u32) -> io::Result<()> {
    let mut from = fs_err::File::open(original)?;
    let mut to = fs_err::File::create_new(copy)?;
    io::copy(from.file_mut(), to.file_mut()).map_err(|error| {
        let message = format!("cannot copy to {}: {error}", copy.display());
        io::Error::new(error.kind(), message)
    })?;
    to.file().set_modified(from.metadata()?.modified()?)?;
    to.set_permissions(Permissions::from_mode(mode))
}
