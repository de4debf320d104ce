//! Forks the supervisor and the program, and makes sure that no process outlives the sandbox.

use std::os::fd::{AsFd, RawFd};
use std::path::Path;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigHandler, SigSet, Signal, kill, signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, getpid, getppid};

use super::{Result, Step};

/// Sent to the launcher when the thread that started it ends, which its process may well survive.
const PARENT_CHANGED: Signal = Signal::SIGUSR1;

const STOPPED: i32 = 128 + Signal::SIGTERM as i32;

/// The signals that the launcher and the supervisor wait for.
pub(super) struct Signals(SigSet);

impl Signals {
    pub(super) fn hold(interactive: bool) -> Result<Self> {
        let mut awaited = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM, PARENT_CHANGED]);
        restore_default(Signal::SIGCHLD);
        let mut blocked = awaited;
        blocked.extend([Signal::SIGINT, Signal::SIGQUIT]);
        blocked.thread_block().step("block signals")?;
        // Ctrl-C is meant for an interactive program, and not for a job that was told to ignore it.
        let is_ignored = matches!(restore_default(Signal::SIGINT), Some(SigHandler::SigIgn));
        if !is_ignored && !interactive {
            awaited.add(Signal::SIGINT);
        }
        Ok(Self(awaited))
    }

    /// Returns `None` in the supervisor, and the supervisor's exit status in the launcher.
    pub(super) fn start_supervisor(&self, owner: u32) -> Result<Option<i32>> {
        let is_orphan = || getppid().as_raw().cast_unsigned() != owner;
        prctl::set_pdeathsig(PARENT_CHANGED).step("watch hstore")?;
        if is_orphan() {
            return Ok(Some(STOPPED));
        }
        // The supervisor cannot see its parent's pid, but it can see this pipe close.
        let (lifeline, held) = std::io::pipe().step("make a pipe")?;
        let Some(supervisor) = fork()? else {
            drop(held);
            prctl::set_pdeathsig(Signal::SIGTERM).step("watch the launcher")?;
            let mut watched = [PollFd::new(lifeline.as_fd(), PollFlags::POLLIN)];
            let closed = poll(&mut watched, PollTimeout::ZERO).step("watch the launcher")? > 0;
            return Ok(closed.then_some(STOPPED));
        };
        loop {
            match self.0.wait().step("wait for a signal")? {
                Signal::SIGCHLD => {
                    if let Some(status) = reap(supervisor) {
                        return Ok(Some(status));
                    }
                }
                PARENT_CHANGED if !is_orphan() => {}
                _ => kill(supervisor, Signal::SIGTERM).step("stop the sandbox")?,
            }
        }
    }

    /// Returns `None` in the program, and the program's exit status in the supervisor.
    pub(super) fn start_program(&self, has_pid_namespace: bool) -> Result<Option<i32>> {
        prctl::set_child_subreaper(true).step("adopt orphans")?;
        let Some(program) = fork()? else {
            for inherited in [Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGTERM] {
                restore_default(inherited);
            }
            return SigSet::empty()
                .thread_set_mask()
                .step("unblock signals")
                .map(|()| None);
        };
        let status = loop {
            if self.0.wait().step("wait for a signal")? != Signal::SIGCHLD {
                break STOPPED;
            }
            if let Some(status) = reap(program) {
                break status;
            }
        };
        // The kernel empties a pid namespace when its first process ends.
        if !has_pid_namespace {
            kill_descendants();
        }
        Ok(Some(status))
    }
}

/// Returns the child's id in the parent.
fn fork() -> Result<Option<Pid>> {
    // SAFETY: the launcher takes over before any thread starts, so the child may do anything. The
    // broker's is the one exception, and holds no lock until the child has made a call for it.
    match unsafe { nix::unistd::fork() }.step("start a process")? {
        ForkResult::Parent { child } => Ok(Some(child)),
        ForkResult::Child => Ok(None),
    }
}

fn restore_default(which: Signal) -> Option<SigHandler> {
    // SAFETY: no handler is installed, and the previous one is only compared.
    unsafe { signal(which, SigHandler::SigDfl) }.ok()
}

/// Collects the children that have ended, and returns the status of `wanted` if it is one of them.
fn reap(wanted: Pid) -> Option<i32> {
    loop {
        let mut status = 0;
        // SAFETY: `status` outlives the call. nix's wrapper loses a child that a real-time signal
        // killed.
        let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) };
        if pid <= 0 {
            return None;
        }
        if pid == wanted.as_raw() {
            return Some(if libc::WIFSIGNALED(status) {
                128 + libc::WTERMSIG(status)
            } else {
                libc::WEXITSTATUS(status)
            });
        }
    }
}

/// Kills children until there are none: the orphans of each round are the children of the next.
fn kill_descendants() {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Err(Errno::ECHILD) => return,
            Ok(WaitStatus::StillAlive) => {
                let mut killed = numbered_entries("/proc");
                killed.retain(|&pid| {
                    parent_of(pid) == Some(getpid().as_raw())
                        && kill(Pid::from_raw(pid), Signal::SIGKILL).is_ok()
                });
                if killed.is_empty() {
                    return;
                }
                killed
                    .into_iter()
                    .for_each(|pid| _ = waitpid(Pid::from_raw(pid), None));
            }
            _ => {}
        }
    }
}

pub(super) fn parent_of(pid: i32) -> Option<i32> {
    let status = fs_err::read(format!("/proc/{pid}/stat")).ok()?;
    let after_name = status.rsplit(|&byte| byte == b')').next()?;
    let mut fields = str::from_utf8(after_name).ok()?.split_whitespace();
    fields.nth(1)?.parse().ok()
}

pub(super) fn numbered_entries(directory: impl AsRef<Path>) -> Vec<i32> {
    let entries = fs_err::read_dir(directory.as_ref())
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// Closes whatever hstore, or the shell that started it, left open.
pub(super) fn close_descriptors_but(kept: &[RawFd]) -> Result {
    let open = numbered_entries("/proc/self/fd");
    if open.is_empty() {
        return Err("/proc is not mounted").step("list the open descriptors");
    }
    for descriptor in open
        .into_iter()
        .filter(|number| *number > 2 && !kept.contains(number))
    {
        // SAFETY: the launcher has opened nothing yet, so no object owns any of these.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// Gives up every capability for good, so that root is confined like anybody else.
pub(super) fn drop_privileges() -> Result {
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
    prctl::set_no_new_privs().step("give up privileges")?;
    let (mut header, empty_sets) = ([CAPABILITY_VERSION_3, 0], [0_u32; 6]);
    // SAFETY: these are the header and the two triples of sets that this version of the call takes.
    let status =
        unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), empty_sets.as_ptr()) };
    Errno::result(status).map(drop).step("give up capabilities")
}
