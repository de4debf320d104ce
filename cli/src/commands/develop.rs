//! `hstore develop`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use hstore_config::variable;
use hstore_diagnostic::{Result, ensure};
use hstore_ops::develop;
use hstore_ops::{Session, Usage};

use crate::arguments::{BuildFlags, SolveFlags, TestFlag, parse_specs};
use crate::child::run_child;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Develop {
    /// The package
    #[arg(required_unless_present = "forget")]
    spec: Vec<String>,
    /// Run this in place of a shell
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
    /// Run the recipe's phases in this directory: all that are due, or those named
    #[arg(long, value_name = "PHASE", num_args = 0..=1, require_equals = true)]
    #[arg(value_delimiter = ',', conflicts_with = "command")]
    phases: Option<Vec<String>>,
    /// Let `gc` collect the dependencies that this directory keeps
    #[arg(long, conflicts_with_all = ["spec", "command", "phases"])]
    forget: bool,
    /// Where `make install` is to put the package
    #[arg(long, value_name = "DIR", default_value = "_install")]
    prefix: PathBuf,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    test: TestFlag,
    #[command(flatten)]
    build: BuildFlags,
}

impl Develop {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        if self.forget {
            return develop::forget(session);
        }
        let specs = parse_specs(&self.spec)?;
        ensure!(specs.len() == 1, Usage("`develop` takes one spec".into()));
        let solve = self.test.apply(&specs, self.solve.options())?;
        let build = self.build.options();
        if let Some(phases) = &self.phases {
            return develop::run_phases(session, &specs[0], (&self.prefix, phases), &solve, &build);
        }
        let mut words = self.command.iter().cloned();
        let program = words.next().or_else(|| variable("SHELL"));
        let mut command = Command::new(program.unwrap_or_else(|| "/bin/sh".into()));
        command.args(words);
        let arguments = develop::prepare(
            session,
            &specs[0],
            &self.prefix,
            &solve,
            &build,
            &mut command,
        )?;
        if self.command.is_empty() {
            for (name, line) in arguments {
                ui.note(format_args!("${name} holds the recipe's arguments: {line}"));
            }
        }
        run_child(ui, &mut command)
    }
}
