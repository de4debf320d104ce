//! Loading a profile into the shell that runs hstore.

use hstore_diagnostic::Result;
use hstore_spec::EnvOp;
use hstore_store::format::Digest;
use hstore_store::profile::{Profile, Shell, for_user, undoing};

use super::warn_if_collected;
use crate::Session;

/// What the calling shell must do to have a profile's variables.
pub struct Activation {
    /// The current generation, if there is one.
    pub generation: Option<u64>,
    /// The changes to its variables.
    pub changes: Vec<EnvOp>,
    /// One more, by which the shell remembers that generation.
    pub marker: EnvOp,
}

/// Loading a profile a second time first takes back what the first time did.
pub fn activation(session: &Session, profile: &Profile) -> Result<Activation> {
    let generation = profile.current()?;
    let mut changes = match loaded(profile) {
        Some(number) => undoing(&environment_of(profile, number), current_value),
        None => Vec::new(),
    };
    match &generation {
        Some(generation) => {
            warn_if_collected(session, generation);
            changes.extend(for_user(generation.environment(), current_value));
        }
        None => changes.extend(profile.empty_environment()),
    }
    let generation = generation.map(|generation| generation.number());
    let marker = EnvOp::Set {
        name: marker(profile),
        value: generation.unwrap_or(0).to_string(),
    };
    Ok(Activation {
        generation,
        changes,
        marker,
    })
}

/// A variable of the calling shell, even if it is empty.
pub fn current_value(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// What loading a generation did. Of one that is gone, only what every generation does is known.
fn environment_of(profile: &Profile, number: u64) -> Vec<EnvOp> {
    profile.generation(number).map_or_else(
        |_| profile.empty_environment(),
        |old| for_user(old.environment(), current_value),
    )
}

/// The variable in which a shell remembers which generation of a profile it has loaded.
fn marker(profile: &Profile) -> String {
    format!(
        "HSTORE_LOADED_{:.8}",
        Digest::of(profile.path().as_os_str().as_encoded_bytes())
    )
    .to_uppercase()
}

/// The generation whose variables the calling shell has.
pub fn loaded(profile: &Profile) -> Option<u64> {
    std::env::var(marker(profile)).ok()?.parse().ok()
}

/// The parent process if it is a shell, since a script need not be in its user's login shell.
pub fn calling_shell() -> Shell {
    let parent =
        fs_err::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id())).ok();
    let login = std::env::var_os("SHELL").map(Into::into);
    parent
        .into_iter()
        .chain(login)
        .find_map(|program| Shell::of(program.to_str()?))
        .unwrap_or(Shell::Posix)
}
