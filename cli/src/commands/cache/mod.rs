//! `hstore cache`.

mod add;
mod list;
mod prune;
mod push;

use hstore_config::RemoteKind;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::{cache, remotes};

use crate::arguments::AccessFlags;
use crate::ui::Ui;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Take builds from a directory, a web server, an S3 bucket, another user's home or Spack
    Add(add::Add),
    /// Sign installed entries and send them, with all that they need to run
    Push(push::Push),
    /// Delete from a cache what no given lock and no recent push needs
    Prune(prune::Prune),
    /// Show the caches, in the order in which they are tried
    List(list::List),
    /// Stop using a cache
    Remove {
        /// Its name or URL
        cache: String,
    },
    /// Sign what Spack has pushed to an OCI registry, where it signs nothing itself
    Sign {
        /// Its name, or oci://HOST/REPOSITORY
        cache: String,
        /// The key that gpg is to sign with: its fingerprint, name or address
        #[arg(long)]
        key: String,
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
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        match self {
            Self::Add(command) => command.run(session, ui),
            Self::Push(command) => command.run(session, ui),
            Self::Prune(command) => command.run(session, ui),
            Self::List(command) => command.run(session, ui),
            Self::Remove { cache } => remotes::remove(session, RemoteKind::Cache, &cache),
            Self::Sign { cache, key } => cache::spack::sign(session, &cache, &key),
            Self::Reindex { cache, access } => cache::reindex(session, &cache, &access.options()),
        }
    }
}
