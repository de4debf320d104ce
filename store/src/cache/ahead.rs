//! Asking a server for many things at once, before each is needed.
//!
//! A solve asks its questions one at a time, and a far server takes long over each. So the likely
//! next ones are sent along. Their answers, failures too, wait here and have no effect until the
//! question is really asked, so a wrong guess costs a request and changes nothing.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use hstore_spec::EntryHash;

use super::backend::{Backend, Verified};
use super::offers::OpenCache;
use super::{Caches, Fault, Offer, Report, Summary, locked};
use crate::Lease;
use crate::disk::parallel;
use crate::format::Record;
use crate::transport::MAX_REQUESTS;

/// An archive up to this size takes less time to receive than to ask for.
const MAX_SMALL_ARCHIVE: u64 = 1 << 20;

/// The answers of one server that nobody has taken yet.
#[derive(Default)]
pub(super) struct Ahead {
    /// The packages whose indexes have been asked for.
    asked: Mutex<HashSet<String>>,
    /// Those that will probably be next, the soonest first.
    expected: Mutex<VecDeque<String>>,
    indexes: Mutex<HashMap<String, Result<Vec<Summary>, Fault>>>,
    /// Records that a trusted key has signed for. The rest of each entry has not been looked at.
    records: Mutex<HashMap<EntryHash, Option<Arc<Record>>>>,
    entries: Mutex<HashMap<EntryHash, Result<Option<Verified>, Fault>>>,
}

impl Caches {
    /// Whether any cache is on a server. If none is, nothing is worth asking for ahead.
    pub fn has_remote(&self) -> bool {
        self.remotes().next().is_some()
    }

    /// Notes that these packages will probably be asked about.
    pub fn expect<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) {
        for source in self.remotes() {
            source.ahead.expect(names.clone());
        }
    }

    /// Fetches the signed records of many offers at once, for [`signed_record`](Self::signed_record).
    pub fn prefetch_records(&self, offers: &[Offer], report: Report<'_>) {
        for source in self.remotes() {
            let own = offers.iter().filter(|offer| offer.cache() == source.name());
            if let Some(backend) = self.backend(source, report) {
                source.fetch_records(backend, &Vec::from_iter(own));
            }
        }
    }

    /// The same with all that [`record`](Self::record) checks.
    pub fn prefetch_entries(&self, offers: &[Offer], report: Report<'_>) {
        let mut offers = Vec::from_iter(offers);
        for source in self.remotes() {
            let Some(backend) = self.backend(source, report) else {
                continue;
            };
            let entries = &source.ahead.entries;
            let is_new = |offer: &&&Offer| {
                let hash = offer.build.hash;
                source.verified(hash).is_none() && !locked(entries).contains_key(&hash)
            };
            each_at_once(&Vec::from_iter(offers.iter().filter(is_new)), |offer| {
                let outcome = backend.verify(&offer.id(), source.keys());
                keep(entries, offer.build.hash, outcome)
            });
            // Each entry is sought in every cache up to the one that lists it.
            offers.retain(|offer| offer.cache() != source.name());
        }
    }

    /// Downloads the small archives of many offers at once, though each must wait for those
    /// beneath it before it is [substituted](Self::substitute).
    pub fn prefetch_archives(&self, lease: &Lease, offers: &[&Offer], report: Report<'_>) {
        for source in self.remotes() {
            let verified = offers.iter().filter(|offer| offer.cache() == source.name());
            let verified = verified.filter_map(|offer| source.verified(offer.build.hash));
            let small = Vec::from_iter(verified.filter(|it| it.size() <= MAX_SMALL_ARCHIVE));
            if small.len() > 1
                && let Some(backend) = self.backend(source, report)
                && let Ok(directory) = lease.workspace()
            {
                each_at_once(&small, |entry| backend.download_ahead(entry, &directory));
            }
        }
    }

    fn remotes(&self) -> impl Iterator<Item = &OpenCache> {
        self.sources.iter().filter(|source| source.is_remote())
    }
}

impl OpenCache {
    /// A package's index, with those of the packages that are expected next if it costs a request.
    pub(super) fn index(&self, backend: &Backend, name: &str) -> Result<Vec<Summary>, Fault> {
        if self.is_remote() && !locked(&self.ahead.asked).contains(name) {
            self.fetch_indexes(backend, vec![name.to_owned()]);
        }
        let waiting = locked(&self.ahead.indexes).remove(name);
        waiting.unwrap_or_else(|| backend.summaries(name, self.keys()))
    }

    /// Fetches the indexes of all that lies beneath `offers`, which the solver reads next. A record
    /// names it all, where the indexes would reveal it one level at a time.
    pub(super) fn look_beneath(&self, backend: &Backend, offers: &[Offer]) {
        let leads_further = |offer: &&Offer| {
            let asked = locked(&self.ahead.asked);
            let mut links = offer.build.deps.iter();
            links.any(|link| !asked.contains(link.name.as_str()))
        };
        let Some(offer) = offers.iter().find(leads_further) else {
            return;
        };
        self.fetch_records(backend, &[offer]);
        let record = self.ahead.record(offer.build.hash);
        let beneath = record.iter().flat_map(|record| &record.beneath);
        let direct = offers.iter().flat_map(|offer| &offer.build.deps);
        let names = (direct.map(|link| &link.name)).chain(beneath.map(|build| &build.node.name));
        self.fetch_indexes(backend, names.map(ToString::to_string).collect());
    }

    fn fetch_indexes(&self, backend: &Backend, names: Vec<String>) {
        each_at_once(&self.ahead.next_batch(names), |name| {
            let index = backend.summaries(name, self.keys());
            let links = index.iter().flatten().flat_map(|row| &row.build.deps);
            self.ahead.expect(links.map(|link| link.name.as_str()));
            keep(&self.ahead.indexes, name.clone(), index)
        });
    }

    fn fetch_records(&self, backend: &Backend, offers: &[&Offer]) {
        let records = &self.ahead.records;
        let is_new = |offer: &&&Offer| !locked(records).contains_key(&offer.build.hash);
        each_at_once(&Vec::from_iter(offers.iter().filter(is_new)), |offer| {
            let outcome = backend.signed_record(offer, self.keys());
            let is_up = !outcome.as_ref().is_err_and(is_down);
            // What was wrong is found out again, and reported, when the entry is checked in full.
            let record = outcome.ok().flatten().map(Arc::new);
            locked(records).insert(offer.build.hash, record);
            is_up
        });
    }
}

impl Ahead {
    pub(super) fn record(&self, hash: EntryHash) -> Option<Arc<Record>> {
        locked(&self.records).get(&hash).cloned().flatten()
    }

    pub(super) fn take_entry(&self, hash: EntryHash) -> Option<Result<Option<Verified>, Fault>> {
        locked(&self.entries).remove(&hash)
    }

    fn expect<'a>(&self, names: impl Iterator<Item = &'a str>) {
        let asked = locked(&self.asked);
        let new = names.filter(|name| !asked.contains(*name));
        locked(&self.expected).extend(new.map(String::from));
    }

    /// The `needed` names that are new, and as many expected ones as add no further wait.
    fn next_batch(&self, mut needed: Vec<String>) -> Vec<String> {
        let (mut asked, mut expected) = (locked(&self.asked), locked(&self.expected));
        // What was expected together with the first is needed together with it.
        let first = expected
            .iter()
            .position(|name| Some(name) == needed.first());
        expected.rotate_left(first.unwrap_or_default());
        needed.retain(|name| asked.insert(name.clone()));
        while !needed.len().is_multiple_of(MAX_REQUESTS)
            && let Some(name) = expected.pop_front()
        {
            if asked.insert(name.clone()) {
                needed.push(name);
            }
        }
        needed
    }
}

/// Calls `ask` for many items at once, until one call says that the server is down.
fn each_at_once<T: Sync>(items: &[T], ask: impl Fn(&T) -> bool + Sync) {
    let _ = parallel::try_map(items, MAX_REQUESTS, |item| {
        ask(item).then_some(()).ok_or(())
    });
}

/// Keeps an answer, and returns whether the server is still up.
fn keep<K: Eq + std::hash::Hash, T>(
    answers: &Mutex<HashMap<K, Result<T, Fault>>>,
    key: K,
    answer: Result<T, Fault>,
) -> bool {
    let is_up = !answer.as_ref().is_err_and(is_down);
    locked(answers).insert(key, answer);
    is_up
}

pub(super) fn is_down(fault: &Fault) -> bool {
    matches!(fault, Fault::Transport(error) if error.affects_whole_location())
}
