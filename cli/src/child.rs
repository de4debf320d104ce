//! Running a user's command.
//!
//! hstore waits for the command and does not become it, so that its lease goes on being renewed.

use std::{
    ffi::c_void,
    io::ErrorKind,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::Command,
    sync::atomic::{AtomicI32, Ordering::SeqCst},
};

use hstore_diagnostic::{Error, Result};
use nix::{
    libc::{self, siginfo_t},
    sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction},
    unistd::Pid,
};

use crate::failure::Exit;
use crate::ui::Ui;

/// What a user or a batch system may send to hstore and mean for the command.
const FORWARDED: [Signal; 6] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

/// The command's process, or the negated signal that came before there was one.
static CHILD: AtomicI32 = AtomicI32::new(0);

/// Runs a command, and ends as it ends.
pub(crate) fn run_child(ui: &Ui, command: &mut Command) -> Result<()> {
    FORWARDED
        .into_iter()
        .try_for_each(forward_from_now_on)
        .map_err(Error::foreign)?;
    // The user's arguments may hold secrets.
    tracing::debug!(target: "hstore::programs", "running {}", command.get_program().display());
    let spawned = command.spawn().map_err(|error| match error.kind() {
        // The user may have no more processes, so the command takes the place of this one.
        ErrorKind::WouldBlock => command.exec(),
        _ => error,
    });
    let mut child = match spawned {
        Ok(child) => child,
        Err(error) => {
            let status = if error.kind() == ErrorKind::NotFound {
                127
            } else {
                126
            };
            let error = Error::from(error)
                .context(format!("cannot run `{}`", command.get_program().display()));
            ui.error(&error);
            return Err(Exit(status).into());
        }
    };
    let pid = child.id().cast_signed();
    if let Ok(early) = Signal::try_from(-CHILD.swap(pid, SeqCst)) {
        kill(Pid::from_raw(pid), early).map_err(Error::foreign)?;
    }
    let status = child.wait()?;
    CHILD.store(0, SeqCst);
    match status.code().or(status.signal().map(|signal| 128 + signal)) {
        Some(0) => Ok(()),
        code => Err(Exit(code.and_then(|code| code.try_into().ok()).unwrap_or(1)).into()),
    }
}

fn forward_from_now_on(signal: Signal) -> nix::Result<()> {
    let action = SigAction::new(
        SigHandler::SigAction(forward),
        SaFlags::SA_RESTART,
        SigSet::empty(),
    );
    // SAFETY: the handler uses only an atomic and `kill`, which are async-signal-safe.
    let previous = unsafe { sigaction(signal, &action) }?;
    if matches!(previous.handler(), SigHandler::SigIgn) {
        // SAFETY: this puts back "ignore", as under `nohup`, for the command to inherit.
        unsafe { sigaction(signal, &previous) }?;
    }
    Ok(())
}

extern "C" fn forward(number: i32, information: *mut siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t` to a handler that is set with SA_SIGINFO.
    let is_from_terminal = unsafe { (*information).si_code } == libc::SI_KERNEL;
    match (
        CHILD.compare_exchange(0, -number, SeqCst, SeqCst),
        Signal::try_from(number),
    ) {
        // The terminal sends Ctrl-C to the command too.
        (Err(pid @ 1..), Ok(signal)) if !is_from_terminal || signal == Signal::SIGHUP => {
            // It may just have ended.
            let _ = kill(Pid::from_raw(pid), signal);
        }
        _ => {}
    }
}
