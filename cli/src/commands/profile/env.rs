//! `hstore profile env`.

use std::collections::BTreeMap;

use clap::Args;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::profile::shell::{Activation, activation, calling_shell, current_value};
use hstore_store::profile::{Profile, Shell, changed_variables};
use serde::Serialize;

use crate::ui::Ui;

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
    pub(super) fn run(self, session: &Session, ui: &Ui, profile: &Profile) -> Result<()> {
        let Activation {
            generation,
            mut changes,
            marker,
        } = activation(session, profile)?;
        if self.json {
            let names = changed_variables(&[], &changes);
            let mut values: BTreeMap<_, _> = names
                .iter()
                .filter_map(|&name| Some((name.to_owned(), current_value(name)?)))
                .collect();
            changes
                .iter()
                .for_each(|operation| operation.apply(&mut values));
            return ui.json(&EnvJson {
                generation,
                variables: names.iter().map(|&name| (name, values.get(name))).collect(),
            });
        }
        changes.push(marker);
        let shell = self
            .shell
            .or(self.named)
            .as_deref()
            .and_then(Shell::of)
            .unwrap_or_else(calling_shell);
        ui.write(shell.code(&changes, current_value).as_bytes())
    }
}

/// What the user types to load a profile, given the flag that names it.
pub(super) fn how_to_load(flag: &str) -> String {
    match calling_shell() {
        Shell::Posix => format!("`eval \"$(hstore profile env{flag})\"`"),
        Shell::Fish => format!("`hstore profile env{flag} | source`"),
        Shell::Csh => format!("eval \"`hstore profile env{flag}`\""),
    }
}
