//! A set of packages with the dependencies and externals that they need to run.

use std::collections::{HashMap, HashSet, VecDeque};

use hstore_spec::{DepTypes, EntryHash, Node};

use crate::{Entry, Result, Store};

/// Some packages, and all that they need in order to run.
#[derive(Debug, Clone, Default)]
pub struct Packages {
    /// The entries whose files are on view, the chosen ones first.
    pub(super) linked: Vec<Entry>,
    /// Those and their link and run dependencies, each after its own.
    pub(super) runtime: Vec<Entry>,
    /// Those and whatever else they refer to.
    pub(super) closure: Vec<Entry>,
    /// The externals that were chosen.
    pub(super) chosen_externals: Vec<Node>,
    /// Every external that the entries run or link, and whether its programs are to be found by name.
    needed_externals: Vec<(Node, bool)>,
}

impl Packages {
    /// `entries` and `externals`, with the run dependencies of the entries on view too.
    pub fn new(store: &Store, entries: &[Entry], externals: &[Node]) -> Result<Self> {
        Self::gather(store, entries, externals, DepTypes::RUN)
    }

    /// `entries` and `externals`, with no other entry on view.
    pub fn exactly(store: &Store, entries: &[Entry], externals: &[Node]) -> Result<Self> {
        Self::gather(store, entries, externals, DepTypes::NONE)
    }

    fn gather(store: &Store, entries: &[Entry], chosen: &[Node], shown: DepTypes) -> Result<Self> {
        let closure = store.closure(entries)?;
        let by_hash: HashMap<_, _> = closure
            .iter()
            .chain(entries)
            .map(|entry| (entry.hash(), entry))
            .collect();
        let linked = reach(entries, &by_hash, shown);
        let mut needed: HashSet<_> = reach(entries, &by_hash, DepTypes::RUNTIME)
            .iter()
            .map(Entry::hash)
            .collect();
        let runtime: Vec<_> = closure
            .iter()
            .filter(|entry| needed.remove(&entry.hash()))
            .cloned()
            .collect();
        let needed_externals = externals_of(&runtime, &linked);
        Ok(Self {
            linked,
            runtime,
            closure,
            chosen_externals: chosen.to_vec(),
            needed_externals,
        })
    }

    /// Every entry that they need, each after its references.
    pub fn closure(&self) -> &[Entry] {
        &self.closure
    }

    /// Every external, and whether its programs are to be found by name.
    pub fn externals(&self) -> impl Iterator<Item = (&Node, bool)> {
        let needed = self
            .needed_externals
            .iter()
            .map(|(node, is_run)| (node, *is_run));
        needed.chain(self.chosen_externals.iter().map(|node| (node, true)))
    }

    pub(super) fn is_linked(&self, entry: &Entry) -> bool {
        self.linked
            .iter()
            .any(|linked| linked.hash() == entry.hash())
    }
}

/// `starts`, then the entries that they reach through edges of any of `types`, nearest first.
fn reach(starts: &[Entry], by_hash: &HashMap<EntryHash, &Entry>, types: DepTypes) -> Vec<Entry> {
    let mut queue: VecDeque<&Entry> = starts.iter().collect();
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    while let Some(entry) = queue.pop_front() {
        if seen.insert(entry.hash()) {
            let links = entry
                .record()
                .build
                .deps
                .iter()
                .filter(|link| link.types.intersects(types));
            queue.extend(links.filter_map(|link| by_hash.get(&link.hash)));
            order.push(entry.clone());
        }
    }
    order
}

fn externals_of(runtime: &[Entry], linked: &[Entry]) -> Vec<(Node, bool)> {
    let links_of = |entry: &Entry, types| -> Vec<EntryHash> {
        let links = entry.record().build.deps.iter();
        links
            .filter(|link| link.external && link.types.intersects(types))
            .map(|link| link.hash)
            .collect()
    };
    let run: HashSet<_> = linked
        .iter()
        .flat_map(|entry| links_of(entry, DepTypes::RUN))
        .collect();
    let (mut seen, mut externals) = (HashSet::new(), Vec::new());
    for entry in runtime {
        for hash in links_of(entry, DepTypes::RUNTIME)
            .into_iter()
            .filter(|hash| seen.insert(*hash))
        {
            let build = entry.record().builds().find(|build| build.hash == hash);
            externals.extend(build.map(|build| (build.node.clone(), run.contains(&hash))));
        }
    }
    externals
}
