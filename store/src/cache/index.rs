//! What a cache says it has of one package. Nothing in an index is trusted: it only tells the
//! solver what is worth choosing, and what is chosen is then checked against its signed record.

use std::sync::Arc;

use hstore_spec::Build;
use serde::{Deserialize, Serialize};

use super::layout::{self, FORMAT};
use crate::format::{
    Digest, EntryId, Envelope, FormatError, Provenance, PublicKey, Record, parse_versioned,
};

/// The size of the largest index, which has room for some 50,000 builds of one package.
pub(super) const MAX_INDEX_SIZE: u64 = 64 << 20;

/// What the solver needs to know of a cached entry.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// Its node, hash and direct dependencies.
    pub build: Arc<Build>,
    /// How it was built.
    pub provenance: Provenance,
    /// Whether its build saw only what it declared.
    pub isolated: bool,
    /// The entries that must be installed with it.
    pub references: Vec<EntryId>,
    /// The bytes to download or copy.
    pub size: u64,
    /// The digest of the only root at which it works, if it is bound to one.
    pub(super) bound: Option<Digest>,
    /// Who signed it.
    pub(super) signer: Option<Signer>,
    /// A copy of that key's envelope, which saves a request. It is parsed only if the entry is chosen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) envelope: Option<String>,
}

/// The name and id of a key, as an index gives them. They are not verified.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Signer {
    pub(super) id: String,
    pub(super) name: String,
}

impl Summary {
    pub(super) fn new(record: &Record, size: u64, signer: Option<&PublicKey>) -> Self {
        Self {
            build: Arc::new(record.build.clone()),
            provenance: record.provenance.clone(),
            isolated: record.inputs.isolated,
            references: record.references.clone(),
            size,
            bound: record.bound.as_ref().map(|binding| binding.root),
            signer: signer.map(|key| Signer {
                id: key.id(),
                name: key.name().to_owned(),
            }),
            envelope: None,
        }
    }

    /// The row for an entry that was pushed.
    pub(super) fn of_pushed(record: &Record, envelope: &Envelope) -> Self {
        Self {
            envelope: serde_json::to_string(envelope).ok(),
            ..Self::new(record, envelope.archive.size, Some(envelope.key()))
        }
    }

    /// The entry that it describes.
    pub fn id(&self) -> EntryId {
        EntryId::from(&*self.build)
    }

    /// Whether the signed record confirms what the solver was told.
    pub(super) fn agrees_with(&self, record: &Record) -> bool {
        *self.build == record.build
            && self.provenance.libc == record.provenance.libc
            && self.provenance.recipe_fingerprint == record.provenance.recipe_fingerprint
            && self.isolated == record.inputs.isolated
            && self.references == record.references
    }
}

#[derive(Serialize, Deserialize)]
struct Index {
    format: u32,
    entries: Vec<Summary>,
}

pub(super) fn parse(bytes: &[u8]) -> Result<Vec<Summary>, FormatError> {
    parse_versioned(bytes, FORMAT, |index: &Index| index.format).map(|index| index.entries)
}

/// Writes one row for each envelope, in a fixed order. Of two for the same, the first wins.
pub(super) fn encode(mut entries: Vec<Summary>) -> Vec<u8> {
    entries.sort_by(|a, b| (a.build.hash, &a.signer).cmp(&(b.build.hash, &b.signer)));
    entries.dedup_by(|a, b| a.build.hash == b.build.hash && a.signer == b.signer);
    layout::json(&Index {
        format: FORMAT,
        entries,
    })
}
