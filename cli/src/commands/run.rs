//! `hstore run` and `shell`.

use std::{
    ffi::{OsStr, OsString},
    io::IsTerminal,
    process::Command,
};

use clap::Args;
use hstore_config::variable;
use hstore_diagnostic::{Result, bail, diagnostic};
use hstore_ops::profile::warn_if_collected;
use hstore_ops::project::SyncOptions;
use hstore_ops::run;
use hstore_ops::{Session, Usage};

use crate::arguments::{BuildFlags, ProfileFlag, SolveFlags, parse_specs};
use crate::child::run_child;
use crate::prompt;
use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    pub(super) packages: Wanted,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct Shell {
    #[command(flatten)]
    pub(super) packages: Wanted,
    /// Arguments for the shell, which is $SHELL
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<OsString>,
}

#[derive(Args)]
pub(super) struct Wanted {
    /// The packages [default: those of this folder's project, or else of the profile]
    #[arg(value_name = "SPEC", conflicts_with = "profile")]
    specs: Vec<String>,
    #[command(flatten)]
    profile: ProfileFlag,
    /// Use a project as it was last synced, even if it has changed
    #[arg(long, conflicts_with = "specs")]
    no_sync: bool,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    build: BuildFlags,
}

impl Run {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        self.packages.run(session, ui, command, false)
    }
}

impl Shell {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let mut command = Command::new(variable("SHELL").unwrap_or("/bin/sh".into()));
        command
            .args(&self.arguments)
            .env("HSTORE_SHELL", self.packages.specs.join(" "));
        let is_interactive = self.arguments.is_empty() && std::io::stdin().is_terminal();
        self.packages.run(
            session,
            ui,
            command,
            is_interactive && session.config.mark_prompt,
        )
    }
}

impl Wanted {
    /// Whether they are named on the command line.
    pub(super) fn are_specs(&self) -> bool {
        !self.specs.is_empty()
    }

    fn run(
        self,
        session: &Session,
        ui: &Ui,
        mut command: Command,
        marks_prompt: bool,
    ) -> Result<()> {
        let start = |command: &mut Command, name: &str| {
            // A shell is more use than its prompt, so it starts even if the disk is full.
            let _files = marks_prompt.then(|| prompt::mark(command, name));
            run_child(ui, command)
        };
        if self.specs.is_empty() {
            if !self.solve.splices.is_empty() {
                bail!(Usage(diagnostic!(
                    "a profile is used as it is, so nothing would be spliced",
                    hint = "name the packages, or give `--splice` to `install` or `sync`"
                )));
            }
            let sync = (!self.no_sync).then(|| SyncOptions {
                solve: self.solve.options(),
                build: self.build.options(),
                ..SyncOptions::default()
            });
            let word = self.profile.profile.as_deref();
            let generation = run::generation(session, word, sync.as_ref())?;
            run::apply(generation.own_environment(), &mut command);
            let folder = (generation.project.as_ref()).and_then(|file| file.parent()?.file_name());
            let name = folder.map_or(word.unwrap_or("default").into(), OsStr::to_string_lossy);
            // Looking at every entry is slow on a shared filesystem, and only a failure needs explaining.
            return start(&mut command, &name)
                .inspect_err(|_| warn_if_collected(session, &generation));
        }
        let (specs, solve) = (parse_specs(&self.specs)?, self.solve.options());
        let changes = run::environment_of_specs(session, &specs, &solve, &self.build.options())?;
        run::apply(changes, &mut command);
        let names = specs.iter().filter_map(|spec| spec.name.as_deref());
        start(&mut command, &Vec::from_iter(names).join(" "))
    }
}
