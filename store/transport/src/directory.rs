//! A directory on this machine, which others may be writing through a network filesystem.

use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use hstore_fs::{self as disk, Lock, PendingFile};
use walkdir::WalkDir;

use super::{
    Change, Download, Listed, Result, Transport, TransportError, UPDATE_ATTEMPTS, Upload, Writable,
};

/// Who may read is decided by the top directory alone, not by each writer's umask.
const FILE_MODE: u32 = 0o644;

pub(super) struct Directory {
    root: PathBuf,
}

impl Directory {
    pub(super) fn new(root: &Path) -> Self {
        let root = root.to_owned();
        Self { root }
    }

    /// Makes the directories above a key as open as the top one, so that a group which shares it
    /// can all write there.
    fn prepare(&self, key: &str) -> io::Result<PathBuf> {
        disk::create_dir_all(&self.root)?;
        let mut path = self.root.clone();
        for part in Path::new(key) {
            if !path.is_dir() && disk::create_dir(&path)? {
                let mode = fs_err::metadata(&self.root)?.permissions().mode();
                disk::set_mode(&path, mode & 0o2777)?;
            }
            path.push(part);
        }
        Ok(path)
    }
}

pub(super) fn open(path: &Path) -> Result<Option<Download>> {
    let metadata = disk::optional(fs_err::metadata(path))?;
    // Opening a FIFO would wait for ever.
    if !metadata.is_some_and(|metadata| metadata.is_file()) {
        return Ok(None);
    }
    let Some(file) = disk::optional(fs_err::File::open(path))? else {
        return Ok(None);
    };
    Ok(Some(Download {
        address: path.display().to_string(),
        size: Some(file.metadata()?.len()),
        reader: Box::new(file),
    }))
}

impl Transport for Directory {
    fn address(&self, key: &str) -> String {
        self.root.join(key).display().to_string()
    }

    fn get(&self, key: &str) -> Result<Option<Download>> {
        open(&self.root.join(key))
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        let metadata = disk::optional(fs_err::metadata(self.root.join(key)))?;
        Ok(metadata
            .filter(|metadata| metadata.is_file())
            .map(|metadata| metadata.len()))
    }

    fn local_path(&self, key: &str) -> Option<PathBuf> {
        Some(self.root.join(key))
    }

    fn writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }
}

impl Writable for Directory {
    fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        let mut file = self.upload(key)?;
        file.write_all(bytes)?;
        file.finish()
    }

    fn upload(&self, key: &str) -> Result<Box<dyn Upload + '_>> {
        let path = self.prepare(key)?;
        // What a killed writer left may be large. It is no fault if it is not ours to remove.
        let _ = path.parent().map(disk::remove_abandoned);
        Ok(Box::new(PendingFile::with_mode(path, FILE_MODE)?))
    }

    fn remove(&self, key: &str) -> Result<()> {
        disk::remove_file(self.root.join(key))?;
        Ok(())
    }

    fn update(&self, key: &str, limit: u64, change: &Change<'_>) -> Result<()> {
        let path = self.prepare(key)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        for _ in 0..UPDATE_ATTEMPTS {
            let _lock = Lock::acquire(path.with_file_name(format!(".{name}.lock")))?;
            let old = self.read(key, limit)?;
            let new = change(old.as_deref());
            if old.as_ref() == Some(&new) {
                return Ok(());
            }
            self.put(key, &new)?;
            // Two writers may both take a dead one's lock. The one that lost goes round again.
            if self.read(key, limit)? == Some(new) {
                return Ok(());
            }
        }
        let address = self.address(key);
        Err(TransportError::Contended { address })
    }

    fn survey(&self, directory: &str) -> Result<Vec<Listed>> {
        let mut files = Vec::new();
        let walk = WalkDir::new(self.root.join(directory))
            .min_depth(1)
            .into_iter();
        for item in walk.filter_entry(|item| !item.file_name().as_encoded_bytes().starts_with(b"."))
        {
            let found = item.and_then(|item| Ok((item.metadata()?, item)));
            if let Some((metadata, item)) = disk::optional(found.map_err(io::Error::from))?
                && !metadata.is_dir()
                && let Some(key) = item
                    .path()
                    .strip_prefix(&self.root)
                    .ok()
                    .and_then(Path::to_str)
            {
                files.push(Listed {
                    key: key.to_owned(),
                    size: metadata.len(),
                    modified: Some(metadata.mtime()),
                });
            }
        }
        files.sort_unstable();
        Ok(files)
    }
}

impl Upload for PendingFile {
    fn finish(self: Box<Self>) -> Result<()> {
        Ok(self.commit()?)
    }
}
