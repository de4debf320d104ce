//! Files that are named, or vouched for, by their SHA-256 checksums.

use std::io::Write;

use data_encoding::HEXLOWER;
use hstore_diagnostic::{Context as _, Error, Result, diagnostic, ensure};
use hstore_transport::{Download, TransportError};
use sha2::{Digest, Sha256};

const PUSH_AGAIN: &str = "the cache's owner can mend it with `spack buildcache push --force`";

/// What a file must be.
#[derive(Debug, Clone)]
pub(crate) struct Blob {
    /// What it is to a build, for messages.
    pub(crate) what: &'static str,
    /// In hexadecimal.
    pub(crate) checksum: String,
    /// Its length, which layout 2 does not sign.
    pub(crate) size: Option<u64>,
    /// Its place in the cache, unless that is a registry.
    pub(crate) key: String,
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes))
}

impl Blob {
    /// A blob at the place that layout 3 gives it.
    pub(crate) fn new(
        what: &'static str,
        algorithm: &str,
        checksum: &str,
        size: Option<u64>,
    ) -> Result<Self> {
        ensure!(
            algorithm == "sha256"
                && checksum.len() == 64
                && HEXLOWER.decode(checksum.as_bytes()).is_ok(),
            "its {what} has no SHA-256 checksum"
        );
        Ok(Self {
            what,
            checksum: checksum.to_owned(),
            size,
            key: format!("blobs/sha256/{}/{checksum}", &checksum[..2]),
        })
    }

    /// Copies a download of at most `limit` bytes, and fails unless it was this very file.
    pub(crate) fn copy(
        &self,
        download: Option<Download>,
        limit: u64,
        destination: &mut dyn Write,
        progress: &dyn Fn(u64),
    ) -> Result<()> {
        let what = self.what;
        let download = download
            .with_context(|| diagnostic!("its {what} is missing", hint = "{PUSH_AGAIN}"))?;
        ensure!(
            self.size.is_none_or(|size| size <= limit),
            "its {what} is over the limit of {} MiB",
            limit >> 20
        );
        let altered = || {
            diagnostic!(
                "its {what} was altered: it does not have the checksum that is recorded for it",
                hint = "{PUSH_AGAIN}"
            )
        };
        let (mut hasher, mut done) = (Sha256::new(), 0);
        let copied = download.for_each_chunk(self.size.unwrap_or(limit), |chunk| -> Result<()> {
            hasher.update(chunk);
            done += chunk.len() as u64;
            progress(done);
            Ok(destination.write_all(chunk)?)
        });
        let is_longer = |error: &Error| {
            self.size.is_some()
                && matches!(error.downcast_ref(), Some(TransportError::TooLarge { .. }))
        };
        let found = copied.map_err(|error| {
            if is_longer(&error) {
                altered().into()
            } else {
                error
            }
        })?;
        let expected = self.size.unwrap_or(found);
        ensure!(
            found == expected,
            "its {what} is truncated: it has {found} of {expected} bytes",
            hint = "{PUSH_AGAIN}"
        );
        ensure!(
            HEXLOWER.encode(&hasher.finalize()) == self.checksum,
            altered()
        );
        Ok(())
    }
}

/// What a file holds, which gzip may have compressed.
pub(crate) fn uncompressed<'a>(
    mut file: impl std::io::BufRead + 'a,
) -> std::io::Result<Box<dyn std::io::Read + 'a>> {
    Ok(match file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        true => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        false => Box::new(file),
    })
}
