//! A home's signing keys, and the signatures that lie beside a store's entries.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Hint, hints, io_error};
use hstore_spec::EntryHash;

use crate::disk::{self, PendingFile, parallel};
use crate::entry::Area;
use crate::format::{KeyError, PublicKey, SecretKey, Signature, check_key_name};
use crate::transport::Download;
use crate::{Entry, Store};

use super::layout::{MAX_SMALL_FILE_SIZE, json};

const SECRET: &str = ".secret";

/// The file with this ending holds the public half, and so shows that there was a secret.
const PUBLIC: &str = ".public";

/// An empty file with this ending makes a key sign each new entry.
const STANDING: &str = ".signs";

/// The folder in which anybody can read the public half of each key that signs new entries.
const SIGNERS: &str = "signers";

/// Why a key could not be made or used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message is its variant's documentation")]
pub enum KeysError {
    #[error("there is already a key `{0}`")]
    Exists(String),
    #[error("there is no key `{0}`")]
    Missing(String),
    #[error("cannot use the key `{name}`")]
    Unusable { name: String, source: KeyError },
    #[error("the others who build in this home sign their entries, and yours would be unsigned")]
    NotSigning { own: Option<String> },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Hint for KeysError {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Exists(_) => hints!["`hstore key list` shows its public half"],
            Self::Missing(name) => hints!["`hstore key generate {name}` makes it"],
            Self::Unusable { source, .. } => source.hints(),
            Self::NotSigning { own: Some(name) } => hints!["run `hstore key sign {name}`"],
            Self::NotSigning { own: None } => {
                hints!["run `hstore key generate NAME`, and then `hstore key sign NAME`"]
            }
            Self::Io(error) => error.hints(),
        }
    }
}

/// One user's keys in a home, in a directory that only they can enter.
pub struct Keys {
    directory: PathBuf,
    signers: PathBuf,
}

impl Keys {
    /// Our keys in a home, which need not exist.
    ///
    /// The first user to make one has `keys`. In a shared home, each of the others has `keys-UID`.
    pub fn in_home(home: &Path) -> Self {
        let us = nix::unistd::geteuid().as_raw();
        let (first, own) = (home.join("keys"), home.join(format!("keys-{us}")));
        let is_taken = fs_err::metadata(&first).is_ok_and(|found| found.uid() != us)
            && (disk::is_shared(home) || disk::other_owner(&first).is_some());
        Self {
            directory: if is_taken || own.exists() { own } else { first },
            signers: home.join(SIGNERS),
        }
    }

    /// Makes a key. One that exists is never replaced.
    pub fn generate(&self, name: &str) -> Result<PublicKey, KeysError> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|error| io::Error::other(error.to_string()))?;
        let key = SecretKey::from_seed(name, &seed).map_err(unusable(name))?;
        self.directory
            .parent()
            .map(disk::create_dir_all)
            .transpose()?;
        disk::create_private_dir(&self.directory)?;
        if !disk::write_private(self.path(name, SECRET), key.expose())? {
            return Err(KeysError::Exists(name.to_owned()));
        }
        // The key works without it.
        let _ = disk::write(self.path(name, PUBLIC), format!("{}\n", key.public()));
        Ok(key.public())
    }

    /// Each key whose secret is gone or damaged, with the files that are left of it.
    pub fn lost(&self) -> io::Result<Vec<(String, Vec<PathBuf>)>> {
        const ENDINGS: [&str; 3] = [SECRET, PUBLIC, STANDING];
        let mut names = BTreeSet::new();
        for ending in ENDINGS {
            names.extend(self.names_with(ending)?);
        }
        let is_lost = |name: &String| {
            use KeysError::{Missing, Unusable};
            matches!(self.secret(name), Err(Missing(_) | Unusable { .. }))
        };
        let with_files = |name: String| {
            let files = ENDINGS.map(|ending| self.path(&name, ending)).into_iter();
            (name, files.filter(|file| file.exists()).collect())
        };
        Ok(names.into_iter().filter(is_lost).map(with_files).collect())
    }

    /// The names of the keys, sorted.
    pub fn names(&self) -> io::Result<Vec<String>> {
        self.names_with(SECRET)
    }

    /// The key of this name, or in this file if the name holds a slash.
    pub fn secret(&self, name: &str) -> Result<SecretKey, KeysError> {
        let bytes = if name.contains('/') {
            fs_err::read(name)?
        } else {
            check_key_name(name).map_err(unusable(name))?;
            disk::optional(fs_err::read(self.path(name, SECRET)))?
                .ok_or_else(|| KeysError::Missing(name.to_owned()))?
        };
        SecretKey::parse(&String::from_utf8_lossy(&bytes)).map_err(unusable(name))
    }

    /// Whether a key signs each new entry.
    pub fn is_standing(&self, name: &str) -> bool {
        self.path(name, STANDING).exists()
    }

    /// Sets whether a key signs each new entry.
    pub fn set_standing(&self, name: &str, standing: bool) -> Result<(), KeysError> {
        check_key_name(name).map_err(unusable(name))?;
        let (path, key) = (self.path(name, STANDING), self.secret(name)?.public());
        if standing {
            disk::write(path, "")?;
            self.announce(&key)?;
        } else {
            disk::create_public_dir_all(&self.signers)?;
            disk::remove_file(self.signers.join(key.id()))?;
            disk::remove_file(path)?;
        }
        Ok(())
    }

    /// The keys that sign this home's new entries, whoever holds them.
    pub fn signers(&self) -> io::Result<Vec<PublicKey>> {
        let read = |id: &String| {
            fs_err::read_to_string(self.signers.join(id))
                .ok()?
                .parse()
                .ok()
        };
        Ok(disk::names(&self.signers)?
            .iter()
            .filter_map(read)
            .collect())
    }

    /// Fails if others sign what they build in `store` and we would not, since those who use the
    /// home would then not see our entries.
    pub fn require_signing(&self, store: &Store) -> Result<(), KeysError> {
        let names = self.names()?;
        if names.iter().any(|name| self.is_standing(name)) {
            return Ok(());
        }
        let others_sign = if self.signers.exists() {
            let ours = |key: &PublicKey| {
                self.secret(key.name())
                    .is_ok_and(|own| own.public() == *key)
            };
            self.signers()?.iter().any(|key| !ours(key))
        } else {
            // Earlier releases announced no signer, so only their signatures tell.
            self.directory != store.home().join("keys")
                && !disk::names(&store.area(Area::Signatures))?.is_empty()
        };
        if others_sign && disk::is_shared(store.home()) {
            let own = names.into_iter().next();
            return Err(KeysError::NotSigning { own });
        }
        Ok(())
    }

    fn announce(&self, key: &PublicKey) -> io::Result<()> {
        disk::create_public_dir_all(&self.signers)?;
        let mut file = PendingFile::with_mode(self.signers.join(key.id()), 0o644)?;
        file.write_all(format!("{key}\n").as_bytes())?;
        file.commit()
    }

    fn names_with(&self, ending: &str) -> io::Result<Vec<String>> {
        let files = disk::names(&self.directory)?;
        Ok(files
            .iter()
            .filter_map(|file| file.strip_suffix(ending))
            .map(str::to_owned)
            .collect())
    }

    fn path(&self, name: &str, ending: &str) -> PathBuf {
        self.directory.join(format!("{name}{ending}"))
    }
}

fn unusable(name: &str) -> impl FnOnce(KeyError) -> KeysError {
    move |source| KeysError::Unusable {
        name: name.to_owned(),
        source,
    }
}

impl Entry {
    /// The signatures beside it that can be read, whether or not they hold.
    pub fn signatures(&self) -> io::Result<Vec<Signature>> {
        let directory = self.store().signatures_dir(self.hash());
        let names = disk::names(&directory)?;
        Ok(names
            .iter()
            .filter_map(|name| read_signature(&directory.join(name)))
            .collect())
    }

    /// Whether one of these keys has signed it.
    pub fn is_signed_by(&self, keys: &[PublicKey]) -> bool {
        let directory = self.store().signatures_dir(self.hash());
        keys.iter().any(|key| {
            let signature = read_signature(&directory.join(key.id()));
            signature
                .is_some_and(|signature| signature.key() == key && signature.covers(self.record()))
        })
    }

    /// Signs the entry. Returns `false` if this key had signed it already.
    pub fn sign(&self, key: &SecretKey) -> io::Result<bool> {
        self.keep(&Signature::new(key, self.record()))
    }

    /// The files beside it that hold no signature.
    fn damaged_signatures(&self) -> io::Result<Vec<PathBuf>> {
        let directory = self.store().signatures_dir(self.hash());
        let mut names = disk::names(&directory)?;
        names.retain(|name| !name.starts_with('.'));
        let paths = names.iter().map(|name| directory.join(name));
        let is_damaged = |path: &PathBuf| read_signature(path).is_none() && path.exists();
        Ok(paths.filter(is_damaged).collect())
    }

    /// Replaces its damaged signatures by those of the keys that sign new entries. Returns how many
    /// were by other keys, and so are lost.
    pub fn repair_signatures(&self) -> crate::Result<usize> {
        if !self.is_intact()? {
            return Err(crate::Error::Altered(self.id().clone().into()));
        }
        self.sign_as_standing()?;
        let lost = self.damaged_signatures()?;
        for path in &lost {
            disk::remove_file(path)?;
        }
        Ok(lost.len())
    }

    /// Signs it with each key that `key sign` has named.
    pub(crate) fn sign_as_standing(&self) -> io::Result<()> {
        let keys = Keys::in_home(self.store().home());
        for name in keys.names_with(STANDING)? {
            match keys.secret(&name) {
                Ok(key) => drop(self.sign(&key)?),
                Err(KeysError::Missing(_)) => {}
                Err(error) => return Err(io_error(io::ErrorKind::Other, error)),
            }
        }
        Ok(())
    }

    pub(super) fn keep(&self, signature: &Signature) -> io::Result<bool> {
        let directory = self.store().signatures_dir(self.hash());
        let path = directory.join(signature.key().id());
        if read_signature(&path).as_ref() == Some(signature) {
            return Ok(false);
        }
        disk::create_public_dir_all(directory)?;
        let mut file = PendingFile::with_mode(path, 0o644)?;
        file.write_all(&json(signature))?;
        file.commit().map(|()| true)
    }
}

impl Store {
    /// This store's own entries that have a signature which does not hold. If `are_all_signed`,
    /// also those of ours that have none, unless they are being made.
    pub fn badly_signed(&self, are_all_signed: bool) -> crate::Result<Vec<Entry>> {
        let mut found = Vec::new();
        if !are_all_signed && disk::names(&self.area(Area::Signatures))?.is_empty() {
            return Ok(found);
        }
        for (name, hash) in self.valid_links()? {
            let Some(entry) = self.get_own(&name, hash)? else {
                continue;
            };
            let is_settled = !disk::exists(&self.area(Area::Locks).join(hash.to_string()))?;
            let is_unsigned = are_all_signed
                && is_settled
                && disk::other_owner(entry.path()).is_none()
                && entry.signatures()?.is_empty()
                && self.valid_link(&name, hash).exists();
            if is_unsigned || !entry.damaged_signatures()?.is_empty() {
                found.push(entry);
            }
        }
        Ok(found)
    }

    /// Signs each of this store's own entries, and returns how many had no such signature yet.
    pub fn sign_all(&self, key: &SecretKey) -> crate::Result<usize> {
        // Each record holds a whole graph, so all of them together would take much memory.
        let sign = |(name, hash): &(String, EntryHash)| -> crate::Result<bool> {
            let entry = self.get_own(name, *hash)?;
            Ok(entry.map(|entry| entry.sign(key)).transpose()? == Some(true))
        };
        let signed = parallel::try_map(&self.valid_links()?, parallel::cpu_threads(), sign)?;
        Ok(signed.into_iter().filter(|&is_new| is_new).count())
    }
}

fn read_signature(path: &Path) -> Option<Signature> {
    let bytes = Download::from_file(path)
        .ok()??
        .into_bytes(MAX_SMALL_FILE_SIZE)
        .ok()?;
    Signature::parse(&bytes).ok()
}
