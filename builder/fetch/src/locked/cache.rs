//! Locked packages in the source cache and in mirrors, where each is a file named by its checksum.

use std::io::{self, Write};
use std::path::PathBuf;

use hstore_diagnostic::{Diagnostic, diagnostic};
use hstore_loader::{Fetch, Git, Submodules};
use hstore_store::disk::{self, PendingFile, parallel};
use hstore_store::transport::{Download, Writable};

use super::{Lock, Package, Pin};
use crate::{DOWNLOAD_LIMIT, Event, Exported, FetchError, Report, Source, Sources, export};

/// How many packages are sought at once. They are small, so the wait for a server dominates.
const TRANSFERS: usize = 8;

impl Sources {
    /// Gives each package of `lock` its file, if the source cache or a mirror has it. Commits are
    /// fetched here too, since that needs no tool of the build's.
    pub fn gather(&self, lock: &mut Lock, report: Report<'_>) -> Result<(), FetchError> {
        let find = |package: &Package| match (&package.file, lock.source_of(package)) {
            (Some(file), _) => Ok(Some(file.clone())),
            (None, Some(source)) => Ok(Some(self.fetch(&source, report)?.path().to_owned())),
            (None, None) => self.find_locked(package, report),
        };
        let files = parallel::try_map(&lock.contents.packages, TRANSFERS, find)?;
        for (package, file) in lock.contents.packages.iter_mut().zip(files) {
            package.file = file;
        }
        Ok(())
    }

    /// The same from the source cache alone.
    pub(super) fn gather_kept(&self, lock: &mut Lock) -> io::Result<()> {
        for package in &mut lock.contents.packages {
            if package.file.is_none() {
                package.file = self.kept(&package.pin)?;
            }
        }
        Ok(())
    }

    /// Puts the packages of `lock` that have been fetched in a mirror.
    pub fn export_locked(
        &self,
        lock: &Lock,
        mirror: &dyn Writable,
        report: Report<'_>,
    ) -> Result<Vec<Exported>, FetchError> {
        let mut exported = Vec::new();
        for (package, file) in lock.files() {
            if let Some(source) = lock.source_of(package) {
                exported.push(self.export(&source, mirror, report)?);
            } else if let Some(key) = mirror_key(&package.pin) {
                exported.push(export::copy_if_missing(mirror, &key, || Ok(file.into()))?);
            }
        }
        Ok(exported)
    }

    /// Copies a file into the source cache, if it is the one that `pin` names.
    pub(super) fn keep_locked(
        &self,
        pin: &Pin,
        download: Download,
    ) -> Result<Option<PathBuf>, FetchError> {
        let Some(path) = self.locked_path(pin) else {
            return Ok(None);
        };
        let mut file = PendingFile::create(&path)?;
        download.for_each_chunk(DOWNLOAD_LIMIT, |chunk| {
            file.write_all(chunk).map_err(FetchError::Io)
        })?;
        file.flush()?;
        if !pin.matches(file.path())? {
            return Ok(None);
        }
        // Every use checks it again, so thousands of small files need not each wait for the disk.
        disk::rename(file.path(), &path)?;
        Ok(Some(path))
    }

    fn find_locked(
        &self,
        package: &Package,
        report: Report<'_>,
    ) -> Result<Option<PathBuf>, FetchError> {
        let pin = &package.pin;
        let kept = self.kept(pin)?;
        let (None, Some(key)) = (&kept, mirror_key(pin)) else {
            return Ok(kept);
        };
        for mirror in &self.mirrors {
            let kept = match mirror.get(&key) {
                Ok(None) => continue,
                Ok(Some(download)) => {
                    let address = download.address.clone();
                    self.keep_locked(pin, download).map(|kept| (address, kept))
                }
                Err(error) => Err(error.into()),
            };
            report(Event::Warning(match kept {
                Ok((_, Some(path))) => return Ok(Some(path)),
                Ok((address, None)) => {
                    diagnostic!("{address} has the wrong checksum for {package}")
                }
                Err(FetchError::Mirror(error)) => Diagnostic::of(&error),
                Err(error) => return Err(error),
            }));
        }
        Ok(None)
    }

    /// The source cache's copy, unless a crash or a disk has damaged it.
    fn kept(&self, pin: &Pin) -> io::Result<Option<PathBuf>> {
        match self.locked_path(pin) {
            Some(path) if disk::optional(pin.matches(&path))? == Some(true) => Ok(Some(path)),
            _ => Ok(None),
        }
    }

    fn locked_path(&self, pin: &Pin) -> Option<PathBuf> {
        let sum = pin.checksum()?;
        Some(match pin {
            Pin::File(_) => self.archive_path(sum),
            _ => self.directory.join("go").join(sum.hex()),
        })
    }
}

impl Lock {
    /// A package that is a commit, as a download of the lock's owner.
    fn source_of(&self, package: &Package) -> Option<Source> {
        let Pin::Commit { url, commit } = &package.pin else {
            return None;
        };
        Some(Source {
            package: self.owner.clone(),
            name: package.name.clone(),
            version: self.owner_version.clone(),
            fetch: Fetch::Git(Git {
                url: url.clone(),
                commit: Some(commit.clone()),
                submodules: Submodules::All,
                ..Git::default()
            }),
            manual: None,
        })
    }
}

fn mirror_key(pin: &Pin) -> Option<String> {
    let hex = pin.checksum()?.hex();
    let folder = match pin {
        Pin::File(_) => "archive",
        _ => "go",
    };
    Some(format!("_source-cache/{folder}/{}/{hex}", &hex[..2]))
}
