//! What marks an entry that Spack built.

use std::path::PathBuf;

use hstore_spec::{EntryHash, Version};

use super::{Encoder, Facts, HashInputs, Provenance};

/// The labels under which a record's inputs hold the two fields.
const HASH: &str = "Spack's hash";
const PREFIX: &str = "Spack's prefix";

/// Leads the recipe fingerprint, which no recipe's digest can start with.
const FINGERPRINT: &str = "spack ";

/// A build of Spack's. Its entry's hash covers both fields, so it is never that of a build of ours.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Foreign {
    /// The hash that Spack gave it.
    pub hash: EntryHash,
    /// Where it lies, if it is used in place. Its entry then holds only the record and the recipe.
    pub prefix: Option<PathBuf>,
}

impl Foreign {
    /// What stands in a record for the tier of the sandbox.
    pub const TIER: &str = "built by Spack";

    /// The label among the inputs of a build of ours that used a build of Spack's.
    pub const USED: &str = "builds of Spack's";

    /// The hash of its entry, given those of what it links or runs. Spack's own covers the rest.
    pub fn entry_hash(&self, mut needed: Vec<EntryHash>) -> EntryHash {
        needed.sort_unstable();
        let prefix = self.prefix.as_deref().unwrap_or("".as_ref());
        let mut encoder = Encoder::new("hstore foreign entry 1");
        encoder
            .bytes(self.hash.as_bytes())
            .bytes(prefix.as_os_str().as_encoded_bytes())
            .list(needed, |encoder, hash| encoder.bytes(hash.as_bytes()));
        EntryHash::from_digest(encoder.finish().as_bytes())
    }

    /// How a record holds it.
    pub fn inputs(&self) -> HashInputs {
        let prefix = self.prefix.iter();
        HashInputs {
            sources: [(HASH.into(), self.hash.to_string())].into(),
            host: (prefix.map(|path| (PREFIX.into(), path.display().to_string()))).collect(),
            ..HashInputs::default()
        }
    }

    /// Its provenance, if it was linked against this `libc`.
    pub fn provenance(&self, libc: Option<Version>) -> Provenance {
        Provenance {
            tier: Self::TIER.into(),
            libc,
            recipe_fingerprint: self.fingerprint(),
            restricted: false,
        }
    }

    /// What stands for the state of its recipe, which no edit can outdate.
    pub fn fingerprint(&self) -> String {
        let prefix = self.prefix.clone().unwrap_or_default();
        format!("{FINGERPRINT}{}{}", self.hash, prefix.display())
    }

    /// The build with this [fingerprint](Self::fingerprint), unless it is one of ours.
    pub fn from_fingerprint(text: &str) -> Option<Self> {
        let text = text.strip_prefix(FINGERPRINT)?;
        let (hash, prefix) = text.split_at_checked(EntryHash::LENGTH)?;
        Some(Self {
            hash: hash.parse().ok()?,
            prefix: (!prefix.is_empty()).then(|| prefix.into()),
        })
    }
}

impl HashInputs {
    /// The build of Spack's that these are the inputs of, if they are.
    pub fn foreign(&self) -> Option<Foreign> {
        Some(Foreign {
            hash: self.sources.get(HASH)?.parse().ok()?,
            prefix: self.host.get(PREFIX).map(PathBuf::from),
        })
    }

    /// Whether Spack built it, or something that its build used. No sandbox makes that isolated.
    pub fn involves_spack(&self) -> bool {
        self.sources.contains_key(HASH) || self.host.contains_key(Foreign::USED)
    }

    /// The version of the record's format that can hold them. A release that knows only the first
    /// would look for the files of an entry in place in the entry itself.
    pub fn record_format(&self) -> u32 {
        if self.host.contains_key(PREFIX) { 2 } else { 1 }
    }
}

impl Facts {
    /// Where its files are, if that is in a tree of Spack's.
    pub fn prefix_in_place(&self) -> Option<PathBuf> {
        self.inputs.foreign()?.prefix
    }
}
