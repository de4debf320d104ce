//! The builds that exist, or are about to: in the store, in caches, and in earlier plans.

use std::sync::{Arc, Mutex, PoisonError};

use hstore_spec::{Build, EntryHash, Name, Version};
use hstore_store::{
    Entry, Summary,
    cache::Offer,
    format::{EntryId, Record},
};
use rustc_hash::FxHashMap;

use super::{Error, Result, World};
use crate::host::Installation;

/// One existing build.
#[derive(Clone)]
pub(super) struct Item {
    pub(super) build: Arc<Build>,
    pub(super) edition: String,
    pub(super) libc: Option<Version>,
    pub(super) place: Place,
}

#[derive(Clone)]
pub(super) enum Place {
    Store { isolated: bool },
    Cache(Offer),
    Plan,
}

/// The builds of one package, best first.
#[derive(Default)]
pub(super) struct Shelf {
    pub(super) items: Vec<Item>,
    positions: FxHashMap<EntryHash, usize>,
}

impl Shelf {
    pub(super) fn get(&self, hash: EntryHash) -> Option<&Item> {
        self.positions
            .get(&hash)
            .map(|&position| &self.items[position])
    }

    fn add(&mut self, item: Item) {
        self.positions.entry(item.build.hash).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        });
    }
}

/// Reads each package's builds once, when they are first asked for.
pub(super) struct Stock {
    world: World,
    /// The externals that need no declaration.
    pub(super) system: Vec<Installation>,
    pub(super) planned: Vec<Arc<Build>>,
    shelves: Mutex<FxHashMap<Name, Arc<Shelf>>>,
}

impl Stock {
    pub(super) fn new(world: World) -> Self {
        Self {
            system: world.host.externals(),
            world,
            planned: Vec::new(),
            shelves: Mutex::default(),
        }
    }

    /// The entry behind an installed item, unless its record is damaged or it has just gone.
    pub(super) fn entry(&self, build: &Build) -> Result<Option<Entry>> {
        Ok(self.world.store.get(&build.node.name, build.hash)?)
    }

    /// The signed record behind an offer, which until now was only an index's word.
    pub(super) fn record(&self, offer: &Offer) -> Result<Arc<Record>> {
        let record = self.world.caches.record(offer, &*self.world.report_cache);
        record.map_err(|error| Error::Withdrawn {
            hash: offer.build.hash,
            error: Box::new(error),
        })
    }

    pub(super) fn add_planned(&mut self, builds: impl IntoIterator<Item = Build>) {
        let shelves = self
            .shelves
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        for build in builds {
            shelves.remove(&build.node.name);
            self.planned.push(Arc::new(build));
        }
    }

    /// Drops all that was read, and says whether that showed `entry` as installed and the store does not.
    pub(super) fn forget(&mut self, entry: &EntryId) -> bool {
        let is_installed = |stock: &Self| {
            let shelf = stock.shelf(entry.name()).unwrap_or_default();
            shelf
                .get(entry.hash())
                .is_some_and(|item| matches!(item.place, Place::Store { .. }))
        };
        let was_installed = is_installed(self);
        self.shelves = Mutex::default();
        was_installed && !is_installed(self)
    }

    pub(super) fn shelf(&self, name: &str) -> Result<Arc<Shelf>> {
        let mut shelves = self.shelves.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shelf) = shelves.get(name) {
            return Ok(Arc::clone(shelf));
        }
        let shelf = Arc::new(self.read(name)?);
        shelves.insert(name.into(), Arc::clone(&shelf));
        Ok(shelf)
    }

    fn read(&self, name: &str) -> Result<Shelf> {
        let mut shelf = Shelf::default();
        for Summary {
            build,
            provenance,
            isolated,
        } in self.world.store.summaries(name)?
        {
            shelf.add(Item {
                build,
                edition: provenance.edition,
                libc: provenance.libc,
                place: Place::Store { isolated },
            });
        }
        for offer in self.world.caches.offers(name, &*self.world.report_cache) {
            shelf.add(Item {
                build: Arc::clone(&offer.build),
                edition: offer.provenance.edition.clone(),
                libc: offer.provenance.libc.clone(),
                place: Place::Cache(offer),
            });
        }
        let planned = self
            .planned
            .iter()
            .filter(|build| build.node.name == name && build.node.external.is_none());
        for build in planned {
            shelf.add(Item {
                build: Arc::clone(build),
                edition: String::new(),
                libc: None,
                place: Place::Plan,
            });
        }
        Ok(shelf)
    }
}
