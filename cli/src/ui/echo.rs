//! Keeps what the user types from scrolling the live lines, which would leave stale ones behind.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};

fn is_off() -> MutexGuard<'static, bool> {
    static IS_OFF: Mutex<bool> = Mutex::new(false);
    IS_OFF.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn turn_off() {
    *is_off() |= switch(false);
}

/// A shell turns it on again when the command is suspended, and leaves it so after `fg`.
pub(super) fn keep_off() {
    let is_off = is_off();
    if *is_off {
        switch(false);
    }
}

/// Undoes [`turn_off`], if that did anything.
pub(super) fn restore() {
    if std::mem::take(&mut *is_off()) {
        switch(true);
    }
}

/// Returns whether it changed anything. A terminal that a pager or a foreground job has is left alone.
fn switch(on: bool) -> bool {
    let terminal = io::stderr();
    tcgetattr(&terminal).is_ok_and(|mut state| {
        let flags = state.local_flags;
        state.local_flags.set(LocalFlags::ECHO, on);
        flags != state.local_flags
            && flags.contains(LocalFlags::ICANON)
            && tcgetpgrp(&terminal) == Ok(getpgrp())
            && tcsetattr(&terminal, SetArg::TCSANOW, &state).is_ok()
    })
}
