//! Confines builds and recipes: a [`Policy`] goes in, a [`Command`] comes out.
//!
//! A process with threads cannot enter a user namespace, so the command runs our own binary again.
//! That copy, the launcher, is recognised by [`intercept`] before anything else happens.

#![cfg_attr(
    test,
    allow(clippy::disallowed_methods, reason = "tests write their own files")
)]

mod advice;
mod launcher;
mod own_program;
mod policy;
mod request;
mod system;

use std::ffi::OsStr;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, io};

use hstore_diagnostic::{Hint, Logged};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use serde::{Deserialize, Serialize};

pub use self::advice::Refusal;
pub use self::launcher::{SETUP_FAILED, intercept};
pub use self::own_program::{keep_own_program, own_program};
use self::policy::{Mount, SHARED_MEMORY};
pub use self::policy::{Policy, View};
use self::request::Request;
pub use self::system::{is_in_system, running_libc};

/// The user and group id inside namespaces. With id 0 a build could remount its dependencies.
pub const USER_ID: u32 = 1000;

/// The host name inside namespaces.
pub const HOST_NAME: &str = "localhost";

/// A way of confining a process, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    /// New user, mount, pid, network, UTS and IPC namespaces.
    Namespaces,
    /// The same without a network namespace: seccomp refuses sockets instead.
    SharedNetwork,
    /// No namespace: Landlock limits what can be read and written, and seccomp refuses sockets.
    Landlock,
    /// No confinement. Never chosen unasked.
    None,
}

impl Tier {
    /// Every tier, strongest first.
    pub const ALL: [Self; 4] = [
        Self::Namespaces,
        Self::SharedNetwork,
        Self::Landlock,
        Self::None,
    ];

    /// Whether a build sees the base in place of the host's system. This is part of its hash.
    pub fn is_isolated(self) -> bool {
        matches!(self, Self::Namespaces | Self::SharedNetwork)
    }

    /// The name that settings and records use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::SharedNetwork => "shared-network",
            Self::Landlock => "landlock",
            Self::None => "none",
        }
    }

    /// The tier that has this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tier| tier.name() == name)
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// How to choose and set up a sandbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// The only tier to accept. Without one, the strongest that works is taken.
    pub tier: Option<Tier>,
    /// Directories that are no part of the system even if they lie inside it: homes and stores.
    pub private: Vec<PathBuf>,
}

/// Why there is no sandbox.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Every tier that was allowed is refused by this host.
    #[error("{}", advice::explain(.0))]
    Refused(Vec<Refusal>),
    /// The launcher did not start.
    #[error("cannot start the sandbox's launcher")]
    Launch(#[from] io::Error),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Refused(refusals) => advice::remedies(refusals),
            Self::Launch(error) => error.hints(),
        }
    }
}

/// A tier that is known to work on this machine.
#[derive(Clone, Debug)]
pub struct Sandbox {
    tier: Tier,
    refusals: Vec<Refusal>,
    private: Vec<PathBuf>,
}

impl Sandbox {
    /// Finds the strongest allowed tier by really setting each one up. No kernel version or setting
    /// predicts the answer: security modules and container runtimes have their own say.
    pub fn detect(options: &Options) -> Result<Self, Error> {
        let candidates = match &options.tier {
            Some(tier) => std::slice::from_ref(tier),
            None => &[Tier::Namespaces, Tier::SharedNetwork, Tier::Landlock],
        };
        let private: Vec<_> = options
            .private
            .iter()
            .flat_map(fs_err::canonicalize)
            .collect();
        let mut refusals = Vec::new();
        for &tier in candidates {
            match probe(tier)? {
                Some(refusal) => refusals.push(refusal),
                None => {
                    return Ok(Self {
                        tier,
                        refusals,
                        private,
                    });
                }
            }
        }
        Err(Error::Refused(refusals))
    }

    /// Whether [`detect`](Self::detect) would find an isolated tier. This is sooner known, since a
    /// network namespace takes as long to make as all the rest.
    pub fn can_isolate(options: &Options) -> bool {
        let candidates = match &options.tier {
            Some(tier) => std::slice::from_ref(tier),
            None => &[Tier::SharedNetwork, Tier::Namespaces],
        };
        let works = |&tier: &Tier| tier.is_isolated() && matches!(probe(tier), Ok(None));
        candidates.iter().any(works)
    }

    /// The tier in use.
    pub fn tier(&self) -> Tier {
        self.tier
    }

    /// Why each stronger tier is not in use.
    pub fn refusals(&self) -> &[Refusal] {
        &self.refusals
    }

    /// Whether `directory` holds no home or store.
    pub fn may_show(&self, directory: &Path) -> bool {
        let holds_private = |real: PathBuf| {
            self.private
                .iter()
                .any(|private| private.starts_with(&real))
        };
        directory.is_absolute() && !fs_err::canonicalize(directory).map_or(true, holds_private)
    }

    /// A command that runs `program` under `policy`, with an empty environment.
    ///
    /// Once the child has exited, so has every process that it started. SIGTERM to the child kills
    /// them all, and so does the end of this process. Its status is the program's, 128 plus the
    /// signal that killed the program, or [`SETUP_FAILED`] with the cause on stderr.
    pub fn command(&self, policy: &Policy, program: impl AsRef<OsStr>) -> io::Result<Command> {
        let mut policy = policy.clone();
        if !self.tier.is_isolated() {
            policy.require_host_paths(self.tier)?;
        }
        if policy.layers.is_empty() && self.tier != Tier::None {
            policy.mounts.extend(
                system::paths(&self.private)
                    .into_iter()
                    .map(Mount::read_only),
            );
        }
        if self.tier == Tier::Landlock && policy.allows_writes() {
            // A rule for a directory covers all below it, so a home or a store there rules it out.
            let shown = policy.mounts.iter().map(|mount| &mount.source);
            policy.shared_memory = fs_err::canonicalize(SHARED_MEMORY).is_ok_and(|directory| {
                let mut paths = shown.chain(&self.private).flat_map(fs_err::canonicalize);
                !paths.any(|path| path.starts_with(&directory))
            });
        }
        let descriptors = policy.descriptors.clone();
        let mut command = Request::new(self.tier, policy).into_command();
        command.arg(program);
        inherit(&mut command, descriptors);
        Ok(command)
    }
}

/// Sets `tier` up around no program, and returns the reason if the host refuses.
fn probe(tier: Tier) -> io::Result<Option<Refusal>> {
    if tier == Tier::None {
        return Ok(None);
    }
    let mut policy = Policy::new(View::default());
    policy.read("/etc");
    let output = Request::new(tier, policy)
        .into_command()
        .stdin(Stdio::null())
        .logged()
        .output()?;
    Ok((!output.status.success()).then(|| Refusal::diagnose(tier, &output)))
}

/// Lets `descriptors` survive into this one child, and no other that starts meanwhile.
fn inherit(command: &mut Command, descriptors: Vec<RawFd>) {
    if descriptors.is_empty() {
        return;
    }
    let keep_open = move || {
        for &descriptor in &descriptors {
            // SAFETY: `Policy::keep_descriptor` asks that it stay open until the command starts.
            let descriptor = unsafe { BorrowedFd::borrow_raw(descriptor) };
            fcntl(descriptor, FcntlArg::F_SETFD(FdFlag::empty()))?;
        }
        Ok(())
    };
    // SAFETY: the closure calls only `fcntl`, which is async-signal-safe, and does not allocate.
    unsafe { command.pre_exec(keep_open) };
}
