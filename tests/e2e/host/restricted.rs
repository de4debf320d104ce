//! Locked-down machines, made by taking things away inside a user namespace of the test's own.

use std::ffi::CStr;
use std::io;
use std::os::unix::process::CommandExt;

use nix::fcntl::{OFlag, open};
use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::Mode;
use nix::unistd::{getegid, geteuid};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::site::{Outcome, Site};

/// What a machine lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lacking {
    Nothing,
    NetworkNamespaces,
    UserNamespaces,
    UserNamespacesAndLandlock,
    /// The user is in no file under /etc, like one whom only LDAP knows.
    UserNamespacesAndAccount,
}

impl Site {
    /// Runs hstore on a machine that is `lacking` something.
    pub(super) fn run_lacking(&self, lacking: Lacking, arguments: &str) -> Outcome {
        let limit = match lacking {
            Lacking::Nothing => return self.run(arguments),
            Lacking::NetworkNamespaces => c"/proc/sys/user/max_net_namespaces",
            _ => c"/proc/sys/user/max_user_namespaces",
        };
        // Any id but 0 loses the namespace's capabilities when hstore is executed.
        let id = match lacking {
            Lacking::UserNamespacesAndAccount => 1_234_567,
            _ => 1,
        };
        let (users, groups) = (
            format!("{id} {} 1", geteuid()),
            format!("{id} {} 1", getegid()),
        );
        let filter = (lacking == Lacking::UserNamespacesAndLandlock).then(without_landlock);
        let restrict = move || {
            // From here on, the limit is the new namespace's own and not the machine's.
            unshare(CloneFlags::CLONE_NEWUSER)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &users)?;
            write(c"/proc/self/gid_map", &groups)?;
            write(limit, "0")?;
            let filtered = filter
                .as_ref()
                .map_or(Ok(()), |filter| seccompiler::apply_filter(filter));
            filtered.map_err(|_| io::Error::last_os_error())
        };
        let mut command = self.command(arguments);
        // SAFETY: the closure only makes system calls, with text that was prepared before the fork.
        unsafe { command.pre_exec(restrict) };
        self.finish(&mut command)
    }
}

fn write(path: &CStr, text: &str) -> nix::Result<()> {
    nix::unistd::write(open(path, OFlag::O_WRONLY, Mode::empty())?, text.as_bytes()).map(drop)
}

/// Answers as a kernel without Landlock does.
fn without_landlock() -> BpfProgram {
    let calls = [(nix::libc::SYS_landlock_create_ruleset, Vec::new())].into();
    let absent = SeccompAction::Errno(nix::libc::ENOSYS.cast_unsigned());
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    SeccompFilter::new(calls, SeccompAction::Allow, absent, architecture)
        .unwrap()
        .try_into()
        .unwrap()
}
