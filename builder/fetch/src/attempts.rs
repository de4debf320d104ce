//! Tries mirrors and URLs in turn for one file, and collects their failures.

use std::io::{self, Write};
use std::path::Path;

use hstore_diagnostic::Diagnostic;
use hstore_loader::Checksum;
use hstore_store::disk::{self, PendingFile, Restriction};
use hstore_store::transport::{self, Download, TransportError};

use crate::checksum::Hasher;
use crate::error::Mismatch;
use crate::{DOWNLOAD_LIMIT, Event, FetchError, Report, Source};

/// The search for one file. A place that fails is noted, and only the cache's own disk ends it.
pub(crate) struct Attempts<'a> {
    what: String,
    destination: &'a Path,
    restriction: Option<Restriction>,
    checksum: Option<&'a Checksum>,
    report: Report<'a>,
    failures: Vec<Diagnostic>,
    /// What was wrong with the latest place's file, if it had one.
    pub(crate) mismatch: Option<Mismatch>,
    /// Whether any server on the internet has answered.
    pub(crate) was_answered: bool,
}

/// Tells a failure of the place from a failure of our own disk.
#[derive(thiserror::Error, Debug)]
enum Failure {
    #[error(transparent)]
    Remote(#[from] TransportError),
    #[error(transparent)]
    Local(io::Error),
}

impl<'a> Attempts<'a> {
    pub(crate) fn new(
        source: &Source,
        destination: &'a Path,
        restriction: Option<Restriction>,
        checksum: Option<&'a Checksum>,
        report: Report<'a>,
    ) -> Self {
        Self {
            what: source.title(),
            destination,
            restriction,
            checksum,
            report,
            failures: Vec::new(),
            mismatch: None,
            was_answered: false,
        }
    }

    /// Stores a place's answer if it is the right file, and returns whether it was.
    pub(crate) fn take(&mut self, answer: transport::Result<Option<Download>>) -> io::Result<bool> {
        let stored = match answer {
            Ok(None) => return Ok(false),
            Ok(Some(download)) => self.store(download),
            Err(error) => Err(error.into()),
        };
        match stored {
            Ok(None) => {
                self.succeed();
                return Ok(true);
            }
            Ok(Some(mismatch)) => {
                self.note(mismatch.to_string());
                self.mismatch = Some(mismatch);
            }
            Err(Failure::Remote(error)) => self.note(Diagnostic::of(&error)),
            Err(Failure::Local(error)) => return Err(error),
        }
        Ok(false)
    }

    pub(crate) fn note(&mut self, failure: impl Into<Diagnostic>) {
        let failure = failure.into();
        if !self.failures.contains(&failure) {
            self.failures.push(failure);
        }
    }

    /// Reports the failures on the way, which no error will now mention.
    pub(crate) fn succeed(&mut self) {
        self.failures
            .drain(..)
            .for_each(|failure| (self.report)(Event::Warning(failure)));
    }

    pub(crate) fn into_failures(self) -> Vec<Diagnostic> {
        self.failures
    }

    pub(crate) fn give_up(self, mirrors_only: bool) -> FetchError {
        let Self { what, failures, .. } = self;
        if mirrors_only {
            FetchError::Undelivered { what, failures }
        } else if self.was_answered {
            FetchError::Unavailable { what, failures }
        } else {
            FetchError::Unreachable { what, failures }
        }
    }

    fn store(&self, download: Download) -> Result<Option<Mismatch>, Failure> {
        let address = download.address.clone();
        (self.report)(Event::Started {
            source: self.what.clone(),
            address: address.clone(),
            size: download.size,
        });
        // A download that was killed may have left gigabytes.
        self.destination
            .parent()
            .map(disk::remove_abandoned)
            .transpose()
            .map_err(Failure::Local)?;
        let mut file =
            PendingFile::restricted(self.destination, self.restriction).map_err(Failure::Local)?;
        let mut hasher = self.checksum.and_then(Hasher::for_checksum);
        let mut received = 0;
        download.for_each_chunk(DOWNLOAD_LIMIT, |chunk| {
            hasher.iter_mut().for_each(|hasher| hasher.update(chunk));
            received += chunk.len() as u64;
            (self.report)(Event::Progress {
                source: self.what.clone(),
                received,
            });
            file.write_all(chunk).map_err(Failure::Local)
        })?;
        match self.checksum.zip(hasher.map(Hasher::finish)) {
            Some((expected, found)) if found != *expected => Ok(Some(Mismatch {
                address,
                expected: expected.to_owned(),
                found,
            })),
            _ => file.commit().map(|()| None).map_err(Failure::Local),
        }
    }
}

/// Whether a server answered, if only to refuse. The internet is then not what is missing.
pub(crate) fn is_from_a_server(answer: &transport::Result<Option<Download>>) -> bool {
    answer
        .as_ref()
        .err()
        .is_none_or(|error| !error.affects_whole_location())
}
