//! The embedded Python package and bundled recipes, as files that Python can import.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
};

use hstore_fs::PendingDir;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Channel, Error};
use crate::files;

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
        let dir = crate::repository::absolute(parent)?.join(env!("HSTORE_RUNTIME_FINGERPRINT"));
        if !dir.is_dir() {
            // What a killed process left is no obstacle, even if it is not ours to remove.
            let _ = hstore_fs::remove_abandoned(parent);
            let folder = PendingDir::create(&dir)?.with_flush(false);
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
    pub(crate) fn core(&self) -> PathBuf {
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
            // Without the file Python only starts more slowly.
            let _ = hstore_fs::write(
                path,
                &bytes.map_err(|error| Error::Protocol(error.to_string()))?,
            );
        }
        Ok(())
    }
}
