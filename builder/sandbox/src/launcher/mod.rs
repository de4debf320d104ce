//! The other side of [`Sandbox::command`](super::Sandbox::command): three processes in a row.
//!
//! 1. The launcher, which hstore started, creates the namespaces.
//! 2. The supervisor builds the file system, and outlives the launcher just long enough to kill the
//!    rest. Where there is a pid namespace, it is that namespace's first process.
//! 3. The program gives up its rights and is executed.

#![allow(
    clippy::disallowed_methods,
    reason = "it writes inside the sandbox's own namespaces"
)]

mod broker;
mod landlock;
mod mounts;
mod namespaces;
mod processes;
mod seccomp;
mod union;

use std::error::Error;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::stat::{Mode, umask};

use self::broker::Broker;
use super::Tier;
use super::request::{MARKER, Request, program_environment};

/// The exit status of a sandbox that could not be set up.
pub const SETUP_FAILED: i32 = 125;

pub(crate) const FAILURE_PREFIX: &str = "hstore: sandbox: ";

/// Ends the message for ENOSPC from `unshare`, whose own words would blame a full disk.
pub(crate) const LIMIT_REACHED: &str = "the limit on their number is reached";

/// A step of the set-up that failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {step}: {cause}")]
struct Failure {
    step: String,
    cause: Box<dyn Error>,
}

type Result<T = ()> = std::result::Result<T, Failure>;

/// Names the step that a result belongs to.
trait Step<T> {
    fn step(self, step: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: Into<Box<dyn Error>>> Step<T> for std::result::Result<T, E> {
    fn step(self, step: impl std::fmt::Display) -> Result<T> {
        self.map_err(|cause| Failure {
            step: step.to_string(),
            cause: cause.into(),
        })
    }
}

/// Becomes the launcher, and never returns, if this process was started as one.
///
/// Call it first in `main`, before any thread exists.
pub fn intercept() {
    let mut words = std::env::args_os().skip(1);
    if words.next().is_none_or(|word| word != MARKER) {
        return;
    }
    let request = Request::parse(&mut words)
        .ok_or("they are malformed")
        .step("read the arguments");
    let status = request.and_then(|request| launch(&request, &words.collect::<Vec<_>>()));
    std::process::exit(status.unwrap_or_else(|failure| {
        let _ = writeln!(std::io::stderr(), "{FAILURE_PREFIX}{failure}");
        SETUP_FAILED
    }))
}

/// Returns the exit status of whichever of the three processes it returns in.
fn launch(request: &Request, program: &[OsString]) -> Result<i32> {
    let Request {
        tier,
        owner,
        policy,
    } = request;
    processes::close_descriptors_but(&policy.descriptors)?;
    umask(Mode::from_bits_truncate(0o022));
    if tier.is_isolated() {
        namespaces::enter(*tier == Tier::Namespaces && !policy.network)?;
    }
    let signals = processes::Signals::hold(policy.interactive)?;
    if let Some(status) = signals.start_supervisor(*owner)? {
        return Ok(status);
    }

    if !policy.interactive {
        // Without a controlling terminal, nothing can type into the user's shell.
        nix::unistd::setsid().step("leave the terminal")?;
    }
    if tier.is_isolated() {
        mounts::build(policy)?;
    }
    let broker = if *tier == Tier::Landlock {
        Some(Broker::start(policy)?)
    } else {
        None
    };
    if let Some(status) = signals.start_program(tier.is_isolated())? {
        broker.map(Broker::finish).transpose()?;
        return Ok(status);
    }

    confine(request)?;
    // A probe of the tier has no program.
    let Some((program, arguments)) = program.split_first() else {
        return Ok(0);
    };
    let directory = &policy.directory;
    std::env::set_current_dir(directory).step(format_args!("enter {}", directory.display()))?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .envs(program_environment());
    Err(command.exec()).step(format_args!("run {}", program.display()))
}

fn confine(Request { tier, policy, .. }: &Request) -> Result {
    match tier {
        Tier::None => return Ok(()),
        Tier::Landlock => landlock::restrict(policy)?,
        Tier::Namespaces | Tier::SharedNetwork => {}
    }
    processes::drop_privileges()?;
    seccomp::restrict(*tier, policy.network)
}
