//! Keys, and the two things that they sign: a record, and the envelope of an archive.

use std::fmt;
use std::str::FromStr;

use data_encoding::{BASE64, HEXLOWER};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use hstore_diagnostic::{Hint, hints};
use serde::{Deserialize, Serialize};

use super::{Digest, Encoder, FormatError, Record, parse_versioned};

/// The version of signature and envelope files.
const FORMAT: u32 = 1;

/// What a secret key's text starts with, so that it is never taken for a public one.
const SECRET_MARK: &str = "hstore-secret-key-";
const SECRET_FORMAT: &str = "1";

const MAX_NAME_LENGTH: usize = 64;

/// Text that is not the key that it should be. It never quotes what might be a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    /// The name would not do as a file's.
    #[error(
        "a key's name has 1 to {MAX_NAME_LENGTH} letters, digits and `-_.@`, and starts with a letter or digit"
    )]
    Name,
    /// It is cut short or mistyped.
    #[error("it is not a public key")]
    NotPublic,
    /// A secret was given where a public key belongs.
    #[error("it is a secret key, which must stay with its owner")]
    IsSecret,
    /// It is damaged, or some other file.
    #[error("it is not a secret key of hstore's")]
    NotSecret,
    /// A later hstore made it.
    #[error("it has a format that this hstore does not read")]
    Newer,
}

impl Hint for KeyError {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::NotPublic => hints![
                "give the whole line that `hstore key generate` printed, or that `hstore key list` shows"
            ],
            Self::IsSecret => hints!["`hstore key list` shows the public half"],
            Self::Newer => hints!["upgrade hstore"],
            Self::Name | Self::NotSecret => Vec::new(),
        }
    }
}

/// The half of a key that checks signatures. Its text is `name:base64`; the name is only a label.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey {
    name: String,
    key: VerifyingKey,
}

impl PublicKey {
    /// Its label.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the files that it has signed are named after.
    pub fn id(&self) -> String {
        HEXLOWER.encode(&self.key.as_bytes()[..16])
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for PublicKey {}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        if text.contains(SECRET_MARK) {
            return Err(KeyError::IsSecret);
        }
        let (name, bytes) = split_key(text).ok_or(KeyError::NotPublic)?;
        let key = VerifyingKey::from_bytes(&bytes).map_err(|_| KeyError::NotPublic)?;
        Ok(Self { name, key })
    }
}

impl TryFrom<String> for PublicKey {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name, BASE64.encode(self.key.as_bytes()))
    }
}

/// A key that signs. It has neither `Debug` nor `Display`, so it cannot stray into a log.
pub struct SecretKey {
    name: String,
    key: SigningKey,
}

impl SecretKey {
    /// The key that 32 random bytes stand for.
    pub fn from_seed(name: &str, seed: &[u8; 32]) -> Result<Self, KeyError> {
        check_name(name)?;
        Ok(Self {
            name: name.to_owned(),
            key: SigningKey::from_bytes(seed),
        })
    }

    /// Reads the contents of a key's file.
    pub fn parse(text: &str) -> Result<Self, KeyError> {
        let rest = trimmed(text)
            .strip_prefix(SECRET_MARK)
            .and_then(|rest| rest.split_once(':'));
        match rest.ok_or(KeyError::NotSecret)? {
            (SECRET_FORMAT, key) => {
                let (name, seed) = split_key(key).ok_or(KeyError::NotSecret)?;
                Self::from_seed(&name, &seed)
            }
            _ => Err(KeyError::Newer),
        }
    }

    /// The contents of its file.
    pub fn expose(&self) -> String {
        format!(
            "{SECRET_MARK}{SECRET_FORMAT}:{}:{}\n",
            self.name,
            BASE64.encode(self.key.as_bytes())
        )
    }

    /// The half to give to others.
    pub fn public(&self) -> PublicKey {
        PublicKey {
            name: self.name.clone(),
            key: self.key.verifying_key(),
        }
    }

    fn sign(&self, message: Digest) -> String {
        BASE64.encode(&self.key.sign(message.as_bytes()).to_bytes())
    }
}

pub(crate) fn check_name(name: &str) -> Result<(), KeyError> {
    let is_plain = name
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "-_.@".contains(letter));
    let starts_well = name.starts_with(|letter: char| letter.is_ascii_alphanumeric());
    (is_plain && starts_well && name.len() <= MAX_NAME_LENGTH)
        .then_some(())
        .ok_or(KeyError::Name)
}

fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

fn split_key(text: &str) -> Option<(String, [u8; 32])> {
    let (name, encoded) = trimmed(text).split_once(':')?;
    check_name(name).ok()?;
    Some((
        name.to_owned(),
        BASE64.decode(encoded.as_bytes()).ok()?.try_into().ok()?,
    ))
}

fn verify(key: &PublicKey, message: Digest, signature: &str) -> bool {
    let bytes = BASE64.decode(signature.as_bytes()).unwrap_or_default();
    ed25519_dalek::Signature::from_slice(&bytes).is_ok_and(|signature| {
        key.key
            .verify_strict(message.as_bytes(), &signature)
            .is_ok()
    })
}

/// A signature over a record, and so over every file of its entry. It holds at any root.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    format: u32,
    key: PublicKey,
    signature: String,
}

impl Signature {
    /// Signs a record.
    pub fn new(key: &SecretKey, record: &Record) -> Self {
        Self {
            format: FORMAT,
            key: key.public(),
            signature: key.sign(Self::message(record)),
        }
    }

    /// Reads a signature's file.
    pub fn parse(bytes: &[u8]) -> Result<Self, FormatError> {
        parse_versioned(bytes, FORMAT, |signature: &Self| signature.format)
    }

    /// The key that claims to have made it. That is no reason to trust the key.
    pub fn key(&self) -> &PublicKey {
        &self.key
    }

    /// Whether its key has signed this very record.
    pub fn covers(&self, record: &Record) -> bool {
        verify(&self.key, Self::message(record), &self.signature)
    }

    fn message(record: &Record) -> Digest {
        Encoder::new("hstore record signature 1")
            .bytes(record.as_bytes())
            .finish()
    }
}

/// One archive in a cache.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArchiveFacts {
    /// Tells it from other archives of the same entry. It is random, so that two pushes at once
    /// never write the same file.
    pub serial: u32,
    /// The digest of its compressed bytes.
    pub digest: Digest,
    /// How many those are.
    pub size: u64,
}

/// A signed statement that an archive holds the entry that a record describes. It lets a reader
/// check an archive before decompressing any of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    format: u32,
    /// The digest of the record's bytes.
    pub record: Digest,
    /// The archive.
    pub archive: ArchiveFacts,
    key: PublicKey,
    signature: String,
}

impl Envelope {
    /// Signs for an archive.
    pub fn new(key: &SecretKey, record: &Record, archive: ArchiveFacts) -> Self {
        let record = Digest::of(record.as_bytes());
        let signature = key.sign(Self::message(record, &archive));
        Self {
            format: FORMAT,
            record,
            archive,
            key: key.public(),
            signature,
        }
    }

    /// Reads an envelope's file.
    pub fn parse(bytes: &[u8]) -> Result<Self, FormatError> {
        parse_versioned(bytes, FORMAT, |envelope: &Self| envelope.format)
    }

    /// The key that claims to have made it. That is no reason to trust the key.
    pub fn key(&self) -> &PublicKey {
        &self.key
    }

    /// Whether its key has signed all that it says.
    pub fn is_intact(&self) -> bool {
        verify(
            &self.key,
            Self::message(self.record, &self.archive),
            &self.signature,
        )
    }

    fn message(record: Digest, archive: &ArchiveFacts) -> Digest {
        let ArchiveFacts {
            serial,
            digest,
            size,
        } = archive;
        let mut encoder = Encoder::new("hstore envelope 1");
        encoder.bytes(record.as_bytes()).number((*serial).into());
        encoder.bytes(digest.as_bytes()).number(*size).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> SecretKey {
        SecretKey::from_seed("site", &[7; 32]).unwrap()
    }

    #[test]
    fn keys_survive_being_pasted() {
        let pasted = |text: &str| format!("\u{feff} {}\r\n", text.trim());
        let public = key().public();
        assert_eq!(pasted(&public.to_string()).parse(), Ok(public.clone()));
        assert_eq!(
            SecretKey::parse(&pasted(&key().expose())).unwrap().public(),
            public
        );
    }

    #[test]
    fn one_half_is_never_taken_for_the_other() {
        let public = key().public().to_string();
        assert_eq!(key().expose().parse::<PublicKey>(), Err(KeyError::IsSecret));
        assert_eq!(SecretKey::parse(&public).err(), Some(KeyError::NotSecret));
        assert_eq!(public[..30].parse::<PublicKey>(), Err(KeyError::NotPublic));
        assert_eq!(
            SecretKey::parse(&key().expose().replace("key-1", "key-2")).err(),
            Some(KeyError::Newer)
        );
    }

    #[test]
    fn a_name_is_safe_as_a_files() {
        for name in ["", "../x", ".x", "a b", "a:b", &"x".repeat(65)] {
            assert_eq!(check_name(name), Err(KeyError::Name), "{name}");
        }
    }
}
