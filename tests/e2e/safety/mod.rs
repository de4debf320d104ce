//! Crashes, full disks and odd filesystems.

#![expect(clippy::print_stderr, reason = "a failed run says how far it came")]

mod filesystems;
mod hygiene;
mod limits;
mod pasted;
mod stress;
mod sweep;
mod tools;

use std::{ffi::OsString, process::Command};

use crate::site::{HSTORE, Site};

/// The binary for the long runs, which `HSTORE_TEST_BINARY` may set to an optimised one.
fn binary() -> OsString {
    std::env::var_os("HSTORE_TEST_BINARY").unwrap_or(HSTORE.into())
}

/// That binary with `arguments`, which are split at spaces.
fn hstore(site: &Site, arguments: &str) -> Command {
    let mut command = site.program(binary());
    command.args(arguments.split(' '));
    command
}

/// Runs that binary, which must succeed, and returns its stdout.
#[track_caller]
fn succeed(site: &Site, arguments: &str) -> String {
    site.finish(&mut hstore(site, arguments)).success()
}
