//! Keeps what the user types from scrolling the live lines, which would leave stale ones behind.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};

static IS_OFF: AtomicBool = AtomicBool::new(false);

pub(super) fn turn_off() {
    IS_OFF.fetch_or(switch(false), SeqCst);
}

/// Undoes [`turn_off`], if that did anything.
pub(super) fn restore() {
    if IS_OFF.swap(false, SeqCst) {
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
