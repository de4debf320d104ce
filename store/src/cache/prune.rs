//! Deleting from a cache what nobody needs any more.
//!
//! Entries leave the indexes first, so that no new solve chooses them. Then each loses its
//! envelopes, and only then the files that those name. A reader therefore finds an entry whole or
//! missing, and one that finds it missing takes it from another cache or builds it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::thread;
use std::time::{Duration, Instant};

use hstore_spec::EntryHash;

use super::index::{self, MAX_INDEX_SIZE, Summary};
use super::layout::{self, ENTRIES, Folder};
use super::receipts::{self, DONE, PruneLock, RENEWAL, RUNNING};
use super::{Destination, Error, Fault, Report};
use crate::disk::{self, fault};
use crate::format::FormatError;
use crate::transport::Listed;

/// After this long, a push that never ended counts as one that did.
const PUSH_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// What a prune keeps.
pub struct PruneOptions {
    /// These entries, and all that they need.
    pub keep: HashSet<EntryHash>,
    /// Whatever a push has sent, or found there, within this time.
    pub recent: Duration,
    /// How long readers may go on with an entry that has left the index.
    pub wait: Duration,
    /// Whether only to choose.
    pub dry_run: bool,
}

/// An entry that a prune deletes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dropped {
    /// Its package.
    pub name: String,
    /// Its version, unless no index listed it.
    pub version: Option<String>,
    /// Its hash.
    pub hash: EntryHash,
    /// The bytes in its files.
    pub size: u64,
}

/// What a prune came to.
#[derive(Debug)]
pub struct Pruned {
    /// What went, by package.
    pub dropped: Vec<Dropped>,
    /// How many entries stay.
    pub kept: usize,
}

/// All that a cache holds.
struct Contents {
    folders: BTreeMap<Folder, Vec<Listed>>,
    rows: HashMap<EntryHash, Summary>,
}

impl Destination {
    /// Deletes what `options` does not keep. It needs no key. Pushes wait until it has ended.
    pub fn prune(&self, options: &PruneOptions, report: Report<'_>) -> Result<Pruned, Error> {
        self.try_prune(options, report)
            .map_err(|fault| self.unusable(fault))
    }

    fn try_prune(&self, options: &PruneOptions, report: Report<'_>) -> Result<Pruned, Fault> {
        let lock = (!options.dry_run).then(|| PruneLock::take(self.writable(), report));
        let lock = lock.transpose()?;
        let renew = || lock.as_ref().map_or(Ok(()), PruneLock::renew);
        let (mut needed, expired) = self.read_receipts(options.recent, &renew)?;
        needed.extend(&options.keep);
        let Contents { mut folders, rows } = self.contents(&renew)?;
        // Earlier releases leave no receipt, so the age of the files counts too.
        let is_new = |files: &[Listed]| files.iter().any(|file| is_within(file, options.recent));
        let new = folders.iter().filter(|(_, files)| is_new(files));
        needed.extend(new.map(|(folder, _)| folder.hash));
        add_references(&mut needed, &rows);

        let total = folders.len();
        folders.retain(|folder, _| !needed.contains(&folder.hash));
        if !options.dry_run {
            fault::checkpoint("prune-chosen")?;
            self.unlist(&folders, &renew)?;
            fault::checkpoint("prune-unlisted")?;
            let started = Instant::now();
            while !folders.is_empty() && started.elapsed() < options.wait {
                thread::sleep(RENEWAL.min(options.wait.saturating_sub(started.elapsed())));
                renew()?;
            }
            self.delete(&folders, &expired, &renew)?;
        }
        let dropped = folders.iter().map(|(folder, files)| Dropped {
            name: folder.name.clone(),
            version: rows
                .get(&folder.hash)
                .map(|row| row.id().version().to_owned()),
            hash: folder.hash,
            size: files.iter().map(|file| file.size).sum(),
        });
        Ok(Pruned {
            dropped: dropped.collect(),
            kept: total - folders.len(),
        })
    }

    /// What running and recent pushes need, and the keys of the other receipts.
    fn read_receipts(
        &self,
        recent: Duration,
        renew: Renew<'_>,
    ) -> Result<(HashSet<EntryHash>, Vec<String>), Fault> {
        let (mut needed, mut expired) = (HashSet::new(), Vec::new());
        // A receipt moves from the first folder to the second, so none is missed in this order.
        for (folder, limit) in [(RUNNING, recent.max(PUSH_TIMEOUT)), (DONE, recent)] {
            for file in self.writable().survey(folder)? {
                renew()?;
                if is_within(&file, limit) {
                    needed.extend(receipts::read(self.writable(), &file.key)?);
                } else {
                    expired.push(file.key);
                }
            }
        }
        Ok((needed, expired))
    }

    fn contents(&self, renew: Renew<'_>) -> Result<Contents, Fault> {
        let mut folders: BTreeMap<Folder, Vec<Listed>> = BTreeMap::new();
        for file in self.writable().survey(ENTRIES)? {
            if let Some((folder, _)) = Folder::of_key(&file.key) {
                folders.entry(folder).or_default().push(file);
            }
        }
        let mut rows = HashMap::new();
        for name in names(&folders) {
            renew()?;
            let listed = match self.files().index(name) {
                Err(Fault::Unreadable {
                    cause: FormatError::Damaged(_),
                    ..
                }) => Vec::new(),
                listed => listed?,
            };
            rows.extend(listed.into_iter().map(|row| (row.build.hash, row)));
        }
        // An entry that no index lists may still be kept, and then so must all that it needs.
        for file in folders.values().flatten() {
            if let Some((folder, key_id)) = Folder::of_envelope(&file.key)
                && !rows.contains_key(&folder.hash)
            {
                renew()?;
                match self.summarise(&folder, key_id) {
                    Ok(row) => rows.extend(row.map(|row| (folder.hash, row))),
                    Err(
                        fault @ (Fault::Transport(_)
                        | Fault::Unreadable {
                            cause: FormatError::Newer { .. },
                            ..
                        }),
                    ) => return Err(fault),
                    Err(_) => {}
                }
            }
        }
        Ok(Contents { folders, rows })
    }

    fn unlist(
        &self,
        folders: &BTreeMap<Folder, Vec<Listed>>,
        renew: Renew<'_>,
    ) -> Result<(), Fault> {
        let hashes: HashSet<_> = folders.keys().map(|folder| folder.hash).collect();
        for name in names(folders) {
            renew()?;
            self.writable()
                .update(&layout::index(name), MAX_INDEX_SIZE, &|old| {
                    match old.map(index::parse).transpose() {
                        Ok(rows) => {
                            let mut rows = rows.unwrap_or_default();
                            rows.retain(|row| !hashes.contains(&row.build.hash));
                            index::encode(rows)
                        }
                        // It stays damaged, so that the next push or `cache reindex` makes it again.
                        Err(_) => old.unwrap_or_default().to_vec(),
                    }
                })?;
        }
        Ok(())
    }

    fn delete(
        &self,
        folders: &BTreeMap<Folder, Vec<Listed>>,
        receipts: &[String],
        renew: Renew<'_>,
    ) -> Result<(), Fault> {
        let keys = folders.values().flatten().map(|file| &file.key);
        let (envelopes, rest): (Vec<_>, Vec<_>) =
            keys.partition(|key| Folder::of_envelope(key).is_some());
        let cache = self.writable();
        for key in envelopes.into_iter().chain(rest).chain(receipts) {
            renew()?;
            cache.remove(key)?;
        }
        for directory in folders
            .keys()
            .filter_map(|folder| cache.local_path(&folder.key()))
        {
            disk::remove_abandoned(&directory)?;
            disk::remove_empty_dir(directory)?;
        }
        Ok(())
    }
}

type Renew<'a> = &'a dyn Fn() -> Result<(), Fault>;

fn names(folders: &BTreeMap<Folder, Vec<Listed>>) -> BTreeSet<&str> {
    folders.keys().map(|folder| folder.name.as_str()).collect()
}

/// Whether a file is younger than `limit`. One of unknown age is kept.
fn is_within(file: &Listed, limit: Duration) -> bool {
    let age = |modified| jiff::Timestamp::now().as_second().saturating_sub(modified);
    let age = file
        .modified
        .map(|modified| u64::try_from(age(modified)).unwrap_or(0));
    age.is_none_or(|age| age < limit.as_secs())
}

fn add_references(needed: &mut HashSet<EntryHash>, rows: &HashMap<EntryHash, Summary>) {
    let mut pending: Vec<_> = needed.iter().copied().collect();
    while let Some(hash) = pending.pop() {
        let references = rows.get(&hash).into_iter().flat_map(|row| &row.references);
        pending.extend(
            references
                .map(|id| id.hash())
                .filter(|&hash| needed.insert(hash)),
        );
    }
}
