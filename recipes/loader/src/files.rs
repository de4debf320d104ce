//! Writing files that can be made again, so that no reader meets half of one.

use std::{
    fs::Permissions,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use tempfile::{Builder, NamedTempFile};

/// The most that a patch, or any other file beside a recipe, may hold.
pub(crate) const SIZE_LIMIT: u64 = 64 << 20;

/// Names begin with a dot until they are whole. The umask decides who may read them.
fn temporary(mode: u32) -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder
        .prefix(".new-")
        .permissions(Permissions::from_mode(mode));
    builder
}

fn make_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().expect("the path has a name");
    fs_err::create_dir_all(parent)?;
    Ok(parent)
}

fn beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = temporary(0o666).tempfile_in(make_parent(path)?)?;
    file.write_all(bytes)?;
    Ok(file)
}

/// Writes a file that nobody reads yet, and the folders above it.
pub(crate) fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    make_parent(path)?;
    fs_err::write(path, bytes)
}

/// Replaces a file whose readers notice what a crash may leave of it.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    beside(path, bytes)?.persist(path)?;
    Ok(())
}

/// Replaces a file whose readers trust it.
pub(crate) fn replace_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = beside(path, bytes)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}

/// Makes the folder `path` with what `fill` puts in it, unless another process is first.
pub(crate) fn publish_folder<E: From<io::Error>>(
    path: &Path,
    fill: impl FnOnce(&Path) -> Result<(), E>,
) -> Result<(), E> {
    let folder = temporary(0o777).tempdir_in(make_parent(path)?)?;
    fill(folder.path())?;
    flush(folder.path())?;
    match fs_err::rename(folder.path(), path) {
        Err(error) if !path.is_dir() => Err(error.into()),
        _ => Ok(()),
    }
}

/// Flushes a tree. One call for the filesystem beats a call for each of thousands of files, but
/// waits for other people's data too.
fn flush(folder: &Path) -> io::Result<()> {
    const FEW: usize = 1000;
    let walk = walkdir::WalkDir::new(folder).into_iter().take(FEW + 1);
    let entries = walk.collect::<Result<Vec<_>, _>>()?;
    if entries.len() > FEW {
        return Ok(nix::unistd::syncfs(fs_err::File::open(folder)?)?);
    }
    let mut files = entries.iter().filter(|entry| !entry.path_is_symlink());
    files.try_for_each(|entry| fs_err::File::open(entry.path())?.sync_all())
}

/// Reads a regular file, unless it is larger than `limit`.
pub(crate) fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = fs_err::metadata(path)?;
    let fault = match metadata.len() {
        _ if !metadata.is_file() => "is not a regular file".into(),
        size if size > limit => match limit >> 20 {
            0 => format!("is over the limit of {} KiB", limit >> 10),
            mebibytes => format!("is over the limit of {mebibytes} MiB"),
        },
        _ => return fs_err::read(path),
    };
    Err(io::Error::new(
        io::ErrorKind::InvalidData,
        format!("{} {fault}", path.display()),
    ))
}
