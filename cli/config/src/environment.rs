//! The process's variables, and `~`.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// An environment variable. One that is empty counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Replaces a leading `~` with the user's home directory. `~name` stays as it is.
pub fn expand_tilde(path: &Path) -> PathBuf {
    hstore_fs::expand_tilde(path, std::env::home_dir().as_deref())
        .unwrap_or_else(|| path.to_owned())
}
