//! Who is doing a piece of work, and whether they still live.

use std::fmt;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::sys::time::TimeSpec;
use nix::unistd::{Pid, gethostname};

use super::{FIXED_TIME, optional, parent_of, set_times};

/// How often a live process renews what it holds.
const RENEWAL: Duration = Duration::from_secs(3);

/// How long another host may stay silent before its work and its roots count as abandoned.
pub const LEASE_EXPIRY: Duration = Duration::from_secs(600);

/// A name, unique in the cluster, for one piece of work by one process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    host: String,
    /// Stands for the boot and the namespaces within which `pid` and `started` mean something.
    boot: String,
    pid: u32,
    /// When the process started, in clock ticks. It tells a reused pid from the original.
    started: u64,
    serial: u32,
}

static PROCESS: LazyLock<Owner> = LazyLock::new(|| {
    let host = gethostname().unwrap_or_default();
    let host = host.to_string_lossy();
    let host = host.split('.').next().unwrap_or_default();
    let pid = std::process::id();
    Owner {
        host: host
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
            .take(32)
            .collect(),
        boot: boot_digest(),
        pid,
        started: process_status(pid).map_or(0, |(_, started)| started),
        serial: 0,
    }
});

fn boot_digest() -> String {
    let mut hasher = blake3::Hasher::new();
    // Without /proc no process can check on another, so each counts as a host of its own.
    let boot = fs_err::read_to_string("/proc/sys/kernel/random/boot_id")
        .unwrap_or_else(|_| format!("{:?} {}", SystemTime::now(), std::process::id()));
    hasher.update(boot.as_bytes());
    for namespace in ["/proc/self/ns/pid", "/proc/self/ns/time"] {
        let identity = fs_err::read_link(namespace).unwrap_or_default();
        hasher.update(identity.as_os_str().as_encoded_bytes());
    }
    hasher.finalize().to_hex()[..12].to_owned()
}

/// A process's state letter and start time.
fn process_status(pid: u32) -> Option<(char, u64)> {
    let status = fs_err::read(format!("/proc/{pid}/stat")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let mut fields = status.rsplit_once(") ")?.1.split(' ');
    Some((
        fields.next()?.chars().next()?,
        fields.nth(18)?.parse().ok()?,
    ))
}

impl Owner {
    /// A name that nobody has used before.
    pub fn fresh() -> Self {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        Self {
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            ..PROCESS.clone()
        }
    }

    /// Reads the form that `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split('_');
        let owner = Self {
            host: fields.next()?.to_owned(),
            boot: fields.next()?.to_owned(),
            pid: fields.next()?.parse().ok()?,
            started: fields.next()?.parse().ok()?,
            serial: fields.next()?.parse().ok()?,
        };
        fields.next().is_none().then_some(owner)
    }

    /// The short name of the host on which the process runs.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Whether this process can look the owner up by its pid.
    pub fn is_local(&self) -> bool {
        self.host == PROCESS.host && self.boot == PROCESS.boot
    }

    /// Whether the owner still runs.
    ///
    /// One on another host does if it has touched `heartbeat` within `expiry`. Hosts' clocks
    /// disagree, so the present is read off the filesystem too.
    pub fn is_alive(&self, heartbeat: &Path, expiry: Duration) -> io::Result<bool> {
        if self.is_local() {
            return Ok(match process_status(self.pid) {
                Some((state, started)) => started == self.started && !matches!(state, 'Z' | 'X'),
                // /proc may hide other users' processes.
                None => kill(Pid::from_raw(self.pid.cast_signed()), None) == Err(Errno::EPERM),
            });
        }
        let Some(beat) = optional(fs_err::symlink_metadata(heartbeat))? else {
            return Ok(false);
        };
        let clock = parent_of(heartbeat).join(".");
        if set_times(&clock, &TimeSpec::UTIME_NOW).is_err() {
            return Ok(true);
        }
        // Sealing sets modification times back, so an unfinished tree shows its age by its ctime.
        let last = if beat.mtime() == FIXED_TIME {
            beat.ctime()
        } else {
            beat.mtime()
        };
        let silence = fs_err::metadata(clock)?.mtime() - last;
        Ok(silence < expiry.as_secs().cast_signed())
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            host,
            boot,
            pid,
            started,
            serial,
        } = self;
        write!(f, "{host}_{boot}_{pid}_{started}_{serial}")
    }
}

/// Keeps touching a path until it is dropped, to show other hosts that its owner lives.
#[derive(Debug)]
pub struct Heartbeat {
    _path: Arc<PathBuf>,
}

/// The heartbeats of this process. They share one thread, since a user may have few.
struct Pulse {
    paths: Vec<Weak<PathBuf>>,
    has_thread: bool,
}

impl Heartbeat {
    /// Starts to touch `path`. If the system refuses a thread for that, the next one asks again.
    pub fn start(path: PathBuf) -> Self {
        let (path, mut pulse) = (Arc::new(path), Pulse::lock());
        pulse.paths.push(Arc::downgrade(&path));
        if !pulse.has_thread {
            let thread = thread::Builder::new().name("heartbeat".into());
            pulse.has_thread = thread.spawn(Pulse::beat).is_ok();
        }
        Self { _path: path }
    }
}

impl Pulse {
    fn lock() -> MutexGuard<'static, Self> {
        static PULSE: Mutex<Pulse> = Mutex::new(Pulse {
            paths: Vec::new(),
            has_thread: false,
        });
        PULSE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn beat() {
        loop {
            thread::sleep(RENEWAL);
            let mut pulse = Self::lock();
            pulse.paths.retain(|path| path.strong_count() > 0);
            let paths = pulse.paths.clone();
            drop(pulse);
            for path in paths.iter().filter_map(Weak::upgrade) {
                // A missed beat is made good by the next.
                let _ = set_times(&path, &TimeSpec::UTIME_NOW);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate as disk;

    #[test]
    fn a_reused_pid_is_not_the_owner() {
        let owner = Owner::fresh();
        assert_eq!(Owner::parse(&owner.to_string()), Some(owner.clone()));
        assert!(owner.is_alive(Path::new("unused"), LEASE_EXPIRY).unwrap());
        let earlier = Owner {
            started: owner.started - 1,
            ..owner
        };
        assert!(!earlier.is_alive(Path::new("unused"), LEASE_EXPIRY).unwrap());
    }

    #[test]
    fn another_host_lives_as_long_as_its_heartbeat() {
        let directory = tempfile::tempdir().unwrap();
        let beat = directory.path().join("lease");
        let owner = Owner {
            host: "elsewhere".into(),
            ..Owner::fresh()
        };
        disk::write(&beat, "").unwrap();
        assert!(owner.is_alive(&beat, LEASE_EXPIRY).unwrap());
        disk::set_time(&beat, fs_err::metadata(&beat).unwrap().mtime() - 601).unwrap();
        assert!(!owner.is_alive(&beat, LEASE_EXPIRY).unwrap());
    }
}
