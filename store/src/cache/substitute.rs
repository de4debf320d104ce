//! Bringing a cached entry into the store.

use super::{Caches, Error, Event, Fault, Offer, Report};
use crate::{Entry, Lease};

impl Caches {
    /// Downloads, checks and publishes an entry whose references are installed, from the first
    /// cache that delivers it. If none does, the offer is withdrawn.
    pub fn substitute(
        &self,
        lease: &Lease,
        offer: &Offer,
        report: Report<'_>,
    ) -> Result<Entry, Error> {
        let id = offer.id();
        let (sealed, signatures) = self.try_each(offer, report, |source, verified| {
            let backend = self
                .backend(source, report)
                .ok_or(Fault::Missing("server"))?;
            report(Event::Started {
                entry: id.clone(),
                cache: source.name().to_owned(),
                size: verified.size(),
            });
            let progress = |done| {
                report(Event::Progress {
                    entry: id.clone(),
                    done,
                })
            };
            Ok((
                backend.receive(lease, verified, &progress)?,
                verified.signatures.clone(),
            ))
        })?;
        let entry = sealed.publish()?;
        // Another process may have published another build of it first, which these do not cover.
        for signature in signatures
            .iter()
            .filter(|signature| signature.covers(entry.record()))
        {
            entry.keep(signature).map_err(crate::Error::from)?;
        }
        Ok(entry)
    }
}
