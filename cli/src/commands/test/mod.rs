//! `hstore test`.

mod junit;

use std::num::NonZeroU16;
use std::path::PathBuf;

use hstore_builder::build::{TestRun, TestStatus};
use hstore_diagnostic::{Context as _, Diagnostic, Result, diagnostic};
use hstore_ops::realise::BuildOptions;
use hstore_ops::words::{count, label};
use hstore_ops::{Session, test::test};
use hstore_store::disk;

use crate::arguments::parse_queries;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Test {
    /// The installed packages, each as a spec, a /HASH or a store path
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<String>,
    /// Also write the results to FILE, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// How many processes a test's `make` may run [default: the CPUs, at most 16]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU16>,
}

impl Test {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let options = BuildOptions {
            jobs: self.jobs,
            ..BuildOptions::default()
        };
        let mut runs = Vec::new();
        let outcome = test(session, &parse_queries(&self.specs)?, &options, |run| {
            print(ui, &run)?;
            runs.push(run);
            Ok(())
        });
        if let Some(file) = self.junit.filter(|_| !runs.is_empty()) {
            disk::write(&file, junit::render(&runs))
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        outcome?;
        failure(&runs).map_or(Ok(()), |failure| Err(failure.into()))
    }
}

fn print(ui: &Ui, run: &TestRun) -> Result<()> {
    let package = label(&run.entry);
    if run.tests.is_empty() {
        ui.warn(diagnostic!(
            "the recipe of {package} has no stand-alone tests",
            hint = "a method whose name starts with `test_` is one; `realise --test` runs the source's own"
        ));
        return Ok(());
    }
    for test in &run.tests {
        let status = match test.status {
            TestStatus::Passed => "passed",
            TestStatus::Failed => "FAILED",
            TestStatus::Skipped => "skipped",
        };
        let reason = test.message.lines().next().map(|line| format!(": {line}"));
        let line = format!("{status:7}  {}{}", test.name, reason.unwrap_or_default());
        ui.line(line.replace(char::is_control, " "))?;
    }
    let [passed, failed, skipped] =
        [TestStatus::Passed, TestStatus::Failed, TestStatus::Skipped].map(|it| run.count(it));
    ui.status(
        "Tested",
        format_args!("{package}: {passed} passed, {failed} failed, {skipped} skipped"),
    );
    Ok(())
}

fn failure(runs: &[TestRun]) -> Option<Diagnostic> {
    let (mut lines, mut hints) = (Vec::new(), Vec::new());
    for run in runs.iter().filter(|run| run.count(TestStatus::Failed) > 0) {
        lines.push(format!(
            "{} of {} failed; the whole log is {}",
            count(run.count(TestStatus::Failed), "test", "tests"),
            label(&run.entry),
            run.log.display()
        ));
        if !run.absent_tools.is_empty() {
            let tools = Vec::from_iter(run.absent_tools.iter().map(label));
            hints.push(format!(
                "it was built with {}, which the tests went without; `hstore realise` may bring that back",
                tools.join(", ")
            ));
        }
    }
    (!lines.is_empty()).then(|| Diagnostic::new(lines.join("\n")).with_hints(hints))
}
