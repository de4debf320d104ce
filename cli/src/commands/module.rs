//! `hstore module refresh`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::project::refresh_modules;
use hstore_project::modules::System;
use serde::Serialize;

use crate::ui::Ui;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write the module files of a project or a profile, and print the folders to `module use`
    Refresh(Refresh),
}

#[derive(Args)]
pub(crate) struct Refresh {
    /// A project's file or folder [default: the nearest, or else the default profile]
    file: Option<PathBuf>,
    /// Write them for this profile
    #[arg(short, long, value_name = "NAME", conflicts_with = "file")]
    profile: Option<String>,
    /// Write them for this system [default: those that `modules` enables, or else both]
    #[arg(long, value_enum)]
    system: Option<SystemName>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum SystemName {
    /// Lmod, with files in Lua
    Lmod,
    /// Environment Modules, with files in Tcl
    Tcl,
}

#[derive(Serialize)]
struct FolderJson {
    set: String,
    system: String,
    path: PathBuf,
}

impl Command {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let Self::Refresh(refresh) = self;
        let system = refresh.system.map(|name| match name {
            SystemName::Lmod => System::Lmod,
            SystemName::Tcl => System::Tcl,
        });
        let written = refresh_modules(
            session,
            refresh.profile.as_deref(),
            refresh.file.as_deref(),
            system,
        )?;
        let folders = written.into_iter().flat_map(|tree| {
            tree.module_paths.into_iter().map(move |path| FolderJson {
                set: tree.set.clone(),
                system: tree.system.to_string(),
                path,
            })
        });
        match (refresh.json, refresh.system) {
            (true, _) => ui.json(&folders.collect::<Vec<_>>()),
            (_, Some(_)) => ui.table(folders.map(|folder| [folder.path.display().to_string()])),
            (_, None) => {
                ui.table(folders.map(|folder| [folder.system, folder.path.display().to_string()]))
            }
        }
    }
}
