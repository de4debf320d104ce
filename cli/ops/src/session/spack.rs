//! Opens Spack's install trees and build caches.

use std::sync::Arc;

use hstore_builder::spack::{Address, CacheOptions, Catalog, Origin, Source};
use hstore_config::{Remote, RemoteKind};
use hstore_diagnostic::{Context as _, Result, bail, ensure};
use hstore_store::transport::{Location, oci::Reference};

use super::remotes::{access, location};
use super::{Session, once};
use crate::Event;

impl Session {
    /// The trees and caches of the settings.
    pub(crate) fn spack(&self) -> Result<Arc<Catalog>> {
        once(&self.opened.spack, || {
            let remotes = self.config.all_remotes(RemoteKind::Cache)?;
            let sources = remotes.iter().filter(|remote| remote.spack).map(source);
            self.catalog_of(sources.collect::<Result<_>>()?)
        })
    }

    /// The same for trees and caches that need not be in the settings.
    pub(crate) fn catalog_of(&self, sources: Vec<Source>) -> Result<Catalog> {
        let reporter = Arc::clone(&self.reporter);
        Ok(Catalog::new(
            sources,
            self.home().join("index/spack"),
            (*self.network()?).clone(),
            move |warning| reporter.report(Event::Warning(warning)),
        ))
    }
}

/// Where a tree or a cache is.
pub(crate) fn address(remote: &Remote) -> Result<Address> {
    if !Reference::is_meant(&remote.url) {
        return location(RemoteKind::Cache, remote).map(Address::Files);
    }
    let subject = || format!("cannot use the cache `{}`", remote.name);
    Ok(Address::Registry(remote.url.parse().with_context(subject)?))
}

pub(crate) fn source(remote: &Remote) -> Result<Source> {
    let name = remote.name.clone();
    let origin = match address(remote)? {
        Address::Files(Location::Directory(root)) if remote.in_place => Origin::Tree(root),
        _ if remote.in_place => {
            bail!("the cache `{name}` cannot be used in place, since it is not a directory")
        }
        address => {
            ensure!(
                !remote.keys.is_empty(),
                "the cache `{name}` has no key, and hstore takes nothing that is unsigned",
                hint = "give the file of its owner's key to `hstore cache add --spack --key`"
            );
            Origin::Cache(Box::new(CacheOptions {
                address,
                access: access(remote),
                keys: remote.keys.iter().map(Into::into).collect(),
            }))
        }
    };
    Ok(Source { name, origin })
}
