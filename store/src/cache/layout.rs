//! The files of a cache.
//!
//! ```text
//! hstore.json                                 the format's version and the root's width
//! index/NAME.json                             a hint at what there is of one package
//! entries/NAME/HASH/KEY.envelope              a signed statement that names a record and an archive
//! entries/NAME/HASH/RECORD.json               a record, named by its digest
//! entries/NAME/HASH/RECORD.KEY.sig            a signature of it
//! entries/NAME/HASH/SERIAL.tar.zst            an archive
//! ```
//!
//! An envelope is written last and names the rest, whose contents never change. So pushers need no
//! lock, and a reader who knows which keys it trusts needs no listing.

use hstore_spec::EntryHash;
use serde::{Deserialize, Serialize};

use super::Fault;
use crate::format::{
    Digest, EntryId, FormatError, PublicKey, ROOT_WIDTH, file_name_part, parse_versioned,
};
use crate::transport::{MARKER, Transport, Writable};

/// The version of this layout, and of an index.
pub(super) const FORMAT: u32 = 1;

/// The largest header, envelope or signature. Each has a few hundred bytes.
pub(super) const MAX_SMALL_FILE_SIZE: u64 = 64 << 10;

pub(super) const ENTRIES: &str = "entries";
pub(super) const INDEX: &str = "index";

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    /// A mirror of sources at the same place has a header without it.
    width: Option<usize>,
}

/// Returns whether a cache has a header, and refuses one that this hstore cannot use.
pub(super) fn check_header(transport: &dyn Transport) -> Result<bool, Fault> {
    let Some(bytes) = transport.read(MARKER, MAX_SMALL_FILE_SIZE)? else {
        return Ok(false);
    };
    let unreadable = |cause| Fault::Unreadable {
        address: transport.address(MARKER),
        cause,
    };
    match parse_versioned(&bytes, FORMAT, |header: &Header| header.format)
        .map_err(unreadable)?
        .width
    {
        Some(width) if width != ROOT_WIDTH => Err(unreadable(FormatError::Damaged(format!(
            "its roots are {width} bytes wide, and not {ROOT_WIDTH}"
        )))),
        width => Ok(width.is_some()),
    }
}

pub(super) fn write_header(transport: &dyn Writable) -> Result<(), Fault> {
    Ok(transport.put(
        MARKER,
        &json(&Header {
            format: FORMAT,
            width: Some(ROOT_WIDTH),
        }),
    )?)
}

pub(super) fn json(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).expect("our types have only text for keys");
    bytes.push(b'\n');
    bytes
}

pub(super) fn index(name: &str) -> String {
    format!("{INDEX}/{}.json", file_name_part(name))
}

/// The package that the key of an index is about.
pub(super) fn name_of_index(key: &str) -> Option<&str> {
    key.strip_prefix(INDEX)?
        .strip_prefix('/')?
        .strip_suffix(".json")
}

/// The directory of one entry.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Folder {
    pub(super) name: String,
    pub(super) hash: EntryHash,
}

impl Folder {
    pub(super) fn of(id: &EntryId) -> Self {
        Self {
            name: id.name().to_owned(),
            hash: id.hash(),
        }
    }

    /// The folder that holds a key, and the id of the signing key, if that key is an envelope's.
    pub(super) fn of_envelope(key: &str) -> Option<(Self, &str)> {
        let (folder, file) = Self::of_key(key)?;
        Some((folder, file.strip_suffix(".envelope")?))
    }

    /// The folder that holds a key, and the name of the file in it.
    pub(super) fn of_key(key: &str) -> Option<(Self, &str)> {
        let [ENTRIES, name, hash, file] = key.split('/').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some((
            Self {
                name: name.to_owned(),
                hash: hash.parse().ok()?,
            },
            file,
        ))
    }

    pub(super) fn key(&self) -> String {
        format!("{ENTRIES}/{}/{}", self.name, self.hash)
    }

    pub(super) fn envelope(&self, key_id: &str) -> String {
        self.file(format!("{}.envelope", file_name_part(key_id)))
    }

    pub(super) fn record(&self, record: Digest) -> String {
        self.file(format!("{record:.16}.json"))
    }

    pub(super) fn signature(&self, record: Digest, key: &PublicKey) -> String {
        self.file(format!("{record:.16}.{}.sig", key.id()))
    }

    pub(super) fn archive(&self, serial: u32) -> String {
        self.file(format!("{serial:08x}.tar.zst"))
    }

    fn file(&self, file: String) -> String {
        format!("{}/{file}", self.key())
    }
}
