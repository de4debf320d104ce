//! Folders that a generation borrows from an earlier one, so that a change to a large profile costs
//! only the folders that it touches.
//!
//! ```text
//! 7/.hstore/lender -> ../../4
//! 7/share/man      -> ../.hstore/lender/share/man
//! ```
//!
//! A lender borrows nothing itself. If it is pruned, its files stay for as long as it lends. So `..`
//! in a borrowed folder leads to a tree that has every package with a file in that folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::layout::{LinkTree, Node};
use super::{Generation, Profile};
use crate::format::{Digest, METADATA_DIRECTORY};
use crate::{Result, disk};

const LENDER_LINK: &str = "lender";

/// A folder with fewer links than this is not lent.
const MIN_FOLDER_LINKS: usize = 64;

/// A generation that would save fewer links than this borrows nothing.
const MIN_SAVED_LINKS: usize = 2000;

/// Programs find their plug-ins by way of `..`, and must see those that were installed later.
const PROGRAM_FOLDERS: [&str; 3] = ["bin", "sbin", "libexec"];

/// A folder that means the same in any generation.
struct Lendable<'a> {
    path: PathBuf,
    contents: &'a LinkTree,
    links: usize,
}

impl Profile {
    /// The generation that a successor of `parent` may borrow from.
    pub(super) fn lender_after(&self, parent: &Generation) -> Option<Generation> {
        match self.lender_of(parent.number) {
            Some(number) => Generation::read(self, number).ok(),
            None => Some(parent.clone()),
        }
    }

    /// The generation that `number` borrows from.
    pub(super) fn lender_of(&self, number: u64) -> Option<u64> {
        let target = fs_err::read_link(self.generation_path(number).join(lender_link())).ok()?;
        target.file_name()?.to_str()?.parse().ok()
    }
}

impl LinkTree {
    /// The digest of each folder that it could lend, unless they are too few to be worth it.
    pub(super) fn lendable_folders(&self) -> BTreeMap<PathBuf, Digest> {
        let mut folders = self.lendable();
        if folders.iter().map(|folder| folder.links).sum::<usize>() < MIN_SAVED_LINKS {
            folders.clear();
        }
        let describe = |folder: Lendable<'_>| (folder.path, folder.contents.digest());
        folders.into_iter().map(describe).collect()
    }

    /// Puts a link in place of each folder that `lender` has too, and returns whether it did.
    pub(super) fn borrow_from(&mut self, lender: &Generation) -> Result<bool> {
        let (mut borrowed, mut saved) = (Vec::<PathBuf>::new(), 0);
        for folder in self.lendable().into_iter().rev() {
            if let Some(digest) = lender.lendable.get(&folder.path)
                && !borrowed
                    .last()
                    .is_some_and(|last| folder.path.starts_with(last))
                && *digest == folder.contents.digest()
                && folder
                    .contents
                    .has_names_of(&lender.path.join(&folder.path))
            {
                saved += folder.links;
                borrowed.push(folder.path);
            }
        }
        if saved < MIN_SAVED_LINKS {
            return Ok(false);
        }
        for path in &borrowed {
            self.insert(path, Node::Link(target(path)))?;
        }
        let beside = Path::new("../..").join(lender.number.to_string());
        self.insert(&lender_link(), Node::Link(beside))?;
        Ok(true)
    }

    /// Undoes [`borrow_from`](Self::borrow_from) in the tree that was read from `generation`.
    pub(super) fn read_borrowed(&mut self, generation: &Path) -> Result<()> {
        let metadata = self.open(Path::new(METADATA_DIRECTORY))?;
        if metadata
            .0
            .remove(std::ffi::OsStr::new(LENDER_LINK))
            .is_some()
        {
            self.follow_borrowed(generation, Path::new(""))?;
        }
        Ok(())
    }

    /// A link that leads nowhere stays, and so gives another digest.
    fn follow_borrowed(&mut self, generation: &Path, within: &Path) -> Result<()> {
        for (name, node) in &mut self.0 {
            let path = within.join(name);
            match node {
                Node::Directory(below) => below.follow_borrowed(generation, &path)?,
                Node::Link(to) if to.is_relative() && *to == target(&path) => {
                    if let Some(folder) =
                        disk::optional(Self::read_directory(&generation.join(path)))?
                    {
                        *node = Node::Directory(folder);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Each folder comes after those inside it.
    fn lendable(&self) -> Vec<Lendable<'_>> {
        let mut folders = Vec::new();
        self.find_lendable(Path::new(""), &mut folders);
        folders
    }

    /// Returns the number of links beneath it, if it holds nothing but links to absolute paths.
    fn find_lendable<'a>(&'a self, within: &Path, found: &mut Vec<Lendable<'a>>) -> Option<usize> {
        let mut total = Some(0);
        for (name, node) in &self.0 {
            let links = match node {
                Node::Link(target) => target.is_absolute().then_some(1),
                Node::File { .. } => None,
                Node::Directory(_) if name == METADATA_DIRECTORY => None,
                Node::Directory(_) if PROGRAM_FOLDERS.iter().any(|folder| name == folder) => None,
                Node::Directory(contents) => {
                    let path = within.join(name);
                    let links = contents.find_lendable(&path, found);
                    let enough = links.filter(|&links| links >= MIN_FOLDER_LINKS);
                    found.extend(enough.map(|links| Lendable {
                        path,
                        contents,
                        links,
                    }));
                    links
                }
            };
            total = total.zip(links).map(|(total, links)| total + links);
        }
        total
    }

    /// Whether nothing has gone from `folder` or come into it, which takes no call for each link.
    fn has_names_of(&self, folder: &Path) -> bool {
        let is_whole = |(name, node): (&std::ffi::OsString, &Node)| match node {
            Node::Directory(below) => below.has_names_of(&folder.join(name)),
            _ => true,
        };
        disk::names(folder).is_ok_and(|names| self.0.keys().eq(names.iter().map(String::as_str)))
            && self.0.iter().all(is_whole)
    }
}

/// Whether the link at `path` in a generation stands for a folder of its lender.
pub(super) fn is_borrowed(path: &Path) -> bool {
    let target = fs_err::read_link(path).unwrap_or_default();
    target.is_relative()
        && target
            .ancestors()
            .any(|above| above.ends_with(lender_link()))
}

fn lender_link() -> PathBuf {
    Path::new(METADATA_DIRECTORY).join(LENDER_LINK)
}

/// Where the link for the borrowed folder at `path` leads.
fn target(path: &Path) -> PathBuf {
    let up: PathBuf = path.iter().skip(1).map(|_| "..").collect();
    up.join(lender_link()).join(path)
}
