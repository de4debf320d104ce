//! Tar archives.

use std::io::Read;
use std::time::{Duration, SystemTime};

use hstore_store::archive::for_each_member;
use tar::{Entry, EntryType, Header};

use super::{Tree, UnpackError};

pub(super) const BLOCK: u64 = 512;

/// Whether a block is a tar header. Old archives have no magic, but all have a checksum.
pub(super) fn is_header(block: &[u8]) -> bool {
    if block.len() as u64 != BLOCK {
        return false;
    }
    let stated = Header::from_byte_slice(block);
    let mut computed = stated.clone();
    computed.set_cksum();
    stated
        .cksum()
        .is_ok_and(|sum| computed.cksum().ok() == Some(sum))
}

pub(super) fn extract(reader: impl Read, tree: &mut Tree) -> Result<(), UnpackError> {
    for_each_member(reader, |entry| write(entry, tree))?;
    Ok(tree.finish()?)
}

fn write(entry: &mut Entry<'_, impl Read>, tree: &mut Tree) -> Result<(), UnpackError> {
    let path = entry.path()?.into_owned();
    let target = entry.link_name()?.unwrap_or_default().into_owned();
    let header = entry.header();
    let age = header.mtime().ok().map(Duration::from_secs);
    let modified = age.and_then(|age| SystemTime::UNIX_EPOCH.checked_add(age));
    match header.entry_type() {
        EntryType::Directory => tree.directory(&path, modified),
        // Archives from before POSIX mark a directory by its final slash alone.
        EntryType::Regular if entry.path_bytes().ends_with(b"/") => tree.directory(&path, modified),
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            let executable = header.mode().is_ok_and(|mode| mode & 0o100 != 0);
            let size = entry.size();
            tree.expect(0, size)?;
            tree.file(&path, executable, modified, entry)
        }
        EntryType::Symlink => tree.symlink(&path, &target),
        EntryType::Link => tree.hard_link(&path, &target),
        EntryType::Char | EntryType::Block | EntryType::Fifo => Err(UnpackError::Special(path)),
        // Comments and volume labels describe no file, but count towards the limits.
        _ => tree.skip(entry.size()),
    }
}
