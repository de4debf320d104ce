//! The sandbox, the base and externals.

mod bundled;
mod commands;
mod confinement;
mod copies;
mod doctor;
mod externals;
mod restricted;
mod tiers;
mod tools;
mod vendors;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::site::{Recipe, Site, recipe};

impl Site {
    /// Writes a shell script that can be run.
    fn shell_program(&self, relative: &str, script: &str) -> PathBuf {
        let path = self.write(relative, format!("#!/bin/sh\n{script}\n"));
        fs_err::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// What the recipe from [`attempts`] wrote when `spec` was built.
    #[track_caller]
    fn report(&self, spec: &str) -> String {
        read_report(&self.realise(spec))
    }
}

/// A recipe that tries each shell command, and reports which succeeded.
fn attempts(name: &str, commands: &[(&str, impl AsRef<str>)]) -> Recipe {
    let mut script = String::new();
    for (what, command) in commands {
        let command = command.as_ref();
        script += &format!("if ({command}); then verdict=can; else verdict=cannot; fi\n");
        script += &format!("echo \"$verdict {what}\" >> \"$out/report\"\n");
    }
    recipe(name).shell(&script)
}

#[track_caller]
fn read_report(prefix: &Path) -> String {
    fs_err::read_to_string(prefix.join("report")).unwrap()
}

/// A recipe that recognises its program by what `--version` prints.
fn detectable(name: &str) -> Recipe {
    recipe(name).body(&format!(
        r#"executables = ["^{name}$"]
@classmethod
def determine_version(cls, exe):
    return Executable(exe)("--version", output=str).split()[-1]
version("9.0")"#
    ))
}

/// What `doctor` says of the compilers.
fn compilers_finding(site: &Site) -> serde_json::Value {
    let report = site.json("doctor --json");
    let mut findings = report["findings"].as_array().unwrap().iter();
    let finding = findings.find(|finding| finding["subject"] == "compilers");
    finding.unwrap().clone()
}
