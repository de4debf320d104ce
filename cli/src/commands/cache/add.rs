//! `hstore cache add`.

use std::path::Path;

use hstore_diagnostic::{Context as _, Result, bail};
use hstore_store::{
    cache::is_home,
    format::{KeyError, PublicKey},
    transport::Location,
};

use crate::context::Context;
use crate::context::places::{self, AccessFlags, Kind, trusted_keys};
use crate::settings;

#[derive(clap::Args)]
pub(crate) struct Add {
    /// A directory, another user's HSTORE_HOME, or a file://, http://, https:// or s3:// URL
    url: String,
    /// A public key whose signatures you trust for this cache, or a file that holds it
    #[arg(long = "key", value_name = "PUBLIC", required = true)]
    keys: Vec<String>,
    /// Use a home's entries where they lie, and copy nothing
    #[arg(long)]
    in_place: bool,
    /// Refuse entries that were built without full isolation
    #[arg(long, conflicts_with = "in_place")]
    isolated_only: bool,
    /// Its name in the settings [default: from the URL]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    access: AccessFlags,
}

impl Add {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let location = places::typed_location(&self.url)?;
        let url = places::setting_for(&self.url, &location);
        let keys = self.all_keys(context, &url)?;
        self.check(context, &location)?;
        let name = Kind::Cache.add(
            context,
            &url,
            self.name.as_deref(),
            &self.access,
            |document, name| {
                let keys = toml_edit::Array::from_iter(keys.iter().map(PublicKey::to_string));
                settings::set(document, &["caches", name, "keys"], keys.into())?;
                for (switch, is_on) in [
                    ("in_place", self.in_place),
                    ("isolated_only", self.isolated_only),
                ] {
                    if is_on
                        || context
                            .settings
                            .layer_of(&["caches", name, switch])
                            .is_some()
                    {
                        settings::set(document, &["caches", name, switch], is_on.into())?;
                    }
                }
                Ok(())
            },
        )?;
        context.ui.status("Added", format!("the cache `{name}`"));
        Ok(())
    }

    /// Adding a cache again adds to its keys.
    fn all_keys(&self, context: &Context, url: &str) -> Result<Vec<PublicKey>> {
        let known = Kind::Cache.find(context, url)?;
        let mut keys = known
            .map(|(name, place)| trusted_keys(&name, &place))
            .transpose()?
            .unwrap_or_default();
        for word in &self.keys {
            let key = read_key(word).context("cannot use the value of `--key`")?;
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        Ok(keys)
    }

    fn check(&self, context: &Context, location: &Location) -> Result<()> {
        let path = location.as_path();
        match path.map(|path| {
            path.join("store")
                .try_exists()
                .and_then(|_| path.try_exists())
        }) {
            Some(Err(error)) => bail!(
                "cannot read {location}: {error}",
                hint = "its owner must let you enter it and each directory above it"
            ),
            _ if self.in_place && !path.is_some_and(is_home) => bail!(
                "{location} is not a home with a store, so it cannot be used in place",
                hint = "leave out `--in-place` to copy from a cache"
            ),
            Some(Ok(false)) => context
                .ui
                .warn(format!("there is no directory {location} yet")),
            _ => {}
        }
        Ok(())
    }
}

fn read_key(word: &str) -> Result<PublicKey> {
    match word.parse() {
        Err(KeyError::NotPublic) if Path::new(word).is_file() => {
            Ok(fs_err::read_to_string(word)?.parse()?)
        }
        parsed => Ok(parsed?),
    }
}
