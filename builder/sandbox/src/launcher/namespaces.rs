//! Enters the namespaces, and gives them a user, a host name and a loopback interface.

use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::{getegid, geteuid, sethostname};

use super::{LIMIT_REACHED, Result, Step};
use crate::{HOST_NAME, USER_ID};

pub(super) fn enter(has_own_network: bool) -> Result {
    let (user, group) = (geteuid(), getegid());
    create("user", CloneFlags::CLONE_NEWUSER)?;
    fs_err::write("/proc/self/setgroups", "deny").step("map the user")?;
    fs_err::write("/proc/self/uid_map", format!("{USER_ID} {user} 1")).step("map the user")?;
    fs_err::write("/proc/self/gid_map", format!("{USER_ID} {group} 1")).step("map the group")?;

    create("mount", CloneFlags::CLONE_NEWNS)?;
    create("pid", CloneFlags::CLONE_NEWPID)?;
    create("IPC", CloneFlags::CLONE_NEWIPC)?;
    create("UTS", CloneFlags::CLONE_NEWUTS)?;
    sethostname(HOST_NAME).step("set the host name")?;
    if has_own_network {
        create("network", CloneFlags::CLONE_NEWNET)?;
        raise_loopback().step("start the loopback interface")?;
    }
    Ok(())
}

/// Creates one namespace at a time, so that a refusal says which.
fn create(kind: &str, flag: CloneFlags) -> Result {
    let created = unshare(flag).map_err(|errno| match errno {
        Errno::ENOSPC => LIMIT_REACHED,
        errno => errno.desc(),
    });
    created.step(format_args!("create a new {kind} namespace"))
}

/// Test suites, and `MPI_Init` in a configure check, talk to themselves over loopback.
fn raise_loopback() -> nix::Result<()> {
    let socket = socket(
        AddressFamily::Inet,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    // SAFETY: `ifreq` is plain data, for which all zeros is a valid value.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    let status = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) };
    Errno::result(status).map(drop)
}
