//! `hstore cache add`.

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::cache::{self, NewCache};

use crate::arguments::AccessFlags;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Add {
    /// A directory, another user's HSTORE_HOME, or a file://, http://, https:// or s3:// URL. With
    /// --spack also oci://HOST/REPOSITORY
    url: String,
    /// A public key whose signatures you trust for this cache, or a file that holds it. With
    /// --spack, a file of OpenPGP keys
    #[arg(long = "key", value_name = "PUBLIC", required_unless_present_all = ["spack", "in_place"])]
    keys: Vec<String>,
    /// It is a build cache of Spack's, or with --in-place an install tree
    #[arg(long, conflicts_with_all = ["isolated_only", "autopush"])]
    spack: bool,
    /// Use the builds of a home or a tree where they lie, and copy nothing
    #[arg(long)]
    in_place: bool,
    /// Refuse entries that were built without full isolation
    #[arg(long, conflicts_with = "in_place")]
    isolated_only: bool,
    /// Push each entry to it as soon as that is built
    #[arg(long, conflicts_with = "in_place")]
    autopush: bool,
    /// Its name in the settings [default: from the URL]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    access: AccessFlags,
}

impl Add {
    pub(super) fn run(self, session: &Session, _ui: &Ui) -> Result<()> {
        let cache = NewCache {
            url: self.url,
            name: self.name,
            keys: self.keys,
            in_place: self.in_place,
            isolated_only: self.isolated_only,
            autopush: self.autopush,
            access: self.access.options(),
        };
        match self.spack {
            true => cache::spack::add(session, &cache),
            false => cache::add(session, &cache),
        }
    }
}
