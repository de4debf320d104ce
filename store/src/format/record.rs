//! An entry's record: its graph, inputs, references and content hashes.

use std::ops::Deref;

use hstore_spec::{Build, EnvOp, Graph, Name, Version};
use serde::{Deserialize, Serialize};

use super::{Digest, EntryId, FormatError, HashInputs, parse_versioned};

/// The size in bytes of the largest record that is read. One with 1,000 dependencies has 1 MiB.
pub const MAX_RECORD_SIZE: usize = 32 << 20;

/// What the builder knows of an entry before its files are sealed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Draft {
    /// The hashed graph beneath the entry, which is its first root.
    pub graph: Graph,
    /// What went into the entry's hash.
    pub inputs: HashInputs,
    /// Where the recipe came from, and how it was built.
    pub provenance: Provenance,
    /// What the recipe's `setup_run_environment`, and its dependencies'
    /// `setup_dependent_run_environment`, ask for. It may name this store's paths.
    pub run_environment: Vec<EnvOp>,
    /// The interpreters that it extends.
    pub extends: Vec<Name>,
}

/// Facts about a build that are not in its hash.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// The name of the sandbox's tier.
    pub tier: String,
    /// The version of the libc that it was linked against.
    pub libc: Option<Version>,
    /// Stands for the state of the recipe, so that a later solve can tell whether it was edited.
    #[serde(rename = "edition")]
    pub recipe_fingerprint: String,
    /// Whether the recipe forbids passing the built package on, with `redistribute(binary=False)`.
    pub restricted: bool,
}

/// Why an entry works only where it was built.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    /// The [digest](super::StoreRoot::digest) of that root.
    pub root: Digest,
    /// The first file that holds a root in pieces, or compressed.
    pub file: String,
}

/// The fields of a record. None names a store's root.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    /// The version of the format, up to [`Record::FORMAT`].
    pub format: u32,
    /// The entry's own node, hash and direct dependencies.
    pub build: Build,
    /// The entries that must be present for it to work, sorted, without itself.
    pub references: Vec<EntryId>,
    /// The digest of its files, with every root replaced by the placeholder.
    pub content_hash: Digest,
    /// The same for the recipe files in `.hstore/`.
    pub metadata_hash: Digest,
    /// The bytes in all of its files.
    pub size: u64,
    /// Why it cannot be moved to another root, if it cannot.
    pub bound: Option<Binding>,
    /// What went into its hash.
    pub inputs: HashInputs,
    /// Where the recipe came from, and how it was built.
    pub provenance: Provenance,
    /// Its run environment with placeholders; [`Entry::run_environment`](crate::Entry::run_environment)
    /// gives the real paths.
    pub run_environment: Vec<EnvOp>,
    /// The interpreters that it extends.
    pub extends: Vec<Name>,
    /// Every other node of its graph, build dependencies included.
    pub beneath: Vec<Build>,
}

/// An entry's record: its [`Facts`], and the bytes that hold them.
///
/// The bytes are written once and then travel unchanged, so a signature over them holds in every
/// store and cache, and under every later hstore.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    facts: Facts,
    bytes: Vec<u8>,
}

impl Record {
    /// The newest version of the format. A record is written in the oldest that can hold it.
    pub const FORMAT: u32 = 2;

    /// Serialises `facts` as a new record.
    pub fn new(facts: Facts) -> Result<Self, FormatError> {
        let mut bytes =
            serde_json::to_vec(&facts).map_err(|error| FormatError::Damaged(error.to_string()))?;
        bytes.push(b'\n');
        Ok(Self { facts, bytes })
    }

    /// Reads a record that may come from anybody.
    pub fn parse(bytes: impl Into<Vec<u8>>) -> Result<Self, FormatError> {
        let bytes = bytes.into();
        if bytes.len() > MAX_RECORD_SIZE {
            return Err(FormatError::Damaged(format!(
                "it is over {} MiB",
                MAX_RECORD_SIZE >> 20
            )));
        }
        let facts = parse_versioned(&bytes, Self::FORMAT, |facts: &Facts| facts.format)?;
        Ok(Self { facts, bytes })
    }

    /// The bytes that are stored, sent and signed.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The entry that it describes.
    pub fn id(&self) -> EntryId {
        EntryId::from(&self.build)
    }

    /// The entry's own build, then every one beneath it.
    pub fn builds(&self) -> impl Iterator<Item = &Build> {
        std::iter::once(&self.build).chain(&self.beneath)
    }

    /// The entry's whole graph, with the entry at position 0.
    pub fn graph(&self) -> Result<Graph, FormatError> {
        Graph::from_builds(&[self.build.hash], self.builds())
            .map_err(|error| FormatError::Damaged(error.to_string()))
    }
}

impl Deref for Record {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.facts
    }
}
