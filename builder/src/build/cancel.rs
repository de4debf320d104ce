//! Stopping every running build at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Ends the builds that watch it, once a stop is requested. A request cannot be withdrawn.
#[derive(Debug, Default)]
pub struct CancelToken {
    requested: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    sandboxes: Vec<Pid>,
    cleanups: usize,
}

/// Something that must be undone before the process ends, such as a job in a cluster's queue.
pub(crate) struct CleanupGuard<'a>(&'a CancelToken);

/// While this lives, a request to stop ends one sandbox. Drop it before reaping that process.
pub(super) struct Watch<'a> {
    stop: &'a CancelToken,
    sandbox: Pid,
}

impl CancelToken {
    /// A token on which no stop has been requested.
    pub const fn new() -> Self {
        let state = State {
            sandboxes: Vec::new(),
            cleanups: 0,
        };
        Self {
            requested: AtomicBool::new(false),
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    /// The part of [`request`](Self::request) that a signal handler may do. A terminal signals the
    /// sandboxes too, and their end must not be taken for a failure.
    pub fn announce(&self) {
        self.requested.store(true, Ordering::SeqCst);
    }

    /// Ends every running build, and any that starts later.
    pub fn request(&self) {
        self.announce();
        let state = self.state();
        state.sandboxes.iter().copied().for_each(end);
        self.changed.notify_all();
    }

    /// Whether [`request`](Self::request) has been called.
    pub fn is_requested(&self) -> bool {
        self.requested.load(Ordering::SeqCst)
    }

    /// Waits until the process can end without leaving work running elsewhere.
    pub fn await_cleanup(&self) {
        drop(
            self.changed
                .wait_while(self.state(), |state| state.cleanups > 0),
        );
    }

    pub(crate) fn guard_cleanup(&self) -> CleanupGuard<'_> {
        self.state().cleanups += 1;
        CleanupGuard(self)
    }

    /// Sleeps for `time`, or until a stop is requested.
    pub(crate) fn sleep(&self, time: Duration) {
        drop(
            self.changed
                .wait_timeout_while(self.state(), time, |_| !self.is_requested()),
        );
    }

    pub(super) fn watch(&self, process: u32) -> Watch<'_> {
        let sandbox = Pid::from_raw(process.cast_signed());
        let mut state = self.state();
        if self.is_requested() {
            end(sandbox);
        }
        state.sandboxes.push(sandbox);
        Watch {
            stop: self,
            sandbox,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.stop
            .state()
            .sandboxes
            .retain(|&sandbox| sandbox != self.sandbox);
    }
}

impl Drop for CleanupGuard<'_> {
    fn drop(&mut self) {
        self.0.state().cleanups -= 1;
        self.0.changed.notify_all();
    }
}

/// The only possible failure is that it has ended already.
fn end(sandbox: Pid) {
    let _ = kill(sandbox, Signal::SIGTERM);
}
