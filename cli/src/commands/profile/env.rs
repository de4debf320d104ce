//! `hstore profile env`.

use std::collections::BTreeMap;

use clap::Args;
use hstore_diagnostic::Result;
use hstore_spec::EnvOp;
use hstore_store::{
    format::Digest,
    profile::{Profile, Shell, changed_variables, undoing},
};
use serde::Serialize;

use super::warn_if_collected;
use crate::context::Context;

const SHELLS: [&str; 6] = ["bash", "zsh", "sh", "fish", "tcsh", "csh"];

#[derive(Args)]
pub(crate) struct Env {
    /// The shell that will run the code [default: the one that runs hstore]
    #[arg(long, value_parser = SHELLS)]
    shell: Option<String>,
    /// The same as --shell
    #[arg(value_name = "SHELL", value_parser = SHELLS, conflicts_with = "shell", hide = true)]
    named: Option<String>,
    /// Print each variable's new value as JSON, with null for one that is unset
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct EnvJson<'a> {
    generation: Option<u64>,
    variables: BTreeMap<&'a str, Option<&'a String>>,
}

impl Env {
    pub(super) fn run(self, context: &Context, profile: &Profile) -> Result<()> {
        let variable =
            |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        let generation = profile.current()?;
        generation
            .iter()
            .for_each(|generation| warn_if_collected(context, generation));
        // Loading a profile a second time first takes back what the first time did.
        let mut operations = match loaded(profile) {
            Some(number) => undoing(&environment_of(profile, number), variable),
            None => Vec::new(),
        };
        let number = generation
            .as_ref()
            .map_or(0, |generation| generation.number());
        operations.extend(match &generation {
            Some(generation) => generation.environment().to_vec(),
            None => profile.empty_environment(),
        });
        if self.json {
            let names = changed_variables(&[], &operations);
            let mut values: BTreeMap<_, _> = names
                .iter()
                .filter_map(|&name| Some((name.to_owned(), variable(name)?)))
                .collect();
            operations
                .iter()
                .for_each(|operation| operation.apply(&mut values));
            return context.ui.json(&EnvJson {
                generation: generation.as_ref().map(|generation| generation.number()),
                variables: names.iter().map(|&name| (name, values.get(name))).collect(),
            });
        }
        operations.push(EnvOp::Set {
            name: marker(profile),
            value: number.to_string(),
        });
        let shell = self
            .shell
            .or(self.named)
            .as_deref()
            .and_then(Shell::of)
            .unwrap_or_else(calling_shell);
        context
            .ui
            .write(shell.code(&operations, variable).as_bytes())
    }
}

/// What loading a generation did. Of one that is gone, only what every generation does is known.
fn environment_of(profile: &Profile, number: u64) -> Vec<EnvOp> {
    profile.generation(number).map_or_else(
        |_| profile.empty_environment(),
        |old| old.environment().to_vec(),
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
pub(super) fn loaded(profile: &Profile) -> Option<u64> {
    std::env::var(marker(profile)).ok()?.parse().ok()
}

/// What the user types to load a profile, given the flag that names it.
pub(super) fn how_to_load(flag: &str) -> String {
    match calling_shell() {
        Shell::Posix => format!("`eval \"$(hstore profile env{flag})\"`"),
        Shell::Fish => format!("`hstore profile env{flag} | source`"),
        Shell::Csh => format!("eval \"`hstore profile env{flag}`\""),
    }
}

/// The parent process if it is a shell, since a script need not be in its user's login shell.
fn calling_shell() -> Shell {
    let parent =
        fs_err::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id())).ok();
    let login = std::env::var_os("SHELL").map(Into::into);
    parent
        .into_iter()
        .chain(login)
        .find_map(|program| Shell::of(program.to_str()?))
        .unwrap_or(Shell::Posix)
}
