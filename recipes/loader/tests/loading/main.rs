//! Toy recipes through a real, unconfined Python.

#![expect(clippy::disallowed_methods, reason = "tests write their own files")]

mod directives;
mod freshness;
mod limits;
mod snapshots;
mod versions;

use std::{
    io,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use hstore_diagnostic::Diagnostic;
use hstore_loader::{Confine, Limits, Options, Recipe, Recipes, Repository, Unconfined};
use tempfile::TempDir;

/// A home, and one repository with the namespace `toy`.
struct Bench {
    root: TempDir,
    python: Arc<CountedPython>,
    limits: Limits,
}

#[derive(Default)]
struct CountedPython(AtomicUsize);

impl Confine for CountedPython {
    fn python(&self, readable: &[PathBuf]) -> io::Result<Command> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Unconfined("python3".into()).python(readable)
    }
}

impl Bench {
    fn new() -> Self {
        let bench = Self {
            root: TempDir::new().unwrap(),
            python: Arc::default(),
            limits: Limits::default(),
        };
        bench.write("repo/repo.yaml", "repo: {namespace: toy, api: v2.0}");
        bench
    }

    fn path(&self, relative: &str) -> PathBuf {
        fs_err::canonicalize(self.root.path())
            .unwrap()
            .join(relative)
    }

    fn write(&self, relative: &str, text: &str) {
        fs_err::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs_err::write(self.path(relative), text).unwrap();
    }

    /// Writes a recipe whose class has `body`, from line 3.
    fn recipe(&self, name: &str, body: &str) {
        let class = name[..1].to_uppercase() + &name[1..];
        let body = body.trim_start().replace('\n', "\n    ");
        let text = format!("from spack.package import *\nclass {class}(Package):\n    {body}\n");
        self.write(&format!("repo/packages/{name}/package.py"), &text);
    }

    /// What the next command would see.
    fn open(&self) -> Recipes {
        let options = Options {
            repositories: Repository::find(&self.path("repo"), false).unwrap(),
            // Byte-compiling takes longer than most tests, so they share the result.
            python_dir: Path::new(env!("CARGO_TARGET_TMPDIR")).join("python"),
            limits: self.limits,
            ..Options::new(&self.path("home"))
        };
        Recipes::open(options, self.python.clone()).unwrap()
    }

    fn get(&self, name: &str) -> Arc<Recipe> {
        self.open().get(name).unwrap().unwrap()
    }

    fn failure(&self, name: &str) -> String {
        let error = format!("{:#}", Diagnostic::of(&self.open().get(name).unwrap_err()));
        error.replace(self.path("repo/packages/").to_str().unwrap(), "")
    }

    /// How often Python has been started since this was last asked.
    fn starts(&self) -> usize {
        self.python.0.swap(0, Ordering::Relaxed)
    }
}
