//! Unpacking archives that strangers made.
//!
//! The kind of an archive is told from its first bytes, since URLs often hide or misstate it.

mod compression;
mod tar;
#[cfg(test)]
mod tests;
mod tree;
mod zip;

use std::io::{self, Cursor, Read, Seek};
use std::path::{Component, Path, PathBuf};

pub use tree::Limits;
pub(crate) use tree::Tree;

/// Why a source could not be laid out.
#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    /// An entry is absolute, or climbs out with `..`.
    #[error("the entry `{0}` lies outside the archive's directory")]
    Outside(PathBuf),
    /// An entry would be written through a link, or below a file.
    #[error("the entry `{entry}` lies below `{parent}`, which is not a directory")]
    BelowLink {
        /// The entry's name.
        entry: PathBuf,
        /// The link or file in its way.
        parent: PathBuf,
    },
    /// An entry is a device, a FIFO or a socket.
    #[error("the entry `{0}` is not a file, a directory or a link")]
    Special(PathBuf),
    /// The archive is larger than any real source.
    #[error("it passes the limit of {limit} {what}")]
    Limit {
        /// The most that is allowed.
        limit: u64,
        /// What is counted.
        what: &'static str,
    },
    /// A resource's placement names something that its archive lacks.
    #[error("it has no `{0}` to place")]
    NoSuchMember(PathBuf),
    /// The zip archive is damaged, or uses a method that we lack.
    #[error(transparent)]
    Zip(#[from] ::zip::result::ZipError),
    /// The archive is damaged, or the disk failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Unpacks an archive into a private directory, which is made if it is missing.
pub fn unpack_within(archive: &Path, directory: &Path, limits: Limits) -> Result<(), UnpackError> {
    let name = archive.file_name().unwrap_or_default().to_string_lossy();
    extract(archive, &name, &mut Tree::new(directory, limits)?)
}

/// Writes an archive's contents into `tree`. A file that is no archive is written as `name`,
/// decompressed if it is compressed.
pub(crate) fn extract(archive: &Path, name: &str, tree: &mut Tree) -> Result<(), UnpackError> {
    let mut file = fs_err::File::open(archive)?;
    let magic = read_start(&mut file, 4)?;
    file.rewind()?;
    if magic == b"PK\x03\x04" {
        return zip::extract(file, tree);
    }
    let (mut contents, was_compressed) = compression::decompress(file)?;
    let start = read_start(&mut contents, tar::BLOCK)?;
    let is_tar = tar::is_header(&start);
    let mut contents = Cursor::new(start).chain(contents);
    if is_tar {
        return tar::extract(contents, tree);
    }
    let name = Path::new(name);
    let name = match name.file_stem() {
        Some(stem) if was_compressed => Path::new(stem),
        _ => name,
    };
    tree.file(name, false, None, &mut contents)
}

/// Whether a tar archive is there to its end, as far as its compression can tell.
pub(crate) fn is_whole(archive: &Path) -> io::Result<bool> {
    let file = fs_err::File::open(archive)?;
    let read = || -> io::Result<bool> {
        let (mut contents, _) = compression::decompress(file)?;
        let start = read_start(&mut contents, tar::BLOCK)?;
        io::copy(&mut contents.take(Limits::SOURCE.bytes), &mut io::sink())?;
        Ok(tar::is_header(&start) || start.starts_with(b"PK"))
    };
    Ok(read().unwrap_or(false))
}

/// The first bytes of a stream, or fewer if it ends.
fn read_start(reader: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.take(count).read_to_end(&mut start)?;
    Ok(start)
}

/// Resolves `a/../b`. What still climbs out is refused when it is written.
pub(crate) fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            Component::CurDir => {}
            _ => normal.push(part),
        }
    }
    normal
}
