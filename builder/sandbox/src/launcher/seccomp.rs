//! Refuses the system calls that lead out of the sandbox.

use std::collections::BTreeMap;

use nix::errno::Errno;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, TargetArch,
};

use super::{Result, Step};
use crate::Tier;

/// Calls that every tier refuses. Kerberos keeps tickets in the kernel's keyrings, which no
/// namespace hides, and io_uring opens sockets without calling `socket`.
const ALWAYS_REFUSED: [i64; 4] = [
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_io_uring_setup,
];

/// On x86-64 most calls have a second number, with this bit set.
const X32_BIT: i64 = 0x4000_0000;

const SOCKET_TYPE_MASK: u64 = 0xf;

pub(super) fn restrict(tier: Tier, network: bool) -> Result {
    match TargetArch::try_from(std::env::consts::ARCH) {
        Ok(architecture) => {
            let program =
                compile(tier, network, architecture).step("compile the seccomp filter")?;
            install(&program, 0).step("install the seccomp filter")?;
            Ok(())
        }
        // The namespaces do the main work here, so an unknown processor does not lose this tier.
        Err(_) if tier == Tier::Namespaces => Ok(()),
        Err(error) => Err(error).step("compile the seccomp filter"),
    }
}

fn compile(
    tier: Tier,
    network: bool,
    architecture: TargetArch,
) -> std::result::Result<BpfProgram, BackendError> {
    let socket_type = |kind| rule(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), kind);

    // A call with no rules is refused whatever its arguments.
    let mut refused: BTreeMap<_, _> = ALWAYS_REFUSED.map(|call| (call, Vec::new())).into();
    if tier == Tier::Namespaces && !network {
        // These sockets reach a virtual machine's host from any namespace.
        refused.insert(
            libc::SYS_socket,
            vec![rule(0, SeccompCmpOp::Eq, libc::AF_VSOCK)?],
        );
    } else {
        // A filter cannot read an address, and Unix sockets reach the host's abstract ones. Of the
        // pairs, only those that carry datagrams can be pointed elsewhere.
        let families = network.then(other_than_internet).transpose()?;
        refused.insert(libc::SYS_socket, Vec::from_iter(families));
        let datagrams = vec![socket_type(libc::SOCK_DGRAM)?, socket_type(libc::SOCK_RAW)?];
        refused.insert(libc::SYS_socketpair, datagrams);
    }
    if architecture == TargetArch::x86_64 {
        refused.extend(
            refused
                .clone()
                .into_iter()
                .map(|(call, rules)| (call | X32_BIT, rules)),
        );
    }
    let refusal = SeccompAction::Errno(libc::EACCES.cast_unsigned());
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, architecture)?.try_into()
}

/// Matches a socket of any family but the internet's, and netlink, with which libc chooses addresses.
fn other_than_internet() -> std::result::Result<SeccompRule, BackendError> {
    let differs = |family: i32| {
        let family = family.cast_unsigned().into();
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family)
    };
    let families = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    SeccompRule::new(
        families
            .into_iter()
            .map(differs)
            .collect::<std::result::Result<_, _>>()?,
    )
}

/// Matches a call by the argument at `position`, which is an `int`.
pub(super) fn rule(
    position: u8,
    comparison: SeccompCmpOp,
    value: i32,
) -> std::result::Result<SeccompRule, BackendError> {
    let value = value.cast_unsigned().into();
    let condition = SeccompCondition::new(position, SeccompCmpArgLen::Dword, comparison, value)?;
    SeccompRule::new(vec![condition])
}

/// seccompiler's own installer takes no flags, and without `SPEC_ALLOW` kernels before 5.16 slow
/// the whole build down with a Spectre mitigation.
pub(super) fn install(program: &BpfProgram, flags: libc::c_ulong) -> nix::Result<i32> {
    let length = program.len().try_into().map_err(|_| Errno::E2BIG)?;
    let filter = libc::sock_fprog {
        len: length,
        filter: program.as_ptr().cast_mut().cast(),
    };
    let (operation, flags) = (
        libc::SECCOMP_SET_MODE_FILTER,
        flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW,
    );
    // SAFETY: seccompiler's instructions have the kernel's layout, and the kernel only copies them.
    let status = unsafe { libc::syscall(libc::SYS_seccomp, operation, flags, &filter) };
    Errno::result(status as i32)
}
