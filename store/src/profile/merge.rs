//! Merging the trees of entries. A directory that only one of them has is linked whole.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use super::Packages;
use super::environment::{PKG_CONFIG_DIRECTORIES, PRIVATE_PKG_CONFIG};
use super::layout::{LinkTree, Node};
use crate::entry::read_many;
use crate::format::METADATA_DIRECTORY;
use crate::{Clashes, Entry, Error, Result, disk};

/// Only a loop of links nests shared directories this deep.
const MAX_DEPTH: usize = 32;

/// Indexes and caches that packages rewrite at will, and that nothing needs to be complete.
const INDEXES: [&str; 12] = [
    "share/info/dir",
    "info/dir",
    "lib/charset.alias",
    "share/locale/locale.alias",
    "perllocal.pod",
    ".packlist",
    "easy-install.pth",
    "site-packages/site.py",
    "gschemas.compiled",
    "icon-theme.cache",
    "mimeinfo.cache",
    "R/library/R.css",
];

/// What the names of notes for people start with.
const NOTES: [&str; 10] = [
    "README",
    "LICENSE",
    "LICENCE",
    "COPYING",
    "COPYRIGHT",
    "NOTICE",
    "AUTHORS",
    "CHANGE",
    "NEWS",
    "THANKS",
];

/// What one entry has at some path.
#[derive(Clone, Copy)]
struct Offer<'a> {
    entry: &'a Entry,
    is_directory: bool,
    is_symlink: bool,
}

impl Packages {
    /// The merged tree of the entries that are on view.
    pub(super) fn merge(&self) -> Result<LinkTree> {
        let entries: Vec<_> = self.linked.iter().collect();
        let mut clashes = Clashes::default();
        let mut layout = merge_directory(&entries, Path::new(""), &mut clashes)?;
        if !clashes.0.is_empty() {
            return Err(Error::Clashes(clashes));
        }
        // A library's pkg-config file may require those of the libraries that it links.
        for entry in self.runtime.iter().filter(|entry| !self.is_linked(entry)) {
            for directory in PKG_CONFIG_DIRECTORIES.map(|directory| entry.path().join(directory)) {
                for name in disk::names(&directory)? {
                    layout.insert(
                        &Path::new(PRIVATE_PKG_CONFIG).join(&name),
                        Node::Link(directory.join(&name)),
                    )?;
                }
            }
        }
        Ok(layout)
    }
}

fn merge_directory(entries: &[&Entry], path: &Path, clashes: &mut Clashes) -> Result<LinkTree> {
    let mut names: BTreeMap<OsString, Vec<Offer<'_>>> = BTreeMap::new();
    for (name, offer) in read_many(entries, |entry| Ok(offers(entry, path)?))?
        .into_iter()
        .flatten()
    {
        names.entry(name).or_default().push(offer);
    }
    if path.as_os_str().is_empty() {
        names.remove(OsStr::new(METADATA_DIRECTORY));
        // Spack keeps its notes on every build under the same names there.
        if let Some(offers) = names.get_mut(OsStr::new(".spack")) {
            offers.retain(|offer| offer.entry.record().inputs.foreign().is_none());
        }
        names.retain(|_, offers| !offers.is_empty());
    }
    let merged = names.into_iter().map(|(name, offers)| {
        let node = merge_name(&offers, &path.join(&name), clashes)?;
        Ok((name, node))
    });
    merged.collect::<Result<_>>().map(LinkTree)
}

fn offers<'a>(entry: &'a Entry, path: &Path) -> io::Result<Vec<(OsString, Offer<'a>)>> {
    let offer = |found: io::Result<fs_err::DirEntry>| {
        let found = found?;
        let kind = found.file_type()?;
        Ok((
            found.file_name(),
            Offer {
                entry,
                is_directory: kind.is_dir(),
                is_symlink: kind.is_symlink(),
            },
        ))
    };
    fs_err::read_dir(entry.path().join(path))?
        .map(offer)
        .collect()
}

fn merge_name(offers: &[Offer<'_>], path: &Path, clashes: &mut Clashes) -> Result<Node> {
    let place = |offer: &Offer<'_>| offer.entry.path().join(path);
    let (first, rest) = offers.split_first().expect("a name comes from some entry");
    if rest.is_empty() {
        return Ok(Node::Link(place(first)));
    }
    let is_directory =
        |offer: &Offer<'_>| offer.is_directory || (offer.is_symlink && place(offer).is_dir());
    if offers.iter().all(is_directory) && path.components().count() < MAX_DEPTH {
        if let Some(target) = common_alias(offers, path) {
            return Ok(Node::Link(target));
        }
        let entries: Vec<_> = offers.iter().map(|offer| offer.entry).collect();
        return merge_directory(&entries, path, clashes).map(Node::Directory);
    }
    for other in rest {
        if !is_harmless(path) && !are_alike(&place(first), &place(other))? {
            clashes.0.push((
                path.to_owned(),
                [first, other].map(|offer| offer.entry.id().clone()),
            ));
            break;
        }
    }
    Ok(Node::Link(place(first)))
}

/// Where the name leads, if in every entry it is the same link to another of its own directories,
/// as `lib64` often is to `lib`. The merged tree then has that link too.
fn common_alias(offers: &[Offer<'_>], path: &Path) -> Option<PathBuf> {
    let target = |offer: &Offer<'_>| {
        offer
            .is_symlink
            .then(|| fs_err::read_link(offer.entry.path().join(path)).ok())?
    };
    let alias = target(&offers[0]).filter(|target| target.is_relative())?;
    let climbs = alias
        .components()
        .filter(|part| *part == Component::ParentDir)
        .count();
    let is_common = offers
        .iter()
        .all(|offer| target(offer).as_ref() == Some(&alias));
    (is_common && climbs < path.components().count()).then_some(alias)
}

fn is_harmless(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    INDEXES.iter().any(|index| path.ends_with(index))
        || NOTES.iter().any(|note| name.starts_with(note)) && !path.starts_with("bin")
        || path
            .components()
            .any(|part| part.as_os_str() == "__pycache__")
        || path.starts_with("share/mime")
}

/// Whether it makes no difference which of two paths a link leads to.
fn are_alike(first: &Path, second: &Path) -> io::Result<bool> {
    let (Ok(one), Ok(other)) = (fs_err::metadata(first), fs_err::metadata(second)) else {
        return Ok(fs_err::read_link(first).ok() == fs_err::read_link(second).ok());
    };
    if fs_err::canonicalize(first)? == fs_err::canonicalize(second)? {
        return Ok(true);
    }
    if !one.is_file() || !other.is_file() {
        return Ok(false);
    }
    let digest = |path| {
        Ok::<_, io::Error>(
            blake3::Hasher::new()
                .update_reader(fs_err::File::open(path)?)?
                .finalize(),
        )
    };
    // Who may read them makes no difference, and a restricted entry differs in that.
    let is_copy = (one.len(), one.mode() & 0o100) == (other.len(), other.mode() & 0o100)
        && digest(first)? == digest(second)?;
    Ok(is_copy || (declares_namespace(first)? && declares_namespace(second)?))
}

/// Whether a file is the marker that each part of a Python namespace package carries.
fn declares_namespace(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    if path.ends_with("__init__.py") {
        fs_err::File::open(path)?
            .take(4096)
            .read_to_end(&mut start)?;
    }
    let start = String::from_utf8_lossy(&start);
    Ok(start.contains("extend_path") || start.contains("declare_namespace"))
}
