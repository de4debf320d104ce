//! Opens the store.

use std::sync::Arc;

use hstore_diagnostic::Result;
use hstore_store::{Lease, Store};

use super::{Session, once};

impl Session {
    /// The home's store. Opening it writes nothing.
    pub fn store(&self) -> Result<Store> {
        let open = || {
            Ok(Store::open(self.home())?
                .with_flush(self.config.flush)
                .with_upstreams(self.upstreams()?))
        };
        once(&self.opened.store, open).map(Arc::unwrap_or_clone)
    }

    /// This command's lease. What it holds is safe from collection until the command ends.
    pub fn lease(&self) -> Result<Lease> {
        once(&self.opened.lease, || Ok(self.store()?.lease()?)).map(Arc::unwrap_or_clone)
    }
}
