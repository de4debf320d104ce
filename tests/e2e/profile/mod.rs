//! Profiles, and running what is installed.

mod accounting;
mod changing;
mod compiling;
mod concurrency;
mod environment;
mod python;
mod recorded;
mod running;
mod sharing;
mod tools;

use std::{
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use crate::site::{Outcome, Recipe, Site, recipe};

/// How long a test waits for what should happen at once, before it calls that a failure.
const WAIT_TIMEOUT: Duration = Duration::from_secs(300);

/// A package whose `bin/NAME` runs that of each of `uses`, and then prints its name and version.
pub(crate) fn program(name: &str, uses: &[&str]) -> Recipe {
    let script = format!(
        r##"mkdirp(prefix.bin)
lines = ["#!/bin/sh -e"] + [spec[name].prefix.bin.join(spec[name].name) for name in {uses:?}]
with open(prefix.bin.join(self.name), "w") as file:
    print(*lines, "echo %s %s" % (self.name, spec.version), sep="\n", file=file)
set_executable(prefix.bin.join(self.name))"##
    );
    uses.iter()
        .fold(recipe(name), |recipe, used| recipe.depends_on(used))
        .install(&script)
}

/// Adds a line to a recipe's `setup_run_environment`.
fn sets(recipe: Recipe, python: &str) -> Recipe {
    recipe.body(&format!(
        "def setup_run_environment(self, env):\n    {python}"
    ))
}

/// The stable path of the default profile.
pub(crate) fn profile(site: &Site) -> PathBuf {
    site.home().join("profiles/default")
}

/// The paths of the default profile's generations.
pub(crate) fn generations(site: &Site) -> Vec<PathBuf> {
    let history = site.json("profile history --json");
    history
        .as_array()
        .unwrap()
        .iter()
        .map(|generation| generation["path"].as_str().unwrap().into())
        .collect()
}

/// What each program of a generation prints in an empty environment. All must succeed.
#[track_caller]
pub(crate) fn run_all(site: &Site, generation: &Path) -> String {
    let bin = generation.join("bin");
    let names = hstore_store::disk::names(&bin).unwrap();
    let outputs = names.iter().map(|name| {
        site.finish(site.program(bin.join(name)).env_clear())
            .success()
    });
    outputs
        .map(|output| output.replace('\n', " < "))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Runs hstore, and leaves out of the outcome what it says about the progress of builds.
pub(crate) fn without_builds(site: &Site, arguments: &str) -> Outcome {
    let mut outcome = site.run(arguments);
    let is_progress = |line: &str| {
        ["Building ", "Running ", "Built ", "Copying "]
            .iter()
            .any(|verb| line.trim_start().starts_with(verb))
    };
    outcome.stderr = outcome
        .stderr
        .split_inclusive('\n')
        .filter(|line| !is_progress(line))
        .collect();
    outcome
}

/// Runs a script in a shell, with hstore on its `PATH`.
pub(crate) fn in_shell(site: &Site, shell: &[&str], script: &str) -> Outcome {
    let directory = Path::new(crate::site::HSTORE).parent().unwrap().display();
    let mut command = site.program(shell[0]);
    site.finish(
        command
            .args(&shell[1..])
            .arg(site.write("script", script))
            .env("PATH", format!("{directory}:/usr/bin:/bin")),
    )
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(
            started.elapsed() < WAIT_TIMEOUT,
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A command in the background. Dropping it kills it.
pub(crate) struct Background {
    child: Child,
    /// The file that holds it at a checkpoint until it is waited for.
    flag: Option<PathBuf>,
}

impl Background {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self {
            child: command
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
            flag: None,
        }
    }

    /// Starts hstore, and waits until it stands at a checkpoint.
    pub(crate) fn paused_at(site: &Site, arguments: &str, checkpoint: &str) -> Self {
        let flag = site.path("paused");
        let fault = format!("pause={}@{checkpoint}", flag.display());
        let mut started = Self::start(site.command(arguments).env("HSTORE_FAULT", fault));
        wait_until(&format!("`{arguments}` reaches {checkpoint}"), || {
            flag.exists()
        });
        started.flag = Some(flag);
        started
    }

    pub(crate) fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(self.child.id().cast_signed()),
            signal,
        )
        .unwrap();
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for its end, and returns its exit code and stderr.
    pub(crate) fn end(&mut self) -> (Option<i32>, String) {
        wait_until("the command ends", || {
            self.flag
                .iter()
                .for_each(|flag| drop(fs_err::remove_file(flag)));
            self.child.try_wait().unwrap().is_some()
        });
        (
            self.child.wait().unwrap().code(),
            std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap(),
        )
    }

    #[track_caller]
    pub(crate) fn succeed(&mut self) -> String {
        let (code, stderr) = self.end();
        assert_eq!(code, Some(0), "{stderr}");
        stderr
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // It has usually ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
