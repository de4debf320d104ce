//! Making a cache's indexes again from its envelopes.

use std::collections::BTreeMap;

use hstore_diagnostic::Diagnostic;

use super::index::{self, MAX_INDEX_SIZE, Summary};
use super::layout::{self, ENTRIES, Folder, INDEX};
use super::{Destination, Error, Event, Fault, Report};
use crate::disk::parallel;

const CONCURRENT_READS: usize = 16;

/// What a cache turned out to hold.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Reindexed {
    /// The entries that are whole, counted once for each key that pushed them.
    pub listed: usize,
    /// Those that are not, and have been left out.
    pub broken: usize,
}

impl Destination {
    /// Lists every entry that is whole, and no other. It needs no key, and is safe beside a push.
    pub fn reindex(&self, report: Report<'_>) -> Result<Reindexed, Error> {
        let list = |directory| {
            self.writable()
                .list(directory)
                .map_err(|error| self.unusable(error))
        };
        let indexes = list(INDEX)?;
        let names = indexes.iter().filter_map(|key| layout::name_of_index(key));
        let mut packages: BTreeMap<String, Vec<String>> =
            names.map(|name| (name.to_owned(), Vec::new())).collect();
        for key in list(ENTRIES)? {
            if let Some((folder, _)) = Folder::of_envelope(&key) {
                packages.entry(folder.name).or_default().push(key);
            }
        }
        let counts = parallel::map(
            &Vec::from_iter(packages),
            CONCURRENT_READS,
            |(name, keys)| self.rebuild(name, keys, report),
        );
        counts
            .into_iter()
            .try_fold(Reindexed::default(), |total, count| {
                let count = count.map_err(|fault| self.unusable(fault))?;
                Ok(Reindexed {
                    listed: total.listed + count.listed,
                    broken: total.broken + count.broken,
                })
            })
    }

    pub(super) fn reindex_package(&self, name: &str) -> Result<(), Fault> {
        let keys = self.writable().list(&format!("{ENTRIES}/{name}"))?;
        self.rebuild(name, &keys, &drop).map(drop)
    }

    /// `keys` are sorted, and hold those of the package's envelopes.
    fn rebuild(&self, name: &str, keys: &[String], report: Report<'_>) -> Result<Reindexed, Fault> {
        let (mut rows, mut broken) = (Vec::new(), 0);
        for (folder, key_id) in keys.iter().filter_map(|key| Folder::of_envelope(key)) {
            match self.summarise(&folder, key_id) {
                Ok(summary) => rows.extend(summary),
                Err(fault @ Fault::Transport(_)) => return Err(fault),
                Err(fault) => {
                    broken += 1;
                    report(Event::Warning(Diagnostic::of(&fault).about(format_args!(
                        "leaving out {name}/{}",
                        folder.hash.short()
                    ))));
                }
            }
        }
        let was_pushed_since = |row: &Summary| {
            let key = row
                .signer
                .as_ref()
                .map(|signer| Folder::of(&row.id()).envelope(&signer.id));
            key.is_some_and(|key| {
                keys.binary_search(&key).is_err()
                    && matches!(self.writable().size(&key), Ok(Some(_)))
            })
        };
        self.writable()
            .update(&layout::index(name), MAX_INDEX_SIZE, &|old| {
                let old = old
                    .and_then(|bytes| index::parse(bytes).ok())
                    .unwrap_or_default();
                index::encode(
                    rows.iter()
                        .cloned()
                        .chain(old.into_iter().filter(was_pushed_since))
                        .collect(),
                )
            })?;
        Ok(Reindexed {
            listed: rows.len(),
            broken,
        })
    }

    pub(super) fn summarise(
        &self,
        folder: &Folder,
        key_id: &str,
    ) -> Result<Option<Summary>, Fault> {
        let Some(envelope) = self.files().envelope(folder, key_id)? else {
            return Ok(None);
        };
        let record = self.files().record(folder, &envelope)?;
        Ok(Some(Summary::of_pushed(&record, &envelope)))
    }
}
