//! Writing entries to a cache.

use std::cell::RefCell;
use std::io::{self, Write};

use super::files::Files;
use super::index::{self, MAX_INDEX_SIZE, Summary};
use super::layout::{self, Folder, MAX_SMALL_FILE_SIZE, json};
use super::receipts::Receipt;
use super::{Error, Event, Fault, Report, is_home};
use crate::disk::parallel;
use crate::format::{ArchiveFacts, Envelope, FormatError, Record, SecretKey, Signature};
use crate::transport::{self, Access, Location, Network, Transport, Writable};
use crate::{Entry, archive};

/// Each large entry is compressed by several threads of its own, so a few at once fill any link.
const CONCURRENT_PUSHES: usize = 4;

/// A cache that can be written.
pub struct Destination {
    name: String,
    transport: Box<dyn Transport>,
}

/// How to push.
pub struct PushOptions<'a> {
    /// Signs each record and archive.
    pub key: &'a SecretKey,
    /// Sends even what the cache seems to have.
    pub force: bool,
    /// Sends even what is restricted, since the cache stays within one licensee.
    pub private: bool,
    /// Whether the settings restrict a package, whatever the modes of its entries say so far.
    pub is_restricted: &'a (dyn Fn(&str) -> bool + Sync),
}

/// What became of one entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pushed {
    /// It was sent, as an archive of this many bytes.
    Sent(u64),
    /// The cache had all of it.
    Present,
    /// Its recipe forbids passing it on.
    Restricted,
    /// Not everybody may read it.
    Closed,
}

impl Destination {
    /// Opens a cache, and makes it if it is not there.
    pub fn open(location: &Location, access: &Access, network: &Network) -> Result<Self, Error> {
        let name = location.to_string();
        let open = || {
            if location.as_path().is_some_and(is_home) {
                return Err(Fault::IsHome);
            }
            let transport = transport::open(location, access, network)?;
            let writable = transport.writable().ok_or(Fault::ReadOnly)?;
            match layout::check_header(writable) {
                Ok(true) => {}
                // A bucket that may not be listed denies access to a missing header, so try to write it.
                Ok(false) | Err(Fault::Transport(transport::TransportError::Denied { .. })) => {
                    layout::write_header(writable)?
                }
                Err(fault) => return Err(fault),
            }
            Ok(transport)
        };
        match open() {
            Ok(transport) => Ok(Self { name, transport }),
            Err(fault) => Err(Error::Unusable {
                cache: name,
                fault: fault.into(),
            }),
        }
    }

    /// Pushes entries, several at once, and tells `finished` what became of each. The first
    /// failure is returned once all have been tried.
    pub fn push_all(
        &self,
        entries: &[Entry],
        options: &PushOptions<'_>,
        report: Report<'_>,
        finished: &(dyn Fn(&Entry, Pushed) + Sync),
    ) -> Result<Vec<Pushed>, Error> {
        let hashes = entries.iter().map(Entry::hash).collect();
        let receipt = Receipt::start(self.writable(), hashes, report)
            .map_err(|fault| self.unusable(fault))?;
        let outcomes = parallel::map(entries, CONCURRENT_PUSHES, |entry| {
            let pushed = self
                .push(entry, options, report)
                .inspect(|pushed| finished(entry, *pushed));
            pushed.map_err(|fault| Error::NotPushed {
                entry: entry.id().clone().into(),
                fault: fault.into(),
            })
        });
        let outcomes = outcomes.into_iter().collect::<Result<_, _>>()?;
        receipt.finish().map_err(|fault| self.unusable(fault))?;
        Ok(outcomes)
    }

    pub(super) fn writable(&self) -> &dyn Writable {
        self.transport.writable().expect("`open` has checked this")
    }

    pub(super) fn files(&self) -> Files<'_> {
        Files(&*self.transport)
    }

    pub(super) fn unusable(&self, fault: impl Into<Fault>) -> Error {
        Error::Unusable {
            cache: self.name.clone(),
            fault: fault.into().into(),
        }
    }

    fn push(
        &self,
        entry: &Entry,
        options: &PushOptions<'_>,
        report: Report<'_>,
    ) -> Result<Pushed, Fault> {
        if entry.record().provenance.restricted && !options.private {
            return Ok(Pushed::Restricted);
        }
        if !options.private
            && (entry.restriction()?.is_some() || (options.is_restricted)(&entry.node().name))
        {
            return Ok(Pushed::Closed);
        }
        let folder = Folder::of(entry.id());
        if !options.force
            && let Some(summary) = self.whole(&folder, options.key)?
        {
            return self.list(summary).map(|()| Pushed::Present);
        }
        let envelope_key = folder.envelope(&options.key.public().id());
        let before = self.transport.read(&envelope_key, MAX_SMALL_FILE_SIZE)?;
        let facts = self.send_archive(entry, &folder, report)?;
        let envelope = Envelope::new(options.key, entry.record(), facts);
        self.send_record(entry, &folder, &envelope, options.key)?;
        let standing = self.send_envelope(&folder, &envelope, before.as_deref())?;
        let record = self.files().record(&folder, &standing)?;
        self.list(Summary::of_pushed(&record, &standing))?;
        Ok(Pushed::Sent(envelope.archive.size))
    }

    /// The summary of an entry of which this key has already pushed every part.
    fn whole(&self, folder: &Folder, key: &SecretKey) -> Result<Option<Summary>, Fault> {
        let (files, key) = (self.files(), key.public());
        let check = || {
            let envelope = files.envelope(folder, &key.id())?.ok_or(Fault::Unsigned)?;
            let record: Record = files.record(folder, &envelope)?;
            files.signatures(folder, &record, std::slice::from_ref(&key))?;
            Ok(Summary::of_pushed(&record, &envelope))
        };
        match check() {
            Ok(summary) => Ok(Some(summary)),
            Err(fault @ (Fault::Transport(_) | Fault::Unreadable { .. })) => Err(fault),
            Err(_) => Ok(None),
        }
    }

    fn send_archive(
        &self,
        entry: &Entry,
        folder: &Folder,
        report: Report<'_>,
    ) -> Result<ArchiveFacts, Fault> {
        let id = entry.id();
        report(Event::Started {
            entry: id.clone(),
            cache: self.name.clone(),
            size: entry.record().size,
        });
        let serial = getrandom::u32().map_err(|error| io::Error::other(error.to_string()))?;
        let mut output = Hashing {
            output: self.writable().upload(&folder.archive(serial))?,
            hasher: blake3::Hasher::new(),
        };
        let progress = |done| {
            report(Event::Progress {
                entry: id.clone(),
                done,
            })
        };
        archive::pack(entry, &mut output, &progress).map_err(|error| match error {
            crate::Error::WrongContents(_) => Fault::Damaged,
            crate::Error::Io(error) => error.into(),
            error => error.into(),
        })?;
        output.output.finish()?;
        Ok(ArchiveFacts {
            serial,
            digest: output.hasher.finalize().into(),
            size: output.hasher.count(),
        })
    }

    /// Others' signatures travel with the entry, so that whoever built it can still be told.
    fn send_record(
        &self,
        entry: &Entry,
        folder: &Folder,
        envelope: &Envelope,
        key: &SecretKey,
    ) -> Result<(), Fault> {
        let (record, own) = (entry.record(), Signature::new(key, entry.record()));
        self.writable()
            .put(&folder.record(envelope.record), record.as_bytes())?;
        let mut signatures = entry.signatures()?;
        signatures.retain(|signature| signature.key() != own.key() && signature.covers(record));
        for signature in signatures.iter().chain([&own]) {
            self.writable().put(
                &folder.signature(envelope.record, signature.key()),
                &json(signature),
            )?;
        }
        Ok(())
    }

    /// Replaces the envelope that was there `before`, unless another push with the same key has
    /// just done so. Returns the one that stands, and removes the archive of the other.
    fn send_envelope(
        &self,
        folder: &Folder,
        ours: &Envelope,
        before: Option<&[u8]>,
    ) -> Result<Envelope, Fault> {
        let signed = |bytes| {
            Envelope::parse(bytes)
                .ok()
                .filter(|found| found.key() == ours.key() && found.is_intact())
        };
        let standing = RefCell::new(ours.clone());
        self.writable().update(
            &folder.envelope(&ours.key().id()),
            MAX_SMALL_FILE_SIZE,
            &|now| {
                let rival = match now {
                    Some(bytes) if now != before => Envelope::parse(bytes).ok(),
                    _ => None,
                };
                let rival = rival.filter(|rival| rival.key() == ours.key() && rival.is_intact());
                standing.replace(rival.unwrap_or_else(|| ours.clone()));
                json(&*standing.borrow())
            },
        )?;
        let standing = standing.into_inner();
        let unused = if standing == *ours {
            before.and_then(signed)
        } else {
            Some(ours.clone())
        };
        if let Some(unused) =
            unused.filter(|unused| unused.archive.serial != standing.archive.serial)
        {
            // A pusher who may not delete only leaves a file that nothing names.
            let _ = self
                .writable()
                .remove(&folder.archive(unused.archive.serial));
        }
        Ok(standing)
    }

    /// Adds a row to its package's index. A damaged index is made again from the envelopes.
    fn list(&self, summary: Summary) -> Result<(), Fault> {
        let name = summary.id().name().to_owned();
        match self.files().index(&name) {
            Ok(rows) if rows.contains(&summary) => return Ok(()),
            Ok(_) => {}
            Err(Fault::Unreadable {
                cause: FormatError::Damaged(_),
                ..
            }) => return self.reindex_package(&name),
            Err(fault) => return Err(fault),
        }
        Ok(self
            .writable()
            .update(&layout::index(&name), MAX_INDEX_SIZE, &|old| {
                let rows = old
                    .and_then(|bytes| index::parse(bytes).ok())
                    .unwrap_or_default();
                index::encode([summary.clone()].into_iter().chain(rows).collect())
            })?)
    }
}

/// Hashes and counts what is written through it.
struct Hashing<W> {
    output: W,
    hasher: blake3::Hasher,
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.output.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
