//! The folders in which packages are being developed. Each keeps its dependencies while it exists.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::disk;
use crate::format::{EntryId, parse_versioned};
use crate::{Error, Result, Store};

const FORMAT: u32 = 1;

/// What one package needs in order to be built in one folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TreeRoot {
    format: u32,
    /// The folder.
    pub path: PathBuf,
    /// The package.
    pub package: String,
    /// Its dependencies.
    pub entries: Vec<EntryId>,
}

impl TreeRoot {
    /// A folder that we may not look at is taken to be there.
    fn exists(&self) -> bool {
        !fs_err::metadata(&self.path).is_err_and(|error| disk::is_missing(&error))
    }
}

impl Store {
    /// Keeps `entries`, in place of what `package` needed in `tree` before. The caller's lease
    /// holds them meanwhile.
    pub fn keep_for_tree(&self, tree: &Path, package: &str, entries: Vec<EntryId>) -> Result<()> {
        let key = [tree.as_os_str().as_encoded_bytes(), package.as_bytes()].join(&0);
        let name = format!("{:.32}.json", blake3::hash(&key).to_hex());
        let root = TreeRoot {
            format: FORMAT,
            path: tree.into(),
            package: package.into(),
            entries,
        };
        let bytes = serde_json::to_vec(&root).map_err(std::io::Error::other)?;
        disk::create_dir_all(self.trees_directory())?;
        Ok(disk::write(self.trees_directory().join(name), bytes)?)
    }

    /// Lets go of what `tree` keeps, and returns whether it kept anything.
    pub fn forget_tree(&self, tree: &Path) -> Result<bool> {
        let mut was_known = false;
        for (file, root) in self.tree_files()? {
            if root.path == tree {
                was_known |= disk::remove_file(file)?;
            }
        }
        Ok(was_known)
    }

    /// The trees that still exist.
    pub fn trees(&self) -> Result<Vec<TreeRoot>> {
        let roots = self.tree_files()?.into_iter().map(|(_, root)| root);
        Ok(roots.filter(TreeRoot::exists).collect())
    }

    fn tree_files(&self) -> Result<Vec<(PathBuf, TreeRoot)>> {
        let mut found = Vec::new();
        for name in disk::names(&self.trees_directory())? {
            let path = self.trees_directory().join(&name);
            if name.ends_with(".json")
                && let Some(bytes) = disk::optional(fs_err::read(&path))?
            {
                match parse_versioned(&bytes, FORMAT, |root: &TreeRoot| root.format) {
                    Ok(root) => found.push((path, root)),
                    Err(source) => return Err(Error::Format { path, source }),
                }
            }
        }
        Ok(found)
    }

    fn trees_directory(&self) -> PathBuf {
        self.home().join("trees")
    }
}
