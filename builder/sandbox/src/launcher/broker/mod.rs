//! Stands in for the private `/tmp`, terminals and accounts that the `landlock` tier lacks.
//!
//! Landlock grants a directory whole or not at all, and the host's `/tmp` and `/dev/pts` hold the
//! user's tickets and terminals. A denial is no answer either: a configure script takes it for a
//! missing feature, and builds on without. So seccomp hands the calls in question to a thread of
//! the supervisor, which answers those that it safely can and stops the build at the others.
//!
//! The broker enforces nothing. A call that it lets pass is still Landlock's to judge.

mod accounts;
mod listener;

use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, mpsc};

use nix::fcntl::{OFlag, open};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::Mode;
use nix::unistd::getpid;

use self::accounts::Accounts;
use self::listener::{Call, Listener};
use super::{Result, Step, processes};
use crate::policy::{Policy, SHARED_MEMORY};

const TEMPORARY: &str = "/tmp";
const TERMINALS: &str = "/dev/pts";

/// The supervisor's handle on the broker's thread.
pub(super) struct Broker {
    /// The file for whose sake the build was stopped.
    refused: Arc<OnceLock<PathBuf>>,
}

/// What becomes of one call.
enum Verdict {
    Pass,
    /// The call returns this file.
    Open(OwnedFd),
    Stop,
}

/// What the broker does for one program.
struct Rules {
    accounts: Accounts,
    /// The directories in which a new file stops the program.
    closed: Vec<&'static str>,
}

impl Broker {
    /// Takes the calls of this thread, and of every process that it starts from now on.
    pub(super) fn start(policy: &Policy) -> Result<Self> {
        let rules = Rules::new(policy);
        let watches_reads = !rules.accounts.is_empty();
        let refused = Arc::new(OnceLock::new());
        let slot = Arc::clone(&refused);
        // The thread comes before the filter, or it would wait for its own answers. The channel
        // has no buffer, so the thread is past its start-up by the time that the supervisor forks.
        let (sender, receiver) = mpsc::sync_channel(0);
        std::thread::Builder::new()
            .spawn(move || {
                if let Ok(listener) = receiver.recv() {
                    rules.serve(&listener, &slot);
                }
            })
            .step("start a thread")?;
        sender
            .send(Listener::install(watches_reads)?)
            .step("start a thread")?;
        Ok(Self { refused })
    }

    /// Fails if the broker stopped the program.
    pub(super) fn finish(self) -> Result {
        let Some(path) = self.refused.get() else {
            return Ok(());
        };
        Err(
            "the `landlock` sandbox has no such directory of its own, and the host's is closed to \
             builds. Make the recipe use $TMPDIR, or build it with `--sandbox=none`",
        )
        .step(format_args!("let the build create {}", path.display()))
    }
}

impl Rules {
    fn new(policy: &Policy) -> Self {
        let mut closed = Vec::new();
        // A person at a shell sees the denial, and would not thank us for ending the shell.
        if policy.allows_writes() && !policy.interactive {
            closed.push(TEMPORARY);
            if !policy.shared_memory {
                closed.push(SHARED_MEMORY);
            }
        }
        Self {
            accounts: Accounts::missing_on_host(),
            closed,
        }
    }

    fn serve(&self, listener: &Listener, refused: &OnceLock<PathBuf>) {
        while let Some((id, call)) = listener.next() {
            let Some(call) = call else {
                listener.pass(id);
                continue;
            };
            match self.judge(&call) {
                Verdict::Pass => listener.pass(id),
                Verdict::Open(file) => listener.give(id, &file, call.flags()),
                // The call gets no answer, so its process waits until it is killed.
                Verdict::Stop => {
                    refused.get_or_init(|| call.path.clone());
                    let _ = kill(getpid(), Signal::SIGTERM);
                }
            }
        }
    }

    fn judge(&self, call: &Call) -> Verdict {
        let flags = call.flags();
        let opened = |file: Option<OwnedFd>| file.map_or(Verdict::Pass, Verdict::Open);
        if call.is_plain_read() {
            return opened(self.accounts.open(&call.path));
        }
        let path = call.resolved_path();
        if flags.contains(OFlag::O_TMPFILE) && is_same(&path, TEMPORARY) {
            // A file with no name shows nothing to the host, and nothing of it.
            let flags = OFlag::O_TMPFILE | OFlag::O_CLOEXEC | (flags & OFlag::O_ACCMODE);
            return opened(open(TEMPORARY, flags, Mode::S_IRUSR | Mode::S_IWUSR).ok());
        }
        let is_in = |directory: &str| path.parent().is_some_and(|it| is_same(it, directory));
        if call.open_flags.is_some() && is_in(TERMINALS) {
            return opened(own_terminal(call.pid, &path));
        }
        let creates = match call.open_flags {
            Some(flags) => flags.contains(OFlag::O_CREAT),
            // `mkdir -p` tries each directory on its way, and expects to hear that it exists.
            None => !path.is_dir(),
        };
        // Deeper down, the call would fail in the empty directories of the other tiers too.
        if creates && self.closed.iter().any(|directory| is_in(directory)) {
            return Verdict::Stop;
        }
        Verdict::Pass
    }
}

fn is_same(path: &Path, directory: &str) -> bool {
    let identity = |path: &Path| fs_err::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    identity(path).is_some_and(|found| Some(found) == identity(Path::new(directory)))
}

/// Opens a terminal that the build made itself: `pid`, or the parent that it was forked from,
/// holds the other end.
fn own_terminal(pid: i32, path: &Path) -> Option<OwnedFd> {
    let number: u32 = path.file_name()?.to_str()?.parse().ok()?;
    let mark = format!("tty-index:\t{number}");
    let holds_master = |pid: i32| {
        let directory = format!("/proc/{pid}/fdinfo");
        processes::numbered_entries(&directory)
            .into_iter()
            .flat_map(|descriptor| fs_err::read_to_string(format!("{directory}/{descriptor}")))
            .any(|facts| facts.lines().any(|line| line == mark))
    };
    let is_own = || holds_master(pid) || processes::parent_of(pid).is_some_and(holds_master);
    if !is_own() {
        return None;
    }
    let flags = OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    let terminal = open(&*format!("{TERMINALS}/{number}"), flags, Mode::empty()).ok()?;
    // In between, the build may have given the number up, and one of the user's taken it.
    is_own().then_some(terminal)
}
