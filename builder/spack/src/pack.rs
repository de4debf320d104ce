//! A digest of one of Spack's indexes, from which a solve reads only the packages that it reaches.
//!
//! ```text
//! length of the header | header: the stamp, and where each package's block is | blocks
//! block = rows, sorted by hash;  row = hash | flags | length | body
//! ```

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::FileExt;
use hstore_project::spack::SpackNode;
use hstore_spec::{DepTypes, EntryHash, Name, target};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Leads each stamp. Changing it, as any change to a [`Row`] must, voids the older packs.
const FORMAT: &str = "hstore spack index 1";

const MAX_HEADER_SIZE: usize = 64 << 20;
const HASH_BYTES: usize = 20;

/// The row is worth offering: a build that is there, or an external that such a build needs.
const OFFERED: u8 = 1;

/// One node of an index.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Row {
    pub(crate) spec: SpackNode,
    /// Whether it is installed or in the cache, and not only known as some build's dependency.
    pub(crate) is_present: bool,
    /// Where it is installed, in a tree.
    pub(crate) prefix: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    stamp: String,
    /// The place and checksum of each block, sorted by name.
    blocks: Vec<(Name, Range<u64>, u64)>,
}

pub(crate) struct Pack {
    header: Header,
    contents: Contents,
}

enum Contents {
    /// With where the first block starts.
    File(fs_err::File, u64),
    Memory(Vec<u8>),
}

/// The rows of one package. Each is decoded when it is asked for.
#[derive(Default)]
pub(crate) struct Block {
    bytes: Vec<u8>,
    rows: Vec<(EntryHash, u8, Range<usize>)>,
}

#[derive(Default)]
pub(crate) struct PackWriter {
    rows: BTreeMap<Name, BTreeMap<EntryHash, EncodedRow>>,
    /// What builds link or run.
    needed: HashSet<EntryHash>,
    family: Name,
}

/// Whether a row is offered in its own right, which an external's is not, and its body.
type EncodedRow = (Option<bool>, Vec<u8>);

fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard())
        .expect("paths that were read from JSON are text")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let config = bincode::config::standard().with_limit::<MAX_HEADER_SIZE>();
    let (value, _) = bincode::serde::decode_from_slice(bytes, config).ok()?;
    Some(value)
}

fn checksum(bytes: &[u8]) -> u64 {
    let digest = blake3::hash(bytes);
    u64::from_le_bytes(std::array::from_fn(|index| digest.as_bytes()[index]))
}

fn stamped(stamp: &str) -> String {
    format!("{FORMAT} {} {stamp}", std::env::consts::ARCH)
}

impl PackWriter {
    pub(crate) fn new() -> Self {
        Self {
            family: target::family(&target::host()).into(),
            ..Self::default()
        }
    }

    /// Adds a row, unless it is for another kind of machine altogether.
    pub(crate) fn add(&mut self, row: &Row) {
        let SpackNode {
            hash, node, deps, ..
        } = &row.spec;
        let is_linux = ["linux", "cray"].contains(&node.platform.as_str());
        let family = target::family(&node.target);
        if !is_linux || family != self.family && target::is_known(&node.target) {
            return;
        }
        let runtime = deps
            .iter()
            .filter(|it| it.types.intersects(DepTypes::RUNTIME));
        self.needed.extend(runtime.map(|link| link.hash));
        let is_offered = node.external.is_none().then_some(row.is_present);
        let rows = self.rows.entry(node.name.clone()).or_default();
        rows.insert(*hash, (is_offered, encode(row)));
    }

    /// `stamp` stands for the state of the index that the rows came from.
    pub(crate) fn finish(self, stamp: &str) -> Pack {
        let (mut blocks, mut bytes) = (Vec::new(), Vec::new());
        for (name, rows) in self.rows {
            let start = bytes.len();
            for (hash, (is_offered, body)) in rows {
                let is_offered = is_offered.unwrap_or_else(|| self.needed.contains(&hash));
                bytes.extend(hash.as_bytes());
                bytes.push(if is_offered { OFFERED } else { 0 });
                bytes.extend((body.len() as u32).to_le_bytes());
                bytes.extend(body);
            }
            let place = start as u64..bytes.len() as u64;
            blocks.push((name, place, checksum(&bytes[start..])));
        }
        let stamp = stamped(stamp);
        Pack {
            header: Header { stamp, blocks },
            contents: Contents::Memory(bytes),
        }
    }
}

impl Pack {
    /// The pack in a file, if there is a sound one with this stamp, or with any if none is given.
    pub(crate) fn open(path: &Path, stamp: Option<&str>) -> Option<Self> {
        let file = fs_err::File::open(path).ok()?;
        let mut length = [0; 4];
        file.read_exact_at(&mut length, 0).ok()?;
        let length = u32::from_le_bytes(length) as usize;
        let mut bytes = vec![0; Some(length).filter(|it| *it <= MAX_HEADER_SIZE)?];
        file.read_exact_at(&mut bytes, 4).ok()?;
        let header: Header = decode(&bytes)?;
        let start = 4 + length as u64;
        let size = header.blocks.last().map_or(0, |(_, place, _)| place.end);
        let is_wanted = match stamp {
            Some(stamp) => header.stamp == stamped(stamp),
            None => header.stamp.starts_with(&stamped("")),
        };
        (is_wanted && file.metadata().ok()?.len().checked_sub(start) == Some(size)).then_some(
            Self {
                header,
                contents: Contents::File(file, start),
            },
        )
    }

    /// Keeps a new pack for later commands.
    pub(crate) fn save(&self, path: &Path) -> io::Result<()> {
        use io::Write;
        let Contents::Memory(blocks) = &self.contents else {
            return Ok(());
        };
        hstore_fs::create_dir_all(path.parent().unwrap_or(path))?;
        let (header, mut file) = (encode(&self.header), hstore_fs::PendingFile::create(path)?);
        for part in [&(header.len() as u32).to_le_bytes()[..], &header, blocks] {
            file.write_all(part)?;
        }
        file.commit_unflushed()
    }

    /// The packages that it has rows of, sorted.
    pub(crate) fn names(&self) -> impl Iterator<Item = &Name> {
        self.header.blocks.iter().map(|(name, ..)| name)
    }

    /// The rows of one package, or `None` if the pack is damaged.
    pub(crate) fn block(&self, name: &str) -> Option<Block> {
        let blocks = &self.header.blocks;
        let Ok(position) = blocks.binary_search_by(|(other, ..)| other.as_str().cmp(name)) else {
            return Some(Block::default());
        };
        let (_, place, expected) = &blocks[position];
        let bytes = match &self.contents {
            Contents::Memory(all) => all[place.start as usize..place.end as usize].to_vec(),
            Contents::File(file, start) => {
                let end = place.end.min(blocks.last()?.1.end);
                let mut bytes = vec![0; end.checked_sub(place.start)? as usize];
                file.read_exact_at(&mut bytes, start + place.start).ok()?;
                bytes
            }
        };
        (checksum(&bytes) == *expected).then(|| Block::parse(bytes))?
    }
}

impl Block {
    fn parse(bytes: Vec<u8>) -> Option<Self> {
        let (mut rows, mut rest) = (Vec::new(), bytes.as_slice());
        while let Some((hash, after)) = rest.split_first_chunk::<HASH_BYTES>() {
            let (flags, after) = after.split_first()?;
            let (length, after) = after.split_first_chunk()?;
            let (start, length) = (
                bytes.len() - after.len(),
                u32::from_le_bytes(*length) as usize,
            );
            rest = after.get(length..)?;
            let digest = std::array::from_fn(|index| hash.get(index).copied().unwrap_or(0));
            rows.push((
                EntryHash::from_digest(&digest),
                *flags,
                start..start + length,
            ));
        }
        Some(Self { bytes, rows })
    }

    pub(crate) fn offered(&self) -> impl Iterator<Item = EntryHash> {
        let rows = self
            .rows
            .iter()
            .filter(|(_, flags, _)| flags & OFFERED != 0);
        rows.map(|(hash, ..)| *hash)
    }

    pub(crate) fn row(&self, hash: EntryHash) -> Option<Row> {
        let position = self.rows.binary_search_by_key(&hash, |row| row.0).ok()?;
        decode(&self.bytes[self.rows[position].2.clone()])
    }
}
