//! What a sandbox shows so that an external can be used.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hstore_spec::{External, Node};
use serde::{Deserialize, Serialize};

use super::places::Places;
use super::{members, variables};
use crate::host::error::{Error, Result};
use crate::host::files::Selection;
use crate::host::probe::{self, name_of};
use crate::host::{Host, external_identity, records};
use hstore_sandbox::{Policy, Sandbox, View};

/// How the names of these records start.
pub(super) const RECORD_PREFIX: &str = "exposure-";

/// What a sandbox shows for an external.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::host) struct Exposure {
    /// Trees that are shown whole.
    pub(in crate::host) prefixes: Vec<PathBuf>,
    /// Copies of its files in shared prefixes, and of the system's files that it needs.
    pub(in crate::host) layers: Vec<String>,
    /// For a compiler, the digest of its program, which may lie in no layer.
    pub(in crate::host) contents: Option<String>,
}

/// What a build does with an external.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::host) enum Use<'a> {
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
    /// The exposure of `node`, from its record if that still holds.
    pub(in crate::host) fn expose(
        &self,
        node: &Node,
        external: &External,
        usage: Use,
    ) -> Result<Exposure> {
        let subject = format!("{usage:?} {:?}", self.surveyor.options.shared_prefixes);
        let key = records::digest([self.base_digest(), &external_identity(node), &subject]);
        let path = self
            .folder(&node.name)
            .join(format!("{RECORD_PREFIX}{key}.json"));
        if let Some(exposure) = records::load(&path)?.filter(|exposure| self.is_whole(exposure)) {
            return Ok(exposure);
        }
        let program = if let Use::Compiler { program, .. } = usage {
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
        let exposure = self
            .surveyor
            .healing(self.survey_exposure(&node.name, external, usage))?;
        records::save(&path, &exposure)?;
        Ok(exposure)
    }

    /// Like the system's, an external's layers are only listed until the first isolated build.
    fn is_whole(&self, exposure: &Exposure) -> bool {
        let layers = &self.surveyor.layers;
        let needs_copies = layers.is_copied(self.base_digest());
        let is_there = |layer: &String| {
            if needs_copies {
                layers.is_copied(layer)
            } else {
                layers.is_listed(layer)
            }
        };
        exposure.layers.iter().all(is_there) && exposure.prefixes.iter().all(|path| path.exists())
    }

    fn survey_exposure(&self, name: &str, external: &External, usage: Use) -> Result<Exposure> {
        let mut places = Places::of(external, &self.surveyor.options);
        let mut exposure = Exposure::default();
        if let Use::Compiler { language, program } = usage {
            exposure.contents = Some(records::digest([fs_err::read(program)?]));
            let start_file = start_file(self.confined(program, external, &places)?);
            exposure.layers = self.borrowed_toolchain(start_file, language, &mut places);
        }
        let selection = self.select(name, external, &places, usage)?;
        let layers = &self.surveyor.layers;
        let layer = selection.above(&[&layers.get(self.base_digest())?])?;
        if !layer.is_empty() {
            exposure.layers.push(layers.record(&layer)?);
            if layers.is_copied(self.base_digest()) {
                layers.copy(&layer.digest)?;
            }
        }
        Ok(Exposure {
            prefixes: places.trees,
            ..exposure
        })
    }

    /// The files that an external needs beside the trees that are shown whole.
    fn select(
        &self,
        name: &str,
        external: &External,
        places: &Places,
        usage: Use,
    ) -> Result<Selection> {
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
        Ok(selection)
    }

    /// A stranger's project can declare any program as a compiler, so none runs unconfined.
    fn confined(&self, program: &Path, external: &External, places: &Places) -> Result<Command> {
        let prefixes = [places.trees.as_slice(), &places.files, &[program.into()]].concat();
        let mut policy = Policy::new(View {
            prefixes,
            ..View::default()
        });
        policy.variables(&variables(external));
        Ok(Sandbox::detect(&self.surveyor.options.sandbox)?.command(&policy, program)?)
    }

    /// Most compilers take their start-up files and C++ library from a gcc, and a wrapper may be
    /// one in disguise. Returns its layers if it is the system's, and else adds it to `places`.
    fn borrowed_toolchain(
        &self,
        theirs: Option<PathBuf>,
        language: &str,
        places: &mut Places,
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
            places.extend(
                file.ancestors()
                    .nth(4)
                    .filter(|path| name_of(path).starts_with("lib")),
            );
        }
        gcc.and_then(|gcc| gcc.layers(language).or_else(|| gcc.layers("c")))
            .unwrap_or_default()
    }
}

/// The start-up file that a compiler links, which tells whose toolchain it uses.
fn start_file(mut compiler: Command) -> Option<PathBuf> {
    let answer = probe::answer(
        compiler
            .arg("-print-file-name=crtbegin.o")
            .stdin(Stdio::null()),
    )?;
    fs_err::canonicalize(&answer)
        .ok()
        .filter(|_| answer.starts_with('/') && answer.ends_with("/crtbegin.o"))
}
