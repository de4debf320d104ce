//! The folders in which packages are being developed. Each keeps its dependencies while it exists.
//!
//! Each has two files that say the same, so that the loss of one lets `gc` delete nothing more.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::disk;
use crate::format::{EntryId, FormatError, parse_versioned};
use crate::{Error, Result, Store};

const FORMAT: u32 = 1;

/// How the names of those two files end.
const ENDINGS: [&str; 2] = ["json", "copy"];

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
        let name = format!("{:.32}", blake3::hash(&key).to_hex());
        let root = TreeRoot {
            format: FORMAT,
            path: tree.into(),
            package: package.into(),
            entries,
        };
        let bytes = serde_json::to_vec(&root).map_err(std::io::Error::other)?;
        disk::create_dir_all(self.trees_directory())?;
        for file in self.files_of_tree(&name) {
            disk::write(file, &bytes)?;
        }
        Ok(())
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
        let mut roots = Vec::from_iter(self.tree_files()?.into_iter().map(|(_, root)| root));
        roots.dedup();
        roots.retain(TreeRoot::exists);
        Ok(roots)
    }

    /// Each file, with what it says or, if it is damaged, what its twin says.
    fn tree_files(&self) -> Result<Vec<(PathBuf, TreeRoot)>> {
        let mut found = Vec::new();
        for name in disk::names(&self.trees_directory())? {
            if let Some((stem, ending)) = name.split_once('.')
                && ENDINGS.contains(&ending)
            {
                let path = self.trees_directory().join(&name);
                let twin = || {
                    self.files_of_tree(stem)
                        .into_iter()
                        .find_map(|it| read(it).ok()?)
                };
                let root = match read(path.clone()) {
                    Err(error) if !is_newer(&error) => Some(twin().ok_or(error)?),
                    outcome => outcome?,
                };
                found.extend(root.map(|root| (path, root)));
            }
        }
        Ok(found)
    }

    fn files_of_tree(&self, stem: &str) -> [PathBuf; 2] {
        ENDINGS.map(|ending| self.trees_directory().join(format!("{stem}.{ending}")))
    }

    fn trees_directory(&self) -> PathBuf {
        self.home().join("trees")
    }
}

fn read(path: PathBuf) -> Result<Option<TreeRoot>> {
    let bytes = disk::optional(fs_err::read(&path))?;
    let root = bytes.map(|bytes| parse_versioned(&bytes, FORMAT, |root: &TreeRoot| root.format));
    root.transpose()
        .map_err(|source| Error::Format { path, source })
}

fn is_newer(error: &Error) -> bool {
    matches!(
        error,
        Error::Format {
            source: FormatError::Newer { .. },
            ..
        }
    )
}
