//! Why a host refuses a tier, and what to ask its administrator for.

use std::process::Output;

use hstore_diagnostic::AT_PROCESS_LIMIT;

use crate::Tier;
use crate::launcher::{FAILURE_PREFIX, LIMIT_REACHED};

/// A tier that does not work on this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The tier that was tried.
    pub tier: Tier,
    /// What stopped it.
    pub cause: String,
    /// What would make it work.
    pub remedy: String,
}

/// A kernel setting that, at one value, takes namespaces away.
struct Switch {
    name: &'static str,
    blocking: &'static str,
    remedy: &'static str,
}

const fn limit(name: &'static str) -> Switch {
    Switch {
        name,
        blocking: "0",
        remedy: "15000",
    }
}

const NETWORK_LIMIT: Switch = limit("user.max_net_namespaces");

const SWITCHES: [Switch; 7] = [
    limit("user.max_user_namespaces"),
    Switch {
        name: "kernel.unprivileged_userns_clone",
        blocking: "0",
        remedy: "1",
    },
    limit("user.max_mnt_namespaces"),
    limit("user.max_pid_namespaces"),
    limit("user.max_uts_namespaces"),
    limit("user.max_ipc_namespaces"),
    Switch {
        name: APPARMOR,
        blocking: "1",
        remedy: "0",
    },
];

const APPARMOR: &str = "kernel.apparmor_restrict_unprivileged_userns";

impl Refusal {
    /// Explains the `output` of a launcher that failed to set `tier` up.
    pub(crate) fn diagnose(tier: Tier, output: &Output) -> Self {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let failure = match stderr.trim().strip_prefix(FAILURE_PREFIX) {
            Some(failure) => failure.to_owned(),
            None => format!("the launcher ended with {}", output.status),
        };
        Self::from_settings(tier, failure, |name| {
            let value = fs_err::read_to_string(format!("/proc/sys/{}", name.replace('.', "/")));
            value.ok().map(|value| value.trim().to_owned())
        })
    }

    fn from_settings(tier: Tier, failure: String, sysctl: impl Fn(&str) -> Option<String>) -> Self {
        let needed = match tier {
            Tier::Namespaces => SWITCHES.iter().chain([&NETWORK_LIMIT]).collect(),
            Tier::SharedNetwork => SWITCHES.iter().collect(),
            Tier::Landlock | Tier::None => Vec::new(),
        };
        let blocker = needed
            .into_iter()
            .find(|switch| sysctl(switch.name).as_deref() == Some(switch.blocking));
        let Some(Switch {
            name,
            blocking,
            remedy,
        }) = blocker
        else {
            return Self {
                tier,
                remedy: general_remedy(tier, &failure).to_owned(),
                cause: failure,
            };
        };
        let mut remedy = format!("ask an administrator for `sysctl {name}={remedy}`");
        if *name == APPARMOR {
            remedy += ", or for an AppArmor profile that grants `userns,` to the hstore binary";
        }
        Self {
            tier,
            cause: format!("{name} is {blocking}"),
            remedy,
        }
    }
}

fn general_remedy(tier: Tier, failure: &str) -> &'static str {
    if ["EAGAIN", "(os error 11)"]
        .iter()
        .any(|it| failure.contains(it))
    {
        AT_PROCESS_LIMIT
    } else if !tier.is_isolated() {
        "ask an administrator for Linux 5.13 or RHEL 9.6 or newer, with `landlock` in the `lsm=` \
         boot parameter"
    } else if failure.ends_with(LIMIT_REACHED) {
        "ask an administrator to raise the limits that `sysctl user` shows"
    } else {
        "in a container, start it with `--security-opt seccomp=unconfined --security-opt \
         apparmor=unconfined --security-opt systempaths=unconfined`; elsewhere, ask an \
         administrator to allow user namespaces"
    }
}

/// The message for a host on which none of the tiers that were tried works.
pub(crate) fn explain(refusals: &[Refusal]) -> String {
    let mut lines = vec!["no sandbox works on this machine".to_owned()];
    if let [only] = refusals {
        lines = vec![format!(
            "the `{}` sandbox does not work here: {}",
            only.tier, only.cause
        )];
    } else {
        lines.extend(
            refusals
                .iter()
                .map(|refusal| format!("  {}: {}", refusal.tier, refusal.cause)),
        );
    }
    lines.join("\n")
}

/// The ways out: the one that mends the strongest tier, and giving up confinement.
pub(super) fn remedies(refusals: &[Refusal]) -> Vec<String> {
    let first = refusals.first().map(|refusal| refusal.remedy.to_string());
    let last = "`--sandbox=none` runs recipes and builds with all of your rights".to_owned();
    // No tier can start a process there.
    let helps = first.as_deref() != Some(AT_PROCESS_LIMIT);
    first.into_iter().chain(helps.then_some(last)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(tier: Tier, setting: &str, value: &str) -> Refusal {
        let failure = "cannot map the user: Operation not permitted".to_owned();
        Refusal::from_settings(tier, failure, |name| {
            (name == setting).then(|| value.to_owned())
        })
    }

    #[test]
    fn the_process_limit_is_not_blamed_on_the_sandbox() {
        let failure = "cannot fork: EAGAIN: Try again".to_owned();
        let refusal = Refusal::from_settings(Tier::Namespaces, failure, |_| None);
        assert_eq!(remedies(&[refusal]), [AT_PROCESS_LIMIT]);
    }

    #[test]
    fn ubuntus_restriction_is_named_with_both_ways_out() {
        let error = super::super::Error::Refused(vec![refusal(Tier::Namespaces, APPARMOR, "1")]);
        insta::assert_snapshot!(format!("{:#}", hstore_diagnostic::Diagnostic::of(&error)), @r"
        the `namespaces` sandbox does not work here: kernel.apparmor_restrict_unprivileged_userns is 1
        hint: ask an administrator for `sysctl kernel.apparmor_restrict_unprivileged_userns=0`, or for an AppArmor profile that grants `userns,` to the hstore binary
        hint: `--sandbox=none` runs recipes and builds with all of your rights
        ");
    }

    #[test]
    fn a_setting_is_blamed_only_for_a_tier_that_needs_it() {
        let cause = |tier| refusal(tier, NETWORK_LIMIT.name, "0").cause;
        assert_eq!(cause(Tier::Namespaces), "user.max_net_namespaces is 0");
        assert_eq!(
            cause(Tier::SharedNetwork),
            "cannot map the user: Operation not permitted"
        );
    }
}
