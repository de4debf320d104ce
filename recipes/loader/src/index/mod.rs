//! The records of one repository's recipes.
//!
//! ```text
//! index/<repository>/pack            every record, and the table of providers
//! index/<repository>/changes/<name>  a record that is newer than the pack's
//! index/loose/<key>                  the record of a recipe that is in no repository
//! index/verdicts/<key>               what a recipe's function said of a variant's value
//! ```
//!
//! Each file is replaced whole and carries checksums, and each record says what it rests on. So any
//! number of processes may write, and the worst that a race or a crash costs is an evaluation.
//! Failing to write costs the same, and is not an error: the home may be full, or another user's.

pub(crate) mod fuzz;
pub(crate) mod pack;
mod sweep;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use hstore_diagnostic::Diagnostic;
use hstore_spec::{Name, Version};
use pack::Pack;
use serde::{Deserialize, Serialize};
pub(crate) use sweep::Depth;

use crate::{
    Digest, Error, Repository, Runtime,
    evaluate::Evaluator,
    record::{self, Kind, Record, inputs::Stamp},
};

/// Up to this many recipes, every command checks them all, and so sees a new provider at once.
const SMALL: usize = 256;
/// No package has these names.
const OVERVIEW: &str = "/overview";
const SUMMARIES: &str = "/summaries";

/// A line about one recipe, for searching.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    /// The package.
    pub name: Name,
    /// The repository.
    pub namespace: Name,
    /// The version that is chosen unasked.
    pub version: Option<Version>,
    /// The docstring.
    pub description: String,
    /// Its tags, and the virtuals that it provides.
    pub keywords: Vec<Name>,
    /// Why it does not load.
    pub failure: Option<Diagnostic>,
}

/// What is true of the whole repository.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Overview {
    /// The stamp of the folder of recipes, which changes when one is added or removed.
    folder: Option<Stamp>,
    recipes: usize,
    /// Folders that had no recipe in them yet.
    without_recipe: Vec<Name>,
    /// Recipes that are not packages.
    virtuals: BTreeSet<Name>,
    providers: BTreeMap<Name, BTreeSet<Name>>,
}

/// An open index.
#[derive(Debug)]
pub(crate) struct Index {
    repository: Repository,
    dir: PathBuf,
    pack: Pack,
    overview: Overview,
    /// The recipes that have a file in `changes`.
    changed: BTreeSet<Name>,
}

impl Index {
    /// Opens the index of `repository` under `parent`, first bringing it up to date if it must.
    pub(crate) fn open(
        parent: &Path,
        repository: &Repository,
        evaluator: &Evaluator,
    ) -> Result<Self, Error> {
        let dir = Self::directory(parent, repository, &evaluator.runtime);
        match Self::read(&dir, repository).filter(Self::is_trusted) {
            Some(index) => Ok(index),
            None => Self::sweep(&dir, repository, evaluator, Depth::Changes),
        }
    }

    /// Opens it after checking every recipe.
    pub(crate) fn open_swept(
        parent: &Path,
        repository: &Repository,
        evaluator: &Evaluator,
        depth: Depth,
    ) -> Result<Self, Error> {
        Self::sweep(
            &Self::directory(parent, repository, &evaluator.runtime),
            repository,
            evaluator,
            depth,
        )
    }

    /// Recipes look at the kind of machine freely, so each kind has an index of its own.
    ///
    /// So has each version of our Python package. A recipe that did not load may need only a name
    /// that a later one adds, and a pinned repository's table of providers is never checked again.
    pub(crate) fn directory(parent: &Path, repository: &Repository, runtime: &Runtime) -> PathBuf {
        let release = crate::OsRelease::read();
        let system = ["ID", "VERSION_ID"].map(|key| release.get(key));
        let code = (env!("HSTORE_INDEX_FINGERPRINT"), runtime.fingerprint());
        let key = (
            code,
            std::env::consts::ARCH,
            system,
            &repository.layout,
            repository.pinned,
        );
        parent.join(format!("{}-{}", repository.namespace(), file_key(&key)))
    }

    fn read(dir: &Path, repository: &Repository) -> Option<Self> {
        let pack = Pack::open(&dir.join("pack"))?;
        let mut overview: Overview = record::decode(&pack.get(OVERVIEW)?)?;
        let changed = list_changes(dir);
        for record in changed
            .iter()
            .filter_map(|name| read_single(&change_path(dir, name)))
        {
            overview.add(&record);
        }
        Some(Self {
            repository: repository.clone(),
            dir: dir.to_owned(),
            pack,
            overview,
            changed,
        })
    }

    /// Whether it is enough to check each recipe when it is asked for.
    fn is_trusted(&self) -> bool {
        let Self {
            repository,
            overview,
            ..
        } = self;
        let same_recipes = || {
            overview.folder.is_some()
                && overview.folder == Stamp::of(&repository.packages())
                && overview
                    .without_recipe
                    .iter()
                    .all(|name| repository.locate(name).is_none())
        };
        self.changed.len() <= SMALL
            && (repository.pinned || overview.recipes > SMALL && same_recipes())
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        !name.starts_with('/') && !self.overview.virtuals.contains(name) && self.pack.contains(name)
    }

    pub(crate) fn providers(&self, name: &str) -> impl Iterator<Item = &Name> {
        self.overview.providers.get(name).into_iter().flatten()
    }

    pub(crate) fn virtuals(&self) -> impl Iterator<Item = &Name> {
        self.overview.providers.keys()
    }

    /// A line for each recipe, as of the last sweep.
    pub(crate) fn summaries(&self) -> Option<Vec<Summary>> {
        record::decode(&self.pack.get(SUMMARIES)?)
    }

    /// Applies `read` to the record of `name`. The recipe is evaluated again if every stored record
    /// is out of date, or if `read` returns `None` for it.
    pub(crate) fn get<T>(
        &self,
        name: &str,
        evaluator: &Evaluator,
        read: impl Fn(Record, bool) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        if !self.contains(name) {
            return Ok(None);
        }
        let mut current = self
            .stored(name)
            .filter(|record| evaluator.is_current(&record.head.inputs));
        if let Some(found) = current.find_map(|record| read(record, false)) {
            return Ok(Some(found));
        }
        let Some(file) = self.repository.locate(name) else {
            return Ok(None);
        };
        let record = evaluator.evaluate(&self.repository, &file, name)?;
        write_single(&change_path(&self.dir, name), &record);
        Ok(read(record, true))
    }

    fn stored(&self, name: &str) -> impl Iterator<Item = Record> {
        let changed = self
            .changed
            .contains(name)
            .then(|| read_single(&change_path(&self.dir, name)));
        let packed = std::iter::once_with(|| Record::from_bytes(self.pack.get(name)?));
        changed.into_iter().chain(packed).flatten()
    }
}

impl Overview {
    fn add(&mut self, record: &Record) {
        if record.head.kind == Kind::Virtual {
            self.virtuals.insert(record.head.name.clone());
        }
        for name in &record.head.provides {
            self.providers
                .entry(name.clone())
                .or_default()
                .insert(record.head.name.clone());
        }
    }
}

fn change_path(dir: &Path, name: &str) -> PathBuf {
    dir.join("changes").join(name)
}

fn list_changes(dir: &Path) -> BTreeSet<Name> {
    let entries = fs_err::read_dir(dir.join("changes"))
        .into_iter()
        .flatten()
        .flatten();
    let names = entries.filter_map(|entry| entry.file_name().to_str().map(Name::from));
    names.filter(|name| !name.starts_with('.')).collect()
}

/// A file name that stands for `value`.
pub(crate) fn file_key(value: &impl Serialize) -> String {
    Digest::of_bytes(&record::encode(value)).to_string()[..20].to_owned()
}

/// Reads a record that has a file to itself.
pub(crate) fn read_single(path: &Path) -> Option<Record> {
    Record::from_bytes(Pack::open(path)?.get("")?)
}

pub(crate) fn write_single(path: &Path, record: &Record) {
    let _ = hstore_fs::write_unflushed(path, Pack::encode(vec![("", record.as_bytes())]));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_python_package_has_another_index_wherever_it_is_unpacked() {
        let directory = |python: &str| {
            let runtime = serde_json::from_value(serde_json::json!({ "dir": python })).unwrap();
            let repository = Repository::loose(Path::new("/recipes"));
            Index::directory(Path::new("/index"), &repository, &runtime)
        };
        assert_eq!(directory("/ada/python/01"), directory("/bob/python/01"));
        assert_ne!(directory("/ada/python/01"), directory("/ada/python/02"));
    }
}
