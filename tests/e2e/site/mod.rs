//! A throwaway machine for one test: a user, hstore's home, and a repository of toy recipes.

mod outcome;
mod recipe;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use nix::sys::signal::{SigHandler, Signal, signal};
pub(crate) use outcome::Outcome;
pub(crate) use recipe::{Recipe, recipe};
use sha2::{Digest, Sha256};

/// The binary under test.
pub(crate) const HSTORE: &str = env!("CARGO_BIN_EXE_hstore");

/// A directory that holds `home` (hstore's), `user` (`$HOME`) and `repo`. Commands run in it with
/// no variable but those that it sets, and never contact a recipe's URL or the public mirror.
pub(crate) struct Site {
    root: PathBuf,
    variables: BTreeMap<OsString, OsString>,
}

impl Site {
    pub(crate) fn new() -> Self {
        let directory = tempfile::Builder::new().prefix("hs").tempdir().unwrap();
        let root = fs_err::canonicalize(directory.keep()).unwrap();
        let site = Self {
            root: root.clone(),
            variables: BTreeMap::new(),
        }
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", root.join("user"))
        .env("HSTORE_HOME", root.join("home"))
        .env("HSTORE_SITE_CONFIG", root.join("site.toml"))
        // Copying the base takes seconds, so all tests share one.
        .env(
            "HSTORE_BASE_DIR",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("host"),
        )
        .env("HSTORE_MIRRORS_ONLY", "1")
        .env("HSTORE_PUBLIC_MIRROR", "none")
        .env("HSTORE_APT", "0")
        .env("HSTORE_FLUSH", "0");
        site.write("repo/repo.yaml", "repo:\n  namespace: toy\n  api: v2.2\n");
        fs_err::create_dir(site.path("repo/packages")).unwrap();
        site.write(
            "user/.config/hstore/config.toml",
            format!("[repos.toy]\npath = {:?}\n", site.path("repo")),
        );
        site
    }

    /// Sets a variable for every later command. An empty value counts as unset to hstore.
    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.into(), value.as_ref().into());
        self
    }

    /// Adds a recipe.
    pub(crate) fn with(self, recipe: Recipe) -> Self {
        self.add(recipe);
        self
    }

    /// Adds a recipe, or replaces the one of that name.
    pub(crate) fn add(&self, recipe: Recipe) {
        self.write(
            &format!("repo/packages/{}/package.py", recipe.directory()),
            recipe.text(),
        );
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.variables[OsStr::new("HSTORE_HOME")].clone().into()
    }

    /// Writes a file and the directories above it.
    pub(crate) fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(&path, contents).unwrap();
        path
    }

    /// Writes `sources/NAME.tar.gz`, and returns the `url=` and `sha256=` arguments of a `version`
    /// directive for it. Files that start with `#!` are executable.
    pub(crate) fn archive(&self, name: &str, files: &[(&str, &str)]) -> String {
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(
            Vec::new(),
            flate2::Compression::fast(),
        ));
        for (path, contents) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(contents.len() as u64);
            header.set_mode(if contents.starts_with("#!") {
                0o755
            } else {
                0o644
            });
            tar.append_data(&mut header, format!("{name}/{path}"), contents.as_bytes())
                .unwrap();
        }
        let bytes = tar.into_inner().unwrap().finish().unwrap();
        let path = self.write(&format!("sources/{name}.tar.gz"), &bytes);
        format!(
            "url=\"file://{}\", sha256=\"{}\"",
            path.display(),
            sha256(&bytes)
        )
    }

    /// Any program, set to run in this site with no input.
    pub(crate) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.variables)
            .current_dir(&self.root)
            .stdin(Stdio::null());
        command
    }

    /// hstore with `arguments`, which are split as a shell would split them.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(HSTORE);
        command.args(shlex::split(arguments).expect("the quotes are balanced"));
        command
    }

    /// Runs a command to its end.
    pub(crate) fn finish(&self, command: &mut Command) -> Outcome {
        Outcome::new(command.output().unwrap(), self)
    }

    /// Runs hstore, however that ends.
    pub(crate) fn run(&self, arguments: &str) -> Outcome {
        self.finish(&mut self.command(arguments))
    }

    /// Runs hstore, which must succeed, and returns its stdout without the last newline.
    #[track_caller]
    pub(crate) fn ok(&self, arguments: &str) -> String {
        self.run(arguments).success()
    }

    /// Runs hstore, which must succeed, and parses its stdout.
    #[track_caller]
    pub(crate) fn json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(arguments)).unwrap()
    }

    /// Realises one spec, and returns its path.
    #[track_caller]
    pub(crate) fn realise(&self, spec: &str) -> PathBuf {
        self.ok(&format!("realise {spec}")).into()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // Store entries are read-only, and a failure here would hide the test's own.
        let _ = Command::new("chmod")
            .args(["-R", "u+rwX"])
            .arg(&self.root)
            .output();
        let _ = fs_err::remove_dir_all(&self.root);
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// Tests that a script starts with `&` inherit an ignored SIGINT, which hstore respects.
pub(crate) fn make_interruptible(command: &mut Command) {
    // SAFETY: `signal` is async-signal-safe, and installs no handler.
    unsafe { command.pre_exec(|| Ok(signal(Signal::SIGINT, SigHandler::SigDfl).map(drop)?)) };
}
