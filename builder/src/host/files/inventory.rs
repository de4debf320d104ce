//! What the copy of a layer should hold, and how a tree differs from that.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_store::disk::parallel;
use hstore_store::format::Digest;
use serde::{Deserialize, Serialize};

use super::layers::{FileKind, Layer, inside};
use super::pool::digest_of;

/// The digest of each file, by its path on the host.
pub(super) type Contents = BTreeMap<PathBuf, Digest>;

/// A tree as [`list_tree`](hstore_store::disk::list_tree) gives it.
pub(super) type Listing = [(PathBuf, Metadata)];

/// A layer, with the digest of each of its files and of Python's compiled modules among them.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Inventory {
    pub(super) layer: Layer,
    pub(super) contents: Contents,
}

/// What is wrong with one name in a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    Missing,
    Changed,
    Extra,
}

/// What is wrong with the copy of a layer. It displays as the first flaw, and how many follow.
#[derive(Clone, Debug, Default)]
pub struct Damage(pub(super) BTreeMap<PathBuf, Flaw>);

/// A copy as it is now.
pub(super) struct Found<'a> {
    root: &'a Path,
    names: BTreeMap<PathBuf, &'a Metadata>,
    contents: Contents,
}

/// Changes whenever a file of the tree is written, replaced, added or removed.
pub(super) fn stamp(listing: &Listing) -> String {
    let mut bytes = Vec::new();
    for (path, found) in listing {
        bytes.extend(path.as_os_str().as_bytes());
        bytes.push(0);
        bytes.extend(found.mode().to_le_bytes());
        if !found.is_dir() {
            let size = found.size().cast_signed();
            // Nobody can set the ctime back. The rest serves filesystems that keep none.
            for number in [size, found.mtime(), found.ctime(), found.ctime_nsec()] {
                bytes.extend(number.to_le_bytes());
            }
        }
    }
    Digest::of(bytes).to_string()
}

/// The digests of those of `paths` that can be read in the tree at `root`.
fn read_all(root: &Path, paths: &[&PathBuf]) -> Contents {
    let read = |&path: &&PathBuf| Some((path.clone(), digest_of(&inside(root, path)).ok()?));
    let contents = parallel::map(paths, parallel::cpu_threads(), read);
    contents.into_iter().flatten().collect()
}

impl<'a> Found<'a> {
    /// Reads every file of the tree at `root`.
    pub(super) fn read(root: &'a Path, listing: &'a Listing) -> Self {
        let on_host = |(path, found): &'a (PathBuf, Metadata)| (Path::new("/").join(path), found);
        let names: BTreeMap<_, _> = listing.iter().map(on_host).collect();
        let files = names.iter().filter(|(_, found)| found.is_file());
        Self {
            contents: read_all(root, &Vec::from_iter(files.map(|(path, _)| path))),
            names,
            root,
        }
    }

    /// Where the tree and everything in it are.
    pub(super) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let below = self.names.keys().map(|path| inside(self.root, path));
        std::iter::once(self.root.to_owned()).chain(below)
    }

    fn is(&self, path: &Path, kind: &FileKind, contents: Option<&Digest>) -> bool {
        let (found, held) = (self.names[path], self.contents.get(path));
        let is_program = found.mode() & 0o100 != 0;
        match kind {
            FileKind::Directory => found.is_dir(),
            FileKind::File => held.is_some() && held == contents && !is_program,
            FileKind::Program => held.is_some() && held == contents && is_program,
            FileKind::Link(target) => {
                fs_err::read_link(inside(self.root, path)).is_ok_and(|it| it == *target)
            }
            FileKind::Text(text) => held == Some(&Digest::of(text)),
        }
    }
}

impl Inventory {
    /// Works out the inventory of a copy that has none, from its files and the host's.
    ///
    /// Without one, only the layer's digest tells whether a file is right, and only for all at once.
    /// The error has each file that may be the wrong one.
    pub(super) fn deduce(layer: Layer, found: &Found<'_>) -> Result<Self, Damage> {
        let mut ours = found.contents.clone();
        ours.retain(|path, _| match layer.items.get(path) {
            Some(kind) => kind.is_copied(),
            None => path.iter().any(|part| part == "__pycache__"),
        });
        if layer.has(&ours) {
            let contents = ours;
            return Ok(Self { layer, contents });
        }
        let files = layer.items.iter().filter(|(_, kind)| kind.is_copied());
        let files = Vec::from_iter(files.map(|(path, _)| path));
        let hosts = read_all(Path::new("/"), &files);
        let overlaid = |below: &Contents, above: &Contents| {
            Contents::from_iter(below.clone().into_iter().chain(above.clone()))
        };
        let guesses = [overlaid(&hosts, &ours), overlaid(&ours, &hosts)];
        if let Some(contents) = guesses.into_iter().find(|guess| layer.has(guess)) {
            return Ok(Self { layer, contents });
        }
        let suspect = |path: &PathBuf| match ours.get(path) {
            None => Some((path.clone(), Flaw::Missing)),
            held => (held != hosts.get(path)).then(|| (path.clone(), Flaw::Changed)),
        };
        Err(Damage(files.into_iter().filter_map(suspect).collect()))
    }

    /// What belongs at a path that is named in the layer, or is above or beside one that is.
    pub(super) fn kind(&self, path: &Path) -> &FileKind {
        match self.layer.items.get(path) {
            Some(kind) => kind,
            None if self.contents.contains_key(path) => &FileKind::File,
            None => &FileKind::Directory,
        }
    }

    /// Whether builds only start more slowly without this file or directory.
    pub(super) fn can_lack(&self, path: &Path) -> bool {
        !self.layer.contains(path) && path.iter().any(|part| part == "__pycache__")
    }

    /// How `found` differs from it.
    pub(super) fn compare(&self, found: &Found<'_>) -> Damage {
        let named = self.layer.items.keys().chain(self.contents.keys());
        let mut flaws: BTreeMap<_, _> = (found.names.keys())
            .map(|path| (path.as_path(), Some(Flaw::Extra)))
            .collect();
        for path in named.flat_map(|path| path.ancestors()) {
            let flaw = if found.names.contains_key(path) {
                let is_right = found.is(path, self.kind(path), self.contents.get(path));
                (!is_right).then_some(Flaw::Changed)
            } else {
                (path.parent().is_some()).then_some(Flaw::Missing)
            };
            flaws.insert(path, flaw);
        }
        let flaws = flaws.into_iter();
        let flaws = flaws.filter_map(|(path, flaw)| Some((path.to_owned(), flaw?)));
        Damage(flaws.collect())
    }

    /// The same without what it [can lack](Self::can_lack).
    pub(super) fn damage(&self, found: &Found<'_>) -> Damage {
        let mut damage = self.compare(found);
        (damage.0).retain(|path, flaw| *flaw == Flaw::Changed || !self.can_lack(path));
        damage
    }
}

impl Damage {
    /// The paths, as the host has them, at which something is wrong.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((path, flaw)) = self.0.first_key_value() else {
            return f.write_str("what its files should be is unknown");
        };
        let state = match flaw {
            Flaw::Missing => "is missing",
            Flaw::Changed => "has changed",
            Flaw::Extra => "does not belong there",
        };
        write!(f, "{} {state}", path.display())?;
        match self.0.len() - 1 {
            0 => Ok(()),
            more => write!(f, ", and {more} more"),
        }
    }
}
