//! Reading a cache of static files, and accepting only what is signed.

use std::io::Write;
use std::path::Path;

use super::index::{self, MAX_INDEX_SIZE, Summary};
use super::layout::{self, Folder, MAX_SMALL_FILE_SIZE};
use super::{Fault, Progress};
use crate::Lease;
use crate::disk::NewFile;
use crate::format::{
    ArchiveFacts, Digest, Envelope, FormatError, MAX_RECORD_SIZE, PublicKey, Record, Signature,
};
use crate::transport::{Transport, TransportError};

/// A cache in a directory, on a web server or in a bucket.
#[derive(Clone, Copy)]
pub(super) struct Files<'a>(pub(super) &'a dyn Transport);

impl Files<'_> {
    pub(super) fn index(self, name: &str) -> Result<Vec<Summary>, Fault> {
        let key = layout::index(name);
        let bytes = self.0.read(&key, MAX_INDEX_SIZE)?;
        bytes.map_or(Ok(Vec::new()), |bytes| {
            index::parse(&bytes).map_err(|cause| self.unreadable(&key, cause))
        })
    }

    /// The envelope that a key has signed, if there is one.
    pub(super) fn envelope(self, folder: &Folder, key_id: &str) -> Result<Option<Envelope>, Fault> {
        let key = folder.envelope(key_id);
        let Some(bytes) = self.0.read(&key, MAX_SMALL_FILE_SIZE)? else {
            return Ok(None);
        };
        match Envelope::parse(&bytes) {
            Ok(envelope) if !envelope.is_intact() => Err(Fault::Altered("envelope")),
            Ok(envelope) if envelope.key().id() != key_id => {
                Err(Fault::UnknownKey(envelope.key().name().to_owned()))
            }
            Ok(envelope) => Ok(Some(envelope)),
            Err(FormatError::Damaged(_)) => Err(Fault::Altered("envelope")),
            Err(cause) => Err(self.unreadable(&key, cause)),
        }
    }

    /// The record that an envelope names, if it is the one for this folder and its archive is whole.
    pub(super) fn record(self, folder: &Folder, envelope: &Envelope) -> Result<Record, Fault> {
        let record = self.record_alone(folder, envelope)?;
        match self.0.size(&folder.archive(envelope.archive.serial))? {
            None => Err(Fault::Missing("archive")),
            // A server that compresses or streams does not say.
            Some(0) => Ok(record),
            Some(size) => check_size(size, &envelope.archive).map(|()| record),
        }
    }

    /// The same with no look at the archive.
    pub(super) fn record_alone(
        self,
        folder: &Folder,
        envelope: &Envelope,
    ) -> Result<Record, Fault> {
        let key = folder.record(envelope.record);
        let bytes = self
            .0
            .read(&key, MAX_RECORD_SIZE as u64)?
            .ok_or(Fault::Missing("record"))?;
        let is_intact = Digest::of(&bytes) == envelope.record;
        match Record::parse(bytes) {
            Ok(record) if record.build.hash != folder.hash => {
                Err(Fault::Swapped(record.id().into()))
            }
            parsed if is_intact => parsed.map_err(|cause| self.unreadable(&key, cause)),
            _ => Err(Fault::Altered("record")),
        }
    }

    /// The signatures of a record by these keys, of which there must be one.
    pub(super) fn signatures(
        self,
        folder: &Folder,
        record: &Record,
        keys: &[PublicKey],
    ) -> Result<Vec<Signature>, Fault> {
        let digest = Digest::of(record.as_bytes());
        let (mut signatures, mut fault) = (Vec::new(), Fault::Unsigned);
        for key in keys {
            let bytes = self
                .0
                .read(&folder.signature(digest, key), MAX_SMALL_FILE_SIZE)?;
            match bytes.map(|bytes| Signature::parse(&bytes)) {
                Some(Ok(signature)) if signature.key() == key && signature.covers(record) => {
                    signatures.push(signature)
                }
                Some(Err(cause @ FormatError::Newer { .. })) => {
                    fault = self.unreadable(&folder.signature(digest, key), cause)
                }
                Some(_) => fault = Fault::Altered("signature"),
                None => {}
            }
        }
        if signatures.is_empty() {
            Err(fault)
        } else {
            Ok(signatures)
        }
    }

    /// An archive that has been checked against its envelope, all of it, and so may be unpacked.
    pub(super) fn archive(
        self,
        lease: &Lease,
        folder: &Folder,
        facts: &ArchiveFacts,
        progress: Progress<'_>,
    ) -> Result<fs_err::File, Fault> {
        let key = folder.archive(facts.serial);
        if let Some(path) = self.0.local_path(&key) {
            self.check(&key, facts, progress, |_| Ok(()))?;
            return Ok(fs_err::File::open(path)?);
        }
        let path = lease.workspace()?.join("archive");
        self.download(folder, facts, progress, &path)?;
        Ok(open_download(&path)?)
    }

    /// Copies an archive to `path`, and leaves nothing there unless it is the one that was signed.
    pub(super) fn download(
        self,
        folder: &Folder,
        facts: &ArchiveFacts,
        progress: Progress<'_>,
        path: &Path,
    ) -> Result<(), Fault> {
        let (key, mut copy) = (folder.archive(facts.serial), NewFile::create(path, 0o600)?);
        let checked = self.check(&key, facts, progress, |chunk| Ok(copy.write_all(chunk)?));
        let outcome = checked.and_then(|()| Ok(copy.close()?));
        if outcome.is_err() {
            crate::disk::remove_file(path)?;
        }
        outcome
    }

    fn check(
        self,
        key: &str,
        facts: &ArchiveFacts,
        progress: Progress<'_>,
        mut keep: impl FnMut(&[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let download = self.0.get(key)?.ok_or(Fault::Missing("archive"))?;
        let mut hasher = blake3::Hasher::new();
        let size = download.for_each_chunk(facts.size, |chunk| {
            progress(hasher.update(chunk).count());
            keep(chunk)
        });
        match size {
            Err(Fault::Transport(TransportError::TooLarge { .. })) => {
                Err(Fault::Altered("archive"))
            }
            size => check_size(size?, facts),
        }?;
        if Digest::from(hasher.finalize()) != facts.digest {
            return Err(Fault::Altered("archive"));
        }
        Ok(())
    }

    fn unreadable(self, key: &str, cause: FormatError) -> Fault {
        Fault::Unreadable {
            address: self.0.address(key),
            cause,
        }
    }
}

/// Takes the file's name away, so that its space is freed as soon as it has been unpacked.
pub(super) fn open_download(path: &Path) -> std::io::Result<fs_err::File> {
    let file = fs_err::File::open(path);
    crate::disk::remove_file(path)?;
    file
}

fn check_size(found: u64, facts: &ArchiveFacts) -> Result<(), Fault> {
    match found.cmp(&facts.size) {
        std::cmp::Ordering::Less => Err(Fault::Truncated {
            found,
            expected: facts.size,
        }),
        std::cmp::Ordering::Equal => Ok(()),
        std::cmp::Ordering::Greater => Err(Fault::Altered("archive")),
    }
}
