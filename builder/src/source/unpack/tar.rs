//! Tar archives.

use std::cell::Cell;
use std::io::{self, Read};
use std::time::{Duration, SystemTime};

use tar::{Archive, Entry, EntryType, Header};

use super::{Tree, UnpackError};

pub(super) const BLOCK: u64 = 512;

/// The most bytes that may describe one entry. The tar library reads them all into memory.
const HEADER_LIMIT: u64 = 1 << 20;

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
    let allowance = Cell::new(HEADER_LIMIT);
    let mut archive = Archive::new(Rationed {
        reader,
        allowance: &allowance,
    });
    for entry in archive.entries()? {
        let mut entry = entry?;
        allowance.set(entry.size());
        write(&mut entry, tree)?;
        allowance.set(HEADER_LIMIT);
    }
    Ok(())
}

fn write(entry: &mut Entry<'_, impl Read>, tree: &mut Tree) -> Result<(), UnpackError> {
    let path = entry.path()?.into_owned();
    let target = entry.link_name()?.unwrap_or_default().into_owned();
    let header = entry.header();
    match header.entry_type() {
        EntryType::Directory => tree.directory(&path),
        // Archives from before POSIX mark a directory by its final slash alone.
        EntryType::Regular if entry.path_bytes().ends_with(b"/") => tree.directory(&path),
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            let executable = header.mode().is_ok_and(|mode| mode & 0o100 != 0);
            let age = header.mtime().ok().map(Duration::from_secs);
            let modified = age.and_then(|age| SystemTime::UNIX_EPOCH.checked_add(age));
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

/// A reader that fails once it has given out its allowance.
struct Rationed<'a, R> {
    reader: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let left = self
            .allowance
            .get()
            .checked_sub(count as u64)
            .ok_or_else(|| {
                io::Error::other(format!(
                    "an entry's header passes the limit of {HEADER_LIMIT} bytes"
                ))
            })?;
        self.allowance.set(left);
        Ok(count)
    }
}
