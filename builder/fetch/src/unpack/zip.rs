//! Zip archives.

use std::ffi::OsStr;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use zip::{DateTime, ZipArchive};

use super::{Tree, UnpackError};

const LINK_LIMIT: u64 = libc::PATH_MAX as u64;

/// What starts the record that ends a zip with more than 65,535 entries, and where it counts them.
const LARGE_END: &[u8] = b"PK\x06\x06";
const COUNT_OFFSET: usize = 32;

/// That record, its locator and the ordinary end take this much, if there is no comment.
const LARGE_END_LENGTH: i64 = 56 + 20 + 22;

pub(super) fn extract(mut file: fs_err::File, tree: &mut Tree) -> Result<(), UnpackError> {
    // The library reads every entry's description into memory before it says how many there are.
    tree.expect(stated_entries(&mut file).unwrap_or(0), 0)?;
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    let stated_size = u64::try_from(archive.decompressed_size().unwrap_or(0));
    tree.expect(archive.len() as u64, stated_size.unwrap_or(u64::MAX))?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let path = PathBuf::from(entry.name()?.replace('\\', "/"));
        let modified = entry.last_modified().and_then(system_time);
        if entry.is_dir() {
            tree.directory(&path, modified)?;
        } else if entry.is_symlink() {
            let mut target = Vec::new();
            entry.take(LINK_LIMIT).read_to_end(&mut target)?;
            tree.symlink(&path, Path::new(OsStr::from_bytes(&target)))?;
        } else {
            let executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
            tree.file(&path, executable, modified, &mut entry)?;
        }
    }
    Ok(tree.finish()?)
}

fn stated_entries(file: &mut fs_err::File) -> io::Result<u64> {
    let mut end = [0; COUNT_OFFSET + 8];
    file.seek(SeekFrom::End(-LARGE_END_LENGTH))?;
    file.read_exact(&mut end)?;
    Ok(match end.last_chunk() {
        Some(count) if end.starts_with(LARGE_END) => u64::from_le_bytes(*count),
        _ => 0,
    })
}

/// A zip names no time zone. Taking UTC gives every machine the same tree.
fn system_time(time: DateTime) -> Option<SystemTime> {
    let date = jiff::civil::Date::new(time.year() as i16, time.month() as i8, time.day() as i8);
    let midnight = date.ok()?.to_zoned_datetime(jiff::tz::TimeZone::UTC).ok()?;
    let minutes = u64::from(time.hour()) * 60 + u64::from(time.minute());
    Some(
        SystemTime::try_from(midnight.timestamp()).ok()?
            + Duration::from_secs(minutes * 60 + u64::from(time.second())),
    )
}
