//! Reading files up to a size limit, and filling folders.

use std::{
    io::{self, Write},
    path::Path,
};

use hstore_fs::NewFile;

/// The most that a patch, or any other file beside a recipe, may hold.
pub(crate) const SIZE_LIMIT: u64 = 64 << 20;

/// Writes a new file in a tree that nobody reads yet, and the folders above it.
pub(crate) fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    hstore_fs::create_dir_all(path.parent().expect("the path has a name"))?;
    let mut file = NewFile::create(path, 0o666)?;
    file.write_all(bytes)?;
    file.close()
}

/// Reads a regular file, unless it is larger than `limit`.
pub(crate) fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = fs_err::metadata(path)?;
    let fault = if !metadata.is_file() {
        "is not a regular file".into()
    } else if metadata.len() <= limit {
        return fs_err::read(path);
    } else if limit < 1 << 20 {
        format!("is over the limit of {} KiB", limit >> 10)
    } else {
        format!("is over the limit of {} MiB", limit >> 20)
    };
    Err(io::Error::new(
        io::ErrorKind::InvalidData,
        format!("{} {fault}", path.display()),
    ))
}
