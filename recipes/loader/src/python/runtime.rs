//! The embedded Python package and bundled recipes, as files that Python can import.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
};

use hstore_fs::PendingDir;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Channel, Error};
use crate::{Digest, files};

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// The first entry of the path is the working directory, which must not be searched.
const START: &str = "import sys; sys.path[:] = [sys.argv.pop()] + [p for p in sys.path if p]; \
                     from hstore.channel import serve; serve()";

/// A folder that holds this hstore's Python package and bundled recipes, and never changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Runtime {
    dir: PathBuf,
}

impl Runtime {
    /// Finds the folder under `parent`, and writes it if it is not there.
    pub fn unpack(parent: &Path) -> io::Result<Self> {
        hstore_fs::create_dir_all(parent)?;
        let dir = Self::folder_in(parent)?;
        if !dir.is_dir() {
            // What a killed process left is no obstacle, even if it is not ours to remove.
            let _ = hstore_fs::remove_abandoned(parent);
            let folder = PendingDir::create(&dir)?.with_flush(false);
            // An inherited list names users whom a sandbox does not know.
            hstore_fs::remove_access_lists(folder.path());
            for (name, bytes) in FILES {
                files::create(&folder.path().join(name), bytes)?;
            }
            hstore_fs::inherit_throughout(folder.path())?;
            // A first run should not wait for a flush of the whole filesystem.
            hstore_fs::flush_each(folder.path())?;
            folder.commit()?;
        }
        Ok(Self { dir })
    }

    /// The folder under `parent`, if it has been written.
    pub fn find(parent: &Path) -> io::Result<Option<Self>> {
        let dir = hstore_fs::optional(Self::folder_in(parent))?;
        Ok(dir.filter(|dir| dir.is_dir()).map(|dir| Self { dir }))
    }

    fn folder_in(parent: &Path) -> io::Result<PathBuf> {
        Ok(crate::repository::absolute(parent)?.join(env!("HSTORE_RUNTIME_FINGERPRINT")))
    }

    /// The files, from the folder, that are missing, have changed, or do not belong there.
    pub fn damaged_files(&self) -> io::Result<Vec<PathBuf>> {
        let embedded = FILES.iter().map(|&(name, bytes)| (Path::new(name), bytes));
        let mut missing: HashMap<_, _> = embedded.collect();
        let mut damaged = Vec::new();
        for (path, found) in hstore_fs::list_tree(&self.dir)? {
            if found.is_dir() {
                continue;
            }
            let read = || found.is_file().then(|| fs_err::read(self.dir.join(&path)));
            let is_sound = match (missing.remove(path.as_path()), read()) {
                (Some(expected), Some(Ok(bytes))) => bytes == expected,
                (None, Some(Ok(bytes))) => is_whole_byte_code(&bytes),
                // Python passes over byte code that it may not read.
                (None, Some(Err(_))) => true,
                _ => false,
            };
            damaged.extend((!is_sound).then_some(path));
        }
        damaged.extend(missing.into_keys().map(Path::to_owned));
        damaged.sort_unstable();
        Ok(damaged)
    }

    /// Writes or removes each [damaged file](Self::damaged_files), and returns whether there was one.
    pub fn repair(&self) -> io::Result<bool> {
        let damaged = self.damaged_files()?;
        for name in &damaged {
            let path = self.dir.join(name);
            hstore_fs::remove_tree(&path)?;
            if let Some((_, bytes)) = FILES.iter().find(|(file, _)| name == Path::new(file)) {
                hstore_fs::write(&path, bytes)?;
            }
        }
        Ok(!damaged.is_empty())
    }

    /// The folder, which Python must be able to read.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Changes with any file of the package or of the bundled recipes.
    pub(crate) fn fingerprint(&self) -> &OsStr {
        self.dir.file_name().unwrap_or_default()
    }

    /// The arguments that make an interpreter serve a [`Channel`].
    pub fn arguments(&self) -> Vec<OsString> {
        Self::arguments_at(&self.dir)
    }

    /// The same, for an interpreter that sees the folder at `dir`.
    pub fn arguments_at(dir: &Path) -> Vec<OsString> {
        ["-S", "-s", "-B", "-c", START]
            .into_iter()
            .map(OsString::from)
            .chain([dir.into()])
            .collect()
    }

    /// The repository of bundled recipes.
    pub fn core(&self) -> PathBuf {
        self.dir.join("core")
    }

    /// Whether some interpreter has byte-compiled the package.
    pub(crate) fn is_compiled(&self) -> bool {
        self.dir.join("hstore/__pycache__").is_dir()
    }

    /// Stores the byte code that `python` lacks. It must not have run a recipe yet.
    pub(crate) fn compile(&self, python: &mut Channel) -> Result<(), Error> {
        let modules = FILES
            .iter()
            .filter(|(name, _)| name.ends_with(".py") && !name.starts_with("core/"));
        let sources: Vec<_> = modules.map(|(name, _)| self.dir.join(name)).collect();
        let compiled: BTreeMap<PathBuf, String> = python.call(
            "bytecode.missing",
            &json!({ "sources": sources }),
            None,
            &mut drop,
        )?;
        for (path, hex) in compiled
            .iter()
            .filter(|(path, _)| path.starts_with(&self.dir))
        {
            let bytes = data_encoding::HEXLOWER.decode(hex.as_bytes());
            let mut bytes = bytes.map_err(|error| Error::Protocol(error.to_string()))?;
            bytes.extend(Digest::of_bytes(&bytes).as_bytes());
            // Without the file Python only starts more slowly.
            let _ = hstore_fs::write(path, &bytes);
        }
        Ok(())
    }
}

/// Our byte code ends with its own digest, which Python never reads as far as.
fn is_whole_byte_code(bytes: &[u8]) -> bool {
    let parts = bytes.split_last_chunk();
    parts.is_some_and(|(code, digest)| Digest::of_bytes(code).as_bytes() == digest)
}
