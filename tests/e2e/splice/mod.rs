//! `--splice`, `concretizer.splice` and `can_splice`.

mod binaries;
mod profiles;
mod projects;
mod requests;

use std::path::Path;

use crate::site::{Recipe, Site, recipe};

/// A package whose program prints its name, its version and `note`, and then runs those of `deps`.
fn caller(name: &str, note: &str, deps: &[&str]) -> Recipe {
    let script = format!(
        r##"mkdirp(prefix.bin)
with open(join_path(prefix.bin, "{name}"), "w") as file:
    file.write("#!/bin/sh\necho {name} %s {note}\n" % spec.version)
    for name in {deps:?}:
        file.write("%s/bin/%s\n" % (spec[name].prefix, name))
set_executable(join_path(prefix.bin, "{name}"))"##
    );
    (deps.iter()).fold(recipe(name).install(&script), |it, dep| it.depends_on(dep))
}

fn zed(note: &str) -> Recipe {
    caller("zed", note, &[]).version("1.0").version("1.0.1")
}

/// `app` calls `lib`, which calls `zed`.
fn stack() -> Site {
    Site::new()
        .with(zed(""))
        .with(caller("lib", "", &["zed"]))
        .with(caller("app", "", &["lib"]))
}

/// What a program prints, on one line.
#[track_caller]
fn said(site: &Site, program: impl AsRef<Path>) -> String {
    let printed = site.finish(&mut site.program(program.as_ref())).success();
    printed.replace('\n', ", ")
}

/// How a command ended, without the lines that tell of work as it starts.
fn told(site: &Site, arguments: &str) -> String {
    let progress = regex::Regex::new(r"(?m)^ *(Running|Building|Splicing|Copying) .*\n").unwrap();
    (progress.replace_all(&site.run(arguments).to_string(), "")).into()
}
