//! Launchers, through which an interpreter finds its extensions in an empty environment.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use hstore_spec::EnvOp;

use super::layout::{LinkTree, Node};
use super::venv::{MODULE_PATH, Venv};
use super::{Packages, Shell, for_user};
use crate::{Entry, Result, disk};

/// The variables in which interpreters look for extensions.
pub(super) const INTERPRETER_VARIABLES: [&str; 12] = [
    MODULE_PATH,
    "PERL5LIB",
    "R_LIBS",
    "LUA_PATH",
    "LUA_CPATH",
    "GEM_PATH",
    "RUBYLIB",
    "TCLLIBPATH",
    "OCTAVE_PATH",
    "JULIA_LOAD_PATH",
    "NODE_PATH",
    "GUILE_LOAD_PATH",
];

impl Packages {
    /// Puts a launcher in place of each extended interpreter, and of each extension's scripts.
    ///
    /// `view` is where the layout will be. A launcher names its own generation, not the profile.
    /// Python needs none if the view is a `venv`, but programs that embed it still do.
    pub(super) fn add_launchers(
        &self,
        layout: &mut LinkTree,
        view: &Path,
        venv: Option<&Venv<'_>>,
    ) -> Result<()> {
        let extensions: Vec<_> = self
            .linked
            .iter()
            .filter(|entry| !entry.record().extends.is_empty())
            .collect();
        if extensions.is_empty() && venv.is_none() {
            return Ok(());
        }
        let mut extended: HashSet<&str> = extensions
            .iter()
            .flat_map(|entry| &entry.record().extends)
            .map(|name| name.as_str())
            .collect();
        let mut variables = self.extension_variables(&extensions, view)?;
        let for_embedding = Shell::Posix.code(&variables, |_| None);
        if venv.is_some() {
            extended.remove("python");
            variables.retain(|operation| operation.name() != MODULE_PATH);
        } else if variables.is_empty() {
            return Ok(());
        }
        let setup = Shell::Posix.code(&variables, |_| None);
        let replacement = |program: &Path| -> Result<Option<Node>> {
            let mut linked = self.linked.iter();
            let owner = linked.find(|entry| program.starts_with(entry.path()));
            let Some(owner) = owner.filter(|_| is_runnable(program)) else {
                return Ok(None);
            };
            let start = |setup| launcher(setup, &[&program.to_string_lossy()]);
            if let Some(venv) = venv {
                if let Some(script) = venv.script(owner, program, view)? {
                    return Ok(Some(script));
                } else if venv.needs_module_path(owner, program) {
                    return Ok(Some(start(&for_embedding)));
                }
            }
            Ok(needs_launcher(owner, program, &extended).then(|| start(&setup)))
        };
        let bin = layout.open(Path::new("bin"))?;
        for node in bin.0.values_mut() {
            if let Node::Link(target) = node
                && let Some(new) = replacement(target)?
            {
                *node = new;
            }
        }
        for program in self.external_interpreters(&extended)? {
            bin.0
                .entry(program.file_name().unwrap_or_default().to_owned())
                .or_insert_with(|| launcher(&setup, &[&program.to_string_lossy()]));
        }
        Ok(())
    }

    /// The search paths that interpreters are known to read, and any others that extensions add to.
    fn extension_variables(&self, extensions: &[&Entry], view: &Path) -> Result<Vec<EnvOp>> {
        let is_addition =
            |operation: &EnvOp| matches!(operation, EnvOp::Prepend { .. } | EnvOp::Append { .. });
        let asked = extensions
            .iter()
            .flat_map(|entry| &entry.record().run_environment);
        let mut names: HashSet<&str> = asked
            .filter(|operation| is_addition(operation))
            .map(EnvOp::name)
            .collect();
        names.retain(|name| !["PATH", "MANPATH", "LD_LIBRARY_PATH"].contains(name));
        names.extend(INTERPRETER_VARIABLES);
        let mut variables = self.variables_through(view)?;
        variables.retain(|operation| names.contains(operation.name()));
        variables
            .retain(|operation| is_addition(operation) || matches!(operation, EnvOp::Set { .. }));
        // A launcher is the same for every user, so what names a home is left to the profile's shell.
        Ok(for_user(&variables, |_| None))
    }

    /// The programs of extended interpreters that the host supplies: `python3` and the like.
    fn external_interpreters(&self, extended: &HashSet<&str>) -> Result<Vec<PathBuf>> {
        let mut programs = Vec::new();
        for (node, _) in self
            .externals()
            .filter(|(node, _)| extended.contains(node.name.as_str()))
        {
            let Some(bin) = node
                .external
                .as_ref()
                .map(|external| external.prefix.join("bin"))
            else {
                continue;
            };
            // A system directory may hold other versions, for which the extensions were not built.
            let is_ours = |name: &&String| {
                name.strip_prefix(node.name.as_str()).is_some_and(|suffix| {
                    suffix.is_empty()
                        || format!("{}.", node.version).starts_with(&format!("{suffix}."))
                })
            };
            let names = disk::names(&bin)?;
            if node.name == "r" {
                let own = ["R", "Rscript"].map(|name| bin.join(name));
                programs.extend(own.into_iter().filter(|program| program.exists()));
                continue;
            }
            let ours: Vec<_> = names
                .iter()
                .filter(is_ours)
                .map(|name| bin.join(name))
                .collect();
            let exact = ours
                .last()
                .and_then(|program| fs_err::canonicalize(program).ok());
            programs.extend(
                ours.into_iter()
                    .filter(|program| fs_err::canonicalize(program).ok() == exact),
            );
        }
        Ok(programs)
    }
}

/// A script that runs shell code, and then becomes `command`.
///
/// dash would drop exported functions such as `module`. With `-p`, bash reads no `BASH_ENV`.
pub(super) fn launcher(setup: &str, command: &[&str]) -> Node {
    let words: Vec<_> = command
        .iter()
        .map(|word| Shell::Posix.quote(word))
        .collect();
    let command = words.join(" ");
    Node::program(format!("#!/bin/bash -p\n{setup}exec {command} \"$@\"\n"))
}

fn is_runnable(program: &Path) -> bool {
    nix::unistd::access(program, nix::unistd::AccessFlags::X_OK).is_ok() && program.is_file()
}

/// Whether a program is an extended interpreter under any name, or may start one.
fn needs_launcher(owner: &Entry, program: &Path, extended: &HashSet<&str>) -> bool {
    let is_interpreter = |name: &str| extended.contains(name);
    let mut start = [0; 2];
    let is_script = fs_err::File::open(program)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && start == *b"#!";
    let runs_one = owner
        .record()
        .build
        .deps
        .iter()
        .any(|link| is_interpreter(&link.name));
    let mut extends = owner.record().extends.iter();
    is_interpreter(&owner.node().name)
        || extends.any(|name| is_interpreter(name))
        || (runs_one && (is_script || program.is_symlink()))
}
