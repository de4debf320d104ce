//! Sources that are files with a checksum.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hstore_diagnostic::diagnostic;
use hstore_loader::{Archive, Checksum, Fetch};
use hstore_store::disk::{self, PendingFile, Restriction};
use hstore_store::transport::{self, Download, TransportError};
use url::Url;

use crate::attempts::{Attempts, is_from_a_server};
use crate::checksum::Hasher;
use crate::{
    DOWNLOAD_LIMIT, Event, FetchError, Fetched, Mirror, Report, Source, Sources, apt, names,
};

impl Sources {
    pub(crate) fn has_archive(
        &self,
        source: &Source,
        archive: &Archive,
        report: Report<'_>,
    ) -> bool {
        if self.local_files(source, archive).any(|path| path.is_file()) {
            return true;
        }
        let Some(checksum) = archive.checksum.as_ref() else {
            return false;
        };
        let in_mirror = |mirror: &Mirror| {
            mirror_keys(mirror, source, archive, checksum)
                .iter()
                .any(|key| mirror.has(key, report))
        };
        self.archive_path(checksum).is_file()
            || self.mirrors.iter().any(in_mirror)
            || self
                .apt_index(report)
                .is_some_and(|(_, index)| index.contains(checksum.hex()))
    }

    /// Only a file on this machine may go without a checksum.
    pub(crate) fn pin_archive(
        &self,
        source: &Source,
        archive: &Archive,
    ) -> Result<Fetch, FetchError> {
        let file = self
            .local_files(source, archive)
            .find(|path| path.is_file());
        let file = file.ok_or_else(|| FetchError::NoChecksum {
            what: source.title(),
        })?;
        let checksum = Some(self.import_file(&file, self.restriction(source))?);
        Ok(Fetch::Archive(Archive {
            checksum,
            ..archive.clone()
        }))
    }

    /// Copies a file into the cache, where any recipe that states its SHA-256 or MD5 sum finds
    /// it. Returns the former. The copy is no more open than the file.
    pub fn import(&self, file: &Path) -> Result<Checksum, FetchError> {
        let restriction = Restriction::of(file).ok().flatten();
        self.import_file(file, restriction.map(Restriction::or_owner))
    }

    fn import_file(
        &self,
        file: &Path,
        restriction: Option<Restriction>,
    ) -> Result<Checksum, FetchError> {
        let missing = || io::Error::other(format!("`{}` is not a file", file.display()));
        self.import_download(Download::from_file(file)?.ok_or_else(missing)?, restriction)
    }

    pub(crate) fn import_download(
        &self,
        download: Download,
        restriction: Option<Restriction>,
    ) -> Result<Checksum, FetchError> {
        let mut file =
            PendingFile::restricted(&self.directory.join("archives/imported"), restriction)?;
        let mut hashers = [Hasher::sha256(), Hasher::md5()];
        download.for_each_chunk(DOWNLOAD_LIMIT, |chunk| {
            hashers.iter_mut().for_each(|hasher| hasher.update(chunk));
            file.write_all(chunk).map_err(FetchError::Io)
        })?;
        let [sha256, md5] = hashers.map(Hasher::finish);
        // Importing a file again must not open the copy that is there.
        let earlier = Restriction::of(&self.archive_path(&sha256)).ok().flatten();
        if let (None, Some(earlier)) = (restriction, earlier) {
            earlier.or_owner().apply(file.path())?;
        }
        disk::flush(file.path())?;
        disk::rename(file.path(), self.archive_path(&sha256))?;
        disk::symlink(sha256.hex(), self.archive_path(&md5))?;
        Ok(sha256)
    }

    pub(crate) fn fetch_archive(
        &self,
        source: &Source,
        archive: &Archive,
        checksum: &Checksum,
        report: Report<'_>,
    ) -> Result<Fetched, FetchError> {
        let hasher = Hasher::for_checksum(checksum).ok_or_else(|| FetchError::NoChecksum {
            what: source.title(),
        })?;
        let path = self.archive_path(checksum);
        if !is_intact(&path, checksum, hasher)? {
            let mut attempts = Attempts::new(
                source,
                &path,
                self.restriction(source),
                Some(checksum),
                report,
            );
            if !self.search(source, archive, checksum, &mut attempts, report)? {
                return Err(self.failure(source, archive, attempts));
            }
        }
        let name = names::file_name(archive).to_owned();
        Ok(Fetched::File {
            path,
            name,
            expand: archive.expand,
        })
    }

    fn search(
        &self,
        source: &Source,
        archive: &Archive,
        checksum: &Checksum,
        attempts: &mut Attempts<'_>,
        report: Report<'_>,
    ) -> io::Result<bool> {
        for mirror in &self.mirrors {
            for key in mirror_keys(mirror, source, archive, checksum) {
                if attempts.take(mirror.get(&key))? {
                    return Ok(true);
                }
            }
        }
        // A mirror's wrong file is its own fault. One at the recipe's URL is the recipe's.
        attempts.mismatch = None;
        for path in self.local_files(source, archive) {
            if attempts.take(Download::from_file(&path))? {
                return Ok(true);
            }
        }
        Ok(self.search_apt(checksum, attempts, report)?
            || source.manual.is_none()
                && (self.search_urls(source, archive, attempts)?
                    || self.search_public_mirror(source, archive, checksum, attempts)?))
    }

    fn search_public_mirror(
        &self,
        source: &Source,
        archive: &Archive,
        checksum: &Checksum,
        attempts: &mut Attempts<'_>,
    ) -> io::Result<bool> {
        let Some((setting, mirror)) = &self.public_mirror else {
            return Ok(false);
        };
        if self.is_mirrors_only_for(&source.package) || !setting.may_have(archive) {
            return Ok(false);
        }
        let earlier = attempts.mismatch.take();
        for key in names::by_checksum(archive, checksum) {
            let is_asked = !mirror.is_down() && !mirror.is_local();
            let answer = mirror.get(&key);
            attempts.was_answered |= is_asked && is_from_a_server(&answer);
            if attempts.take(answer)? {
                return Ok(true);
            }
        }
        attempts.mismatch = earlier;
        Ok(false)
    }

    fn search_apt(
        &self,
        checksum: &Checksum,
        attempts: &mut Attempts<'_>,
        report: Report<'_>,
    ) -> io::Result<bool> {
        let Some((apt, index)) = self.apt_index(report) else {
            return Ok(false);
        };
        let earlier = attempts.mismatch.take();
        for address in index.addresses(checksum.hex()) {
            let shown = format!("apt:{}", address.rsplit('/').next().unwrap_or_default());
            match apt.download(&address) {
                Ok((_scratch, file)) => {
                    let mut download = Download::from_file(&file);
                    download
                        .iter_mut()
                        .flatten()
                        .for_each(|download| download.address = shown.clone());
                    if attempts.take(download)? {
                        return Ok(true);
                    }
                }
                Err(error) => attempts.note(format!("{shown} is listed, but: {error}")),
            }
        }
        attempts.mismatch = earlier;
        Ok(false)
    }

    fn search_urls(
        &self,
        source: &Source,
        archive: &Archive,
        attempts: &mut Attempts<'_>,
    ) -> io::Result<bool> {
        for url in &archive.urls {
            if let Some(path) = names::local_path(url) {
                if !path.is_file() {
                    attempts.note(format!("there is no file {}", path.display()));
                }
            } else if !self.is_mirrors_only_for(&source.package) {
                let answer = self.download(url).map(Some);
                attempts.was_answered |= is_from_a_server(&answer);
                if attempts.take(answer)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub(crate) fn download(&self, text: &str) -> transport::Result<Download> {
        // The hosts that recipes name with FTP serve the same paths over HTTP, and the checksum
        // makes up for what neither protects.
        let url = Url::parse(
            &text
                .strip_prefix("ftp://")
                .map_or_else(|| text.into(), |rest| format!("http://{rest}")),
        );
        let url = url
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            TransportError::Settings(diagnostic!("`{text}` is not a URL that hstore can fetch"))
        })?;
        self.network
            .get(&url)?
            .ok_or_else(|| TransportError::Failed {
                address: transport::redact(&url),
                status: "404 Not Found".into(),
            })
    }

    fn failure(
        &self,
        source: &Source,
        archive: &Archive,
        mut attempts: Attempts<'_>,
    ) -> FetchError {
        let what = source.title();
        match (&source.manual, attempts.mismatch.take()) {
            (Some(instructions), _) => FetchError::Manual {
                what,
                file: names::file_name(archive).to_owned(),
                instructions: instructions.to_owned(),
                failures: attempts.into_failures(),
            },
            (None, Some(mismatch)) => FetchError::Checksum { what, mismatch },
            (None, None) => attempts.give_up(self.is_mirrors_only_for(&source.package)),
        }
    }

    /// The places on this machine that the recipe itself points to.
    fn local_files(&self, source: &Source, archive: &Archive) -> impl Iterator<Item = PathBuf> {
        let by_hand = source
            .manual
            .as_ref()
            .map(|_| self.working_directory.join(names::file_name(archive)));
        archive
            .urls
            .iter()
            .filter_map(|url| names::local_path(url))
            .chain(by_hand)
    }

    pub(crate) fn archive_path(&self, checksum: &Checksum) -> PathBuf {
        self.directory.join("archives").join(checksum.hex())
    }

    fn apt_index(&self, report: Report<'_>) -> Option<(&apt::Apt, &apt::Index)> {
        let apt = self.apt.as_ref()?;
        let failed = |error| {
            report(Event::Warning(diagnostic!(
                "cannot read apt's lists of sources: {error}"
            )))
        };
        Some((apt, apt.index(|| report(Event::Indexing), failed)?))
    }
}

/// Each further key would cost a server a request for every version that the solver sees.
fn mirror_keys(
    mirror: &Mirror,
    source: &Source,
    archive: &Archive,
    checksum: &Checksum,
) -> Vec<String> {
    let mut keys = names::by_checksum(archive, checksum);
    keys.extend(names::by_version(source, archive));
    if mirror.is_local() {
        for key in names::by_file_name(source, archive) {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
    }
    keys
}

/// Checks the cache's copy, and removes it if a crash or a disk has damaged it.
fn is_intact(path: &Path, checksum: &Checksum, mut hasher: Hasher) -> Result<bool, FetchError> {
    let Some(file) = Download::from_file(path)? else {
        return Ok(false);
    };
    file.for_each_chunk(u64::MAX, |chunk| -> Result<(), FetchError> {
        hasher.update(chunk);
        Ok(())
    })?;
    let is_intact = hasher.finish() == *checksum;
    if !is_intact {
        disk::remove_file(path)?;
    }
    Ok(is_intact)
}
