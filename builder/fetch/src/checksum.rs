//! The checksums that recipes and lock files give.

use std::io::{self, Read};

use data_encoding::HEXLOWER;
use hstore_loader::{Algorithm, Checksum};
use sha2::Digest;

/// Computes the kind of sum that a recipe or a lock file stated.
pub(crate) enum Hasher {
    Md5(md5::Md5),
    Sha1(sha1::Sha1),
    Sha224(sha2::Sha224),
    Sha256(sha2::Sha256),
    Sha384(sha2::Sha384),
    Sha512(sha2::Sha512),
}

impl Hasher {
    pub(crate) fn new(algorithm: Algorithm) -> Self {
        match algorithm {
            Algorithm::Md5 => Self::md5(),
            Algorithm::Sha1 => Self::Sha1(Digest::new()),
            Algorithm::Sha224 => Self::Sha224(Digest::new()),
            Algorithm::Sha256 => Self::sha256(),
            Algorithm::Sha384 => Self::Sha384(Digest::new()),
            Algorithm::Sha512 => Self::Sha512(Digest::new()),
        }
    }

    /// For a recipe's sum. `None` for SHA-1, which is broken and which no known recipe uses.
    pub(crate) fn for_checksum(checksum: &Checksum) -> Option<Self> {
        (checksum.algorithm() != Algorithm::Sha1).then(|| Self::new(checksum.algorithm()))
    }

    pub(crate) fn sum(algorithm: Algorithm, bytes: impl AsRef<[u8]>) -> Checksum {
        let mut hasher = Self::new(algorithm);
        hasher.update(bytes.as_ref());
        hasher.finish()
    }

    pub(crate) fn read_all(mut self, reader: &mut dyn Read) -> io::Result<Checksum> {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match reader.read(&mut buffer)? {
                0 => return Ok(self.finish()),
                count => self.update(&buffer[..count]),
            }
        }
    }

    pub(crate) fn md5() -> Self {
        Self::Md5(Digest::new())
    }

    pub(crate) fn sha256() -> Self {
        Self::Sha256(Digest::new())
    }

    pub(crate) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Md5(state) => state.update(bytes),
            Self::Sha1(state) => state.update(bytes),
            Self::Sha224(state) => state.update(bytes),
            Self::Sha256(state) => state.update(bytes),
            Self::Sha384(state) => state.update(bytes),
            Self::Sha512(state) => state.update(bytes),
        }
    }

    pub(crate) fn finish(self) -> Checksum {
        let hex = match self {
            Self::Md5(state) => HEXLOWER.encode(&state.finalize()),
            Self::Sha1(state) => HEXLOWER.encode(&state.finalize()),
            Self::Sha224(state) => HEXLOWER.encode(&state.finalize()),
            Self::Sha256(state) => HEXLOWER.encode(&state.finalize()),
            Self::Sha384(state) => HEXLOWER.encode(&state.finalize()),
            Self::Sha512(state) => HEXLOWER.encode(&state.finalize()),
        };
        hex.parse().expect("a digest is a checksum")
    }
}
