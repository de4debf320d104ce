//! The checksums that recipes give.

use data_encoding::HEXLOWER;
use hstore_loader::{Algorithm, Checksum};
use sha2::Digest;

/// Computes the kind of sum that a recipe stated.
pub(crate) enum Hasher {
    Md5(md5::Md5),
    Sha224(sha2::Sha224),
    Sha256(sha2::Sha256),
    Sha384(sha2::Sha384),
    Sha512(sha2::Sha512),
}

impl Hasher {
    /// `None` for SHA-1, which is broken and which no known recipe uses.
    pub(crate) fn for_checksum(checksum: &Checksum) -> Option<Self> {
        Some(match checksum.algorithm() {
            Algorithm::Md5 => Self::md5(),
            Algorithm::Sha1 => return None,
            Algorithm::Sha224 => Self::Sha224(Digest::new()),
            Algorithm::Sha256 => Self::sha256(),
            Algorithm::Sha384 => Self::Sha384(Digest::new()),
            Algorithm::Sha512 => Self::Sha512(Digest::new()),
        })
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
            Self::Sha224(state) => state.update(bytes),
            Self::Sha256(state) => state.update(bytes),
            Self::Sha384(state) => state.update(bytes),
            Self::Sha512(state) => state.update(bytes),
        }
    }

    pub(crate) fn finish(self) -> Checksum {
        let hex = match self {
            Self::Md5(state) => HEXLOWER.encode(&state.finalize()),
            Self::Sha224(state) => HEXLOWER.encode(&state.finalize()),
            Self::Sha256(state) => HEXLOWER.encode(&state.finalize()),
            Self::Sha384(state) => HEXLOWER.encode(&state.finalize()),
            Self::Sha512(state) => HEXLOWER.encode(&state.finalize()),
        };
        hex.parse().expect("a digest is a checksum")
    }
}
