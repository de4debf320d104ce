//! What lies in the trees of an external, and where their links lead.
//!
//! Vendors nest prefixes, as in `compiler/2025.0/bin`, and link out of them, as gcc-toolset's `ld`
//! does through `etc/alternatives`. So the trees are searched, where a layout could only be guessed.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::package_files::{BINARY_FOLDERS, is_binary};
use super::paths::ExternalPaths;
use crate::host::probe::{self, name_of};

/// How many names of one tree are read, the shallowest first. A module's variable may name a whole
/// scratch filesystem.
const MAX_NAMES: usize = 100_000;

/// Folders that hold no program and no library, but most of a vendor's files.
const DOCUMENTATION: [&str; 4] = ["doc", "docs", "documentation", "man"];

/// What the kernel and running services keep, which a sandbox has of its own or not at all.
const VOLATILE: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];

/// Where homes are, beside the user's own.
const HOMES: [&str; 2] = ["/home", "/root"];

/// Where a link may lead. A stranger's project can bring a prefix whose links lead to a user's keys.
pub(super) struct LinkPolicy {
    /// The user's home and hstore's.
    pub(super) private: Vec<PathBuf>,
    /// The trees that the user or the site declared, whose links may lead even there.
    pub(super) trusted: Vec<PathBuf>,
}

impl LinkPolicy {
    fn allows(&self, link: &Path, target: &Path) -> bool {
        let is_in_home =
            HOMES.iter().any(|home| target.starts_with(home)) || is_within(target, &self.private);
        !VOLATILE.iter().any(|top| target.starts_with(top))
            && (!is_in_home || is_within(link, &self.trusted))
    }
}

/// What was found in the trees.
#[derive(Debug, Default)]
pub(super) struct Reach {
    /// Their programs and libraries.
    pub(super) binaries: Vec<PathBuf>,
    /// The links in them that lead out, if only on the way back in.
    pub(super) links: Vec<PathBuf>,
}

impl Reach {
    /// Searches the trees of `paths`, and adds to them each directory that a link leads to.
    pub(super) fn of(paths: &mut ExternalPaths, policy: &LinkPolicy) -> Self {
        let mut reach = Self::default();
        let mut searched: Vec<PathBuf> = Vec::new();
        while let Some(tree) =
            (paths.trees.iter().map(probe::real)).find(|tree| !searched.contains(tree))
        {
            reach.search(&tree, paths, policy);
            searched.push(tree);
        }
        reach
    }

    /// The programs and libraries that lie outside the system and the trees, behind a link.
    pub(super) fn linked_files(&self, paths: &ExternalPaths) -> Vec<PathBuf> {
        let targets = self.links.iter().map(probe::real);
        let is_hidden =
            |file: &Path| !is_within(file, &paths.trees) && !hstore_sandbox::is_in_system(file);
        targets
            .filter(|file| is_hidden(file) && is_binary(file))
            .collect()
    }

    fn search(&mut self, tree: &Path, paths: &mut ExternalPaths, policy: &LinkPolicy) {
        let mut folders = VecDeque::from([(tree.to_owned(), false)]);
        let mut names = 0;
        while let Some((folder, holds_binaries)) = folders.pop_front().filter(|_| names < MAX_NAMES)
        {
            let holds_binaries = holds_binaries
                || BINARY_FOLDERS.contains(&name_of(&folder))
                || paths.search_path.contains(&folder);
            let items = walkdir::WalkDir::new(&folder).min_depth(1).max_depth(1);
            for item in items.sort_by_file_name().into_iter().flatten() {
                names += 1;
                let (kind, path) = (item.file_type(), item.into_path());
                if kind.is_dir() {
                    if !DOCUMENTATION.contains(&name_of(&path)) {
                        folders.push_back((path, holds_binaries));
                    }
                } else if (!kind.is_symlink() || self.follow(&path, tree, paths, policy))
                    && holds_binaries
                    && is_binary(&path)
                {
                    self.binaries.push(path);
                }
            }
        }
    }

    /// Notes a link that leaves its `tree`, and returns whether a build will see its target.
    fn follow(
        &mut self,
        link: &Path,
        tree: &Path,
        paths: &mut ExternalPaths,
        policy: &LinkPolicy,
    ) -> bool {
        let (Ok(text), Ok(target)) = (fs_err::read_link(link), fs_err::canonicalize(link)) else {
            return false;
        };
        if text.iter().count() == 1 && target.starts_with(tree) {
            // It names its neighbour, which is looked at in its own turn.
            return true;
        }
        if !is_within(&target, &paths.trees) {
            if !policy.allows(link, &target) || (target.is_dir() && paths.is_shared(&target)) {
                tracing::debug!("not showing the target of {}", link.display());
                return false;
            } else if target.is_dir() {
                paths.add_tree(&target);
            }
        }
        self.links.push(link.to_owned());
        true
    }
}

fn is_within(path: &Path, trees: &[PathBuf]) -> bool {
    trees.iter().any(|tree| path.starts_with(tree))
}
