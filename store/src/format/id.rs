//! The name of an entry.

use std::fmt;

use hstore_spec::{Build, EntryHash, Link, Name, Version, Vertex};
use serde::{Deserialize, Serialize};

/// The most bytes of a name, or of a version, that go into a file name.
const MAX_PART_LENGTH: usize = 100;

/// What it takes to find an entry in any store. It displays as `name@version/abcdefg`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Unchecked")]
pub struct EntryId {
    name: Name,
    version: Name,
    hash: EntryHash,
}

#[derive(Deserialize)]
struct Unchecked {
    name: Name,
    version: Name,
    hash: EntryHash,
}

impl From<Unchecked> for EntryId {
    fn from(id: Unchecked) -> Self {
        Self {
            name: file_name_part(&id.name),
            version: file_name_part(&id.version),
            hash: id.hash,
        }
    }
}

/// Text that is safe as a file name, in a Makefile and in a list of paths, whatever it came from.
pub(crate) fn file_name_part(text: &str) -> Name {
    let safe = |(position, letter): (usize, char)| match letter {
        '.' if position > 0 => letter,
        'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '+' => letter,
        _ => '_',
    };
    let part: Name = text
        .chars()
        .take(MAX_PART_LENGTH)
        .enumerate()
        .map(safe)
        .collect();
    if part.is_empty() { "_".into() } else { part }
}

impl EntryId {
    /// The entry with this hash, of this version of this package.
    pub fn new(hash: EntryHash, name: &str, version: &Version) -> Self {
        Unchecked {
            name: name.into(),
            version: version.as_str().into(),
            hash,
        }
        .into()
    }

    /// Reads the name of the directory of an entry of the package `name`.
    pub(crate) fn from_directory(name: &str, directory: &str) -> Option<Self> {
        let (hash, rest) = directory.split_at_checked(EntryHash::LENGTH)?;
        let version = rest
            .strip_prefix('-')?
            .strip_prefix(name)?
            .strip_prefix('-')?;
        Some(
            Unchecked {
                name: name.into(),
                version: version.into(),
                hash: hash.parse().ok()?,
            }
            .into(),
        )
    }

    /// The hash at the start of a file name, if there is one.
    pub(crate) fn hash_in(file_name: &str) -> Option<EntryHash> {
        file_name.get(..EntryHash::LENGTH)?.parse().ok()
    }

    /// The hash.
    pub fn hash(&self) -> EntryHash {
        self.hash
    }

    /// The package.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The version, as it appears in the entry's path.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The name of the entry's directory: `<hash>-<name>-<version>`.
    pub fn directory(&self) -> String {
        format!("{}-{}-{}", self.hash, self.name, self.version)
    }
}

impl From<&Build> for EntryId {
    fn from(build: &Build) -> Self {
        Self::new(build.hash, &build.node.name, &build.node.version)
    }
}

impl From<&Link> for EntryId {
    fn from(link: &Link) -> Self {
        Self::new(link.hash, &link.name, &link.version)
    }
}

/// The vertex must be of a hashed graph.
impl From<&Vertex> for EntryId {
    fn from(vertex: &Vertex) -> Self {
        Self::new(vertex.entry_hash(), &vertex.node.name, &vertex.node.version)
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!(
            "{}@{}/{}",
            self.name,
            self.version,
            self.hash.short()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_a_stranger_stays_one_path_component() {
        let text = format!(
            r#"{{"name": "../x", "version": "1/2 3", "hash": "{}"}}"#,
            "a".repeat(32)
        );
        let id: EntryId = serde_json::from_str(&text).unwrap();
        assert_eq!(id.to_string(), "_._x@1_2_3/aaaaaaa");
        assert_eq!(
            EntryId::from_directory(id.name(), &id.directory()),
            Some(id)
        );
    }
}
