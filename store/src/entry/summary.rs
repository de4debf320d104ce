//! What a solve needs to know of a package's builds, in one file for each package.
//!
//! The file is only a shortcut. `valid/` says which builds there are, and one that the file lacks
//! is read from its record. Publishers append to it, and a collection writes it afresh.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use hstore_spec::{Build, EntryHash};
use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};

use super::layout::Area;
use super::{Entry, Store, read_many};
use crate::Result;
use crate::disk::{self, PendingFile, Restriction};
use crate::format::{EntryId, MAX_RECORD_SIZE, Provenance, PublicKey, RECORD_PATH, file_name_part};

/// Leads each checksum. Changing it, as any change to [`Summary`] must, voids the older frames.
const DOMAIN: &str = "hstore summary 1";

/// A frame is the length of its body, a checksum of it, and then the body.
const LENGTH_BYTES: usize = 4;
const CHECKSUM_BYTES: usize = 8;

/// A valid build, without its graph.
///
/// Its record has not been read, so [`Store::get`] may yet find that damaged, or not signed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// Its node, hash and direct dependencies.
    pub build: Arc<Build>,
    /// Where its recipe came from, and how it was built.
    pub provenance: Provenance,
    /// Whether it was built in isolation.
    pub isolated: bool,
}

fn encoding() -> impl bincode::config::Config {
    bincode::config::standard().with_limit::<MAX_RECORD_SIZE>()
}

fn checksum(body: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let digest = blake3::Hasher::new()
        .update(DOMAIN.as_bytes())
        .update(body)
        .finalize();
    std::array::from_fn(|index| digest.as_bytes()[index])
}

impl Summary {
    fn of(entry: &Entry) -> Self {
        let record = entry.record();
        Self {
            build: Arc::new(record.build.clone()),
            provenance: record.provenance.clone(),
            isolated: record.inputs.isolated,
        }
    }

    fn to_frame(&self) -> io::Result<Vec<u8>> {
        let body = bincode::serde::encode_to_vec(self, encoding()).map_err(io::Error::other)?;
        let length = u32::try_from(body.len()).map_err(io::Error::other)?;
        Ok([&length.to_le_bytes()[..], &checksum(&body), &body].concat())
    }

    fn from_frame(frame: &[u8]) -> Option<Self> {
        let (expected, body) = frame.split_first_chunk()?;
        let decode = || bincode::serde::decode_from_slice(body, encoding()).ok();
        (*expected == checksum(body))
            .then(decode)?
            .map(|(summary, _)| summary)
    }
}

/// The checksum and body of each frame, for as far as the lengths make sense.
fn frames(mut bytes: &[u8]) -> Vec<&[u8]> {
    let next = || {
        let (length, rest) = bytes.split_first_chunk::<LENGTH_BYTES>()?;
        let frame;
        (frame, bytes) =
            rest.split_at_checked(CHECKSUM_BYTES + u32::from_le_bytes(*length) as usize)?;
        Some(frame)
    };
    std::iter::from_fn(next).collect()
}

impl Store {
    /// What [`builds`](Self::builds) would find, at a fraction of the cost when there are many.
    pub fn summaries(&self, name: &str) -> Result<Vec<Summary>> {
        let mut summaries = self.own_summaries(name)?;
        for upstream in self.upstreams() {
            let known: HashSet<_> = summaries.iter().map(|summary| summary.build.hash).collect();
            let mut theirs = upstream.own_summaries(name)?;
            theirs.retain(|summary| !known.contains(&summary.build.hash));
            let offered = read_many(&theirs, |summary| Ok(upstream.seems_usable(summary)))?;
            summaries.extend(
                theirs
                    .into_iter()
                    .zip(offered)
                    .filter_map(|(it, is)| is.then_some(it)),
            );
        }
        Ok(summaries)
    }

    /// Whether another's entry is open to us and has a signature by a trusted key. A signature covers
    /// the record and not the shortcut, so it is checked when the entry is read.
    fn seems_usable(&self, summary: &Summary) -> bool {
        let Build { node, hash, .. } = &*summary.build;
        let is_signed_by = |key: &PublicKey| self.signatures_dir(*hash).join(key.id()).exists();
        let record = self.valid_link(&node.name, *hash).join(RECORD_PATH);
        self.trusted_keys()
            .is_none_or(|keys| keys.iter().any(is_signed_by))
            && access(&record, AccessFlags::R_OK).is_ok()
    }

    fn own_summaries(&self, name: &str) -> Result<Vec<Summary>> {
        let mut hashes: Vec<_> = self.valid_hashes(name)?.collect();
        let distrusted = self.distrusted().clone();
        hashes.retain(|hash| !distrusted.contains(hash));
        if hashes.is_empty() {
            return Ok(Vec::new());
        }
        let bytes = fs_err::read(self.summaries_file(name)).unwrap_or_default();
        let listed = read_many(&frames(&bytes), |frame| Ok(Summary::from_frame(frame)))?;
        let mut listed: HashMap<EntryHash, Summary> = listed
            .into_iter()
            .flatten()
            .map(|summary| (summary.build.hash, summary))
            .collect();
        let unlisted: Vec<_> = hashes
            .iter()
            .filter(|hash| !listed.contains_key(hash))
            .collect();
        let read = read_many(&unlisted, |hash| self.get_own(name, **hash))?;
        listed.extend(
            read.iter()
                .flatten()
                .map(|entry| (entry.hash(), Summary::of(entry))),
        );
        for hash in hashes.iter().filter(|hash| !listed.contains_key(hash)) {
            tracing::debug!("not reusing {name} /{hash} (installed): its record cannot be read");
        }
        Ok(hashes
            .iter()
            .filter_map(|hash| listed.remove(hash))
            .collect())
    }

    pub(super) fn add_summary(&self, entry: &Entry) -> io::Result<()> {
        if self.is_restricted(entry.id()) {
            return Ok(());
        }
        disk::create_public_dir_all(self.area(Area::Summaries))?;
        let frame = Summary::of(entry).to_frame()?;
        match disk::append(self.summaries_file(entry.id().name()), frame) {
            // It is another user's file, from before the home was shared.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            other => other,
        }
    }

    /// Such an entry has no summary, which would offer it to those who may not read it.
    fn is_restricted(&self, id: &EntryId) -> bool {
        Restriction::of(&self.path_of(id)).is_ok_and(|found| found.is_some())
    }

    /// Writes a package's file afresh, or removes it with the package's last build.
    pub(crate) fn rewrite_summaries(&self, name: &str) -> Result<()> {
        let mut summaries = self.own_summaries(name)?;
        summaries.retain(|summary| !self.is_restricted(&EntryId::from(&*summary.build)));
        // Removing it first frees its space, and leaves nothing stale if there is none to write.
        disk::remove_file(self.summaries_file(name))?;
        if !summaries.is_empty() {
            let frames = summaries
                .iter()
                .map(Summary::to_frame)
                .collect::<io::Result<Vec<_>>>()?;
            let mut file = PendingFile::with_mode(self.summaries_file(name), 0o644)?;
            disk::inherit(file.path())?;
            file.write_all(&frames.concat())?;
            file.commit()?;
        }
        Ok(())
    }

    fn summaries_file(&self, name: &str) -> PathBuf {
        self.area(Area::Summaries).join(file_name_part(name))
    }
}
