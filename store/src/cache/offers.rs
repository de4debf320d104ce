//! What the caches have, as the solver sees it.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use hstore_diagnostic::{Diagnostic, diagnostic};
use hstore_spec::EntryHash;

use super::ahead::{Ahead, is_down};
use super::backend::{Backend, Cache, Verified};
use super::{CacheOptions, Error, Event, Fault, Report, Summary, locked};
use crate::Store;
use crate::format::{Digest, EntryId, Foreign, FormatError, PublicKey, Record};
use crate::transport::Network;

/// Every cache of the settings. Nothing that it learns outlasts the command, so neither a miss nor
/// a refusal is ever remembered against a later push. It may be used from many threads.
pub struct Caches {
    pub(super) sources: Vec<OpenCache>,
    network: Network,
    root: Digest,
}

/// One cache, and what has been learnt of it.
pub(super) struct OpenCache {
    cache: Cache,
    key_ids: Vec<String>,
    /// A server that is down or has denied access is not asked again.
    is_disabled: AtomicBool,
    offers: Mutex<HashMap<String, Vec<Offer>>>,
    verified: Mutex<HashMap<EntryHash, Arc<Verified>>>,
    withdrawn: Mutex<HashSet<EntryHash>>,
    /// The untrusted keys already warned about. One key may have signed thousands of entries.
    untrusted_keys: Mutex<HashSet<Option<String>>>,
    pub(super) ahead: Ahead,
}

/// A cache's claim to have an entry. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Offer {
    summary: Arc<Summary>,
    cache: Arc<str>,
    /// What is known of its record, if it is in a tree or cache of Spack's.
    foreign: Option<Arc<Record>>,
}

impl Offer {
    /// The offer of a build of Spack's, which [`Caches`] can describe but not deliver.
    pub fn of_record(record: Record, size: u64, cache: Arc<str>) -> Self {
        Self {
            summary: Summary::new(&record, size, None).into(),
            cache,
            foreign: Some(record.into()),
        }
    }

    /// The build of Spack's that it offers, if it does.
    pub fn foreign(&self) -> Option<Foreign> {
        self.foreign.as_ref()?.inputs.foreign()
    }

    /// Whether it is installed in a tree of Spack's, so that taking it copies nothing.
    pub fn is_in_place(&self) -> bool {
        self.foreign().is_some_and(|build| build.prefix.is_some())
    }

    /// The name of the cache.
    pub fn cache(&self) -> &str {
        &self.cache
    }
}

impl Deref for Offer {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}

impl Caches {
    /// Contacts nothing yet. Entries are to be received by `store`.
    pub fn open(store: &Store, caches: Vec<CacheOptions>, network: Network) -> Self {
        Self {
            sources: caches.into_iter().map(OpenCache::new).collect(),
            network,
            root: store.typed_root().digest(),
        }
    }

    /// The builds of one package that a trusted key seems to have signed and that can be moved
    /// here, those of earlier caches first. A cache that fails is reported, and offers nothing.
    pub fn offers(&self, name: &str, report: Report<'_>) -> Vec<Offer> {
        let mut seen = HashSet::new();
        let mut offers = Vec::new();
        for source in &self.sources {
            let is_new = source.load(self, name, report);
            let own = source.offers(name);
            if is_new
                && source.is_remote()
                && let Some(backend) = self.backend(source, report)
            {
                source.look_beneath(backend, &own);
            }
            offers.extend(
                own.into_iter()
                    .filter(|offer| seen.insert(offer.build.hash)),
            );
        }
        offers
    }

    /// The signed record behind an offer. If there is none, the offer is withdrawn.
    pub fn record(&self, offer: &Offer, report: Report<'_>) -> Result<Arc<Record>, Error> {
        if let Some(record) = &offer.foreign {
            return Ok(Arc::clone(record));
        }
        self.try_each(offer, report, |_, verified| {
            Ok(Arc::clone(&verified.record))
        })
    }

    /// The same for a plan that is only shown. A record that was [prefetched](Self::prefetch_records)
    /// is enough, though the rest of its entry has not been looked at.
    pub fn signed_record(&self, offer: &Offer, report: Report<'_>) -> Result<Arc<Record>, Error> {
        let mut own = self.sources.iter().filter(|it| it.name() == offer.cache());
        match own.find_map(|source| source.ahead.record(offer.build.hash)) {
            Some(record) if offer.agrees_with(&record) => Ok(record),
            _ => self.record(offer, report),
        }
    }

    /// Gives `take` the signed entry from one cache after another, until it accepts one.
    pub(super) fn try_each<T>(
        &self,
        offer: &Offer,
        report: Report<'_>,
        take: impl Fn(&OpenCache, &Verified) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let id = offer.id();
        let mut last = None;
        for source in &self.sources {
            let is_listed = || {
                source
                    .offers(id.name())
                    .iter()
                    .any(|listed| listed.build.hash == id.hash())
            };
            let outcome = match source.verify(self, &id, report) {
                Ok(Some(verified)) if offer.agrees_with(&verified.record) => {
                    take(source, &verified)
                }
                Ok(Some(_)) if is_listed() && source.name() == offer.cache() => {
                    Err(Fault::Misdescribed)
                }
                Ok(None) if is_listed() => Err(Fault::Missing(source.entry_point())),
                Ok(_) => continue,
                Err(fault) => Err(fault),
            };
            let fault = match outcome {
                Ok(taken) => {
                    last.into_iter()
                        .for_each(|error: Error| report(Event::Warning(Diagnostic::of(&error))));
                    return Ok(taken);
                }
                Err(Fault::Store(error)) if is_local_failure(&error) => return Err(error.into()),
                Err(fault) => fault,
            };
            if let Some(earlier) = last.replace(source.refuse(&id, fault)) {
                report(Event::Warning(Diagnostic::of(&earlier)));
            }
        }
        Err(last.unwrap_or_else(|| Error::NotCached(id.into())))
    }

    pub(super) fn backend<'a>(
        &self,
        source: &'a OpenCache,
        report: Report<'_>,
    ) -> Option<&'a Backend> {
        let backend = source
            .cache
            .backend(&self.network, |fault| source.disable(fault, report));
        if source.is_disabled.load(Ordering::Relaxed) {
            None
        } else {
            backend
        }
    }

    fn can_move(&self, summary: &Summary) -> bool {
        summary.bound.is_none_or(|root| root == self.root)
    }
}

/// Whether a failure is of our own disk, where neither another cache nor a build would do better.
fn is_local_failure(error: &crate::Error) -> bool {
    matches!(error, crate::Error::Io(error) if crate::disk::is_full(error))
}

impl OpenCache {
    fn new(options: CacheOptions) -> Self {
        Self {
            key_ids: options.keys.iter().map(|key| key.id()).collect(),
            cache: Cache::new(options),
            is_disabled: AtomicBool::new(false),
            offers: Mutex::default(),
            verified: Mutex::default(),
            withdrawn: Mutex::default(),
            untrusted_keys: Mutex::default(),
            ahead: Ahead::default(),
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.cache.options.name
    }

    pub(super) fn is_remote(&self) -> bool {
        self.cache.options.location.as_path().is_none()
    }

    /// The file whose absence means that a listed entry is gone.
    fn entry_point(&self) -> &'static str {
        if self
            .cache
            .options
            .location
            .as_path()
            .is_some_and(super::is_home)
        {
            "directory"
        } else {
            "signed envelope"
        }
    }

    fn offers(&self, name: &str) -> Vec<Offer> {
        let mut offers = locked(&self.offers).get(name).cloned().unwrap_or_default();
        let withdrawn = locked(&self.withdrawn);
        offers.retain(|offer| !withdrawn.contains(&offer.build.hash));
        offers
    }

    pub(super) fn keys(&self) -> &[PublicKey] {
        &self.cache.options.keys
    }

    /// An entry that has passed every check but that of its archive's contents.
    pub(super) fn verified(&self, hash: EntryHash) -> Option<Arc<Verified>> {
        locked(&self.verified).get(&hash).cloned()
    }

    /// Reads a package's index. Returns `false` if it had been read already.
    fn load(&self, caches: &Caches, name: &str, report: Report<'_>) -> bool {
        if locked(&self.offers).contains_key(name) {
            return false;
        }
        let read = caches
            .backend(self, report)
            .map(|backend| self.index(backend, name));
        let summaries = read.transpose().unwrap_or_else(|fault| {
            self.report_index(fault, report);
            None
        });
        let (trusted, others): (Vec<_>, Vec<_>) = summaries
            .into_iter()
            .flatten()
            .filter(|summary| summary.build.node.name == name)
            .partition(|summary| {
                summary
                    .signer
                    .as_ref()
                    .is_some_and(|signer| self.key_ids.contains(&signer.id))
            });
        self.report_untrusted_keys(&others, &trusted, report);
        let cache: Arc<str> = self.name().into();
        let passed_over = |summary: &Summary, reason: &str| {
            let build = &summary.build;
            tracing::debug!(
                "not reusing {} /{} (in the cache `{cache}`): {reason}",
                build.node,
                build.hash
            );
        };
        for summary in &others {
            passed_over(summary, "no trusted key has signed it");
        }
        let usable = trusted.into_iter().filter(|summary| {
            let reason = if !caches.can_move(summary) {
                "it is bound to the root of another store"
            } else if self.cache.options.isolated_only && !summary.isolated {
                "it was built without full isolation, and the cache is `isolated_only`"
            } else {
                return true;
            };
            passed_over(summary, reason);
            false
        });
        let offers = usable.map(|summary| Offer {
            summary: summary.into(),
            cache: cache.clone(),
            foreign: None,
        });
        locked(&self.offers).insert(name.to_owned(), offers.collect());
        true
    }

    fn report_index(&self, fault: Fault, report: Report<'_>) {
        match fault {
            Fault::Unreadable {
                cause: FormatError::Damaged(_),
                ..
            } => {
                report(Event::Warning(diagnostic!(
                    "{fault}",
                    hint = "the cache's owner can mend it with `hstore cache reindex`"
                )));
            }
            fault => self.disable(fault, report),
        }
    }

    fn report_untrusted_keys(&self, others: &[Summary], trusted: &[Summary], report: Report<'_>) {
        for summary in others {
            let signer = summary.signer.as_ref();
            let id = signer.map(|signer| signer.id.clone());
            let is_mentioned = locked(&self.untrusted_keys).contains(&id);
            if !is_mentioned
                && trusted
                    .iter()
                    .all(|other| other.build.hash != summary.build.hash)
                && locked(&self.untrusted_keys).insert(id)
            {
                let fault = signer.map_or(Fault::Unsigned, |signer| {
                    Fault::UnknownKey(signer.name.escape_debug().to_string())
                });
                report(Event::Warning(Diagnostic::of(
                    &self.refusal(&summary.id(), fault),
                )));
            }
        }
    }

    fn verify(
        &self,
        caches: &Caches,
        id: &EntryId,
        report: Report<'_>,
    ) -> Result<Option<Arc<Verified>>, Fault> {
        if locked(&self.withdrawn).contains(&id.hash()) {
            return Ok(None);
        }
        if let Some(known) = self.verified(id.hash()) {
            return Ok(Some(known));
        }
        let found = caches.backend(self, report).map(|backend| {
            let waiting = self.ahead.take_entry(id.hash());
            waiting.unwrap_or_else(|| backend.verify(id, self.keys()))
        });
        let Some(verified) = found.transpose()?.flatten().map(Arc::new) else {
            return Ok(None);
        };
        if self.cache.options.isolated_only && !verified.record.inputs.isolated {
            return Err(Fault::NotIsolated);
        }
        locked(&self.verified).insert(id.hash(), Arc::clone(&verified));
        Ok(Some(verified))
    }

    /// Withdraws an entry, or all of them if the server is gone.
    fn refuse(&self, id: &EntryId, fault: Fault) -> Error {
        locked(&self.withdrawn).insert(id.hash());
        if is_down(&fault) {
            self.is_disabled.store(true, Ordering::Relaxed);
            locked(&self.offers).clear();
        }
        self.refusal(id, fault)
    }

    fn refusal(&self, id: &EntryId, fault: Fault) -> Error {
        Error::Refused {
            entry: id.clone().into(),
            cache: self.name().to_owned(),
            fault: fault.into(),
        }
    }

    fn disable(&self, fault: Fault, report: Report<'_>) {
        if !self.is_disabled.swap(true, Ordering::Relaxed) {
            report(Event::Warning(Diagnostic::of(&Error::Unusable {
                cache: self.name().to_owned(),
                fault: fault.into(),
            })));
        }
    }
}
