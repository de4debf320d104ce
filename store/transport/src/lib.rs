//! Reading and writing named files in a directory, on a web server or in an S3 bucket.
//! [`oci`] reads and writes the manifests and blobs of a registry.
//!
//! Binary caches and source mirrors are both sets of static files. [`Transport`] is all that
//! either knows about where those files are.

mod directory;
mod error;
mod fuzz;
mod http;
mod location;
mod netrc;
mod network;
pub mod oci;
mod resume;
mod s3;
mod trust;
mod wait;

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

pub use error::TransportError;
pub use fuzz::fuzz_text;
pub use location::{Location, LocationError, redact};
pub use network::{Network, NetworkOptions};
pub use wait::{OnWait, Wait};

/// A file at the top of every cache and mirror that hstore has written. That it can be read
/// shows that a server which refuses another key is only hiding a miss.
pub const MARKER: &str = "hstore.json";

/// How many requests may be on their way to one server at once.
pub const MAX_REQUESTS: usize = 64;

/// How often an update starts again after losing to another writer.
const UPDATE_ATTEMPTS: u32 = 50;

/// A result whose failure names the file's address.
pub type Result<T> = std::result::Result<T, TransportError>;

/// How to reach one location, beyond its address.
#[derive(Clone, Default)]
pub struct Access {
    /// Sent to a web server as a bearer token.
    pub token: Option<String>,
    /// The address of an S3 service other than Amazon's.
    pub endpoint: Option<String>,
    /// The S3 region.
    pub region: Option<String>,
    /// The section of the AWS files that holds the credentials.
    pub profile: Option<String>,
    /// The environment in which `HOME` and the `AWS_` variables are looked up.
    pub environment: BTreeMap<String, String>,
}

/// A place that holds files under keys, which are relative paths.
pub trait Transport: Send + Sync {
    /// Where a key is, for messages. It never holds a credential.
    fn address(&self, key: &str) -> String;

    /// Starts to read a file. `None` means that it is not there; a refusal is an error.
    fn get(&self, key: &str) -> Result<Option<Download>>;

    /// The size of a file (zero if the server does not say), or `None` if it is not there.
    fn size(&self, key: &str) -> Result<Option<u64>>;

    /// The file's path, if this machine can open it directly.
    fn local_path(&self, _key: &str) -> Option<PathBuf> {
        None
    }

    /// The writing half, which a web server lacks.
    fn writable(&self) -> Option<&dyn Writable> {
        None
    }

    /// The whole of a small file.
    fn read(&self, key: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        self.get(key)?
            .map(|file| file.into_bytes(limit))
            .transpose()
    }
}

/// A place whose files can be replaced and listed. Readers see a file whole or not at all.
pub trait Writable: Transport {
    /// Stores a small file, replacing any other.
    fn put(&self, key: &str, bytes: &[u8]) -> Result<()>;

    /// Starts a file of any size.
    fn upload(&self, key: &str) -> Result<Box<dyn Upload + '_>>;

    /// Removes a file, if it is there.
    fn remove(&self, key: &str) -> Result<()>;

    /// Replaces a small file by what `change` makes of it, without losing a concurrent update.
    /// `change` may run more than once.
    fn update(&self, key: &str, limit: u64, change: &Change<'_>) -> Result<()>;

    /// Every file below a directory, sorted by key.
    fn survey(&self, directory: &str) -> Result<Vec<Listed>>;

    /// Every key below a directory, sorted.
    fn list(&self, directory: &str) -> Result<Vec<String>> {
        Ok(self
            .survey(directory)?
            .into_iter()
            .map(|file| file.key)
            .collect())
    }
}

/// A file in a listing.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    /// Its key.
    pub key: String,
    /// Its length in bytes.
    pub size: u64,
    /// When it was written, in seconds since 1970, if that is known.
    pub modified: Option<i64>,
}

/// Turns the present contents of a file, if it has any, into its next.
pub type Change<'a> = dyn Fn(Option<&[u8]>) -> Vec<u8> + 'a;

/// A file on its way to a [`Writable`]. Dropping it leaves nothing behind.
pub trait Upload: Write + Send {
    /// Makes the file visible.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// A file that is being read. One from a server resumes by itself when the connection breaks.
pub struct Download {
    /// Where the bytes come from, after redirects.
    pub address: String,
    /// The size, if it is known beforehand.
    pub size: Option<u64>,
    reader: Box<dyn Read + Send>,
}

impl Download {
    /// Starts to read a file on this machine. `None` means that it is not there.
    pub fn from_file(path: &Path) -> Result<Option<Self>> {
        directory::open(path)
    }

    /// Calls `on_failure` if reading fails, as when the server stalls halfway.
    pub fn inspect_failure(self, on_failure: impl Fn(&TransportError) + Send + 'static) -> Self {
        Self {
            reader: Box::new(Inspected(self.reader, on_failure)),
            ..self
        }
    }

    /// Hands the file to `consume` piece by piece, and returns its size.
    pub fn for_each_chunk<E: From<TransportError>>(
        mut self,
        limit: u64,
        mut consume: impl FnMut(&[u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<u64, E> {
        const MAX_CHUNK_SIZE: u64 = 256 << 10;
        let expected = self.size.unwrap_or(MAX_CHUNK_SIZE);
        let mut buffer = vec![0; expected.clamp(512, MAX_CHUNK_SIZE) as usize];
        let mut total = 0;
        while total.max(self.size.unwrap_or(0)) <= limit {
            match self.reader.read(&mut buffer) {
                Ok(0) => return Ok(total),
                Ok(count) => {
                    total += count as u64;
                    consume(&buffer[..count])?;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(TransportError::from_io(error).into()),
            }
        }
        let address = self.address;
        Err(TransportError::TooLarge { address, limit }.into())
    }

    /// The whole of a small file.
    pub fn into_bytes(self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.for_each_chunk(limit, |chunk| -> Result<()> {
            bytes.extend_from_slice(chunk);
            Ok(())
        })?;
        Ok(bytes)
    }
}

struct Inspected<F>(Box<dyn Read + Send>, F);

impl<F: Fn(&TransportError)> Read for Inspected<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect_err(|error| {
            if let Some(error) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
                self.1(error);
            }
        })
    }
}

/// Opens a location. Nothing is contacted until a file is asked for.
pub fn open(location: &Location, access: &Access, network: &Network) -> Result<Box<dyn Transport>> {
    Ok(match location {
        Location::Directory(root) => Box::new(directory::Directory::new(root)),
        Location::Web(base) => Box::new(http::WebServer::new(base, access, network)),
        Location::S3 { bucket, prefix } => Box::new(s3::S3::new(bucket, prefix, access, network)?),
    })
}
