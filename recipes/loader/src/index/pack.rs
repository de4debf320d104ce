//! A file of values by key, of which a reader touches only what it asks for.
//!
//! ```text
//! magic  count:u32  checksum-of-rows:u64  rows  values
//! row   = hash-of-key:u64  offset:u32  length:u32      sorted by hash
//! value = checksum-of-key-and-bytes:u64  bytes
//! ```
//!
//! It is read with `pread`, not mapped: on NFS a mapped file that another host replaces is a SIGBUS.

use std::{hash::BuildHasher, path::Path};

use fs_err::os::unix::fs::FileExt;
use rustc_hash::FxBuildHasher;

const MAGIC: &[u8; 8] = b"hsindex1";
const HEADER: usize = MAGIC.len() + 4 + 8;
const ROW: usize = 16;

/// The bytes are not what was written.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Damaged;

/// An open pack.
#[derive(Debug)]
pub(crate) struct Pack {
    storage: Storage,
    size: usize,
    rows: Vec<u8>,
}

#[derive(Debug)]
enum Storage {
    File(fs_err::File),
    Memory(Vec<u8>),
}

impl Pack {
    /// The pack at `path`, unless it is missing or damaged.
    pub(crate) fn open(path: &Path) -> Option<Self> {
        let file = fs_err::File::open(path).ok()?;
        let size = file.metadata().ok()?.len().try_into().ok()?;
        Self::read(Storage::File(file), size).ok()
    }

    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Result<Self, Damaged> {
        let size = bytes.len();
        Self::read(Storage::Memory(bytes), size)
    }

    fn read(storage: Storage, size: usize) -> Result<Self, Damaged> {
        let mut pack = Self {
            storage,
            size,
            rows: Vec::new(),
        };
        let header = pack.bytes(0, HEADER)?;
        let fields = header.strip_prefix(MAGIC).ok_or(Damaged)?;
        pack.rows = pack.bytes(HEADER, number(&fields[..4]) as usize * ROW)?;
        (number(&fields[4..]) == checksum("", &pack.rows))
            .then_some(pack)
            .ok_or(Damaged)
    }

    /// The bytes of a pack that holds `values`.
    pub(crate) fn encode(mut values: Vec<(&str, &[u8])>) -> Vec<u8> {
        let field = |value: usize| {
            u32::try_from(value)
                .expect("an index is under 4 GiB")
                .to_le_bytes()
        };
        values.sort_by_cached_key(|(key, _)| hash_key(key));
        let mut bytes = vec![0; HEADER + values.len() * ROW];
        bytes.reserve(values.iter().map(|(_, value)| 8 + value.len()).sum());
        let mut rows = Vec::with_capacity(values.len() * ROW);
        for (key, value) in &values {
            rows.extend(hash_key(key).to_le_bytes());
            rows.extend(field(bytes.len()));
            rows.extend(field(value.len()));
            bytes.extend(checksum(key, value).to_le_bytes());
            bytes.extend(*value);
        }
        let head = [
            &MAGIC[..],
            &field(values.len()),
            &checksum("", &rows).to_le_bytes(),
            &rows,
        ]
        .concat();
        bytes[..head.len()].copy_from_slice(&head);
        bytes
    }

    pub(crate) fn contains(&self, key: &str) -> bool {
        self.row(key).is_some()
    }

    /// The value under `key`, unless it is missing or damaged.
    pub(crate) fn get(&self, key: &str) -> Option<Vec<u8>> {
        let row = self.row(key)?;
        let mut value = self
            .bytes(
                number(&row[8..12]) as usize,
                8 + number(&row[12..]) as usize,
            )
            .ok()?;
        let intact = number(&value[..8]) == checksum(key, &value[8..]);
        value.drain(..8);
        intact.then_some(value)
    }

    fn row(&self, key: &str) -> Option<&[u8; ROW]> {
        let rows = self.rows.as_chunks::<ROW>().0;
        rows.binary_search_by_key(&hash_key(key), |row| number(&row[..8]))
            .ok()
            .map(|at| &rows[at])
    }

    fn bytes(&self, offset: usize, length: usize) -> Result<Vec<u8>, Damaged> {
        let end = offset
            .checked_add(length)
            .filter(|&end| end <= self.size)
            .ok_or(Damaged)?;
        match &self.storage {
            Storage::Memory(bytes) => Ok(bytes[offset..end].to_vec()),
            Storage::File(file) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, offset as u64)
                    .map_err(|_| Damaged)?;
                Ok(bytes)
            }
        }
    }
}

fn number(little_endian: &[u8]) -> u64 {
    let mut bytes = [0; 8];
    bytes[..little_endian.len()].copy_from_slice(little_endian);
    u64::from_le_bytes(bytes)
}

fn hash_key(key: &str) -> u64 {
    number(&blake3::hash(key.as_bytes()).as_bytes()[..8])
}

/// Guards against accidents only, and so can be many times as fast as BLAKE3.
fn checksum(key: &str, bytes: &[u8]) -> u64 {
    FxBuildHasher.hash_one((key, bytes))
}

#[cfg(test)]
mod tests {
    use super::Pack;

    const VALUES: [(&str, &[u8]); 3] = [
        ("zlib", b"deflate"),
        ("mpich", b"passes messages"),
        ("", b""),
    ];

    #[test]
    fn values_are_found_by_key() {
        let pack = Pack::from_bytes(Pack::encode(VALUES.into())).unwrap();
        for (key, value) in VALUES {
            assert_eq!(pack.get(key).as_deref(), Some(value));
        }
        assert_eq!(pack.get("hdf5"), None);
    }

    #[test]
    fn every_flipped_bit_and_every_truncation_is_noticed() {
        let whole = Pack::encode(VALUES.into());
        let flipped = (0..whole.len() * 8).map(|bit| {
            let mut bytes = whole.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            bytes
        });
        for bytes in flipped.chain((0..whole.len()).map(|length| whole[..length].to_vec())) {
            if let Ok(pack) = Pack::from_bytes(bytes) {
                let found = VALUES
                    .map(|(key, value)| pack.get(key).inspect(|found| assert_eq!(found, value)));
                assert!(found.contains(&None));
            }
        }
    }
}
