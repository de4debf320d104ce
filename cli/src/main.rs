//! The `hstore` command: settings in, results out. The libraries do the work.

mod arguments;
mod building;
mod child;
mod commands;
mod context;
mod failure;
mod json;
mod project;
mod settings;
mod ui;

use std::process::ExitCode;

use crate::{arguments::Cli, context::Context, ui::Ui};

fn main() -> ExitCode {
    // This binary is also the sandbox's launcher and the compiler wrapper, which must start
    // before any thread does.
    hstore_builder::sandbox::intercept();
    hstore_builder::build::intercept();
    arguments::completion::intercept();
    let cli = Cli::from_process();
    let ui = Ui::new(cli.global.quiet, cli.global.verbose);
    let outcome =
        Context::new(cli.global, ui.clone()).and_then(|context| cli.command.run(&context));
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => failure::report(&ui, &error),
    }
}
