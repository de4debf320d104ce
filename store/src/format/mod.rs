//! What is stored, hashed and signed, byte for byte.

mod encoding;
mod foreign;
mod id;
mod inputs;
mod origins;
mod record;
mod root;
mod signature;
pub mod splice;
mod tree;

use hstore_diagnostic::{Hint, hints};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use encoding::{Digest, Encoder};
pub use foreign::Foreign;
pub use id::EntryId;
pub(crate) use id::file_name_part;
pub use inputs::HashInputs;
pub use origins::{Ingredient, IngredientKind, ORIGINS_FILE, Origins};
pub use record::{Binding, Draft, Facts, MAX_RECORD_SIZE, Provenance, Record};
pub(crate) use root::{MARK_LENGTH, PADDING};
pub use root::{MAX_HOME_LENGTH, ROOT_WIDTH, StoreRoot};
pub(crate) use signature::check_name as check_key_name;
pub use signature::{ArchiveFacts, Envelope, KeyError, PublicKey, SecretKey, Signature};
pub(crate) use tree::{Content, Tree};
pub use tree::{METADATA_DIRECTORY, RECORD_PATH};

/// Stored bytes that cannot be understood.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    /// A later hstore wrote them.
    #[error("it has format {found}, and this hstore reads format {known}")]
    Newer {
        /// The version in the file.
        found: u32,
        /// The newest version that this hstore reads.
        known: u32,
    },
    /// They are cut short, altered or not ours.
    #[error("it is damaged: {0}")]
    Damaged(String),
}

impl Hint for FormatError {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Newer { .. } => hints!["upgrade hstore"],
            Self::Damaged(_) => Vec::new(),
        }
    }
}

/// Parses a JSON object that gives its version in the field `format`.
///
/// A newer version is reported as such, whether or not the rest of it happens to parse.
pub fn parse_versioned<T: DeserializeOwned>(
    bytes: &[u8],
    known: u32,
    version_of: impl Fn(&T) -> u32,
) -> Result<T, FormatError> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let parsed = serde_json::from_slice(bytes);
    let found = match &parsed {
        Ok(value) => version_of(value),
        Err(_) => serde_json::from_slice(bytes).map_or(known, |header: Header| header.format),
    };
    if found > known {
        return Err(FormatError::Newer { found, known });
    }
    parsed.map_err(|error| FormatError::Damaged(error.to_string()))
}
