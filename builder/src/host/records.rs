//! The small JSON files in which hstore remembers what it has learnt about the host.

use std::path::Path;

use hstore_store::disk;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    contents: T,
}

#[derive(Deserialize)]
struct Anything {}

/// Reads a record. One that is damaged counts as missing, since each can be made again.
pub(super) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = disk::optional(fs_err::read(path))? else {
        return Ok(None);
    };
    if let Ok(Versioned {
        format: FORMAT,
        contents,
    }) = serde_json::from_slice(&bytes)
    {
        return Ok(Some(contents));
    }
    match serde_json::from_slice(&bytes) {
        Ok(Versioned {
            format,
            contents: Anything {},
        }) if format > FORMAT => Err(Error::NewerFormat {
            path: path.to_owned(),
            found: format,
        }),
        _ => Ok(None),
    }
}

pub(super) fn save(path: &Path, contents: &impl Serialize) -> std::io::Result<()> {
    disk::write(
        path,
        serde_json::to_vec(&Versioned {
            format: FORMAT,
            contents,
        })?,
    )
}

/// A name for a list of words, in which no two lists run together.
pub(super) fn digest<T: AsRef<[u8]>>(words: impl IntoIterator<Item = T>) -> String {
    let mut hasher = blake3::Hasher::new();
    for word in words {
        hasher
            .update(&(word.as_ref().len() as u64).to_le_bytes())
            .update(word.as_ref());
    }
    hasher.finalize().to_hex()[..40].to_owned()
}
