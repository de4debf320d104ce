//! Externals: packages of the host that only the builds which depend on them may see.
//!
//! Settings declare them. What hstore learns about each is found once and recorded: its [`ExternalFacts`]
//! when the solver first reaches it, and its [`ExternalMounts`] when a build first needs it.

mod modules;
mod mounts;
mod package_files;
mod paths;
mod r;
mod reach;
mod search;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_spec::{EnvOp, External};
use hstore_store::disk;
use hstore_store::elf::Linkage;
use serde::{Deserialize, Serialize};

use self::modules::LoadedModules;
pub(super) use self::mounts::{ExternalMounts, Usage};
use self::package_files::PackageFiles;
use self::paths::ExternalPaths;
pub use self::search::Search;
use super::error::{Error, Result};
use super::probe::{self, name_of};
use super::{Host, Installation, records};

/// What other compilers link from the system's gcc. Their programs find these on the host.
const GCC_LIBRARIES: [&str; 3] = ["libatomic.so.1", "libgcc_s.so.1", "libstdc++.so.6"];

/// What is known of an external without showing it to a build.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct ExternalFacts {
    prefix: PathBuf,
    /// What loading its modules does.
    environment: Vec<EnvOp>,
    sonames: Vec<String>,
    /// Covers the names, sizes and times of its files, and is in no hash.
    fingerprint: String,
}

/// The files that `host add` found or was given, which mark an external in a shared prefix.
#[derive(Debug, Default, Serialize, Deserialize)]
struct DetectionHints {
    files: BTreeSet<PathBuf>,
}

/// How an external differs from what was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Its files were replaced, as by a security patch. Its dependents stay valid.
    Files,
    /// Its sonames or its modules' variables differ, so its dependents get new hashes.
    Interface,
    /// It is no longer there.
    Gone,
}

impl Host {
    /// Fills in what a declaration leaves out: the sonames, and what its modules stand for.
    ///
    /// One that is not on this machine is returned as it is: only a build needs it to be here.
    pub fn complete(&self, mut declared: Installation) -> Result<Installation> {
        let path = self.facts_path(&declared);
        let facts = match records::load(&path)? {
            Some(facts) => facts,
            None => {
                let Some(facts) = self.examine(&declared)? else {
                    return Ok(declared);
                };
                save_if_possible(&path, &facts)?;
                facts
            }
        };
        let ExternalFacts {
            prefix,
            environment,
            sonames,
            ..
        } = facts;
        declared.external.prefix = prefix;
        declared.external.environment.splice(0..0, environment);
        declared.external.sonames = sonames;
        locate_compilers(&mut declared.external);
        Ok(declared)
    }

    /// Like [`complete`](Self::complete) for one that is being declared, whose compilers must be here.
    pub fn admit(&self, declared: &Installation) -> Result<()> {
        let Installation { spec, external } = self.complete(declared.clone())?;
        let mut programs = external.compilers.into_values();
        match programs.find(|program| !program.is_absolute() || !program.is_file()) {
            None => Ok(()),
            Some(program) => Err(Error::MissingCompiler {
                spec: spec.to_string(),
                program,
            }),
        }
    }

    /// Compares a declared external with its record, and changes nothing.
    pub fn check(&self, declared: &Installation) -> Result<Option<Change>> {
        let Some(new) = self.examine(declared)? else {
            return Ok(Some(Change::Gone));
        };
        let old =
            records::load::<ExternalFacts>(&self.facts_path(declared))?.filter(|old| *old != new);
        let only_files = |old: ExternalFacts| {
            ExternalFacts {
                fingerprint: new.fingerprint.clone(),
                ..old
            } == new
        };
        Ok(old.map(|old| {
            if only_files(old) {
                Change::Files
            } else {
                Change::Interface
            }
        }))
    }

    /// Forgets what was learnt about an external, so that it is next used as it is today.
    pub fn forget(&self, declared: &Installation) -> Result<()> {
        let folder = self.folder(declared.name());
        disk::remove_file(self.facts_path(declared))?;
        for record in disk::names(&folder)?
            .iter()
            .filter(|name| name.starts_with(mounts::RECORD_PREFIX))
        {
            disk::remove_file(folder.join(record))?;
        }
        Ok(())
    }

    /// Notes that `files` belong to the external `name`, which tells it apart in a shared prefix.
    pub fn attribute(&self, name: &str, files: &[PathBuf]) -> Result<()> {
        let mut hints = self.detection_hints(name)?;
        hints.files.extend(files.iter().cloned());
        Ok(records::save(
            &self.folder(name).join("clues.json"),
            &hints,
        )?)
    }

    fn examine(&self, declared: &Installation) -> Result<Option<ExternalFacts>> {
        let mut external = declared.external.clone();
        let mut environment = Vec::new();
        if !external.modules.is_empty() {
            let loaded = LoadedModules::load(&external.modules)?;
            if external.prefix.as_os_str().is_empty() {
                external.prefix = loaded.prefix_of(declared.name()).unwrap_or_default();
            }
            environment = loaded.environment;
        }
        if !external.prefix.is_dir() {
            return Ok(None);
        }
        let files =
            if ExternalPaths::of(&external, &self.scanner.options).is_shared(&external.prefix) {
                self.package_files(declared.name(), &external)?.own_files()
            } else {
                package_files::binaries(&external.prefix)
            };
        let sonames = match (external.compilers.is_empty(), declared.name()) {
            (true, _) => sonames(&files).into_iter().collect(),
            // gcc's libraries are copied into the store, and come and go with its languages.
            (false, "gcc") => Vec::new(),
            (false, _) => sonames(&files)
                .union(&GCC_LIBRARIES.map(String::from).into())
                .cloned()
                .collect(),
        };
        let fingerprint = fingerprint(&files);
        Ok(Some(ExternalFacts {
            prefix: external.prefix,
            environment,
            sonames,
            fingerprint,
        }))
    }

    fn package_files(&self, name: &str, external: &External) -> Result<PackageFiles<'_>> {
        let prefix = &external.prefix;
        let known_files = self
            .detection_hints(name)?
            .files
            .into_iter()
            .chain(external.compilers.values().cloned());
        let known_files = known_files
            .filter(|file| file.starts_with(prefix))
            .collect();
        Ok(PackageFiles::find(
            name,
            prefix,
            known_files,
            self.scanner.database()?,
        ))
    }

    fn detection_hints(&self, name: &str) -> Result<DetectionHints> {
        Ok(records::load(&self.folder(name).join("clues.json"))?.unwrap_or_default())
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.scanner.options.directory.join("externals").join(name)
    }

    fn facts_path(&self, declared: &Installation) -> PathBuf {
        let External {
            prefix, modules, ..
        } = &declared.external;
        let subject = [
            declared.spec.versions.to_string(),
            prefix.display().to_string(),
        ];
        let key = records::digest(subject.iter().chain(modules));
        self.folder(declared.name())
            .join(format!("facts-{key}.json"))
    }
}

/// The environment in which an external's programs work.
pub(super) fn variables(external: &External) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::from([("PATH".into(), probe::PROGRAM_DIRECTORIES.join(":"))]);
    external
        .environment
        .iter()
        .for_each(|change| change.apply(&mut variables));
    variables
}

/// Finds the compilers that are declared by a bare name, such as `cc` on a Cray. Only the prefix and
/// what the external itself puts on `PATH` are searched: every system has a `cc` too.
fn locate_compilers(external: &mut External) {
    let mut variables = BTreeMap::new();
    (external.environment.iter()).for_each(|change| change.apply(&mut variables));
    let path = variables.remove("PATH").unwrap_or_default();
    let is_systems = |directory: &PathBuf| {
        let mut system = probe::PROGRAM_DIRECTORIES.iter();
        system.any(|other| probe::real(other) == probe::real(directory))
    };
    let listed = std::env::split_paths(&path).filter(|it| it.is_absolute() && !is_systems(it));
    let mut directories: Vec<_> = [external.prefix.join("bin")]
        .into_iter()
        .chain(listed)
        .collect();
    directories.sort_by_key(is_systems);
    for program in (external.compilers.values_mut()).filter(|program| program.is_relative()) {
        let mut candidates = directories.iter().map(|it| it.join(&program));
        if let Some(found) = candidates.find(|path| path.is_file()) {
            *program = found;
        }
    }
}

/// Solving must work on a base directory that belongs to somebody else.
fn save_if_possible(path: &Path, facts: &ExternalFacts) -> Result<()> {
    match records::save(path, facts) {
        Err(error) if !super::is_read_only(&error) => Err(error.into()),
        _ => Ok(()),
    }
}

/// The sonames of the libraries that a program can link. Plug-ins have no `lib` in their names.
fn sonames(files: &[PathBuf]) -> BTreeSet<String> {
    let libraries = files
        .iter()
        .filter(|file| name_of(file).starts_with("lib") && name_of(file).contains(".so"));
    libraries
        .filter_map(|file| Linkage::of(file)?.soname)
        .collect()
}

fn fingerprint(files: &[PathBuf]) -> String {
    records::digest(files.iter().filter_map(|file| {
        let metadata = fs_err::metadata(file)
            .ok()
            .filter(|metadata| metadata.is_file())?;
        Some(format!(
            "{} {} {}",
            file.display(),
            metadata.size(),
            metadata.mtime()
        ))
    }))
}

/// A change to a variable, in words that stay the same from one hstore to the next.
pub(super) fn describe_change(change: &EnvOp) -> String {
    match change {
        EnvOp::Set { name, value } => format!("set {name}={value}"),
        EnvOp::Unset { name } => format!("unset {name}"),
        EnvOp::Prepend {
            name,
            value,
            separator,
        } => format!("prepend {separator} {name}={value}"),
        EnvOp::Append {
            name,
            value,
            separator,
        } => format!("append {separator} {name}={value}"),
        EnvOp::Remove {
            name,
            value,
            separator,
        } => format!("remove {separator} {name}={value}"),
        EnvOp::Dedupe { name, separator } => format!("dedupe {separator} {name}"),
    }
}
