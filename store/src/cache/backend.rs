//! One cache, of either kind, and the keys that are trusted for it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use super::ahead::is_down;
use super::files::{Files, open_download};
use super::index::Summary;
use super::layout::{self, Folder};
use super::{Fault, Progress, locked};
use crate::format::{ArchiveFacts, EntryId, Envelope, PublicKey, Record, Signature};
use crate::transport::{self, Access, Location, Network, Transport};
use crate::{Entry, Lease, Sealed, Store, archive};

/// A cache as the settings give it.
pub struct CacheOptions {
    /// What messages call it.
    pub name: String,
    /// Where it is: static files, or another user's home.
    pub location: Location,
    /// Credentials, and for S3 the endpoint and region.
    pub access: Access,
    /// Whose signatures count.
    pub keys: Vec<PublicKey>,
    /// Whether to refuse what was built without full isolation.
    pub isolated_only: bool,
}

/// Whether a directory is somebody's home, rather than a cache that is pushed to.
pub fn is_home(path: &Path) -> bool {
    path.join("store").is_symlink()
}

pub(super) struct Cache {
    pub(super) options: CacheOptions,
    /// Set on first use, and `None` if it could not be opened.
    backend: OnceLock<Option<Backend>>,
}

pub(super) enum Backend {
    Files(Box<dyn Transport>),
    Home(Store),
}

/// An entry whose record a trusted key has signed.
pub(super) struct Verified {
    pub(super) record: Arc<Record>,
    pub(super) signatures: Vec<Signature>,
    contents: Contents,
    /// Its archive, if that was downloaded ahead of its turn, or why it could not be.
    download: Mutex<Option<Result<PathBuf, Fault>>>,
}

enum Contents {
    Archive(ArchiveFacts),
    Entry(Entry),
}

impl Verified {
    /// The bytes to download or copy.
    pub(super) fn size(&self) -> u64 {
        match &self.contents {
            Contents::Archive(facts) => facts.size,
            Contents::Entry(entry) => entry.record().size,
        }
    }
}

impl Cache {
    pub(super) fn new(options: CacheOptions) -> Self {
        Self {
            options,
            backend: OnceLock::new(),
        }
    }

    /// Opens it on first use. If that fails, `failed` is called once with the reason.
    pub(super) fn backend(
        &self,
        network: &Network,
        failed: impl FnOnce(Fault),
    ) -> Option<&Backend> {
        let CacheOptions {
            location, access, ..
        } = &self.options;
        let open = || match location.as_path() {
            Some(path) if is_home(path) => Ok(Some(Backend::Home(Store::open(path)?))),
            None if network.is_offline() => Ok(None),
            _ => {
                let transport = transport::open(location, access, network)?;
                layout::check_header(&*transport)?;
                Ok(Some(Backend::Files(transport)))
            }
        };
        self.backend
            .get_or_init(|| open().map_err(failed).ok().flatten())
            .as_ref()
    }
}

impl Backend {
    /// The builds of one package that the cache lists. None has been verified yet.
    pub(super) fn summaries(&self, name: &str, keys: &[PublicKey]) -> Result<Vec<Summary>, Fault> {
        let summarise = |entry: &Entry| {
            let directory = entry.store().signatures_dir(entry.hash());
            let signer = match keys.iter().find(|key| directory.join(key.id()).exists()) {
                Some(trusted) => Some(trusted.clone()),
                None => entry
                    .signatures()?
                    .first()
                    .map(|signature| signature.key().clone()),
            };
            Ok(Summary::new(
                entry.record(),
                entry.record().size,
                signer.as_ref(),
            ))
        };
        match self {
            Self::Files(transport) => Files(&**transport).index(name),
            Self::Home(store) => store.builds(name)?.iter().map(summarise).collect(),
        }
    }

    /// Looks an entry up by its hash alone. `None` if no trusted key has put it there.
    pub(super) fn verify(
        &self,
        id: &EntryId,
        keys: &[PublicKey],
    ) -> Result<Option<Verified>, Fault> {
        match self {
            Self::Files(transport) => verify_in_files(Files(&**transport), &Folder::of(id), keys),
            Self::Home(store) => store
                .get(id.name(), id.hash())?
                .map(|entry| verify_in_home(entry, keys))
                .transpose(),
        }
    }

    /// The record of a listed entry, if the envelope of the key that its row names vouches for it.
    pub(super) fn signed_record(
        &self,
        row: &Summary,
        keys: &[PublicKey],
    ) -> Result<Option<Record>, Fault> {
        let (Self::Files(transport), Some(signer)) = (self, &row.signer) else {
            return Ok(None);
        };
        let (files, folder) = (Files(&**transport), Folder::of(&row.id()));
        let envelope = match &row.envelope {
            Some(copy) => Envelope::parse(copy.as_bytes())
                .ok()
                .filter(Envelope::is_intact),
            None => files.envelope(&folder, &signer.id)?,
        };
        let trusted = envelope.filter(|envelope| keys.contains(envelope.key()));
        trusted
            .map(|envelope| files.record_alone(&folder, &envelope))
            .transpose()
    }

    /// Downloads an archive into `directory` for [`receive`](Self::receive). Returns whether the
    /// server is still up.
    pub(super) fn download_ahead(&self, verified: &Verified, directory: &Path) -> bool {
        let (Self::Files(transport), Contents::Archive(facts)) = (self, &verified.contents) else {
            return true;
        };
        let mut download = locked(&verified.download);
        let outcome = download.get_or_insert_with(|| {
            let id = verified.record.id();
            let path = directory.join(id.hash().to_string());
            let copied = Files(&**transport).download(&Folder::of(&id), facts, &drop, &path);
            copied.map(|()| path)
        });
        !outcome.as_ref().is_err_and(is_down)
    }

    pub(super) fn receive(
        &self,
        lease: &Lease,
        verified: &Verified,
        progress: Progress<'_>,
    ) -> Result<Sealed, Fault> {
        match (self, &verified.contents) {
            (Self::Files(transport), Contents::Archive(facts)) => {
                let folder = Folder::of(&verified.record.id());
                let downloaded = locked(&verified.download).take();
                let file = match downloaded {
                    Some(path) => open_download(&path?).inspect(|_| progress(facts.size))?,
                    None => Files(&**transport).archive(lease, &folder, facts, progress)?,
                };
                let receiver = lease.receive(Record::clone(&verified.record))?;
                archive::unpack(file, &receiver)?;
                Ok(receiver.finish()?)
            }
            (_, Contents::Entry(entry)) => lease.copy(entry).map_err(|error| {
                // Its owner may collect it at any moment, and we have no way to ask for a delay.
                if entry.directory().exists() {
                    error.into()
                } else {
                    Fault::Missing("directory")
                }
            }),
            (Self::Home(_), Contents::Archive(_)) => unreachable!("a home has no archives"),
        }
    }
}

/// One key's damaged envelope does not hide another's good one.
fn verify_in_files(
    files: Files<'_>,
    folder: &Folder,
    keys: &[PublicKey],
) -> Result<Option<Verified>, Fault> {
    let through = |key: &PublicKey| {
        let Some(envelope) = files.envelope(folder, &key.id())? else {
            return Ok(None);
        };
        if envelope.key() != key {
            return Err(Fault::UnknownKey(envelope.key().name().to_owned()));
        }
        let record = files.record(folder, &envelope)?;
        let signatures = files.signatures(folder, &record, keys)?;
        Ok(Some(Verified {
            record: record.into(),
            signatures,
            contents: Contents::Archive(envelope.archive),
            download: Mutex::default(),
        }))
    };
    let mut outcome = Ok(None);
    for key in keys {
        match through(key) {
            Ok(None) => {}
            Ok(found) => return Ok(found),
            Err(fault) => outcome = Err(fault),
        }
    }
    outcome
}

fn verify_in_home(entry: Entry, keys: &[PublicKey]) -> Result<Verified, Fault> {
    let (mut signatures, untrusted_keys): (Vec<_>, Vec<_>) = entry
        .signatures()?
        .into_iter()
        .partition(|signature| keys.contains(signature.key()));
    if signatures.is_empty() {
        return Err(untrusted_keys.first().map_or(Fault::Unsigned, |signature| {
            Fault::UnknownKey(signature.key().name().to_owned())
        }));
    }
    signatures.retain(|signature| signature.covers(entry.record()));
    if signatures.is_empty() {
        return Err(Fault::Altered("record"));
    }
    Ok(Verified {
        record: entry.record().clone().into(),
        signatures,
        contents: Contents::Entry(entry),
        download: Mutex::default(),
    })
}
