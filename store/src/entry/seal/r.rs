//! R's compressed files, in which a root could not be replaced.
//!
//! R writes a package's path into its lazy-load databases, so every R package would be bound. It
//! reads each of its formats uncompressed too, so a file that holds a root is stored that way.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::Path;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use memchr::memmem;

use super::rewrite::write;
use crate::disk;
use crate::entry::{Item, ItemKind};
use crate::format::{MARK_LENGTH, METADATA_DIRECTORY, PADDING};

/// A file that is larger than this, uncompressed, stays as it is.
const MAX_EXPANDED_BYTES: u64 = 256 << 20;

/// How R serialises the start of two integers, which in an index are a record's offset and length.
const KEY_HEADER: [u8; 8] = [0, 0, 0, 13, 0, 0, 0, 2];

/// The last item of an index, `compressed = TRUE`, and the start of the attributes that follow it.
const COMPRESSED: [u8; 16] = [0, 0, 0, 10, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 4, 2];

/// Where in that the value's last byte is.
const COMPRESSED_VALUE: usize = 11;

/// Uncompresses an item if it is one of R's and holds a root.
pub(super) fn expand(prefix: &Path, item: &Item) -> io::Result<()> {
    let is_small = matches!(item.kind, ItemKind::File { size, .. } if size <= MAX_EXPANDED_BYTES);
    if !is_small || item.path.starts_with(METADATA_DIRECTORY) {
        return Ok(());
    }
    let path = prefix.join(&item.path);
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("rds" | "rda" | "RData") => match gunzip(&fs_err::read(&path)?) {
            Some(plain) if holds_root(&plain) => replace(&path, &plain),
            _ => Ok(()),
        },
        Some("rdb") => {
            let index_path = path.with_extension("rdx");
            if fs_err::symlink_metadata(&index_path).is_ok_and(|found| found.is_file())
                && let Some((records, index)) =
                    expand_database(&fs_err::read(&path)?, &fs_err::read(&index_path)?)
            {
                replace(&path, &records)?;
                replace(&index_path, &index)?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// A database and its index, uncompressed, unless it holds no root or is not as expected.
///
/// Each record is its uncompressed length and a zlib stream.
fn expand_database(database: &[u8], index: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let (mut records, mut moves) = (Vec::new(), HashMap::new());
    let mut rest = database;
    while !rest.is_empty() {
        let (old_start, new_start) = (database.len() - rest.len(), records.len());
        let (length, stream) = rest.split_first_chunk()?;
        let mut decoder = ZlibDecoder::new(stream);
        let room = MAX_EXPANDED_BYTES - records.len() as u64;
        let found = (&mut decoder).take(room).read_to_end(&mut records).ok()?;
        if found != u32::from_be_bytes(*length) as usize {
            return None;
        }
        rest = decoder.into_inner();
        let old_length = database.len() - rest.len() - old_start;
        moves.insert(key(old_start, old_length)?, key(new_start, found)?);
    }
    if !holds_root(&records) {
        return None;
    }
    let mut index = gunzip(index)?;
    let keys: Vec<_> = memmem::find_iter(&index, &KEY_HEADER).collect();
    for start in keys {
        let old = index
            .get_mut(start + KEY_HEADER.len()..)?
            .first_chunk_mut()?;
        *old = *moves.get(old)?;
    }
    let flag = memmem::rfind(&index, &COMPRESSED)?;
    index[flag + COMPRESSED_VALUE] = 0;
    Some((records, index))
}

fn key(offset: usize, length: usize) -> Option<[u8; 8]> {
    let (offset, length) = (u32::try_from(offset).ok()?, u32::try_from(length).ok()?);
    Some((u64::from(offset) << 32 | u64::from(length)).to_be_bytes())
}

fn gunzip(compressed: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    let mut decoder = MultiGzDecoder::new(compressed).take(MAX_EXPANDED_BYTES);
    decoder.read_to_end(&mut plain).ok()?;
    (decoder.limit() > 0).then_some(plain)
}

fn holds_root(bytes: &[u8]) -> bool {
    memmem::find(bytes, &PADDING.as_bytes()[PADDING.len() - MARK_LENGTH..]).is_some()
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    disk::remove_file(path)?;
    write(path, contents, false)
}
