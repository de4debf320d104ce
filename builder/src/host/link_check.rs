//! Proves that a compiler works as a build sees it, by linking a small program.

use std::process::Stdio;

use hstore_diagnostic::Logged;
use hstore_sandbox::{Policy, Sandbox};
use hstore_spec::{External, Node};
use hstore_store::disk;

use super::error::Result;
use super::{Host, Installation, externals};

/// A program that needs its language's headers and run-time library.
struct Sample {
    language: &'static str,
    title: &'static str,
    flags: &'static str,
    file: &'static str,
    text: &'static str,
}

const SAMPLES: [Sample; 3] = [
    Sample {
        language: "c",
        title: "C",
        flags: "cflags",
        file: "check.c",
        text: "#include <stdio.h>\nint main(void) { return puts(\"\") < 0; }\n",
    },
    Sample {
        language: "cxx",
        title: "C++",
        flags: "cxxflags",
        file: "check.cpp",
        text: "#include <iostream>\nint main() { std::cout << 1; }\n",
    },
    Sample {
        language: "fortran",
        title: "Fortran",
        flags: "fflags",
        file: "check.f90",
        text: "program check\nprint *, 1\nend program\n",
    },
];

/// A language in which a compiler links nothing.
#[derive(Debug)]
pub struct LinkFailure {
    /// As people name it.
    pub language: &'static str,
    /// The first thing that the compiler complained of.
    pub cause: String,
}

impl Host {
    /// Links a program in each language of `compiler`, and returns those that failed. Like a first
    /// build, this copies the base.
    pub fn check_linking(
        &self,
        compiler: &Installation,
        sandbox: &Sandbox,
    ) -> Result<Vec<LinkFailure>> {
        let is_declared = !self.externals().contains(compiler);
        let compiler = &if is_declared {
            self.complete(compiler.clone())?
        } else {
            compiler.clone()
        };
        let external = &compiler.external;
        // The version only names the record of its mounts, and a declaration may leave it out.
        let unknown = || "0".parse().expect("0 is a version");
        let version = compiler.spec.versions.as_exact().cloned();
        let node = Node {
            external: Some(Box::new(external.clone())),
            ..Node::new("", compiler.name(), version.unwrap_or_else(unknown))
        };
        let isolated = sandbox.tier().is_isolated();
        if isolated {
            self.scanner.copy(&self.system)?;
        }
        let mut failures = Vec::new();
        for Sample {
            language,
            title,
            flags,
            file,
            text,
        } in SAMPLES
        {
            let Some(program) = external.compilers.get(language) else {
                continue;
            };
            let scratch = tempfile::tempdir()?;
            disk::write(scratch.path().join(file), text)?;
            let mounts = self.compiler_mounts(&node, language)?;
            let mut policy = Policy::new(self.view_of(&[mounts], isolated)?);
            let mut variables = externals::variables(external);
            variables.insert("TMPDIR".into(), scratch.path().display().to_string());
            policy
                .write(scratch.path())
                .directory(scratch.path())
                .variables(variables);
            let output = sandbox
                .command(&policy, program)?
                .args(declared_flags(external, ["cppflags", flags]))
                .args([file, "-o", "check"])
                .args(declared_flags(external, ["ldflags", "ldlibs"]))
                .stdin(Stdio::null())
                .logged()
                .output()?;
            if !output.status.success() {
                let complaints = String::from_utf8_lossy(&output.stderr);
                let cause = match complaints.lines().find(|line| !line.trim().is_empty()) {
                    Some(line) => line.to_owned(),
                    None => format!("it ended with {}", output.status),
                };
                failures.push(LinkFailure {
                    language: title,
                    cause,
                });
            }
        }
        Ok(failures)
    }
}

fn declared_flags<'a>(external: &'a External, names: [&str; 2]) -> Vec<&'a str> {
    let lists = names
        .into_iter()
        .filter_map(|name| external.flags.get(name));
    lists.flatten().map(|flag| flag.as_str()).collect()
}
