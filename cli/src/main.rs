//! The `hstore` command: it parses arguments, calls `hstore_ops`, and prints what comes back.

mod arguments;
mod child;
mod commands;
mod failure;
mod json;
mod log;
mod prompt;
mod ui;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use hstore_config::Config;
use hstore_diagnostic::Result;
use hstore_ops::{Session, project};

use crate::{commands::Cli, ui::Ui};

fn main() -> ExitCode {
    // This binary is also the sandbox's launcher and the compiler wrapper, which must start
    // before any thread does.
    hstore_builder::sandbox::intercept();
    hstore_builder::build::intercept();
    commands::complete_for_shell();
    let cli = arguments::parse_process();
    let ui = Ui::new(cli.global.quiet, cli.global.verbose > 0);
    let started = Instant::now();
    let outcome = run(cli, &ui);
    tracing::debug!("the command took {:.1?}", started.elapsed());
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => failure::report(&ui, &error),
    }
}

fn run(cli: Cli, ui: &Ui) -> Result<()> {
    log::start(cli.global.verbose, ui)?;
    let follows_project = cli.command.follows_project() && !cli.global.no_project;
    let session = Session::new(Config::load(cli.global.overrides())?, Arc::new(ui.clone()));
    let in_project = follows_project.then(|| project::session_here(&session));
    cli.command
        .run(&in_project.flatten().unwrap_or(session), ui)
}
