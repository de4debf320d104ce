//! Which upstream archives apt can deliver, by checksum.
//!
//! apt's own lists are 50 MB of text. This digest of them is opened by every solve that is
//! limited to mirrors, so only its sorted table is read, and an address only for a download.
//!
//! The file holds [`MAGIC`], the number of rows, the rows, then one address on each line. A row is
//! the start of a checksum and the offset of its address. Numbers are 32 bits, little-endian.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use data_encoding::HEXLOWER_PERMISSIVE;
use fs_err::os::unix::fs::FileExt;

const MAGIC: &[u8; 12] = b"hstore-apt-1";
const HEADER: usize = MAGIC.len() + 4;
/// Enough of an MD5 or SHA-256 sum to tell files apart. A download is checked against all of it.
const KEY: usize = 12;
const ROW: usize = KEY + 4;
const ADDRESS_LIMIT: usize = 4096;

pub(crate) struct Index {
    file: fs_err::File,
    table: Vec<u8>,
}

impl Index {
    /// `None` if the file is missing, damaged or of another version: it can be made again.
    pub(super) fn open(path: &Path) -> Option<Self> {
        let mut file = fs_err::File::open(path).ok()?;
        let mut header = [0; HEADER];
        file.read_exact(&mut header).ok()?;
        let rows = u32::from_le_bytes(header.strip_prefix(MAGIC)?.try_into().ok()?);
        let size = u64::from(rows) * ROW as u64;
        if size > file.metadata().ok()?.len() {
            return None;
        }
        let mut table = vec![0; size as usize];
        file.read_exact(&mut table).ok()?;
        Some(Self { file, table })
    }

    pub(crate) fn contains(&self, checksum: &str) -> bool {
        self.rows(checksum).next().is_some()
    }

    /// Every address that is listed for a checksum. Suites share files, but not all deliver.
    pub(crate) fn addresses(&self, checksum: &str) -> Vec<String> {
        self.rows(checksum)
            .filter_map(|row| self.address(row))
            .collect()
    }

    fn rows(&self, checksum: &str) -> impl Iterator<Item = &[u8; ROW]> {
        let (rows, _) = self.table.as_chunks::<ROW>();
        key(checksum).into_iter().flat_map(move |key| {
            let first = rows.partition_point(|row| row[..KEY] < key[..]);
            rows[first..]
                .iter()
                .take_while(move |row| row[..KEY] == key)
        })
    }

    fn address(&self, row: &[u8; ROW]) -> Option<String> {
        let offset = u32::from_le_bytes(*row.last_chunk()?);
        let mut line = [0; ADDRESS_LIMIT];
        let start = (HEADER + self.table.len()) as u64 + u64::from(offset);
        let count = self.file.read_at(&mut line, start).ok()?;
        let end = line[..count].iter().position(|byte| *byte == b'\n')?;
        String::from_utf8(line[..end].to_vec()).ok()
    }
}

fn key(checksum: &str) -> Option<[u8; KEY]> {
    let mut key = [0; KEY];
    HEXLOWER_PERMISSIVE
        .decode_mut(checksum.as_bytes().get(..2 * KEY)?, &mut key)
        .ok()?;
    Some(key)
}

/// Makes an [`Index`] from apt's `Sources` lists.
#[derive(Default)]
pub(super) struct IndexWriter {
    rows: Vec<([u8; KEY], u32)>,
    addresses: String,
}

impl IndexWriter {
    /// Adds the list of the archive at `base`.
    pub(super) fn add(&mut self, base: &str, list: impl Read) -> io::Result<()> {
        let mut list = BufReader::with_capacity(128 << 10, list);
        let mut stanza = Stanza::default();
        let mut line = Vec::new();
        while list.read_until(b'\n', &mut line)? > 0 {
            if line == b"\n" {
                self.add_stanza(base, std::mem::take(&mut stanza));
            } else {
                stanza.read(&line);
            }
            line.clear();
        }
        self.add_stanza(base, stanza);
        Ok(())
    }

    fn add_stanza(&mut self, base: &str, mut stanza: Stanza) {
        stanza.files.sort();
        let base = base.trim_end_matches('/');
        for sums in stanza.files.chunk_by(|a, b| a.0 == b.0) {
            let offset = self.addresses.len() as u32;
            self.rows.extend(sums.iter().map(|(_, key)| (*key, offset)));
            self.addresses += &format!("{base}/{}/{}\n", stanza.directory, sums[0].0);
        }
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        self.rows.sort_unstable();
        let mut bytes = MAGIC.to_vec();
        bytes.extend((self.rows.len() as u32).to_le_bytes());
        for (key, offset) in &self.rows {
            bytes.extend_from_slice(key);
            bytes.extend_from_slice(&offset.to_le_bytes());
        }
        bytes.extend_from_slice(self.addresses.as_bytes());
        bytes
    }
}

/// What matters of one source package.
#[derive(Default)]
struct Stanza {
    directory: String,
    files: Vec<(String, [u8; KEY])>,
    in_checksums: bool,
}

impl Stanza {
    fn read(&mut self, line: &[u8]) {
        if !line.starts_with(b" ") {
            self.in_checksums =
                line.starts_with(b"Checksums-Sha256:") || line.starts_with(b"Files:");
            if let Some(directory) = line.strip_prefix(b"Directory:") {
                self.directory = String::from_utf8_lossy(directory.trim_ascii()).into_owned();
            }
        } else if self.in_checksums {
            self.files.extend(upstream_file(line));
        }
    }
}

/// Reads `CHECKSUM SIZE NAME`, unless the file is part of the distribution's packaging.
fn upstream_file(line: &[u8]) -> Option<(String, [u8; KEY])> {
    let (checksum, rest) = str::from_utf8(line.trim_ascii()).ok()?.split_once(' ')?;
    let (_, name) = rest.rsplit_once(' ')?;
    let is_packaging = [
        ".dsc",
        ".asc",
        ".diff.gz",
        ".debian.tar.xz",
        ".debian.tar.gz",
    ];
    if is_packaging.iter().any(|ending| name.ends_with(ending)) {
        return None;
    }
    Some((name.to_owned(), key(checksum)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written() -> Vec<u8> {
        let (md5, sha256, other) = ("1".repeat(32), "a".repeat(64), "b".repeat(64));
        let list = format!(
            "Package: toy\nFiles:\n {md5} 9 toy_1.orig.tar.gz\nChecksums-Sha256:\n \
             {sha256} 9 toy_1.orig.tar.gz\n {other} 9 toy_1.dsc\nDirectory: pool/t\n"
        );
        let mut writer = IndexWriter::default();
        writer.add("http://one.test/", list.as_bytes()).unwrap();
        writer.add("http://two.test", list.as_bytes()).unwrap();
        writer.finish()
    }

    fn open(bytes: &[u8]) -> Option<Index> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(file.path(), bytes).unwrap();
        Index::open(file.path())
    }

    #[test]
    fn either_checksum_finds_every_address() {
        let index = open(&written()).unwrap();
        let expected =
            ["one", "two"].map(|host| format!("http://{host}.test/pool/t/toy_1.orig.tar.gz"));
        assert_eq!(index.addresses(&"A".repeat(64)), expected);
        assert_eq!(index.addresses(&"1".repeat(32)), expected);
        assert!(!index.contains(&"b".repeat(64)));
        assert!(!index.contains("not a checksum"));
    }

    #[test]
    fn a_damaged_or_newer_index_is_not_used() {
        let mut bytes = written();
        assert!(open(&bytes[..HEADER + ROW]).is_none());
        bytes[MAGIC.len() - 1] = b'2';
        assert!(open(&bytes).is_none());
    }
}
