//! Bringing a cached entry into the store.

use super::{Caches, Error, Event, Fault, Offer, Report};
use crate::format::{EntryId, Signature};
use crate::{Entry, Lease, Sealed};

/// An entry that has been checked and unpacked, and that nobody sees yet.
#[derive(Debug)]
pub struct Received {
    sealed: Sealed,
    signatures: Vec<Signature>,
}

impl Received {
    /// Makes it valid, with its signatures beside it. Its references must have been published.
    pub fn publish(self) -> Result<Entry, Error> {
        keep(&self.signatures, self.sealed.publish()?)
    }

    /// Like [`publish`](Self::publish), but takes the place of a damaged entry.
    pub fn replace(self) -> Result<Entry, Error> {
        keep(&self.signatures, self.sealed.replace()?)
    }
}

/// Another process may have published another build of it first, which these do not cover.
fn keep(signatures: &[Signature], entry: Entry) -> Result<Entry, Error> {
    for signature in signatures
        .iter()
        .filter(|signature| signature.covers(entry.record()))
    {
        entry.keep(signature).map_err(crate::Error::from)?;
    }
    Ok(entry)
}

impl Caches {
    /// Downloads, checks and unpacks an entry, from the first cache that delivers it. If none
    /// does, the offer is withdrawn.
    pub fn receive(
        &self,
        lease: &Lease,
        offer: &Offer,
        report: Report<'_>,
    ) -> Result<Received, Error> {
        let entry = offer.id();
        self.try_each(offer, report, |source, vouched| {
            let backend = self
                .backend(source, report)
                .ok_or(Fault::Missing("cache"))?;
            report(Event::Started {
                entry: entry.clone(),
                cache: source.name().to_owned(),
                size: vouched.size(),
            });
            let progress = |done| {
                report(Event::Progress {
                    entry: entry.clone(),
                    done,
                })
            };
            let sealed = backend.receive(lease, vouched, &progress)?;
            Ok(Received {
                sealed,
                signatures: vouched.signatures.clone(),
            })
        })
    }

    /// Receives and publishes an entry whose references are installed.
    pub fn substitute(
        &self,
        lease: &Lease,
        offer: &Offer,
        report: Report<'_>,
    ) -> Result<Entry, Error> {
        self.receive(lease, offer, report)?.publish()
    }

    /// Puts a cache's copy in place of an entry that is damaged or gone, after any of its
    /// references that are gone too.
    pub fn repair(&self, lease: &Lease, id: &EntryId, report: Report<'_>) -> Result<Entry, Error> {
        let offer = self
            .find(id, report)
            .ok_or_else(|| Error::NotCached(id.clone().into()))?;
        for reference in &offer.references {
            if lease.hold(reference)?.is_none() {
                self.repair(lease, reference, report)?;
            }
        }
        self.receive(lease, &offer, report)?.replace()
    }
}
