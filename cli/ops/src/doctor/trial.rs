//! Takes a small program through all that a package goes through: it is built, sealed, moved to
//! another store, and run there once the first store is gone.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use hstore_builder::host::Installation;
use hstore_builder::plan::Plan;
use hstore_config::Executor;
use hstore_diagnostic::{Context as _, Logged, Result, ensure};
use hstore_spec::Spec;
use hstore_store::format::StoreRoot;
use hstore_store::{Store, disk};

use super::{Finding, LANGUAGES, Status};
use crate::forecast::Forecast;
use crate::host::label;
use crate::plan::SolveOptions;
use crate::realise::{BuildOptions, RootOptions, realise};
use crate::{Event, Reporter, Session, WorkReporter};

/// The recipe, from the folder of the bundled ones.
const RECIPE: &str = "doctor/hstore_trial.py";

/// One finding for each language of each compiler.
pub(super) fn run(session: &Session, compilers: &[Installation]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for compiler in compilers {
        for (language, title, _) in LANGUAGES {
            if !compiler.external.compilers.contains_key(language) {
                continue;
            }
            let subject = format!("{title} with {}", label(compiler));
            session.status("Trying", &subject);
            findings.push(match try_one(session, compiler, language) {
                Ok(()) => Finding::ok("trial", format!("{subject}: built, sealed, moved and ran")),
                Err(error) => {
                    let mut finding = Finding::failed("trial", error);
                    finding.summary = format!("{subject}: {}", finding.summary);
                    // The log is gone with the trial's home.
                    (finding.hints).retain(|hint| !hint.contains("hstore-trial"));
                    finding
                }
            });
        }
    }
    if findings.is_empty() {
        let finding = Finding::ok("trial", "nothing was built");
        let hint = "install gcc, or declare a compiler with `hstore host add`";
        findings.push(finding.flawed(Status::Error, "there is no compiler", hint));
    }
    findings
}

fn try_one(session: &Session, compiler: &Installation, language: &str) -> Result<()> {
    let scratch = Scratch::near(session.home())?;
    let (first, second) = (scratch.0.join("a"), scratch.0.join("b"));
    let compiler = label(compiler);
    let spec = format!("hstore-trial language={language} %{language}={compiler}").parse()?;
    let prefix = build_and_move(session, spec, &first, &second)?;
    disk::remove_or_leave(first)?;

    let mut command = Command::new(prefix.join("bin/greet"));
    command.env_clear().stdin(Stdio::null());
    let output = (command.logged().output()).context("the moved program does not start")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "the moved program ended with {}\n{}",
        output.status,
        complaint.trim()
    );
    let printed = String::from_utf8_lossy(&output.stdout);
    ensure!(
        printed == "hello\n",
        "the moved program printed {printed:?}"
    );
    Ok(())
}

/// Builds `spec` in the home `first`, and returns the prefix of its copy in the home `second`.
fn build_and_move(session: &Session, spec: Spec, first: &Path, second: &Path) -> Result<PathBuf> {
    let recipe = session.recipes()?.runtime()?.core().join(RECIPE);
    let trial = session.with_scratch_home(first, recipe, Arc::new(Silent))?;
    let options = BuildOptions {
        executor: Some(Executor::Local),
        ..BuildOptions::default()
    };
    let (solve, roots) = (SolveOptions::default().fresh(), RootOptions::default());
    let built = realise(&trial, &[spec], &solve, &options, roots)?;

    let lease = Store::open(second)?.with_flush(false).lease()?;
    let mut prefix = PathBuf::new();
    // The root comes last.
    for entry in trial.store()?.closure(&built.roots)? {
        let moved = lease.copy(&entry).and_then(|sealed| sealed.publish());
        prefix = moved.context("cannot move it")?.path().to_owned();
    }
    Ok(prefix)
}

/// A folder for two homes, which goes when it is dropped.
struct Scratch(PathBuf);

impl Scratch {
    /// It lies in `home`, so that the trial meets that filesystem, unless the path gets too long.
    fn near(home: &Path) -> Result<Self> {
        let longest = fs_err::canonicalize(home)?.join("try-123456/a");
        let parent = match longest.to_str().and_then(StoreRoot::in_home) {
            Some(_) => home.to_owned(),
            None => std::env::temp_dir(),
        };
        let folder = tempfile::Builder::new().prefix("try-").tempdir_in(parent)?;
        Ok(Self(folder.keep()))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A failure here would hide the trial's own.
        let _ = disk::remove_or_leave(&self.0);
    }
}

/// The findings tell how a trial went.
struct Silent;

impl Reporter for Silent {
    fn report(&self, _: Event<'_>) {}

    fn start_work<'a>(&'a self, _: &'a Plan, _: Forecast, _: usize) -> WorkReporter<'a> {
        Box::new(drop)
    }
}
