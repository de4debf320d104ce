//! Paths that start with `~`.

use std::path::{Path, PathBuf};

/// Replaces a leading `~` by `home`. Any other path is returned as it is.
///
/// It is `None` if the path starts with `~` and there is no home, or with `~NAME`: another user's
/// home is left to a shell.
pub fn expand_tilde(path: &Path, home: Option<&Path>) -> Option<PathBuf> {
    if !path.as_os_str().as_encoded_bytes().starts_with(b"~") {
        return Some(path.to_owned());
    }
    Some(home?.join(path.strip_prefix("~").ok()?))
}
