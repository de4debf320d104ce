//! Ctrl-C during builds: stop them, tidy up briefly, and die of the same signal.
//!
//! Dying of the signal, rather than exiting, is what makes a calling script stop too.

use std::io::{self, PipeReader, Read};
use std::os::fd::{BorrowedFd, IntoRawFd};

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use hstore_builder::build::CancelToken;
use hstore_diagnostic::Result;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

use crate::{Event, Reporter, Session};

/// How long tidying may take. What is left then is removed by the next build, as after a crash.
const CLEANUP_TIMEOUT: Duration = Duration::from_millis(700);

static STOP: CancelToken = CancelToken::new();

/// The signal that arrived, or 0.
static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// The pipe through which the handler wakes a thread that may do more than a handler can.
static ALARM: OnceLock<i32> = OnceLock::new();

/// Runs `work`, in which SIGINT, SIGTERM and SIGHUP request a stop and then end the process.
pub(crate) fn stoppable<T>(
    session: &Session,
    work: impl FnOnce(&CancelToken) -> Result<T>,
) -> Result<T> {
    if ALARM.get().is_none() {
        let (reader, writer) = io::pipe()?;
        ALARM.get_or_init(|| writer.into_raw_fd());
        let reporter = Arc::clone(&session.reporter);
        thread::Builder::new().spawn(move || await_signal(reader, &STOP, &*reporter))?;
    }
    let mut previous = Vec::new();
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let handler = handle(signal, SigHandler::Handler(on_signal))?;
        if matches!(handler, SigHandler::SigIgn) {
            // As under `nohup`.
            handle(signal, handler)?;
        }
        previous.push((signal, handler));
    }
    let outcome = work(&STOP);
    for (signal, handler) in previous {
        handle(signal, handler)?;
    }
    die_if_signalled(&*session.reporter);
    outcome
}

extern "C" fn on_signal(signal: i32) {
    RECEIVED.store(signal, SeqCst);
    STOP.announce();
    if let Some(&alarm) = ALARM.get() {
        // SAFETY: the pipe is never closed.
        let _ = nix::unistd::write(unsafe { BorrowedFd::borrow_raw(alarm) }, b"!");
    }
}

fn await_signal(mut alarm: PipeReader, stop: &CancelToken, reporter: &dyn Reporter) {
    if alarm.read_exact(&mut [0]).is_ok() {
        stop.request();
        thread::sleep(CLEANUP_TIMEOUT);
        stop.await_cleanup();
        die_if_signalled(reporter);
    }
}

fn die_if_signalled(reporter: &dyn Reporter) {
    if let Ok(signal) = Signal::try_from(RECEIVED.load(SeqCst)) {
        // Whichever of two threads comes second waits here for the end.
        static DYING: Mutex<()> = Mutex::new(());
        let _first = DYING.lock();
        reporter.report(Event::Interrupted);
        let _ = handle(signal, SigHandler::SigDfl);
        let _ = raise(signal);
        // Process 1 of a container is not killed by its own signals.
        std::process::exit(128 + signal as i32);
    }
}

fn handle(signal: Signal, handler: SigHandler) -> io::Result<SigHandler> {
    let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: our handlers use only atomics and `write`, which are async-signal-safe.
    Ok(unsafe { sigaction(signal, &action) }?.handler())
}
