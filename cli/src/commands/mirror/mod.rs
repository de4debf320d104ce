//! `hstore mirror`: where sources are looked for before a recipe's URL.

mod create;

use std::path::PathBuf;

use hstore_diagnostic::Result;
use serde::Serialize;

use crate::context::Context;
use crate::context::places::{self, AccessFlags, Kind};
use crate::context::sources::{APT_SCHEME, check_suite};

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
    pub(super) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add { url, name, access } => add(context, &url, name.as_deref(), &access),
            Self::Create(command) => command.run(context),
            Self::Import { files } => import(context, &files),
            Self::List { json } => list(context, json),
            Self::Remove { mirror } => Kind::Mirror.remove(context, &mirror),
        }
    }
}

fn add(context: &Context, url: &str, name: Option<&str>, access: &AccessFlags) -> Result<()> {
    let setting = if let Some(suite) = url.strip_prefix(APT_SCHEME) {
        check_suite(suite)?;
        url.to_owned()
    } else {
        let location = places::typed_location(url)?;
        if location.as_path().is_some_and(|path| !path.is_dir()) {
            context
                .ui
                .warn(format!("there is no directory {location} yet"));
        }
        places::setting_for(url, &location)
    };
    let name = Kind::Mirror.add(context, &setting, name, access, |_, _| Ok(()))?;
    context.ui.status("Added", format!("the mirror `{name}`"));
    Ok(())
}

fn import(context: &Context, files: &[PathBuf]) -> Result<()> {
    let sources = context.sources()?;
    for file in files {
        context
            .ui
            .line(format!("{}  {}", sources.import(file)?, file.display()))?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Row {
    name: String,
    url: String,
}

fn list(context: &Context, json: bool) -> Result<()> {
    let mut rows = Vec::new();
    for (name, place) in Kind::Mirror.places(context)? {
        let url = if place.url.starts_with(APT_SCHEME) {
            place.url
        } else {
            Kind::Mirror.location(context, &name, &place)?.to_string()
        };
        rows.push(Row { name, url });
    }
    if json {
        return context.ui.json(&rows);
    }
    context
        .ui
        .table(rows.into_iter().map(|row| [row.name, row.url]))
}
