//! The process's variables, and `~`.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// An environment variable. One that is empty counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Replaces a leading `~` with the user's home directory.
pub fn expand_tilde(path: &Path) -> PathBuf {
    let home = std::env::home_dir();
    hstore_store::disk::expand_tilde(path, home.as_deref()).unwrap_or_else(|| path.to_owned())
}
