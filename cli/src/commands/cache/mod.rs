//! `hstore cache`.

mod add;
mod list;
mod push;

use hstore_diagnostic::{Result, ensure};
use hstore_store::{cache::Destination, transport::MARKER};

use crate::context::Context;
use crate::context::places::{AccessFlags, Kind};
use crate::ui::count;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Take signed entries from a directory, a web server, an S3 bucket or another user's home
    Add(add::Add),
    /// Sign installed entries and send them, with all that they need to run
    Push(push::Push),
    /// Show the caches, in the order in which they are tried
    List(list::List),
    /// Stop using a cache
    Remove {
        /// Its name or URL
        cache: String,
    },
    /// Make a cache's indexes again from the entries in it
    Reindex {
        /// Its name or URL
        cache: String,
        #[command(flatten)]
        access: AccessFlags,
    },
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add(command) => command.run(context),
            Self::Push(command) => command.run(context),
            Self::List(command) => command.run(context),
            Self::Remove { cache } => Kind::Cache.remove(context, &cache),
            Self::Reindex { cache, access } => reindex(context, &cache, &access),
        }
    }
}

fn reindex(context: &Context, cache: &str, flags: &AccessFlags) -> Result<()> {
    let (location, access) = Kind::Cache.target(context, cache, flags)?;
    let is_absent = location
        .as_path()
        .is_some_and(|path| !path.join(MARKER).exists() && !path.join("entries").exists());
    ensure!(
        !is_absent,
        "there is no cache in {location}",
        hint = "`hstore cache push` makes one"
    );
    let destination = Destination::open(&location, &access, &*context.network()?)?;
    let found = destination.reindex(&|event| context.ui.cache_event(event))?;
    let broken = if found.broken == 0 {
        String::new()
    } else {
        format!(", and left out {}", found.broken)
    };
    context.ui.status(
        "Indexed",
        format!("{}{broken}", count(found.listed, "entry", "entries")),
    );
    Ok(())
}
