//! What a confined process may see and change.

use std::ffi::OsString;
use std::io;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use hstore_spec::Version;
use serde::{Deserialize, Serialize};

use crate::Tier;

/// Where libc keeps named semaphores and shared memory.
pub(crate) const SHARED_MEMORY: &str = "/dev/shm";

/// What tells programs how to find a host, and whom Java trusts.
const NETWORK_FILES: [&str; 8] = [
    "/etc/gai.conf",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/pki/java/cacerts",
    "/etc/protocols",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/certs/java/cacerts",
];

/// The part of the host that a process sees. The default is the host's own system.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// Trees that together stand in for the host's system: the base, and the layers above it.
    pub layers: Vec<PathBuf>,
    /// The version of the libc in them.
    pub libc: Option<Version>,
    /// Files and directories of the host that are shown read-only where they are.
    pub prefixes: Vec<PathBuf>,
}

/// One path of the host, and where it appears.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mount {
    pub(crate) source: PathBuf,
    pub(crate) target: PathBuf,
    pub(crate) writable: bool,
}

impl Mount {
    pub(crate) fn read_only(path: PathBuf) -> Self {
        Self {
            source: path.clone(),
            target: path,
            writable: false,
        }
    }
}

/// Everything that a confined process is given. The order of the calls does not matter: a longer
/// path always lies over a shorter one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    pub(crate) layers: Vec<PathBuf>,
    pub(crate) libc: Option<Version>,
    /// Programs that are written inside, by their paths.
    pub(crate) scripts: Vec<(PathBuf, OsString)>,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) directory: PathBuf,
    pub(crate) descriptors: Vec<RawFd>,
    pub(crate) interactive: bool,
    pub(crate) network: bool,
    /// Whether the host's [`SHARED_MEMORY`] may be used, in a tier that cannot mount its own.
    pub(crate) shared_memory: bool,
    pub(crate) variables: Vec<(OsString, OsString)>,
}

impl Policy {
    /// A policy that shows `view` and lets nothing of the host be written.
    pub fn new(view: View) -> Self {
        Self {
            layers: view.layers,
            libc: view.libc,
            scripts: Vec::new(),
            mounts: view.prefixes.into_iter().map(Mount::read_only).collect(),
            directory: "/".into(),
            descriptors: Vec::new(),
            interactive: false,
            network: false,
            shared_memory: false,
            variables: Vec::new(),
        }
    }

    /// Shows `path` read-only.
    pub fn read(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        let path = path.into();
        self.read_at(path.clone(), path)
    }

    /// Lets `path` be written.
    pub fn write(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        let path = path.into();
        self.write_at(path.clone(), path)
    }

    /// Shows `source` read-only at `target`. Only an isolated tier can move a path.
    pub fn read_at(&mut self, source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> &mut Self {
        self.mounts.push(Mount {
            source: source.into(),
            target: target.into(),
            writable: false,
        });
        self
    }

    /// Lets `source` be written at `target`. Only an isolated tier can move a path.
    ///
    /// Whatever else is shown below `target` leaves an empty mount point in `source`.
    pub fn write_at(
        &mut self,
        source: impl Into<PathBuf>,
        target: impl Into<PathBuf>,
    ) -> &mut Self {
        self.mounts.push(Mount {
            source: source.into(),
            target: target.into(),
            writable: true,
        });
        self
    }

    /// Starts the program in `directory`, as it is named inside the sandbox.
    pub fn directory(&mut self, directory: impl Into<PathBuf>) -> &mut Self {
        self.directory = directory.into();
        self
    }

    /// Sets variables for the program alone. Those of the command reach the launcher too, where a
    /// recipe's `LD_PRELOAD` would run unconfined.
    pub fn variables(
        &mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> &mut Self {
        self.variables.extend(
            variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        self
    }

    /// Hands over a descriptor, which must stay open until the command has started. All others but
    /// the standard three are closed.
    pub fn keep_descriptor(&mut self, descriptor: RawFd) -> &mut Self {
        self.descriptors.push(descriptor);
        self
    }

    /// Leaves the program its controlling terminal, for a shell that a person types in.
    pub fn interactive(&mut self) -> &mut Self {
        self.interactive = true;
        self
    }

    /// Gives the program the host's network, but for its Unix sockets. Its files stay confined.
    pub fn allow_network(&mut self) -> &mut Self {
        self.network = true;
        for file in NETWORK_FILES.map(Path::new) {
            if file.is_file() {
                self.read(file);
            }
        }
        self
    }

    /// Whether this is a build. A recipe that is being read writes nothing.
    pub(crate) fn allows_writes(&self) -> bool {
        self.mounts.iter().any(|mount| mount.writable)
    }

    /// Checks that a tier without a mount namespace can honour this policy.
    pub(crate) fn require_host_paths(&self, tier: Tier) -> io::Result<()> {
        let moved = self
            .mounts
            .iter()
            .find(|mount| mount.source != mount.target);
        match self.layers.first().or(moved.map(|mount| &mount.source)) {
            Some(path) => Err(io::Error::other(format!(
                "the `{tier}` sandbox cannot show {} at another path",
                path.display()
            ))),
            None => Ok(()),
        }
    }
}
