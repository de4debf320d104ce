//! Opens the caches.

use std::sync::Arc;

use hstore_diagnostic::{Context as _, Result};
use hstore_store::{
    Store,
    cache::{CacheOptions, Caches},
};

use super::Context;
use super::places::{Kind, trusted_keys};

impl Context {
    /// The caches that entries are copied from.
    pub(crate) fn caches(&self) -> Result<Arc<Caches>> {
        self.component(|| {
            let mut caches = Vec::new();
            for (name, place) in Kind::Cache
                .places(self)?
                .into_iter()
                .filter(|(_, place)| !place.in_place)
            {
                caches.push(CacheOptions {
                    location: Kind::Cache.location(self, &name, &place)?,
                    access: Kind::Cache.access(self, &name, &place),
                    keys: trusted_keys(&name, &place)?,
                    isolated_only: place.isolated_only,
                    name,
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
        for (name, place) in Kind::Cache
            .places(self)?
            .into_iter()
            .filter(|(_, place)| place.in_place)
        {
            let location = Kind::Cache.location(self, &name, &place)?;
            let home = location.as_path().with_context(|| {
                format!("the cache `{name}` cannot be used in place, since it is not a directory")
            })?;
            match Store::open(home) {
                Ok(store) if store.exists() => {
                    stores.push(store.trusting(trusted_keys(&name, &place)?))
                }
                Ok(_) if home == self.home() => {}
                Ok(_) => self.ui.warn(format!(
                    "cannot use the cache `{name}`: there is no store in {location}"
                )),
                Err(error) => self
                    .ui
                    .warn(format!("cannot use the cache `{name}`: {error}")),
            }
        }
        Ok(stores)
    }
}
