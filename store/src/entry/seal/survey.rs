//! The first look at what a build left, which may be anything.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::disk::{self, NewFile};
use crate::entry::open_file;
use crate::{Error, Result};

/// Makes a tree safe to read and change: ours alone, with no special file and no special right.
pub(super) fn prepare(top: &Path) -> Result<()> {
    if !disk::optional(fs_err::symlink_metadata(top))?.is_some_and(|found| found.is_dir()) {
        return Err(Error::NoPrefix);
    }
    disk::fault::checkpoint("sealing")?;
    let mut hard_links: HashMap<u64, (u64, Vec<PathBuf>)> = HashMap::new();
    let mut directories = vec![top.to_owned()];
    while let Some(directory) = directories.pop() {
        // The top may be in plain sight, and only publishing decides who may enter it.
        disk::set_mode(&directory, if directory == top { 0o700 } else { 0o755 })?;
        disk::remove_access_lists(&directory);
        for found in fs_err::read_dir(&directory)? {
            let path = found?.path();
            let metadata = fs_err::symlink_metadata(&path)?;
            if metadata.is_dir() {
                directories.push(path);
            } else if metadata.is_file() && metadata.nlink() > 1 {
                hard_links
                    .entry(metadata.ino())
                    .or_insert((metadata.nlink(), Vec::new()))
                    .1
                    .push(path);
            } else if metadata.is_file() {
                reset_permissions(&path, metadata.mode())?;
            } else if !metadata.is_symlink() {
                let path = path.strip_prefix(top).unwrap_or(&path).to_owned();
                return Err(Error::SpecialFile {
                    path,
                    kind: special_kind(&metadata.file_type()),
                });
            }
        }
    }
    for (count, paths) in hard_links.into_values() {
        for path in &paths {
            // Whoever has a name for it outside the tree could change it after it is hashed.
            if count > paths.len() as u64 {
                detach(path)?;
            }
            reset_permissions(path, fs_err::symlink_metadata(path)?.mode())?;
        }
    }
    Ok(())
}

fn reset_permissions(file: &Path, mode: u32) -> io::Result<()> {
    if mode & 0o400 == 0 || mode & 0o6022 != 0 {
        disk::set_mode(file, mode & 0o755 | 0o400)?;
    }
    disk::remove_access_lists(file);
    Ok(())
}

/// Gives a name a file of its own.
fn detach(path: &Path) -> io::Result<()> {
    let mut original = open_file(path)?;
    let mode = original.metadata()?.mode() & 0o755;
    disk::remove_file(path)?;
    let mut copy = NewFile::create(path, mode)?;
    io::copy(&mut original, &mut copy)?;
    copy.close()
}

fn special_kind(kind: &impl FileTypeExt) -> &'static str {
    if kind.is_fifo() {
        "FIFO"
    } else if kind.is_socket() {
        "socket"
    } else {
        "device"
    }
}
