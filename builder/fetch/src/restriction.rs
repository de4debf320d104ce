//! The sources of packages that not everybody may read.

use std::collections::HashMap;
use std::io;

use hstore_loader::Fetch;
use hstore_store::disk::Restriction;

use crate::{Source, Sources, locked};

/// Who may read the sources of each package. `None` is everybody whom the umask lets in.
#[derive(Debug, Default)]
pub struct Restrictions {
    /// For the packages that are named.
    pub packages: HashMap<String, Option<Restriction>>,
    /// For the others.
    pub others: Option<Restriction>,
}

impl Sources {
    /// Restricts whatever is fetched for a package from now on.
    pub fn restrict(&self, package: &str, restriction: Restriction) {
        let mut restrictions = locked(&self.restrictions);
        restrictions
            .packages
            .insert(package.to_owned(), Some(restriction));
    }

    /// Restricts the cache's copy of a source, if it has one. Nothing is fetched.
    pub fn restrict_cached(&self, source: &Source, restriction: Restriction) -> io::Result<()> {
        let paths = match &source.fetch {
            Fetch::Archive(archive) => {
                Vec::from_iter(archive.checksum.iter().map(|sum| self.archive_path(sum)))
            }
            Fetch::Git(git) => self.cached_commits(git),
            Fetch::Nothing | Fetch::Unsupported(_) => Vec::new(),
        };
        // An imported archive is a link under its MD5 sum.
        let mut files = paths
            .iter()
            .filter_map(|path| fs_err::canonicalize(path).ok());
        files.try_for_each(|file| restriction.impose(&file))
    }

    pub(crate) fn restriction(&self, source: &Source) -> Option<Restriction> {
        let restrictions = locked(&self.restrictions);
        let own = restrictions.packages.get(&source.package);
        own.copied().unwrap_or(restrictions.others)
    }
}

impl Source {
    /// Names the checksum or commit that a record gives for it, which the recipe may not state.
    pub fn pin_as_hashed(&mut self, hashed: &str) {
        let identity = hashed.split(',').next().unwrap_or_default();
        match &mut self.fetch {
            Fetch::Archive(archive) => archive.checksum = identity.parse().ok(),
            Fetch::Git(git) => git.commit = Some(identity.to_owned()),
            Fetch::Nothing | Fetch::Unsupported(_) => {}
        }
    }
}
