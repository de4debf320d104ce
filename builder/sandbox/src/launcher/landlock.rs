//! Limits file access where there are no namespaces. Landlock denies, but it does not hide.

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus,
    Scope, path_beneath_rules,
};

use super::{Result, Step};
use crate::policy::{Policy, SHARED_MEMORY};

/// The newest interface whose rights are used. An older kernel enforces those that it knows.
const INTERFACE: ABI = ABI::V6;

const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];

pub(super) fn restrict(policy: &Policy) -> Result {
    match enforce(policy).step("use Landlock")? {
        RulesetStatus::NotEnforced => Err("the kernel does not offer it").step("use Landlock"),
        RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced => Ok(()),
    }
}

fn enforce(policy: &Policy) -> std::result::Result<RulesetStatus, RulesetError> {
    let (read, everything) = (
        AccessFs::from_read(INTERFACE),
        AccessFs::from_all(INTERFACE),
    );
    let paths = |writable| {
        let mounts = policy
            .mounts
            .iter()
            .filter(move |mount| mount.writable == writable);
        mounts.map(|mount| &mount.source)
    };
    // The broker opens the other end, since /dev/pts holds the user's terminals too.
    let new_terminals = policy.allows_writes().then_some("/dev/ptmx");
    // Semaphores are files there. The user's own cannot be listed, nor anything be run.
    let shared_memory = policy.shared_memory.then_some(SHARED_MEMORY);
    let by_name = everything & !(AccessFs::ReadDir | AccessFs::Execute);
    let restricted = Ruleset::default()
        .handle_access(everything)?
        .scope(Scope::from_all(INTERFACE))?
        .create()?
        .add_rules(path_beneath_rules(["/proc"], read))?
        .add_rules(path_beneath_rules(DEVICES, everything))?
        .add_rules(path_beneath_rules(new_terminals, everything))?
        .add_rules(path_beneath_rules(shared_memory, by_name))?
        .add_rules(path_beneath_rules(paths(false), read))?
        .add_rules(path_beneath_rules(paths(true), everything))?
        .restrict_self()?;
    Ok(restricted.ruleset)
}
