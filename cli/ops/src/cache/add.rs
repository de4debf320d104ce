//! Adding a cache to the settings.

use std::path::Path;

use hstore_config::{RemoteKind, set};
use hstore_diagnostic::{Context as _, Result, bail, ensure};
use hstore_store::cache::is_home;
use hstore_store::format::{KeyError, PublicKey};
use hstore_store::transport::Location;

use crate::Session;
use crate::remotes::{self, AccessOptions};
use crate::session::remotes::trusted_keys;

/// A cache to take entries from.
#[derive(Default)]
pub struct NewCache {
    /// Its address, as it was typed.
    pub url: String,
    /// Its name in the settings, unless that is to come from the address.
    pub name: Option<String>,
    /// The public keys to trust for it, or files that hold them.
    pub keys: Vec<String>,
    /// Whether it is a home whose entries are used where they lie.
    pub in_place: bool,
    /// Whether to refuse what was built without full isolation.
    pub isolated_only: bool,
    /// Whether to push each entry to it as soon as that is built.
    pub autopush: bool,
    /// How to get in.
    pub access: AccessOptions,
}

/// Records a cache in the home's settings. Adding one again adds to its keys.
pub fn add(session: &Session, cache: &NewCache) -> Result<()> {
    let location = remotes::typed_location(&cache.url)?;
    let url = remotes::setting_for(&cache.url, &location);
    let known = remotes::find(session, RemoteKind::Cache, &url)?;
    let is_spacks = known.as_ref().map_or_else(
        || {
            location
                .as_path()
                .is_some_and(hstore_builder::spack::is_spacks)
        },
        |known| known.spack,
    );
    ensure!(
        !is_spacks,
        "{location} is Spack's",
        hint = "add it with `--spack`"
    );
    let mut keys = known
        .as_ref()
        .map(trusted_keys)
        .transpose()?
        .unwrap_or_default();
    for word in &cache.keys {
        let key = read_key(word).context("cannot use the value of `--key`")?;
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    check(session, &location, cache.in_place)?;
    remotes::add(
        session,
        RemoteKind::Cache,
        &url,
        cache.name.as_deref(),
        &cache.access,
        |document, name| {
            let keys = toml_edit::Array::from_iter(keys.iter().map(PublicKey::to_string));
            set(document, &["caches", name, "keys"], keys.into())?;
            for (switch, is_on) in [
                ("in_place", cache.in_place),
                ("isolated_only", cache.isolated_only),
                ("autopush", cache.autopush),
            ] {
                let path = ["caches", name, switch];
                if is_on || session.config.settings.layer_of(&path).is_some() {
                    set(document, &path, is_on.into())?;
                }
            }
            Ok(())
        },
    )
}

fn check(session: &Session, location: &Location, in_place: bool) -> Result<()> {
    let path = location.as_path();
    let exists = path.map(|path| {
        path.join("store")
            .try_exists()
            .and_then(|_| path.try_exists())
    });
    if let Some(Err(error)) = exists {
        bail!(
            "cannot read {location}: {error}",
            hint = "its owner must let you enter it and each directory above it"
        );
    }
    if in_place && !path.is_some_and(is_home) {
        bail!(
            "{location} is not a home with a store, so it cannot be used in place",
            hint = "leave out `--in-place` to copy from a cache"
        );
    }
    if matches!(exists, Some(Ok(false))) {
        session.warn(format_args!("there is no directory {location} yet"));
    }
    Ok(())
}

fn read_key(word: &str) -> Result<PublicKey> {
    match word.parse() {
        Err(KeyError::NotPublic) if Path::new(word).is_file() => {
            ensure!(
                hstore_builder::spack::Key::read(word.as_ref()).is_err(),
                "{word} holds an OpenPGP key, such as Spack signs with",
                hint = "add a build cache of Spack's with `--spack`"
            );
            Ok(fs_err::read_to_string(word)?.parse()?)
        }
        parsed => Ok(parsed?),
    }
}
