//! `hstore profile list` and `path`.

use std::path::PathBuf;

use clap::Args;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::profile::warn_if_collected;
use hstore_ops::words::label;
use hstore_spec::{EntryHash, Spec};
use hstore_store::profile::{Generation, Profile};
use serde::Serialize;

use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct List {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub(crate) struct Path {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    path: PathBuf,
    generation: u64,
    project: Option<&'a PathBuf>,
    packages: Vec<Package<'a>>,
}

#[derive(Serialize)]
struct Package<'a> {
    name: &'a str,
    version: &'a str,
    hash: EntryHash,
    request: &'a Spec,
    external: bool,
}

#[derive(Serialize)]
struct PathJson<'a> {
    name: &'a str,
    path: &'a std::path::Path,
}

impl List {
    pub(super) fn run(self, session: &Session, ui: &Ui, only: Option<Profile>) -> Result<()> {
        let profiles = match only {
            Some(profile) => vec![profile],
            None => session.store()?.profiles()?,
        };
        let mut current = Vec::new();
        for profile in &profiles {
            current.extend(profile.current()?.map(|generation| (profile, generation)));
        }
        if self.json {
            return ui.json(
                &current
                    .iter()
                    .map(|(profile, generation)| describe(profile, generation))
                    .collect::<Vec<_>>(),
            );
        }
        for (profile, generation) in &current {
            let origin = generation
                .project
                .as_ref()
                .map(|file| format!(", from {}", file.display()));
            ui.line(format!(
                "{}, generation {}{}",
                profile.name(),
                generation.number(),
                origin.unwrap_or_default()
            ))?;
            ui.table(generation.roots.iter().map(|root| {
                [
                    format!("  /{}", root.id.hash().short()),
                    label(&root.id),
                    format!("asked for as `{}`", root.request),
                ]
            }))?;
            warn_if_collected(session, generation);
        }
        Ok(())
    }
}

fn describe<'a>(profile: &'a Profile, generation: &'a Generation) -> Listed<'a> {
    let packages = generation.roots.iter().map(|root| Package {
        name: root.id.name(),
        version: root.id.version(),
        hash: root.id.hash(),
        request: &root.request,
        external: root.external.is_some(),
    });
    Listed {
        name: profile.name(),
        path: profile.path().to_owned(),
        generation: generation.number(),
        project: generation.project.as_ref(),
        packages: packages.collect(),
    }
}

impl Path {
    pub(super) fn run(self, _session: &Session, ui: &Ui, profile: &Profile) -> Result<()> {
        if self.json {
            ui.json(&PathJson {
                name: profile.name(),
                path: profile.path(),
            })
        } else {
            ui.line(profile.path().display())
        }
    }
}
