//! The launcher's command line. Arguments carry any path unharmed, and need no descriptor or file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::str::FromStr;

use crate::Tier;
use crate::policy::{Policy, View};

/// The first argument of the launcher.
pub(crate) const MARKER: &str = "__sandbox";

/// Starts the name of each variable that is meant for the program alone.
const VARIABLE_PREFIX: &str = "HSTORE_INSIDE_";

/// What the launcher is asked to set up.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Request {
    pub(crate) tier: Tier,
    /// The process whose end is the end of the sandbox.
    pub(crate) owner: u32,
    pub(crate) policy: Policy,
}

impl Request {
    pub(crate) fn new(tier: Tier, policy: Policy) -> Self {
        Self {
            tier,
            owner: std::process::id(),
            policy,
        }
    }

    /// The launcher's command, to which the program and its arguments are still to be added.
    pub(crate) fn into_command(self) -> Command {
        // This name outlives an upgrade that replaces the binary.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("hstore").env_clear();
        command.args([MARKER, self.tier.name(), &self.owner.to_string()]);
        let Policy {
            layers,
            libc: _,
            scripts,
            mounts,
            directory,
            descriptors,
            interactive,
            network,
            shared_memory,
            variables,
        } = self.policy;
        // Any user can read a command line, so these travel in the environment. Under other names,
        // they mean nothing to the launcher's own loader.
        for (name, value) in variables {
            command.env(
                OsString::from_iter([VARIABLE_PREFIX.as_ref(), name.as_os_str()]),
                value,
            );
        }
        command.arg("--directory").arg(directory);
        for layer in layers {
            command.arg("--layer").arg(layer);
        }
        for (path, text) in scripts {
            command.arg("--script").arg(path).arg(text);
        }
        for mount in mounts {
            command.arg(if mount.writable { "--write" } else { "--read" });
            command.args([mount.source, mount.target]);
        }
        for descriptor in descriptors {
            command.args(["--keep", &descriptor.to_string()]);
        }
        command
            .args(shared_memory.then_some("--shared-memory"))
            .args(interactive.then_some("--interactive"))
            .args(network.then_some("--network"))
            .arg("--");
        command
    }

    /// Reads what follows [`MARKER`], and leaves the program and its arguments in `words`.
    pub(crate) fn parse(words: &mut impl Iterator<Item = OsString>) -> Option<Self> {
        let tier = Tier::named(words.next()?.to_str()?)?;
        let owner = number(words)?;
        let mut policy = Policy::new(View::default());
        loop {
            match words.next()?.to_str()? {
                "--directory" => policy.directory = words.next()?.into(),
                "--layer" => policy.layers.push(words.next()?.into()),
                "--script" => policy.scripts.push((words.next()?.into(), words.next()?)),
                "--read" => _ = policy.read_at(words.next()?, words.next()?),
                "--write" => _ = policy.write_at(words.next()?, words.next()?),
                "--keep" => policy.descriptors.push(number(words)?),
                "--interactive" => policy.interactive = true,
                "--network" => policy.network = true,
                "--shared-memory" => policy.shared_memory = true,
                "--" => {
                    return Some(Self {
                        tier,
                        owner,
                        policy,
                    });
                }
                _ => return None,
            }
        }
    }
}

/// The program's environment: the launcher's, with the policy's variables under their own names.
pub(crate) fn program_environment() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().map(|(name, value)| {
        let own_name = name.as_bytes().strip_prefix(VARIABLE_PREFIX.as_bytes());
        (
            own_name
                .map_or(name.as_os_str(), OsStr::from_bytes)
                .to_owned(),
            value,
        )
    })
}

fn number<T: FromStr>(words: &mut impl Iterator<Item = OsString>) -> Option<T> {
    words.next()?.to_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_paths_reach_the_launcher_unchanged() {
        let mut policy = Policy::new(View {
            layers: vec!["/a b".into()],
            libc: None,
            prefixes: vec!["--".into()],
        });
        policy
            .write_at(OsStr::from_bytes(b"/caf\xe9\n"), "--read")
            .directory("/build");
        policy.keep_descriptor(7).interactive();
        let mut command = Request::new(Tier::SharedNetwork, policy.clone()).into_command();
        command.args(["sh", "--"]);

        let mut words = command.get_args().skip(1).map(OsString::from);
        assert_eq!(
            Request::parse(&mut words),
            Some(Request::new(Tier::SharedNetwork, policy))
        );
        assert_eq!(words.collect::<Vec<_>>(), ["sh", "--"]);
    }
}
