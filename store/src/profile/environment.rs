//! Run environments, put together from records. No recipe is loaded.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use hstore_spec::EnvOp;

use super::launcher::INTERPRETER_VARIABLES;
use super::venv::MODULE_PATH;
use super::{Packages, support};
use crate::{Result, Store, disk};

/// Where in a view the pkg-config files of libraries that are not on view are linked.
pub(super) const PRIVATE_PKG_CONFIG: &str = ".hstore/pkgconfig";

pub(super) const PKG_CONFIG_DIRECTORIES: [&str; 3] =
    ["share/pkgconfig", "lib64/pkgconfig", "lib/pkgconfig"];

/// The search paths that make a prefix usable. The last directory of each comes first in it.
///
/// `LD_RUN_PATH` lets a program that the user links find its libraries. `LD_LIBRARY_PATH` would
/// change what every other program loads.
const SEARCH_PATHS: [(&str, &[&str]); 8] = [
    ("PATH", &["bin"]),
    ("MANPATH", &["man", "share/man"]),
    ("CPATH", &["include"]),
    ("LIBRARY_PATH", &["lib64", "lib"]),
    ("LD_RUN_PATH", &["lib64", "lib"]),
    ("PKG_CONFIG_PATH", &PKG_CONFIG_DIRECTORIES),
    ("CMAKE_PREFIX_PATH", &[""]),
    ("ACLOCAL_PATH", &["share/aclocal"]),
];

/// Only a view's kernels start the view's Python, so Jupyter must not find those of the entries.
const JUPYTER_VARIABLES: [&str; 2] = ["JUPYTER_PATH", "JUPYTER_CONFIG_PATH"];

impl Packages {
    /// The changes to the environment that make them usable where they lie.
    pub fn environment(&self, store: &Store) -> Result<Vec<EnvOp>> {
        let support = match store.support_folder() {
            Ok(folder) => self.support_variables(&folder),
            // What is installed must run from a home that is full, read-only or another user's.
            Err(error) => {
                tracing::info!("compilers and R go without hstore's support files: {error}");
                Vec::new()
            }
        };
        Ok([support, self.bare_environment()?].concat())
    }

    /// The same without the files of hstore's own that help compilers and R, so it names no home.
    pub fn bare_environment(&self) -> Result<Vec<EnvOp>> {
        let mut operations = self.external_environment();
        for entry in &self.runtime {
            if self.is_linked(entry) {
                operations.extend(search_paths_in_place(entry.path()));
                operations.extend(python_paths(entry)?);
            } else {
                let directories = PKG_CONFIG_DIRECTORIES
                    .iter()
                    .map(|name| entry.path().join(name));
                operations.extend(
                    directories
                        .filter(|path| path.is_dir())
                        .map(|path| prepend("PKG_CONFIG_PATH", &path)),
                );
            }
            operations.extend(entry.run_environment()?);
        }
        Ok(tidy(operations))
    }

    /// The same for their merged tree at `view`.
    ///
    /// It names each usual directory of the view, there or not, and leads other search paths
    /// through the view too. A shell then follows a change of generation by itself.
    pub(super) fn environment_through(&self, view: &Path) -> Result<Vec<EnvOp>> {
        let mut operations = self.variables_through(view)?;
        if self.venv().is_some() {
            operations.retain(|operation| operation.name() != MODULE_PATH);
        }
        Ok(operations)
    }

    /// That, and what only a Python outside the view's virtual environment would need.
    pub(super) fn variables_through(&self, view: &Path) -> Result<Vec<EnvOp>> {
        let mut operations = self.support_variables(&support::folder_in(view));
        operations.extend(self.external_environment());
        operations.push(prepend("PKG_CONFIG_PATH", &view.join(PRIVATE_PKG_CONFIG)));
        operations.extend(search_paths(view, |_| true));
        let mut known: HashSet<EnvOp> = operations.iter().cloned().collect();
        for entry in &self.runtime {
            let mut own = entry.run_environment()?;
            own.splice(..0, python_paths(entry)?);
            for mut operation in own {
                if !self.lead_through(view, &mut operation) || known.insert(operation.clone()) {
                    operations.push(operation);
                }
            }
        }
        Ok(tidy(operations))
    }

    /// Points an item of a search path at the view, and returns whether it was one that can be.
    fn lead_through(&self, view: &Path, operation: &mut EnvOp) -> bool {
        let (EnvOp::Prepend { name, value, .. } | EnvOp::Append { name, value, .. }) = operation
        else {
            return false;
        };
        let mut names = SEARCH_PATHS
            .iter()
            .map(|(name, _)| name)
            .chain(&INTERPRETER_VARIABLES)
            .chain(&JUPYTER_VARIABLES);
        if !names.any(|known| known == name) {
            return false;
        }
        let within = self
            .linked
            .iter()
            .find_map(|entry| Path::new(value).strip_prefix(entry.path()).ok());
        within
            .map(|within| text_of(&view.join(within)))
            .map(|moved| *value = moved)
            .is_some()
    }

    fn external_environment(&self) -> Vec<EnvOp> {
        let mut operations = Vec::new();
        for (node, is_run) in self.externals() {
            let Some(external) = &node.external else {
                continue;
            };
            // Putting the system's own directories first would hide the user's.
            if is_run
                && !["/", "/usr", "/usr/local"]
                    .map(Path::new)
                    .contains(&external.prefix.as_path())
            {
                operations.extend(search_paths_in_place(&external.prefix));
            }
            operations.extend(external.environment.iter().cloned());
        }
        operations
    }
}

fn search_paths(prefix: &Path, wanted: fn(&Path) -> bool) -> Vec<EnvOp> {
    let all = SEARCH_PATHS.iter().flat_map(|(name, directories)| {
        directories
            .iter()
            .map(move |directory| (name, prefix.join(directory)))
    });
    all.filter(|(_, path)| wanted(path))
        .map(|(name, path)| prepend(name, &path))
        .collect()
}

/// The search paths of a prefix that is used where it lies.
fn search_paths_in_place(prefix: &Path) -> Vec<EnvOp> {
    let mut operations = search_paths(prefix, Path::is_dir);
    // pkg-config leaves out the `-I` of a folder in CPATH, where gfortran seeks no `.mod` file.
    if prefix.join("include").is_dir() {
        operations.push(EnvOp::Set {
            name: "PKG_CONFIG_ALLOW_SYSTEM_CFLAGS".into(),
            value: "1".into(),
        });
    }
    operations
}

/// The `site-packages` of an extension, which a Python that the host supplies does not ask for.
pub fn python_paths(entry: &crate::Entry) -> Result<Vec<EnvOp>> {
    if !entry.record().extends.iter().any(|name| name == "python") {
        return Ok(Vec::new());
    }
    let folders = site_packages_in(entry.path())?.into_iter();
    Ok(folders.map(|path| prepend(MODULE_PATH, &path)).collect())
}

/// The folders of Python's packages in a prefix.
pub(super) fn site_packages_in(prefix: &Path) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for library in ["lib64", "lib"].map(|name| prefix.join(name)) {
        let names = disk::names(&library)?;
        let versions = names.iter().filter(|name| name.starts_with("python"));
        folders.extend(versions.map(|version| library.join(version).join("site-packages")));
    }
    folders.retain(|folder| folder.is_dir());
    Ok(folders)
}

pub(super) fn prepend(name: &str, path: &Path) -> EnvOp {
    EnvOp::Prepend {
        name: name.into(),
        value: text_of(path),
        separator: ":".into(),
    }
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().trim_end_matches('/').to_owned()
}

/// Drops repeated items of search paths, and keeps the system's manual pages in reach.
fn tidy(mut operations: Vec<EnvOp>) -> Vec<EnvOp> {
    let mut seen = HashSet::new();
    operations.reverse();
    operations.retain(|operation| match operation {
        EnvOp::Prepend { separator, .. } | EnvOp::Append { separator, .. } if separator == ":" => {
            seen.insert(operation.clone())
        }
        _ => true,
    });
    operations.reverse();
    if operations
        .iter()
        .any(|operation| operation.name() == "MANPATH")
    {
        operations.push(EnvOp::Append {
            name: "MANPATH".into(),
            value: String::new(),
            separator: ":".into(),
        });
    }
    operations
}

/// What takes back `operations`, as far as that can be done, where `current` gives the variables.
pub fn undoing(operations: &[EnvOp], current: impl Fn(&str) -> Option<String>) -> Vec<EnvOp> {
    let undo = |operation: &EnvOp| match operation.clone() {
        EnvOp::Set { name, value } => (current(&name)? == value).then_some(EnvOp::Unset { name }),
        EnvOp::Prepend {
            name,
            value,
            separator,
        }
        | EnvOp::Append {
            name,
            value,
            separator,
        } => current(&name).map(|_| EnvOp::Remove {
            name,
            value,
            separator,
        }),
        EnvOp::Unset { .. } | EnvOp::Remove { .. } | EnvOp::Dedupe { .. } => None,
    };
    operations.iter().rev().filter_map(undo).collect()
}

/// The variables that two environments treat differently.
pub fn changed_variables<'a>(old: &'a [EnvOp], new: &'a [EnvOp]) -> Vec<&'a str> {
    let (old, new) = (by_variable(old), by_variable(new));
    let names: BTreeSet<_> = old.keys().chain(new.keys()).copied().collect();
    names
        .into_iter()
        .filter(|name| old.get(name) != new.get(name))
        .collect()
}

/// Makes the changes in the environment that a program will start with.
pub fn apply_to_process(operations: &[EnvOp], command: &mut Command) {
    for (name, operations) in by_variable(operations) {
        let old = std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        match outcome(name, old, &operations) {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}

/// The operations on each variable, without those that no environment could hold.
pub(super) fn by_variable(operations: &[EnvOp]) -> BTreeMap<&str, Vec<&EnvOp>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for operation in operations {
        let name = operation.name();
        let has_nul = operation
            .clone()
            .value_mut()
            .is_some_and(|value| value.contains('\0'));
        if !name.is_empty() && !name.contains(['=', '\0']) && !has_nul {
            groups.entry(name).or_default().push(operation);
        }
    }
    groups
}

/// The value that operations on one variable leave it with.
pub(super) fn outcome(name: &str, old: Option<String>, operations: &[&EnvOp]) -> Option<String> {
    let mut variables: BTreeMap<_, _> = old
        .map(|value| (name.to_owned(), value))
        .into_iter()
        .collect();
    operations
        .iter()
        .for_each(|operation| operation.apply(&mut variables));
    let emptied = matches!(operations.last(), Some(EnvOp::Remove { .. }));
    variables
        .remove(name)
        .filter(|value| !(emptied && value.is_empty()))
}
