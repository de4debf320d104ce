//! Planning and operations, called as a library on toy recipes. No `hstore` binary is involved.

#![expect(clippy::disallowed_methods, reason = "tests write their own files")]

mod operations;
mod planning;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use hstore_builder::plan::{Action, Plan};
use hstore_config::Config;
use hstore_ops::forecast::Forecast;
use hstore_ops::{Event, Reporter, Session, WorkReporter};
use hstore_spec::Spec;

/// A sandbox starts the running program again as its launcher, which must be noticed before the
/// test harness reads the arguments.
// SAFETY: glibc calls each function in this section once, before `main` and after the standard
// library has saved the arguments.
#[unsafe(link_section = ".init_array")]
#[used]
static INTERCEPT: extern "C" fn() = {
    extern "C" fn intercept() {
        hstore_builder::sandbox::intercept();
    }
    intercept
};

/// A home, a repository of recipes, and a record of what operations have reported.
struct Fixture {
    directory: tempfile::TempDir,
    recorder: Arc<Recorder>,
}

#[derive(Default)]
struct Recorder(Mutex<Vec<String>>);

impl Reporter for Recorder {
    fn report(&self, event: Event<'_>) {
        let line = match event {
            Event::Status(verb, subject) => format!("{verb} {subject}"),
            Event::Warning(warning) => format!("warning: {warning}"),
            _ => return,
        };
        self.0.lock().unwrap().push(line);
    }

    fn start_work<'a>(&'a self, _: &'a Plan, _: Forecast, _: usize) -> WorkReporter<'a> {
        Box::new(drop)
    }
}

impl Fixture {
    fn new() -> Self {
        let fixture = Self {
            directory: tempfile::tempdir().unwrap(),
            recorder: Arc::default(),
        };
        // Copying the base takes seconds, so all tests share one.
        let base = Path::new(env!("CARGO_TARGET_TMPDIR")).join("host");
        let settings = format!(
            "apt = false\nflush = false\nmirrors_only = true\nbase_dir = {base:?}\n\
             repos.toy.path = '../repo'\nmirrors.local.url = '../mirror'\n"
        );
        fixture.write("home/config.toml", &settings);
        fixture.write("repo/repo.yaml", "repo: {namespace: toy, api: v2.2}");
        fixture
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.directory.path().join(relative)
    }

    fn write(&self, relative: &str, text: &str) {
        let path = self.path(relative);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, text).unwrap();
    }

    /// Writes a recipe with these lines in its class. It installs one file, named like the package.
    fn recipe(&self, name: &str, lines: &[&str]) {
        let class = name[..1].to_uppercase() + &name[1..];
        let text = format!(
            "from spack.package import *\nclass {class}(Package):\n    {}\n    \
             def install(self, spec, prefix):\n        touch(join_path(prefix, self.name))\n",
            lines.join("\n    ")
        );
        self.write(&format!("repo/packages/{name}/package.py"), &text);
    }

    /// `app` needs `lib`, which has the versions 2 and 1. Neither has a source.
    fn with_app() -> Self {
        let fixture = Self::new();
        fixture.recipe("lib", &["has_code = False", "version('2')", "version('1')"]);
        fixture.recipe(
            "app",
            &["has_code = False", "version('1')", "depends_on('lib')"],
        );
        fixture
    }

    /// What one command would have.
    fn session(&self) -> Session {
        Session::new(
            Config::of_home(&self.path("home")).unwrap(),
            self.recorder.clone(),
        )
    }

    /// The statuses and the first lines of the warnings since this was last called.
    fn reported(&self) -> Vec<String> {
        let lines = std::mem::take(&mut *self.recorder.0.lock().unwrap());
        lines
            .iter()
            .map(|text| text.lines().next().unwrap().to_owned())
            .collect()
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        // Store entries are read-only.
        let _ = Command::new("chmod")
            .args(["-R", "u+rwX"])
            .arg(self.directory.path())
            .output();
    }
}

fn specs(text: &str) -> Vec<Spec> {
    Spec::parse_many(text).unwrap()
}

/// Each node of a plan, with what it needs.
fn steps(plan: &Plan) -> Vec<String> {
    let word = |action: &Action| match action {
        Action::External => "external",
        Action::Installed => "installed",
        Action::Substitute(_) => "cached",
        Action::Build(_) => "build",
        Action::Splice => "splice",
        Action::Unneeded => "unneeded",
    };
    let nodes = plan.graph.nodes.iter().zip(&plan.steps);
    nodes
        .map(|(vertex, step)| format!("{} {}", word(&step.action), vertex.node))
        .collect()
}
