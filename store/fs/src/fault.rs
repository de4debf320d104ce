//! Fault points, with which tests stop hstore or fail a write at any chosen step.
//!
//! `HSTORE_FAULT=WHAT@WHERE` sets one. WHERE is the number of a step, counted from 1, or a verb or
//! [checkpoint](checkpoint), which then fails every time. WHAT is `kill`, an error (`ENOSPC`,
//! `EDQUOT`, `EIO`, `ESTALE`, `EPERM`), `pause=FILE` (make FILE, then wait until it is gone), or
//! `resend` (do it, then report what an NFS server says when it is asked twice).
//! `HSTORE_FAULT_LOG=FILE` lists the steps as they are reached.

use std::cell::Cell;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

use nix::sys::signal::{Signal, raise};

enum Action {
    Kill,
    Fail(i32),
    Pause(PathBuf),
    Resend,
}

struct Fault {
    action: Action,
    place: String,
}

static FAULT: LazyLock<Option<Fault>> = LazyLock::new(|| parse(&env::var("HSTORE_FAULT").ok()?));
static LOG: LazyLock<Option<fs::File>> = LazyLock::new(|| {
    fs::OpenOptions::new()
        .append(true)
        .create(true)
        .open(env::var_os("HSTORE_FAULT_LOG")?)
        .ok()
});
static STEPS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static RESENT: Cell<bool> = const { Cell::new(false) };
}

fn parse(text: &str) -> Option<Fault> {
    let (action, place) = text.rsplit_once('@')?;
    let action = match action {
        "kill" => Action::Kill,
        "resend" => Action::Resend,
        "ENOSPC" => Action::Fail(libc::ENOSPC),
        "EDQUOT" => Action::Fail(libc::EDQUOT),
        "EIO" => Action::Fail(libc::EIO),
        "ESTALE" => Action::Fail(libc::ESTALE),
        "EPERM" => Action::Fail(libc::EPERM),
        other => Action::Pause(other.strip_prefix("pause=")?.into()),
    };
    Some(Fault {
        action,
        place: place.to_owned(),
    })
}

/// A named place between two steps, where a test can hold a process while it runs another.
pub fn checkpoint(name: &'static str) -> io::Result<()> {
    before(name, Path::new(""))
}

pub(super) fn before(verb: &str, path: &Path) -> io::Result<()> {
    if FAULT.is_none() && LOG.is_none() {
        return Ok(());
    }
    let number = STEPS.fetch_add(1, Ordering::Relaxed) + 1;
    if let Some(mut log) = LOG.as_ref() {
        log.write_all(format!("{number}\t{verb}\t{}\n", path.display()).as_bytes())?;
    }
    RESENT.set(false);
    let due = |fault: &&Fault| fault.place == verb || fault.place.parse() == Ok(number);
    match FAULT.as_ref().filter(due).map(|fault| &fault.action) {
        None => {}
        Some(Action::Kill) => raise(Signal::SIGKILL)?,
        Some(Action::Fail(code)) => return Err(io::Error::from_raw_os_error(*code)),
        Some(Action::Resend) => RESENT.set(true),
        Some(Action::Pause(flag)) => {
            fs::write(flag, "")?;
            while flag.exists() {
                thread::sleep(Duration::from_millis(5));
            }
        }
    }
    Ok(())
}

/// The outcome of the current step, or the error `second_time` if it is to look as if resent.
pub(super) fn reply(outcome: io::Result<()>, second_time: i32) -> io::Result<()> {
    match outcome {
        Ok(()) if RESENT.take() => Err(io::Error::from_raw_os_error(second_time)),
        other => other,
    }
}
