//! Opens the caches.

use std::sync::Arc;

use hstore_config::RemoteKind;
use hstore_diagnostic::{Context as _, Diagnostic, Result};
use hstore_store::{
    Store,
    cache::{CacheOptions, Caches},
};

use super::remotes::{access, location, trusted_keys};
use super::{Session, once};

impl Session {
    /// The caches that entries are copied from.
    pub(crate) fn caches(&self) -> Result<Arc<Caches>> {
        once(&self.opened.caches, || {
            let mut caches = Vec::new();
            let remotes = self.config.remotes(RemoteKind::Cache)?;
            for cache in remotes.into_iter().filter(|cache| !cache.in_place) {
                caches.push(CacheOptions {
                    location: location(RemoteKind::Cache, &cache)?,
                    access: access(&cache),
                    keys: trusted_keys(&cache)?,
                    isolated_only: cache.isolated_only,
                    name: cache.name,
                });
            }
            Ok(Caches::open(
                &self.store()?,
                caches,
                (*self.network()?).clone(),
            ))
        })
    }

    /// The other homes whose signed entries are used where they lie. One that cannot be read is
    /// left out with a warning, so that its settings can still be changed.
    pub(crate) fn upstreams(&self) -> Result<Vec<Store>> {
        let mut stores = Vec::new();
        let remotes = self.config.remotes(RemoteKind::Cache)?;
        for cache in remotes.iter().filter(|cache| cache.in_place) {
            let (name, location) = (&cache.name, location(RemoteKind::Cache, cache)?);
            let home = location.as_path().with_context(|| {
                format!("the cache `{name}` cannot be used in place, since it is not a directory")
            })?;
            match Store::open(home) {
                Ok(store) if store.exists() => stores.push(store.trusting(trusted_keys(cache)?)),
                Ok(_) if home == self.home() => {}
                Ok(_) => self.warn(format!(
                    "cannot use the cache `{name}`: there is no store in {location}"
                )),
                Err(error) => self.warn(
                    Diagnostic::of(&error).about(format_args!("cannot use the cache `{name}`")),
                ),
            }
        }
        Ok(stores)
    }
}
