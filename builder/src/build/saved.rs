//! Jobs on disk, for a cluster's node or for a shell in a failed build.
//!
//! They hold our internal types as they are, so only the release that wrote one may read it.

#![allow(
    clippy::disallowed_methods,
    reason = "it fills a build's private directory"
)]

use std::io;
use std::path::Path;

use hstore_store::disk;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
struct Saved<T> {
    hstore: String,
    contents: T,
}

pub(crate) fn save(path: &Path, contents: &impl Serialize) -> io::Result<()> {
    disk::write(
        path,
        serde_json::to_vec(&Saved {
            hstore: RELEASE.into(),
            contents,
        })?,
    )
}

pub(crate) fn read_saved<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    let refuse =
        |reason: String| io::Error::other(format!("cannot read {}: {reason}", path.display()));
    let damaged = |error: serde_json::Error| refuse(error.to_string());
    let saved: Saved<serde_json::Value> =
        serde_json::from_slice(&fs_err::read(path)?).map_err(damaged)?;
    if saved.hstore != RELEASE {
        return Err(refuse(format!(
            "hstore {} wrote it, and this is {RELEASE}",
            saved.hstore
        )));
    }
    serde_json::from_value(saved.contents).map_err(damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_release_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        save(file.path(), &7).unwrap();
        assert_eq!(read_saved::<u8>(file.path()).unwrap(), 7);
        fs_err::write(
            file.path(),
            r#"{"hstore": "99.0.0", "contents": "unknown"}"#,
        )
        .unwrap();
        let error = read_saved::<u8>(file.path()).unwrap_err().to_string();
        assert!(error.contains("hstore 99.0.0 wrote it"), "{error}");
    }
}
