//! The system's package database, which says which files belong together.

mod dpkg;
mod rpm;

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::probe;

/// Packages that others require in order to be installed, or that the base stands in for.
const BASE_PACKAGES: &str = "\
    adduser alternatives base-files bash binutils binutils-common chkconfig coreutils debconf dpkg \
    filesystem glibc glibc-devel info init-system-helpers install-info libc6 libc6-dev passwd \
    rpm setup shadow-utils systemd ucf util-linux";

/// Which package database to ask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PackageDatabase {
    /// Whichever owns the system's shell. Debian can have an rpm, with nothing in it.
    #[default]
    Auto,
    /// Debian's and Ubuntu's.
    Dpkg,
    /// That of RHEL, its rebuilds, and SLES.
    Rpm,
    /// None: files are found by their names and by what they link.
    None,
}

impl PackageDatabase {
    /// The name that settings use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Dpkg => "dpkg",
            Self::Rpm => "rpm",
            Self::None => "none",
        }
    }
}

/// An installed package.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Package {
    pub(super) name: String,
    /// The source package that it was built from.
    pub(super) source: String,
    /// Its version, without the distribution's epoch and release.
    pub(super) version: String,
    pub(super) files: Vec<PathBuf>,
    provides: Vec<String>,
    /// For each requirement, the names that would meet it, best first.
    requires: Vec<Vec<String>>,
}

impl Package {
    /// Whether builds have the base in its place, or no use for it.
    pub(super) fn is_replaced_by_base(&self) -> bool {
        BASE_PACKAGES.split(' ').any(|name| name == self.name)
    }
}

/// Every installed package. With no database there are none, and no file has an owner.
#[derive(Debug)]
pub(super) struct Database {
    pub(super) kind: PackageDatabase,
    pub(super) packages: Vec<Package>,
    /// By file name alone, because a package may list `/bin/ls` for `/usr/bin/ls`.
    files: HashMap<OsString, Vec<(usize, usize)>>,
    providers: HashMap<String, usize>,
}

impl Database {
    pub(super) fn open(wanted: PackageDatabase) -> Result<Self> {
        let read = |kind| {
            let packages = match kind {
                PackageDatabase::Dpkg => dpkg::read(Path::new(dpkg::DIRECTORY)),
                _ => rpm::read(),
            };
            Some(Self::new(kind, packages))
                .filter(|database| !database.owners(["/bin/sh"]).is_empty())
        };
        let none = || Self::new(PackageDatabase::None, Vec::new());
        match wanted {
            PackageDatabase::Auto => Ok(read(PackageDatabase::Dpkg)
                .or_else(|| read(PackageDatabase::Rpm))
                .unwrap_or_else(none)),
            PackageDatabase::None => Ok(none()),
            kind => read(kind).ok_or(Error::NoDatabase(kind.name())),
        }
    }

    /// The database for which rpm gives `answer`.
    #[cfg(test)]
    pub(super) fn of_rpm_answer(answer: &str) -> Self {
        Self::new(PackageDatabase::Rpm, rpm::parse(answer))
    }

    fn new(kind: PackageDatabase, packages: Vec<Package>) -> Self {
        let (mut files, mut providers) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (owner, package) in packages.iter().enumerate() {
            for (position, file) in package.files.iter().enumerate() {
                let name = file.file_name().unwrap_or_default().to_owned();
                files.entry(name).or_default().push((owner, position));
            }
            providers.insert(package.name.clone(), owner);
            for name in &package.provides {
                providers.entry(name.clone()).or_insert(owner);
            }
        }
        Self {
            kind,
            packages,
            files,
            providers,
        }
    }

    /// The packages that own these files, or the files that they are links to.
    pub(super) fn owners<P: AsRef<Path>>(
        &self,
        paths: impl IntoIterator<Item = P>,
    ) -> BTreeSet<usize> {
        let files = paths.into_iter().filter(|path| path.as_ref().is_file());
        let names = files.flat_map(|path| [path.as_ref().to_owned(), probe::real(path)]);
        names.filter_map(|name| self.owner(&name)).collect()
    }

    /// Every file of these packages.
    pub(super) fn files_of(&self, packages: BTreeSet<usize>) -> impl Iterator<Item = &PathBuf> {
        packages
            .into_iter()
            .flat_map(|package| &self.packages[package].files)
    }

    /// `packages` and all that they require, directly or not. One that is not `wanted` is left
    /// out, with whatever only it requires.
    pub(super) fn with_requirements(
        &self,
        mut packages: BTreeSet<usize>,
        is_wanted: impl Fn(&Package) -> bool,
    ) -> BTreeSet<usize> {
        let mut unvisited: Vec<_> = packages.iter().copied().collect();
        while let Some(dependent) = unvisited.pop() {
            for choices in &self.packages[dependent].requires {
                if let Some(provider) = choices.iter().find_map(|name| self.provider(name))
                    && is_wanted(&self.packages[provider])
                    && packages.insert(provider)
                {
                    unvisited.push(provider);
                }
            }
        }
        packages
    }

    /// The installed package that meets a requirement, which rpm lets be a file.
    fn provider(&self, name: &str) -> Option<usize> {
        match self.providers.get(name) {
            None if name.starts_with('/') => self.owner(Path::new(name)),
            provider => provider.copied(),
        }
    }

    fn owner(&self, path: &Path) -> Option<usize> {
        let directory = path.parent().map(probe::real);
        let namesakes = self.files.get(path.file_name()?)?;
        let is_same = |&&(owner, position): &&(usize, usize)| {
            self.packages[owner].files[position]
                .parent()
                .map(probe::real)
                == directory
        };
        namesakes.iter().find(is_same).map(|&(owner, _)| owner)
    }
}

/// The fuzzer's way in: reads `answer` as rpm's, and `directory` as dpkg's.
#[doc(hidden)]
pub fn fuzz_databases(answer: &str, directory: &Path) {
    for packages in [rpm::parse(answer), dpkg::read(directory)] {
        let all = (0..packages.len()).collect();
        let database = Database::new(PackageDatabase::Rpm, packages);
        database
            .files_of(all)
            .for_each(|file| _ = database.owner(file));
    }
}
