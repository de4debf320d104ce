//! Replacing one root by another of the same length, as the bytes stream by.

use std::collections::HashMap;
use std::io::{self, Read};

use hstore_spec::{EntryHash, EnvOp};
use memchr::memmem::Finder;

use super::{Entry, Item, Store, open_file};
use crate::Result;
use crate::format::{MARK_LENGTH, ROOT_WIDTH, StoreRoot};

/// How much must be in view to replace a root: the root, a slash and a hash.
const SPAN: usize = ROOT_WIDTH + 1 + EntryHash::LENGTH;

/// A replacement of bytes by as many others.
pub(super) trait Rewrite: Sized {
    /// The most bytes that must be in view to make one.
    const SPAN: usize;

    /// Makes those that start before `limit`.
    fn apply_before(&self, bytes: &mut [u8], limit: usize);
}

/// Shows entries as they would be under a root that is no store's, such as an image's.
#[derive(Debug)]
pub struct Mover(Relocation);

impl Mover {
    /// For the entries that `store` holds or uses in place.
    pub fn new(store: &Store, root: StoreRoot) -> Result<Self> {
        let from = store.normalizer()?.from.clone();
        Ok(Self(Relocation::new(from, root, HashMap::new())))
    }

    /// The contents of one of an entry's files.
    pub fn read(&self, entry: &Entry, item: &Item) -> Result<impl Read + '_> {
        Ok(self.0.reader(open_file(&entry.path().join(&item.path))?))
    }

    /// Moves the paths in `bytes`.
    pub fn apply(&self, bytes: &mut [u8]) {
        self.0.apply(bytes);
    }

    /// Moves the paths in an environment.
    pub fn apply_to_environment(&self, operations: &mut [EnvOp]) {
        self.0.apply_to_environment(operations);
    }
}

/// A replacement of some roots by others.
#[derive(Debug, Clone)]
pub(super) struct Relocation {
    mark: Finder<'static>,
    from: Vec<StoreRoot>,
    to: StoreRoot,
    /// For the paths of these entries, by `/hash`, another root than `to`.
    exceptions: HashMap<Vec<u8>, StoreRoot>,
}

impl Relocation {
    pub(super) fn to_placeholder(roots: Vec<StoreRoot>) -> Self {
        Self::new(roots, StoreRoot::placeholder().clone(), HashMap::new())
    }

    pub(super) fn from_placeholder(
        own: StoreRoot,
        elsewhere: impl Iterator<Item = (EntryHash, StoreRoot)>,
    ) -> Self {
        let exceptions = elsewhere.map(|(hash, root)| (format!("/{hash}").into_bytes(), root));
        Self::new(
            vec![StoreRoot::placeholder().clone()],
            own,
            exceptions.collect(),
        )
    }

    fn new(from: Vec<StoreRoot>, to: StoreRoot, exceptions: HashMap<Vec<u8>, StoreRoot>) -> Self {
        Self {
            mark: Finder::new(from[0].mark()).into_owned(),
            from,
            to,
            exceptions,
        }
    }

    pub(super) fn apply(&self, bytes: &mut [u8]) {
        self.apply_before(bytes, bytes.len());
    }

    pub(super) fn apply_to_environment(&self, operations: &mut [EnvOp]) {
        rewrite_environment(self, operations);
    }

    pub(super) fn reader<R: Read>(&self, source: R) -> Relocated<'_, R> {
        Relocated::new(self, source)
    }
}

impl Rewrite for Relocation {
    const SPAN: usize = SPAN;

    fn apply_before(&self, bytes: &mut [u8], limit: usize) {
        let mut searched = ROOT_WIDTH - MARK_LENGTH;
        while let Some(found) = bytes.get(searched..).and_then(|rest| self.mark.find(rest)) {
            let end = searched + found + MARK_LENGTH;
            let start = end - ROOT_WIDTH;
            if start >= limit {
                return;
            }
            if self
                .from
                .iter()
                .any(|root| root.as_str().as_bytes() == &bytes[start..end])
            {
                let exception = bytes
                    .get(end..start + SPAN)
                    .and_then(|hash| self.exceptions.get(hash));
                bytes[start..end]
                    .copy_from_slice(exception.unwrap_or(&self.to).as_str().as_bytes());
            }
            searched = end;
        }
    }
}

pub(super) fn rewrite_environment(rewrite: &impl Rewrite, operations: &mut [EnvOp]) {
    for value in operations.iter_mut().filter_map(EnvOp::value_mut) {
        let mut bytes = std::mem::take(value).into_bytes();
        let end = bytes.len();
        rewrite.apply_before(&mut bytes, end);
        *value = String::from_utf8(bytes).expect("text was replaced by text");
    }
}

/// Reads `source` with its roots replaced.
pub(super) struct Relocated<'a, R, W = Relocation> {
    relocation: &'a W,
    source: R,
    /// `..taken` has been handed out, `taken..ready` is final, and the rest may begin a root.
    buffer: Vec<u8>,
    taken: usize,
    ready: usize,
    ended: bool,
}

impl<'a, R: Read, W: Rewrite> Relocated<'a, R, W> {
    const CHUNK: usize = 128 << 10;

    pub(super) fn new(relocation: &'a W, source: R) -> Self {
        Self {
            relocation,
            source,
            buffer: Vec::new(),
            taken: 0,
            ready: 0,
            ended: false,
        }
    }

    /// The next piece of the stream, which is empty only at its end.
    pub(super) fn next_chunk(&mut self) -> io::Result<&[u8]> {
        self.fill()?;
        let start = std::mem::replace(&mut self.taken, self.ready);
        Ok(&self.buffer[start..self.ready])
    }

    fn fill(&mut self) -> io::Result<()> {
        if self.taken < self.ready || self.ended {
            return Ok(());
        }
        self.buffer.drain(..self.ready);
        (self.taken, self.ready) = (0, 0);
        self.buffer.reserve(Self::CHUNK + W::SPAN);
        let read = (&mut self.source)
            .take(Self::CHUNK as u64)
            .read_to_end(&mut self.buffer)?;
        self.ended = read < Self::CHUNK;
        self.ready = self.buffer.len() - if self.ended { 0 } else { W::SPAN };
        self.relocation.apply_before(&mut self.buffer, self.ready);
        Ok(())
    }
}

impl<R: Read, W: Rewrite> Read for Relocated<'_, R, W> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        self.fill()?;
        let count = (&self.buffer[self.taken..self.ready]).read(output)?;
        self.taken += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through(relocation: &Relocation, text: &str) -> String {
        io::read_to_string(relocation.reader(text.as_bytes())).unwrap()
    }

    #[test]
    fn each_reference_finds_its_own_root_wherever_a_chunk_ends() {
        let [site, old, new] =
            ["/site", "/home/a", "/users/b"].map(|home| StoreRoot::in_home(home).unwrap());
        let (library, tool) = (
            EntryHash::from_digest(&[1; 32]),
            EntryHash::from_digest(&[2; 32]),
        );
        let out = Relocation::to_placeholder(vec![site.clone(), old.clone()]);
        let back = Relocation::from_placeholder(new.clone(), [(library, site.clone())].into_iter());
        let chunk = Relocated::<&[u8]>::CHUNK;
        for lead in (chunk - 3 * SPAN..chunk + 2).chain([0]) {
            let text =
                |own: &StoreRoot| format!("{}{site}/{library}:{own}/{tool}{own}", "x".repeat(lead));
            let portable = through(&out, &text(&old));
            assert!(!portable.contains("/site") && !portable.contains("/home/a"));
            assert!(through(&back, &portable) == text(&new), "at offset {lead}");
        }
    }

    #[test]
    fn a_root_that_is_unknown_or_cut_short_is_left_alone() {
        let [known, unknown] = ["/home/a", "/home/b"].map(|home| StoreRoot::in_home(home).unwrap());
        let text = format!("{} {unknown}", &known.as_str()[1..]);
        assert_eq!(
            through(&Relocation::to_placeholder(vec![known]), &text),
            text
        );
    }
}
