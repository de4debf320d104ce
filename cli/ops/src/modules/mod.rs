//! Module files for Lmod and Environment Modules.
//!
//! `tree` decides what each module holds and where it stands, from a graph and the `modules`
//! settings. `syntax` spells that in Lua or Tcl, unless a site's `template` does. A project's files
//! go into its generation, from where `release` offers them. `write` puts a profile's under the home.

mod graph;
pub(crate) mod release;
mod syntax;
mod template;
mod tree;
mod write;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hstore_project::modules::{System, Tree};

pub(crate) use self::graph::{InstalledGraph, Package};
pub(crate) use self::tree::{Files, InstalledPackages, Layout, Neighbours};
pub(crate) use self::write::{trees_of_settings, write_for_profile};

/// A tree of module files that has been written.
pub struct WrittenTree {
    /// The name of its set in the settings.
    pub set: String,
    /// The system that reads it.
    pub system: System,
    /// The folders that people put on `MODULEPATH`.
    pub module_paths: BTreeSet<PathBuf>,
}

impl WrittenTree {
    pub(crate) fn new(tree: &Tree, files: &Files, root: &Path) -> Self {
        let path = |folder| root.join(folder).components().collect();
        Self {
            set: tree.set.clone(),
            system: tree.system,
            module_paths: files.module_paths.iter().map(path).collect(),
        }
    }
}

/// Whether to write `tree`: those for `system` that are enabled, or all for it if none is.
pub(crate) fn is_wanted(system: Option<System>, tree: &Tree, all: &[Tree]) -> bool {
    let is_asked = |tree: &Tree| system.is_none_or(|system| system == tree.system);
    is_asked(tree) && (tree.enabled || !all.iter().any(|other| other.enabled && is_asked(other)))
}
