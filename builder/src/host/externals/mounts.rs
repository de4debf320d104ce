//! What a sandbox shows so that an external can be used.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hstore_spec::{External, Node};
use hstore_store::elf::Linkage;
use serde::{Deserialize, Serialize};

use super::paths::ExternalPaths;
use super::reach::{LinkPolicy, Reach};
use super::{package_files, r, variables};
use crate::host::error::{Error, Result};
use crate::host::files::Selection;
use crate::host::probe::{self, name_of};
use crate::host::{Host, external_identity, records};
use hstore_sandbox::{Policy, Sandbox, View};

/// How the names of these records start.
pub(super) const RECORD_PREFIX: &str = "exposure-";

/// Rises when an external is shown more than before, so that older records are made again.
const REVISION: u32 = 1;

/// What a sandbox shows for an external.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::host) struct ExternalMounts {
    /// Trees that are shown whole.
    pub(in crate::host) prefixes: Vec<PathBuf>,
    /// Copies of its files in shared prefixes, and of the system's files that it needs.
    pub(in crate::host) layers: Vec<String>,
    /// For a compiler, the digest of its program, which may lie in no layer.
    pub(in crate::host) contents: Option<String>,
    /// The libraries that it gives a dependent and that its sonames leave out.
    pub(in crate::host) libraries: Option<Vec<String>>,
    /// The [`REVISION`] of the rules that found all this.
    #[serde(default)]
    pub(in crate::host) revision: u32,
}

/// What a build does with an external.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::host) enum Usage<'a> {
    /// Runs its programs.
    Run,
    /// Links it, and so needs the headers and libraries that it builds on too.
    Linked,
    /// Compiles `language` with its `program`.
    Compiler {
        language: &'a str,
        program: &'a Path,
    },
}

impl Host {
    /// The mounts of `node`, from its record if that still holds.
    pub(in crate::host) fn external_mounts(
        &self,
        node: &Node,
        external: &External,
        usage: Usage,
    ) -> Result<ExternalMounts> {
        let subject = record_subject(usage, &self.scanner.options.shared_prefixes);
        let key = records::digest([self.base_digest(), &external_identity(node), &subject]);
        let path = self
            .folder(&node.name)
            .join(format!("{RECORD_PREFIX}{key}.json"));
        let is_current = |mounts: &ExternalMounts| mounts.revision >= REVISION;
        let recorded = records::load(&path)?.filter(is_current);
        if let Some(mounts) = recorded.filter(|mounts| self.is_complete(mounts)) {
            return Ok(mounts);
        }
        let program = if let Usage::Compiler { program, .. } = usage {
            Some(program)
        } else {
            None
        };
        if let Some(missing) = [&*external.prefix]
            .into_iter()
            .chain(program)
            .find(|path| !path.exists())
        {
            return Err(Error::MissingExternal {
                spec: node.to_string(),
                prefix: missing.into(),
            });
        }
        let mounts = self
            .scanner
            .forget_if_changed(self.find_mounts(&node.name, external, usage))?;
        records::save(&path, &mounts)?;
        Ok(mounts)
    }

    /// Like the system's, an external's layers are only listed until the first isolated build.
    fn is_complete(&self, mounts: &ExternalMounts) -> bool {
        let layers = &self.scanner.layers;
        let needs_copies = layers.is_copied(self.base_digest());
        let is_there = |layer: &String| {
            if needs_copies {
                layers.is_copied(layer)
            } else {
                layers.is_listed(layer)
            }
        };
        mounts.layers.iter().all(is_there) && mounts.prefixes.iter().all(|path| path.exists())
    }

    fn find_mounts(&self, name: &str, external: &External, usage: Usage) -> Result<ExternalMounts> {
        let mut paths = ExternalPaths::of(external, &self.scanner.options);
        let policy = self.link_policy(name);
        let mut reach = Reach::of(&mut paths, &policy);
        let mut mounts = ExternalMounts::default();
        if let Usage::Compiler { language, program } = usage {
            mounts.contents = Some(records::digest([fs_err::read(program)?]));
            let start_file = start_file(self.confined(program, external, &paths, &reach)?);
            let trees = paths.trees.clone();
            mounts.layers = self.underlying_gcc(start_file, language, &mut paths);
            if paths.trees != trees {
                reach = Reach::of(&mut paths, &policy);
            }
        }
        let mut selection = self.select(name, external, &paths, &reach, usage)?;
        let offered = match name {
            "r" => r::offered_libraries(&external.prefix),
            _ => Vec::new(),
        };
        selection.extend(&offered);
        let own = if paths.is_shared(&external.prefix) {
            self.package_files(name, external)?.own_files()
        } else {
            package_files::binaries(&external.prefix)
        };
        let sonames = offered.iter().filter_map(|file| Linkage::of(file)?.soname);
        // A vendor's wrapper links libraries from any prefix that its modules name.
        let libraries: BTreeSet<_> = (names_without_soname(&own).chain(sonames))
            .chain(super::sonames(&reach.binaries))
            .chain(names_without_soname(&reach.binaries))
            .collect();
        mounts.libraries = Some(libraries.into_iter().collect());
        let layers = &self.scanner.layers;
        let layer = selection.above(&[&layers.get(self.base_digest())?])?;
        if !layer.is_empty() {
            mounts.layers.push(layers.record(&layer)?);
            if layers.is_copied(self.base_digest()) {
                layers.copy(&layer.digest)?;
            }
        }
        Ok(ExternalMounts {
            prefixes: paths.trees,
            revision: REVISION,
            ..mounts
        })
    }

    fn link_policy(&self, name: &str) -> LinkPolicy {
        let options = &self.scanner.options;
        let mut trusted = Vec::new();
        for own in options
            .own_externals
            .iter()
            .filter(|own| own.name() == name)
        {
            // One whose modules no longer load says nothing about this one.
            if let Ok(own) = self.complete(own.clone()) {
                trusted.extend(ExternalPaths::of(&own.external, options).trees);
            }
        }
        LinkPolicy {
            private: options.sandbox.private.iter().map(probe::real).collect(),
            trusted,
        }
    }

    /// The files that an external needs beside the trees that are shown whole.
    fn select(
        &self,
        name: &str,
        external: &External,
        paths: &ExternalPaths,
        reach: &Reach,
        usage: Usage,
    ) -> Result<Selection> {
        let mut selection = Selection::beside(&paths.trees, paths.library_path.clone());
        selection.extend(&paths.files);
        for link in &reach.links {
            selection.add_target_of(link);
        }
        for file in &reach.binaries {
            selection.add_needs_of(file);
        }
        if paths.is_shared(&external.prefix) {
            let files = self.package_files(name, external)?;
            if files.is_empty() {
                return Err(Error::UnknownFiles {
                    name: name.into(),
                    prefix: external.prefix.clone(),
                });
            }
            files.select(&mut selection, usage == Usage::Linked);
        }
        Ok(selection)
    }

    /// A stranger's project can declare any program as a compiler, so none runs unconfined.
    fn confined(
        &self,
        program: &Path,
        external: &External,
        paths: &ExternalPaths,
        reach: &Reach,
    ) -> Result<Command> {
        let mut prefixes = [paths.trees.as_slice(), &paths.files, &[program.into()]].concat();
        prefixes.extend(reach.linked_files(paths));
        let mut policy = Policy::new(View {
            prefixes,
            ..View::default()
        });
        policy.variables(&variables(external));
        Ok(Sandbox::detect(&self.scanner.options.sandbox)?.command(&policy, program)?)
    }

    /// Most compilers take their start-up files and C++ library from a gcc, and a wrapper may be
    /// one in disguise. Returns its layers if it is the system's, and else adds it to `paths`.
    fn underlying_gcc(
        &self,
        theirs: Option<PathBuf>,
        language: &str,
        paths: &mut ExternalPaths,
    ) -> Vec<String> {
        let mut gccs = self.system.compilers.iter();
        let gcc = match &theirs {
            Some(_) => {
                gccs.find(|gcc| start_file(probe::command(&gcc.drivers["c"].program)) == theirs)
            }
            None => gccs.next(),
        };
        if let (None, Some(file)) = (gcc, &theirs) {
            // It lies in PREFIX/lib/gcc/TARGET/VERSION.
            paths.extend(
                file.ancestors()
                    .nth(4)
                    .filter(|path| name_of(path).starts_with("lib")),
            );
        }
        gcc.and_then(|gcc| gcc.layers(language).or_else(|| gcc.layers("c")))
            .unwrap_or_default()
    }
}

/// The libraries that have no soname, as `libR.so`, and are therefore needed by their files' names.
fn names_without_soname(files: &[PathBuf]) -> impl Iterator<Item = String> {
    let is_library = |file: &&PathBuf| {
        let name = name_of(file);
        name.starts_with("lib") && name.contains(".so")
    };
    let libraries = files.iter().filter(is_library);
    libraries
        .filter(|file| Linkage::of(file).is_some_and(|linkage| linkage.soname.is_none()))
        .map(|file| name_of(file).to_owned())
}

/// The start-up file that a compiler links, which tells whose toolchain it uses.
fn start_file(mut compiler: Command) -> Option<PathBuf> {
    let answer = probe::stdout_of(
        compiler
            .arg("-print-file-name=crtbegin.o")
            .stdin(Stdio::null()),
    )?;
    if !answer.starts_with('/') || !answer.ends_with("/crtbegin.o") {
        return None;
    }
    fs_err::canonicalize(&answer).ok()
}

/// Part of a record's name on disk, so this text may never change.
fn record_subject(usage: Usage, shared_prefixes: &[PathBuf]) -> String {
    let quoted = |path: &Path| {
        let text = path.to_string_lossy().replace('\\', r"\\");
        format!("\"{}\"", text.replace('"', "\\\""))
    };
    let usage = match usage {
        Usage::Run => "Run".to_owned(),
        Usage::Linked => "Linked".to_owned(),
        Usage::Compiler { language, program } => {
            let program = quoted(program);
            format!("Compiler {{ language: \"{language}\", program: {program} }}")
        }
    };
    let prefixes: Vec<_> = shared_prefixes.iter().map(|path| quoted(path)).collect();
    format!("{usage} [{}]", prefixes.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_keep_their_released_names() {
        let compiler = Usage::Compiler {
            language: "c",
            program: Path::new("/opt/cc"),
        };
        assert_eq!(record_subject(Usage::Run, &[]), "Run []");
        assert_eq!(
            record_subject(compiler, &["/a".into(), "/b".into()]),
            r#"Compiler { language: "c", program: "/opt/cc" } ["/a", "/b"]"#
        );
    }
}
