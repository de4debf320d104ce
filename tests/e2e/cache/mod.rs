//! Sources, mirrors, keys and binary caches.

mod commands;
mod contract;
mod far;
mod git;
mod homes;
mod keys;
mod mirrors;
mod r;
mod refusals;
mod relocation;
mod s3;
mod secrets;
pub(crate) mod server;
mod sources;
pub(crate) mod tools;
mod upkeep;
mod waits;
mod web;

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use crate::site::{Outcome, Site, recipe};

/// A user who has the recipes `app` and `lib`. Each records its own prefix, and `bin/app` prints
/// both. `lib` is made with `tool`, which nothing needs afterwards.
fn user() -> Site {
    let script = r##"mkdirp(prefix.bin)
with open(prefix.bin.app, "w") as file:
    file.write("#!/bin/sh\ncat %s/where; echo %s\n" % (spec["lib"].prefix, prefix))
set_executable(prefix.bin.app)"##;
    Site::new()
        .with(recipe("tool"))
        .with(
            recipe("lib")
                .needs("tool", "build")
                .shell("echo $out > $out/where"),
        )
        .with(recipe("app").depends_on("lib").install(script))
}

/// A user who has built `app`, and their public key, which is named `ada`.
fn publisher() -> (Site, String) {
    let site = user();
    site.realise("app");
    let key = site.ok("key generate ada");
    (site, key)
}

impl Site {
    /// Moves the home to a path of another length than every other site's.
    fn with_longer_home(self) -> Self {
        let home = self.path("a/longer/path/to/the/home");
        self.env("HSTORE_HOME", home)
    }

    fn trust(&self, cache: impl AsRef<Path>, key: &str) {
        self.ok(&format!(
            "cache add {} --name shared --key {key}",
            cache.as_ref().display()
        ));
    }

    /// Installs `app` with no build, and checks that it and `lib` run from this site's store.
    #[track_caller]
    fn substitutes_app(&self) {
        let app = self.realise("--no-build app");
        let lib = self.realise("--no-build lib");
        assert!(app.starts_with(self.home()), "{}", app.display());
        let printed = self
            .finish(&mut self.program(app.join("bin/app")))
            .success();
        assert_eq!(printed, format!("{}\n{}", lib.display(), app.display()));
    }

    /// The names of the installed packages.
    fn names(&self) -> Vec<String> {
        let entries = self.json("list --json");
        let names = entries
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["name"].as_str().unwrap());
        names.map(str::to_owned).collect()
    }
}

/// The warnings, errors and hints of a command, without the sizes, sums, ports and directories that vary.
fn complaints(outcome: &Outcome) -> String {
    static VARYING: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
        [
            (r"\b([0-9a-f]{2}/)?[0-9a-f]{64}\b", "[SUM]"),
            (r"\b[0-9a-f]{40}\b", "[COMMIT]"),
            (r"127\.0\.0\.1:[0-9]+", "[SERVER]"),
            (r"\b([0-9]+ of )?[0-9]+ bytes", "[SIZE]"),
            (r"(@[0-9.]+)/[a-z2-7]{7}\b", "$1/[HASH]"),
        ]
        .map(|(pattern, label)| (Regex::new(pattern).unwrap(), label))
    });
    let is_status = |line: &&str| {
        line.get(..13).is_some_and(|verb| {
            verb.ends_with(' ')
                && verb.trim().chars().all(char::is_alphabetic)
                && verb.trim().starts_with(char::is_uppercase)
        })
    };
    let lines: Vec<_> = outcome
        .stderr
        .lines()
        .filter(|line| !is_status(line))
        .collect();
    let text = VARYING
        .iter()
        .fold(lines.join("\n"), |text, (pattern, label)| {
            pattern.replace_all(&text, *label).into()
        });
    outcome.steady(&text)
}

/// The files below a directory, sorted. There are none if it is missing.
fn files_in(directory: &Path) -> Vec<PathBuf> {
    let items = walkdir::WalkDir::new(directory)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    items
        .filter(|item| !item.file_type().is_dir())
        .map(walkdir::DirEntry::into_path)
        .collect()
}

/// A recipe whose entry lists each file of its source, with its contents, in `found`.
fn listing(name: &str) -> crate::site::Recipe {
    recipe(name).shell("find . -type f ! -path '*/.git/*' | sort | xargs grep -H '' > $out/found")
}

fn found(prefix: &Path) -> String {
    fs_err::read_to_string(prefix.join("found")).unwrap()
}
