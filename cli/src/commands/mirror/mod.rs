//! `hstore mirror`: where sources are looked for before a recipe's URL.

mod create;

use std::path::PathBuf;

use hstore_config::RemoteKind;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::{mirror, remotes};
use serde::Serialize;

use crate::arguments::AccessFlags;
use crate::ui::Ui;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Look for sources in a directory, on a server, or in another suite of apt (`apt:trixie`)
    Add {
        /// A directory, a file://, http://, https:// or s3:// URL, or `apt:SUITE`
        url: String,
        /// Its name in the settings [default: from the URL]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        access: AccessFlags,
    },
    /// Copy all that building some specs downloads, for a machine without internet
    Create(create::Create),
    /// Put files in the source cache, where recipes find them by their checksums
    Import {
        /// Archives or patches, under any names
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Show the mirrors, in the order in which they are tried
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Stop using a mirror
    Remove {
        /// Its name or URL
        mirror: String,
    },
}

impl Command {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        match self {
            Self::Add { url, name, access } => {
                mirror::add(session, &url, name.as_deref(), &access.options())
            }
            Self::Create(command) => command.run(session, ui),
            Self::Import { files } => import(session, ui, &files),
            Self::List { json } => list(session, ui, json),
            Self::Remove { mirror } => remotes::remove(session, RemoteKind::Mirror, &mirror),
        }
    }
}

fn import(session: &Session, ui: &Ui, files: &[PathBuf]) -> Result<()> {
    let sources = session.sources()?;
    for file in files {
        ui.line(format!("{}  {}", sources.import(file)?, file.display()))?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Row {
    name: String,
    url: String,
}

fn list(session: &Session, ui: &Ui, json: bool) -> Result<()> {
    let mirrors = mirror::list(session)?.into_iter();
    let rows: Vec<_> = mirrors.map(|(name, url)| Row { name, url }).collect();
    if json {
        return ui.json(&rows);
    }
    ui.table(rows.into_iter().map(|row| [row.name, row.url]))
}
