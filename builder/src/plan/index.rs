//! The builds that exist, or are about to: in the store, in caches, and in earlier plans.

use std::fmt;
use std::sync::{Arc, Mutex};

use hstore_spec::{Build, EntryHash, Name, Version};
use hstore_store::{Entry, Summary, cache::Offer, format::EntryId};
use rustc_hash::FxHashMap;

use super::foreign::{Translated, Translations};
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
    Spack(Arc<Translated>),
    Plan,
}

impl Location {
    /// Whether using the build takes no download.
    pub(super) fn is_installed(&self) -> bool {
        match self {
            Self::Store { .. } | Self::Plan => true,
            Self::Cache(_) => false,
            Self::Spack(found) => found.is_installed(),
        }
    }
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

    pub(super) fn add(&mut self, found: ExistingBuild) {
        self.positions.entry(found.build.hash).or_insert_with(|| {
            self.builds.push(found);
            self.builds.len() - 1
        });
    }
}

/// Reads each package's builds once, when they are first asked for.
pub(super) struct BuildIndex {
    pub(super) context: PlanContext,
    pub(super) translations: Translations,
    /// The externals that need no declaration.
    pub(super) system: Vec<Installation>,

    /// What the store and hstore's caches have.
    packages: Mutex<FxHashMap<Name, Arc<PackageBuilds>>>,
    /// The same with all that Spack has.
    with_foreign: Mutex<FxHashMap<Name, Arc<PackageBuilds>>>,
}

impl BuildIndex {
    pub(super) fn new(context: PlanContext) -> Self {
        Self {
            system: context.host.externals(),
            context,
            translations: Translations::default(),

            packages: Mutex::default(),
            with_foreign: Mutex::default(),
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
        locked(&self.with_foreign).clear();
        was_installed && !is_installed()
    }

    /// Whether a package has been read, and has no build.
    pub(super) fn is_known_to_lack(&self, name: &str) -> bool {
        let packages = locked(&self.packages);
        packages.get(name).is_some_and(|it| it.builds.is_empty())
    }

    pub(super) fn builds_of(&self, name: &str) -> Result<Arc<PackageBuilds>> {
        let mut builds = self.own_builds(name)?;
        if self.context.spack.is_empty() {
            return Ok(builds);
        }
        let mut known = locked(&self.with_foreign);
        if let Some(builds) = known.get(name) {
            return Ok(Arc::clone(builds));
        }
        Arc::make_mut(&mut builds).add_foreign(&self.foreign_builds(name)?);
        known.insert(name.into(), Arc::clone(&builds));
        Ok(builds)
    }

    /// Those that the store and hstore's caches have.
    pub(super) fn own_builds(&self, name: &str) -> Result<Arc<PackageBuilds>> {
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
        let mut add = |found: ExistingBuild| match self.has_left_its_tree(&found) {
            true => tracing::debug!("not reusing {found}: no tree of the settings has it"),
            false => existing.add(found),
        };
        for Summary {
            build,
            provenance,
            isolated,
        } in self.context.store.summaries(name)?
        {
            add(ExistingBuild {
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
            add(ExistingBuild {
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
            Location::Spack(found) => write!(f, " (Spack's /{:.7})", found.foreign.hash),
            Location::Plan => f.write_str(" (planned)"),
        }
    }
}
