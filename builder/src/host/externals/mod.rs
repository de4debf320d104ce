//! Externals: packages of the host that only the builds which depend on them may see.
//!
//! Settings declare them. What hstore learns about each is found once and recorded: its [`Facts`]
//! when the solver first reaches it, and its [`Exposure`] when a build first needs it.

mod members;
mod modules;
mod places;
mod search;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_spec::{EnvOp, External, Node};
use hstore_store::disk;
use serde::{Deserialize, Serialize};

use self::members::Members;
use self::modules::LoadedModules;
use self::places::Places;
pub use self::search::Search;
use super::error::{Error, Result};
use super::files::{Linkage, Selection};
use super::probe::{self, name_of};
use super::{Host, Installation, records};

/// What is known of an external without showing it to a build.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Facts {
    prefix: PathBuf,
    /// What loading its modules does.
    environment: Vec<EnvOp>,
    sonames: Vec<String>,
    /// Covers the names, sizes and times of its files, and is in no hash.
    fingerprint: String,
}

/// Files that are known to belong to an external in a shared prefix.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Clues {
    files: BTreeSet<PathBuf>,
}

/// What a sandbox shows for an external.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Exposure {
    /// Trees that are shown whole.
    pub(super) prefixes: Vec<PathBuf>,
    /// Copies of its files in shared prefixes, and of the system's files that it needs.
    pub(super) layers: Vec<String>,
    /// For a compiler, the digest of its program, which may lie in no layer.
    pub(super) contents: Option<String>,
}

/// What a build does with an external.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use<'a> {
    /// Runs its programs.
    Run,
    /// Links it, and so needs the headers and libraries that it builds on too.
    Linked,
    /// Compiles this language with it.
    Compiler(&'a str),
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
        let Facts {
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

    /// Compares a declared external with its record, and changes nothing.
    pub fn check(&self, declared: &Installation) -> Result<Option<Change>> {
        let Some(new) = self.examine(declared)? else {
            return Ok(Some(Change::Gone));
        };
        let old = records::load::<Facts>(&self.facts_path(declared))?.filter(|old| *old != new);
        let only_files = |old: Facts| {
            Facts {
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
        let folder = self.folder(name(declared));
        disk::remove_file(self.facts_path(declared))?;
        for exposure in disk::names(&folder)?
            .iter()
            .filter(|name| name.starts_with("exposure-"))
        {
            disk::remove_file(folder.join(exposure))?;
        }
        Ok(())
    }

    /// Notes that `files` belong to the external `name`, which tells it apart in a shared prefix.
    pub fn attribute(&self, name: &str, files: &[PathBuf]) -> Result<()> {
        let mut clues = self.clues(name)?;
        clues.files.extend(files.iter().cloned());
        Ok(records::save(
            &self.folder(name).join("clues.json"),
            &clues,
        )?)
    }

    /// What a sandbox shows so that `node` can be used.
    pub(super) fn expose(&self, node: &Node, external: &External, usage: Use) -> Result<Exposure> {
        let program = if let Use::Compiler(language) = usage {
            external.compilers.get(language)
        } else {
            None
        };
        let options = &self.surveyor.options;
        let subject = format!("{usage:?} {program:?} {:?}", options.shared_prefixes);
        let key = records::digest([
            self.base_digest(),
            &super::external_identity(node),
            &subject,
        ]);
        let path = self.folder(&node.name).join(format!("exposure-{key}.json"));
        let is_whole = |exposure: &Exposure| {
            let is_there = |layer: &String| {
                self.surveyor.layers.is_copied(layer) || self.system.layers().contains(layer)
            };
            exposure.layers.iter().all(is_there)
                && exposure.prefixes.iter().all(|path| path.exists())
        };
        if let Some(exposure) = records::load(&path)?.filter(is_whole) {
            return Ok(exposure);
        }
        if let Some(missing) = [&external.prefix]
            .into_iter()
            .chain(program)
            .find(|path| !path.exists())
        {
            return Err(Error::MissingExternal {
                spec: node.to_string(),
                prefix: missing.clone(),
            });
        }
        let exposure = self.survey_exposure(&node.name, external, usage)?;
        records::save(&path, &exposure)?;
        Ok(exposure)
    }

    fn survey_exposure(&self, name: &str, external: &External, usage: Use) -> Result<Exposure> {
        let mut places = Places::of(external, &self.surveyor.options);
        let mut exposure = Exposure::default();
        if let Use::Compiler(language) = usage {
            let program = &external.compilers[language];
            exposure.contents = Some(records::digest([fs_err::read(program)?]));
            exposure.layers = self.borrowed_toolchain(program, language, external, &mut places);
        }
        let mut selection = Selection::beside(&places.trees, places.library_path.clone());
        selection.extend(&places.files);
        for file in places.trees.iter().flat_map(|tree| members::binaries(tree)) {
            selection.add_needs_of(&file);
        }
        if places.is_shared(&external.prefix) {
            let members = self.members(name, external)?;
            if members.is_empty() {
                return Err(Error::UnknownFiles {
                    name: name.into(),
                    prefix: external.prefix.clone(),
                });
            }
            members.select(&mut selection, usage == Use::Linked);
        }
        let layers = &self.surveyor.layers;
        let layer = selection.above(&[&layers.get(self.base_digest())?])?;
        if !layer.is_empty() {
            layers.copy(&layers.record(&layer)?)?;
            exposure.layers.push(layer.digest);
        }
        Ok(Exposure {
            prefixes: places.trees,
            ..exposure
        })
    }

    /// Most compilers take their start-up files and C++ library from a gcc, and a wrapper may be
    /// one in disguise. Returns its layers if it is the system's, and else adds it to `places`.
    fn borrowed_toolchain(
        &self,
        program: &Path,
        language: &str,
        external: &External,
        places: &mut Places,
    ) -> Vec<String> {
        let start_file = |program: &Path, variables: &BTreeMap<String, String>| {
            let answer = probe::answer(
                probe::command(program)
                    .envs(variables)
                    .arg("-print-file-name=crtbegin.o"),
            );
            answer.filter(|path| path.starts_with('/')).map(probe::real)
        };
        let theirs = start_file(program, &variables(external));
        let mut gccs = self.system.compilers.iter();
        let gcc = match &theirs {
            Some(_) => {
                gccs.find(|gcc| start_file(&gcc.drivers["c"].program, &BTreeMap::new()) == theirs)
            }
            None => gccs.next(),
        };
        if let (None, Some(file)) = (gcc, &theirs) {
            // It lies in PREFIX/lib/gcc/TARGET/VERSION.
            places.extend(
                file.ancestors()
                    .nth(4)
                    .filter(|path| name_of(path).starts_with("lib")),
            );
        }
        gcc.and_then(|gcc| gcc.layers(language).or_else(|| gcc.layers("c")))
            .unwrap_or_default()
    }

    fn examine(&self, declared: &Installation) -> Result<Option<Facts>> {
        let mut external = declared.external.clone();
        let mut environment = Vec::new();
        if !external.modules.is_empty() {
            let loaded = LoadedModules::load(&external.modules)?;
            if external.prefix.as_os_str().is_empty() {
                external.prefix = loaded.prefix_of(name(declared)).unwrap_or_default();
            }
            environment = loaded.environment;
        }
        if !external.prefix.is_dir() {
            return Ok(None);
        }
        let files = if Places::of(&external, &self.surveyor.options).is_shared(&external.prefix) {
            self.members(name(declared), &external)?.own_files()
        } else {
            members::binaries(&external.prefix)
        };
        // A compiler's libraries come and go with its languages, which must change no hash.
        let sonames = if external.compilers.is_empty() {
            sonames(&files)
        } else {
            Vec::new()
        };
        let fingerprint = fingerprint(&files);
        Ok(Some(Facts {
            prefix: external.prefix,
            environment,
            sonames,
            fingerprint,
        }))
    }

    fn members(&self, name: &str, external: &External) -> Result<Members<'_>> {
        let prefix = &external.prefix;
        let clues = self
            .clues(name)?
            .files
            .into_iter()
            .chain(external.compilers.values().cloned());
        let clues = clues.filter(|file| file.starts_with(prefix)).collect();
        Ok(Members::find(
            name,
            prefix,
            clues,
            self.surveyor.database()?,
        ))
    }

    fn clues(&self, name: &str) -> Result<Clues> {
        Ok(records::load(&self.folder(name).join("clues.json"))?.unwrap_or_default())
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.surveyor.options.directory.join("externals").join(name)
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
        self.folder(name(declared))
            .join(format!("facts-{key}.json"))
    }
}

fn name(installation: &Installation) -> &str {
    installation.spec.name.as_deref().unwrap_or_default()
}

/// The environment in which an external's programs work.
fn variables(external: &External) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::from([("PATH".into(), probe::PROGRAM_DIRECTORIES.join(":"))]);
    external
        .environment
        .iter()
        .for_each(|change| change.apply(&mut variables));
    variables
}

/// Finds the compilers that are declared by a bare name, such as `cc` on a Cray.
fn locate_compilers(external: &mut External) {
    let path = variables(external).remove("PATH").unwrap_or_default();
    let directories: Vec<_> = [external.prefix.join("bin")]
        .into_iter()
        .chain(std::env::split_paths(&path))
        .collect();
    for program in external
        .compilers
        .values_mut()
        .filter(|program| program.is_relative())
    {
        if let Some(found) = directories
            .iter()
            .map(|directory| directory.join(&program))
            .find(|path| path.is_file())
        {
            *program = found;
        }
    }
}

/// Solving must work on a base directory that belongs to somebody else.
fn save_if_possible(path: &Path, facts: &Facts) -> Result<()> {
    match records::save(path, facts) {
        Err(error) if !super::is_read_only(&error) => Err(error.into()),
        _ => Ok(()),
    }
}

/// The sonames of the libraries that a program can link. Plug-ins have no `lib` in their names.
fn sonames(files: &[PathBuf]) -> Vec<String> {
    let libraries = files
        .iter()
        .filter(|file| name_of(file).starts_with("lib") && name_of(file).contains(".so"));
    let sonames: BTreeSet<_> = libraries
        .filter_map(|file| Linkage::read(file)?.soname)
        .collect();
    sonames.into_iter().collect()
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
