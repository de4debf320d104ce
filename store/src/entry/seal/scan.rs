//! One pass over each file: its digest, the entries that it names, and the guard of relocation.
//!
//! Whole roots are replaced before the search. Any piece of the padding that is still found is
//! part of a root that replacement would miss.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use hstore_spec::{EntryHash, EnvOp};

use super::compressed;
use super::elf::Needs;
use crate::Result;
use crate::entry::{Item, ItemKind, Relocation, open_file};
use crate::format::{Content, PADDING};

/// Compilers split a string into words of this many bytes.
const PIECE: usize = 8;

/// What one item turned out to hold.
pub(super) struct Findings {
    pub(super) content: Content,
    pub(super) mentions: BTreeSet<EntryHash>,
    pub(super) has_leftovers: bool,
    pub(super) needs: Option<Needs>,
}

pub(super) struct Scanner<'a> {
    /// The first patterns are these hashes, and the rest are the pieces of the padding.
    hashes: Vec<EntryHash>,
    patterns: AhoCorasick,
    normalizer: &'a Relocation,
}

/// A search through a stream that comes in chunks.
struct Search<'a> {
    scanner: &'a Scanner<'a>,
    /// The end of the last chunk, where a match may have begun.
    tail: Vec<u8>,
    mentions: BTreeSet<EntryHash>,
    has_leftovers: bool,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(hashes: impl Iterator<Item = EntryHash>, normalizer: &'a Relocation) -> Self {
        let hashes: Vec<_> = hashes.collect();
        let pieces = PADDING.as_bytes().windows(PIECE).map(<[u8]>::to_vec);
        let patterns = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::DFA))
            .build(
                hashes
                    .iter()
                    .map(|hash| hash.to_string().into_bytes())
                    .chain(pieces),
            )
            .expect("a closure's hashes are within the automaton's limits");
        Self {
            hashes,
            patterns,
            normalizer,
        }
    }

    pub(super) fn mentions_in(&self, operations: &[EnvOp]) -> BTreeSet<EntryHash> {
        let mut search = self.search();
        for mut operation in operations.iter().cloned() {
            search.feed(operation.value_mut().map_or(&[], |value| value.as_bytes()));
        }
        search.mentions
    }

    pub(super) fn inspect(&self, prefix: &Path, item: &Item) -> Result<Findings> {
        let mut search = self.search();
        // Names are not relocated, and some builds install a copy of their prefix's path.
        search.feed(item.path.as_os_str().as_bytes());
        search.tail.clear();
        let mut needs = None;
        let content = match &item.kind {
            ItemKind::Directory => Content::Directory,
            ItemKind::Symlink { target } => {
                let target = target.as_os_str().as_bytes().to_vec();
                search.feed(&target);
                Content::Symlink { target }
            }
            &ItemKind::File { executable, .. } => {
                let path = prefix.join(&item.path);
                let (hasher, magic, may_hold_zlib) = self.read_file(&path, &mut search)?;
                let mut buffer = Vec::new();
                compressed::visit(&path, &magic, may_hold_zlib, &mut |stream| {
                    search.feed_all(stream, &mut buffer);
                })?;
                if magic.starts_with(b"\x7fELF") {
                    needs = Needs::read(open_file(&path)?);
                }
                Content::File {
                    executable,
                    size: hasher.count(),
                    digest: hasher.finalize().into(),
                }
            }
        };
        Ok(Findings {
            content,
            mentions: search.mentions,
            has_leftovers: search.has_leftovers,
            needs,
        })
    }

    /// Hashes and searches a file, and returns its first bytes and whether zlib data may be in it.
    fn read_file(
        &self,
        path: &Path,
        search: &mut Search<'_>,
    ) -> io::Result<(blake3::Hasher, Vec<u8>, bool)> {
        let mut contents = self.normalizer.reader(open_file(path)?);
        let (mut hasher, mut magic) = (blake3::Hasher::new(), Vec::new());
        let mut may_hold_zlib = false;
        loop {
            let chunk = contents.next_chunk()?;
            if chunk.is_empty() {
                return Ok((hasher, magic, may_hold_zlib));
            }
            if magic.is_empty() {
                magic.extend(chunk.iter().take(8));
            }
            may_hold_zlib = may_hold_zlib || compressed::zlib_start(chunk).is_some();
            hasher.update(chunk);
            search.feed(chunk);
        }
    }

    fn search(&self) -> Search<'_> {
        Search {
            scanner: self,
            tail: Vec::new(),
            mentions: BTreeSet::new(),
            has_leftovers: false,
        }
    }
}

impl Search<'_> {
    fn feed(&mut self, chunk: &[u8]) {
        let mut seam = std::mem::take(&mut self.tail);
        seam.extend(chunk.iter().take(EntryHash::LENGTH));
        for haystack in [&seam, chunk] {
            for found in self.scanner.patterns.find_iter(haystack) {
                match self.scanner.hashes.get(found.pattern().as_usize()) {
                    Some(hash) => drop(self.mentions.insert(*hash)),
                    None => self.has_leftovers = true,
                }
            }
        }
        let last = if chunk.len() > EntryHash::LENGTH {
            chunk
        } else {
            &seam
        };
        self.tail = last[last.len().saturating_sub(EntryHash::LENGTH)..].to_vec();
    }

    /// Searches as much of a decompressed stream as can be read. Test data is often broken.
    fn feed_all(&mut self, stream: &mut dyn Read, buffer: &mut Vec<u8>) {
        self.tail.clear();
        buffer.resize(64 << 10, 0);
        while let Ok(count @ 1..) = stream.read(buffer) {
            self.feed(&buffer[..count]);
        }
    }
}
