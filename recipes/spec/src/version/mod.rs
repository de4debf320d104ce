//! Versions, in Spack's order.
//!
//! A version is parsed once into a key whose byte order is the version order. `1.2` as an upper
//! bound admits `1.2.9`, and on keys that is a test for a prefix.

mod set;

use std::{cmp::Ordering, fmt, hash::Hash, str::FromStr};

use smallvec::SmallVec;

pub use set::{VersionRange, VersionSet};

use crate::{Name, text::stored_as_text};

/// Names that outrank every number, lowest first.
const BRANCH_NAMES: [&str; 7] = [
    "stable", "nightly", "trunk", "head", "master", "main", "develop",
];
/// The only words that mark a pre-release, lowest first.
const STAGES: [&str; 3] = ["alpha", "beta", "rc"];
/// The longest version. It keeps the length of a number within one byte of the key.
const MAX_LENGTH: usize = 255;

// Each part of a key starts with one of these, so a word sorts below a number, a number below a
// branch, and a version below any that continues it.
const END: u8 = 0;
const WORD: u8 = 1;
const NUMBER: u8 = 2;
const BRANCH: u8 = 3;
const FINAL: u8 = STAGES.len() as u8;

type Key = SmallVec<[u8; 16]>;

/// One version. Separators and leading zeros do not count: `1.02` equals `1_2`.
#[derive(Clone)]
pub struct Version {
    text: Name,
    key: Key,
    /// How much of the key comes before the pre-release stage.
    release: u16,
    develop: bool,
}

/// Text that is not a version or a range of versions.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvalidVersion {
    /// It is empty, too long, or has a character that versions do not use.
    #[error("`{0}` is not a version: use up to {MAX_LENGTH} letters, digits, `.`, `-` and `_`")]
    Malformed(String),
    /// Its lower end is above its upper end.
    #[error("the range `{0}` is empty: put the older version first")]
    EmptyRange(String),
}

impl Version {
    /// The version as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it names a moving branch, such as `main` or `1.2.develop`.
    pub fn is_develop(&self) -> bool {
        self.develop
    }

    /// Whether it ends in `alpha`, `beta` or `rc`, with or without a number.
    pub fn is_prerelease(&self) -> bool {
        self.key[usize::from(self.release) + 1] != FINAL
    }

    /// The start of the key of every version that this one admits when it ends a range.
    fn family(&self) -> &[u8] {
        if self.is_prerelease() {
            &self.key
        } else {
            &self.key[..usize::from(self.release)]
        }
    }
}

impl FromStr for Version {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        let parts: SmallVec<[&[u8]; 8]> = text
            .as_bytes()
            .chunk_by(|a, b| {
                (a.is_ascii_digit() && b.is_ascii_digit())
                    || (a.is_ascii_alphabetic() && b.is_ascii_alphabetic())
            })
            .filter(|part| part[0].is_ascii_alphanumeric())
            .collect();
        if parts.is_empty() || text.len() > MAX_LENGTH || !text.bytes().all(allowed) {
            return Err(InvalidVersion::Malformed(text.to_owned()));
        }

        let (release, stage, number) = split_prerelease(&parts);
        let mut key = Key::new();
        release.iter().for_each(|part| push_part(&mut key, part));
        let release_length = key.len() as u16;
        key.extend([END, stage]);
        match number {
            Some(number) => push_part(&mut key, number),
            None => key.push(END),
        }
        let develop = release
            .iter()
            .any(|part| position(&BRANCH_NAMES, part).is_some());
        Ok(Self {
            text: text.into(),
            key,
            release: release_length,
            develop,
        })
    }
}

fn position(words: &[&str], part: &[u8]) -> Option<u8> {
    words
        .iter()
        .position(|word| word.as_bytes() == part)
        .map(|index| index as u8)
}

/// The parts of the release, the rank of the stage, and the stage's number.
fn split_prerelease<'a>(parts: &'a [&'a [u8]]) -> (&'a [&'a [u8]], u8, Option<&'a [u8]>) {
    let (rest, number) = match parts {
        [rest @ .., last] if last[0].is_ascii_digit() => (rest, Some(*last)),
        _ => (parts, None),
    };
    if let [release @ .., word] = rest
        && !release.is_empty()
        && let Some(stage) = position(&STAGES, word)
    {
        return (release, stage, number);
    }
    (parts, FINAL, None)
}

fn push_part(key: &mut Key, part: &[u8]) {
    if part[0].is_ascii_digit() {
        let digits = &part[part.iter().take_while(|&&digit| digit == b'0').count()..];
        key.extend([NUMBER, digits.len() as u8]);
        key.extend_from_slice(digits);
    } else if let Some(rank) = position(&BRANCH_NAMES, part) {
        key.extend([BRANCH, rank]);
    } else {
        key.push(WORD);
        key.extend_from_slice(part);
        key.push(END);
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

stored_as_text!(Version);

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Version {}

impl Hash for Version {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}
