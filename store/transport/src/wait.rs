//! Waiting for a server: every wait is told of while it lasts, and has an end.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use reqwest::blocking::Response;

/// A wait is told of once it has lasted this long, and again at each [`REMINDER_INTERVAL`].
const NOTICEABLE: Duration = Duration::from_secs(3);
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);
const WATCH_INTERVAL: Duration = Duration::from_millis(250);

/// A server that takes a whole timeout to send this many bytes counts as silent.
const MIN_PROGRESS: u64 = 8 << 10;

/// What a new connection counts for, in a download that makes no progress.
const RECONNECTION: Duration = Duration::from_millis(100);

/// Why nothing seems to happen.
#[derive(Clone, Debug)]
pub enum Wait {
    /// A server is silent, or nearly so.
    Silence {
        /// Its host and port.
        server: String,
        /// After how long it is given up.
        limit: Duration,
    },
    /// A server has asked for a pause.
    Pause {
        /// Its host and port.
        server: String,
        /// How long the pause is.
        length: Duration,
    },
}

/// Receives each [`Wait`], from any thread.
pub type OnWait = Arc<dyn Fn(Wait) + Send + Sync>;

/// The waits that are under way. A blocked thread cannot tell of its own, so another one does.
#[derive(Default)]
pub(super) struct Waits {
    on_wait: Option<OnWait>,
    watcher: OnceLock<()>,
    servers: Mutex<BTreeMap<String, Server>>,
}

#[derive(Default)]
struct Server {
    /// When each wait began, and how long it may last.
    waits: Vec<(Instant, Duration)>,
    told: Option<Instant>,
}

impl Waits {
    pub(super) fn new(on_wait: Option<OnWait>) -> Arc<Self> {
        Arc::new(Self {
            on_wait,
            ..Self::default()
        })
    }

    pub(super) fn tell(&self, wait: Wait) {
        if let Some(on_wait) = &self.on_wait {
            on_wait(wait);
        }
    }

    fn servers(&self) -> MutexGuard<'_, BTreeMap<String, Server>> {
        self.servers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start_watcher(self: &Arc<Self>) {
        let waits = Arc::downgrade(self);
        // Under a limit on processes the waits still end, though nothing tells of them.
        let _ = std::thread::Builder::new().spawn(move || {
            while let Some(waits) = Weak::upgrade(&waits) {
                waits.overdue().into_iter().for_each(|it| waits.tell(it));
                std::thread::sleep(WATCH_INTERVAL);
            }
        });
    }

    /// One wait for each server, however many requests it keeps waiting.
    fn overdue(&self) -> Vec<Wait> {
        let mut overdue = Vec::new();
        for (name, server) in self.servers().iter_mut() {
            if let Some(&(since, limit)) = server.waits.iter().min()
                && since.elapsed() >= NOTICEABLE.min(limit / 4)
                && (server.told).is_none_or(|told| told.elapsed() >= REMINDER_INTERVAL)
            {
                server.told = Some(Instant::now());
                let server = name.clone();
                overdue.push(Wait::Silence { server, limit });
            }
        }
        overdue
    }
}

/// How long one server is waited for. It travels with each response, for whoever reads the body.
#[derive(Clone)]
pub(super) struct Deadline {
    pub(super) waits: Arc<Waits>,
    pub(super) server: String,
    pub(super) limit: Duration,
}

impl Deadline {
    /// Runs `block`, which goes on with a wait that has lasted for `so_far`.
    pub(super) fn watch<T>(&self, so_far: Duration, block: impl FnOnce() -> T) -> T {
        let waits = &self.waits;
        if waits.on_wait.is_none() {
            return block();
        }
        waits.watcher.get_or_init(|| waits.start_watcher());
        let wait = (Instant::now() - so_far, self.limit);
        let edit = |change: &dyn Fn(&mut Vec<_>)| {
            let mut servers = waits.servers();
            change(&mut servers.entry(self.server.clone()).or_default().waits);
        };
        edit(&|waits| waits.push(wait));
        let outcome = block();
        edit(&|waits| {
            if let Some(position) = waits.iter().position(|other| *other == wait) {
                waits.swap_remove(position);
            }
        });
        outcome
    }
}

/// The body of a response. Reading it fails with `TimedOut` if the server stalls or only trickles.
pub(super) struct Body {
    response: Response,
    deadline: Deadline,
    /// The time spent waiting, and the bytes received, since the server last made progress.
    waited: Duration,
    received: u64,
    has_progressed: bool,
}

impl Body {
    pub(super) fn of(mut response: Response) -> Self {
        let deadline = response.extensions_mut().remove();
        Self {
            deadline: deadline.expect("every response comes from `Network::send`"),
            response,
            waited: Duration::ZERO,
            received: 0,
            has_progressed: false,
        }
    }

    /// The body that replaces this one. A server that hangs up after each byte gains no time.
    pub(super) fn followed_by(&self, response: Response) -> Self {
        let mut next = Self::of(response);
        if !self.has_progressed {
            (next.waited, next.received) = (self.waited + RECONNECTION, self.received);
        }
        next
    }

    /// Forgets the progress so far, which only repeated what had arrived before.
    pub(super) fn without_progress(self) -> Self {
        Self {
            has_progressed: false,
            ..self
        }
    }

    pub(super) fn limit(&self) -> Duration {
        self.deadline.limit
    }

    /// Whether the server sent more than a trickle at some time.
    pub(super) fn has_progressed(&self) -> bool {
        self.has_progressed
    }
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let started = Instant::now();
        let outcome = (self.deadline).watch(self.waited, || self.response.read(buffer));
        self.waited += started.elapsed();
        self.received += *outcome.as_ref().unwrap_or(&0) as u64;
        if self.received >= MIN_PROGRESS {
            (self.waited, self.received, self.has_progressed) = (Duration::ZERO, 0, true);
        }
        match outcome {
            Ok(0) => Ok(0),
            _ if self.waited >= self.deadline.limit => Err(io::ErrorKind::TimedOut.into()),
            outcome => outcome,
        }
    }
}
