//! The hash that names a store entry.

use std::{fmt, str::FromStr, sync::LazyLock};

use data_encoding::{Encoding, Specification};

use crate::text::stored_as_text;

static BASE32: LazyLock<Encoding> = LazyLock::new(|| {
    let mut specification = Specification::new();
    specification
        .symbols
        .push_str("abcdefghijklmnopqrstuvwxyz234567");
    specification
        .encoding()
        .expect("the alphabet has 32 distinct symbols")
});

/// The hash that names a store entry: 32 base32 characters.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryHash([u8; 20]);

/// Text that is not an [`EntryHash`].
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a hash: expected 32 characters from a-z and 2-7")]
pub struct InvalidHash(String);

impl EntryHash {
    /// The number of characters in its text.
    pub const LENGTH: usize = 32;

    /// Keeps the first 160 bits of a digest.
    pub fn from_digest(digest: &[u8; 32]) -> Self {
        Self(std::array::from_fn(|index| digest[index]))
    }

    /// The 160 bits.
    pub fn as_bytes(&self) -> &[u8; 20] {
        &self.0
    }

    /// The first seven characters, which is how people see and type it.
    pub fn short(&self) -> String {
        format!("{self:.7}")
    }
}

impl FromStr for EntryHash {
    type Err = InvalidHash;

    fn from_str(text: &str) -> Result<Self, InvalidHash> {
        let mut bytes = [0; 20];
        if text.len() == Self::LENGTH && BASE32.decode_mut(text.as_bytes(), &mut bytes).is_ok() {
            Ok(Self(bytes))
        } else {
            Err(InvalidHash(text.to_owned()))
        }
    }
}

impl fmt::Display for EntryHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&BASE32.encode(&self.0))
    }
}

stored_as_text!(EntryHash);
