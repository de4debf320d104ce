//! The builds that exist, or are about to: in the store, in caches, and in earlier plans.

use std::fmt;
use std::sync::{Arc, Mutex};

use hstore_spec::{Build, EntryHash, Name, Version};
use hstore_store::{Entry, Summary, cache::Offer, format::EntryId};
use rustc_hash::FxHashMap;

use super::{PlanContext, Result, locked};
use crate::host::Installation;

/// A build that a solve could reuse.
#[derive(Clone)]
pub(super) struct ExistingBuild {
    pub(super) build: Arc<Build>,
    pub(super) fingerprint: String,
    pub(super) libc: Option<Version>,
    pub(super) location: Location,
}

#[derive(Clone)]
pub(super) enum Location {
    Store { isolated: bool },
    Cache(Offer),
    Plan,
}

/// The builds of one package, best first.
#[derive(Clone, Default)]
pub(super) struct PackageBuilds {
    pub(super) builds: Vec<ExistingBuild>,
    positions: FxHashMap<EntryHash, usize>,
}

impl PackageBuilds {
    pub(super) fn get(&self, hash: EntryHash) -> Option<&ExistingBuild> {
        self.positions
            .get(&hash)
            .map(|&position| &self.builds[position])
    }

    /// Adds builds that an earlier plan will make.
    pub(super) fn add_planned(&mut self, planned: &[&Arc<Build>]) {
        for &build in planned {
            self.add(ExistingBuild {
                build: Arc::clone(build),
                fingerprint: String::new(),
                libc: None,
                location: Location::Plan,
            });
        }
    }

    fn add(&mut self, found: ExistingBuild) {
        self.positions.entry(found.build.hash).or_insert_with(|| {
            self.builds.push(found);
            self.builds.len() - 1
        });
    }
}

/// Reads each package's builds once, when they are first asked for.
pub(super) struct BuildIndex {
    context: PlanContext,
    /// The externals that need no declaration.
    pub(super) system: Vec<Installation>,

    packages: Mutex<FxHashMap<Name, Arc<PackageBuilds>>>,
}

impl BuildIndex {
    pub(super) fn new(context: PlanContext) -> Self {
        Self {
            system: context.host.externals(),
            context,

            packages: Mutex::default(),
        }
    }

    /// The entry behind an installed build, unless it has just gone, or its record is damaged or says otherwise.
    pub(super) fn entry(&self, build: &Build) -> Result<Option<Entry>> {
        let entry = self.context.store.get(&build.node.name, build.hash)?;
        Ok(entry.filter(|entry| entry.record().build == *build))
    }

    /// Empties the index. Returns whether it listed `entry` as installed, and the store does not.
    pub(super) fn forget(&self, entry: &EntryId) -> bool {
        let is_installed = || {
            let builds = self.builds_of(entry.name()).unwrap_or_default();
            builds
                .get(entry.hash())
                .is_some_and(|found| matches!(found.location, Location::Store { .. }))
        };
        let was_installed = is_installed();
        locked(&self.packages).clear();
        was_installed && !is_installed()
    }

    /// Whether a package has been read, and has no build.
    pub(super) fn is_known_to_lack(&self, name: &str) -> bool {
        let packages = locked(&self.packages);
        packages.get(name).is_some_and(|it| it.builds.is_empty())
    }

    pub(super) fn builds_of(&self, name: &str) -> Result<Arc<PackageBuilds>> {
        let mut packages = locked(&self.packages);
        if let Some(existing) = packages.get(name) {
            return Ok(Arc::clone(existing));
        }
        let existing = Arc::new(self.read(name)?);
        packages.insert(name.into(), Arc::clone(&existing));
        Ok(existing)
    }

    fn read(&self, name: &str) -> Result<PackageBuilds> {
        let mut existing = PackageBuilds::default();
        for Summary {
            build,
            provenance,
            isolated,
        } in self.context.store.summaries(name)?
        {
            existing.add(ExistingBuild {
                build,
                fingerprint: provenance.recipe_fingerprint,
                libc: provenance.libc,
                location: Location::Store { isolated },
            });
        }
        for offer in self
            .context
            .caches
            .offers(name, &*self.context.report_cache)
        {
            existing.add(ExistingBuild {
                build: Arc::clone(&offer.build),
                fingerprint: offer.provenance.recipe_fingerprint.clone(),
                libc: offer.provenance.libc.clone(),
                location: Location::Cache(offer),
            });
        }

        Ok(existing)
    }
}

/// The build with its hash and where it is, for the log.
impl fmt::Display for ExistingBuild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} /{}", self.build.node, self.build.hash)?;
        match &self.location {
            Location::Store { .. } => f.write_str(" (installed)"),
            Location::Cache(offer) => write!(f, " (in the cache `{}`)", offer.cache()),
            Location::Plan => f.write_str(" (planned)"),
        }
    }
}
