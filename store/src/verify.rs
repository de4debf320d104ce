//! Checking that a store and its profiles are what their records say.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::disk;
use crate::entry::{Area, STORE_LINK, all_claims, linked_id, means_closed, read_many, read_record};
use crate::format::EntryId;
use crate::profile::Profile;
use crate::uninstalled::Uninstalled;
use crate::{Entry, Error, Lease, Result, Store};

/// Something that is wrong.
#[derive(Debug, Clone)]
pub enum Problem {
    /// An entry's files are not those that its record describes.
    Altered(EntryId),
    /// An entry's record cannot be read.
    Unreadable(EntryId),
    /// An entry is gone, though something needs it.
    Missing {
        /// The entry.
        id: EntryId,
        /// What needs it, in words.
        needed_by: String,
    },
    /// Spack has uninstalled a build that is used in place.
    Uninstalled(Uninstalled),
    /// This file of such a build is not as Spack installed it. Only Spack's own records can tell.
    ChangedInPlace(Entry, PathBuf),
    /// An entry names a reference in a store that has collected it.
    Stranded(Entry),
    /// A generation's manifest, links or files are not as they were made.
    Generation(Profile, u64),
    /// A profile has lost its link, or the generation that it led to.
    Dangling(Profile),
    /// An entry has lost the link that makes it valid, so no command sees it.
    Unlinked(EntryId),
    /// A pin has lost its link in the home.
    Pin(EntryId),
    /// The home has lost this link to its store.
    StoreLink(PathBuf),
    /// A directory in the root is named like an entry and is none, and nobody is working on it.
    Debris(PathBuf),
}

/// What was looked at, and what was found.
#[derive(Debug, Default)]
pub struct Findings {
    /// How many entries were read.
    pub entries: usize,
    /// How many generations were read.
    pub generations: usize,
    /// How many entries were passed over, since their owners have closed them to us.
    pub closed: usize,
    /// What is wrong: entries first, since generations are mended from them.
    pub problems: Vec<Problem>,
}

/// Reads every file of the store's own entries and generations, and changes nothing.
///
/// What a running collection or a publisher happens to be changing is not a problem.
pub fn check(store: &Store) -> Result<Findings> {
    let mut findings = Findings::default();
    let mut needs: BTreeMap<EntryId, Need> = BTreeMap::new();
    let (links, mut has_uninstalled) = (store.valid_links()?, false);
    for (name, hash) in &links {
        let link = store.valid_link(name, *hash);
        let Some(id) = linked_id(name, &link)? else {
            continue;
        };
        let entry = store.read_own(&id)?;
        if entry.is_none() && store.is_closed(&id) {
            findings.closed += 1;
            continue;
        }
        has_uninstalled |= entry.as_ref().is_some_and(Entry::is_uninstalled);
        let problem = check_entry(store, &id, entry.as_ref());
        if disk::exists(&link)? {
            findings.entries += 1;
            findings.problems.extend(problem?);
            let references = entry.iter().flat_map(|entry| &entry.record().references);
            needs.extend(references.map(|reference| (reference.clone(), Need::Entry(id.clone()))));
        }
    }
    let (debris, unlinked) = strays(store)?;
    for id in &unlinked {
        let Some(entry) = store.read_own(id)? else {
            continue;
        };
        let found = check_entries(std::slice::from_ref(&entry))?;
        findings.entries += found.entries;
        findings.problems.extend(found.problems);
        let references = entry.record().references.iter();
        needs.extend(references.map(|reference| (reference.clone(), Need::Entry(id.clone()))));
    }
    for id in store.pins()? {
        if store.has_lost_pin(&id)? {
            findings.problems.push(Problem::Pin(id.clone()));
        }
        needs.insert(id, Need::Pin);
    }
    let later = check_profiles(store, &mut needs, &mut findings.generations)?;
    findings
        .problems
        .extend(lost_links(store, unlinked, &needs)?);
    if findings.entries > 0 && !store.exists() {
        let link = store.home().join(STORE_LINK);
        findings.problems.push(Problem::StoreLink(link));
    }
    let needs: Vec<_> = needs.into_iter().collect();
    let missing = read_many(&needs, |(id, need)| need.unmet(store, id))?;
    findings
        .problems
        .extend(missing.into_iter().flatten().chain(later));
    findings
        .problems
        .extend(debris.into_iter().map(Problem::Debris));
    if has_uninstalled {
        let gone = store.uninstalled()?.into_iter();
        findings.problems.extend(gone.map(Problem::Uninstalled));
    }
    Ok(findings)
}

/// Checks only some entries, which may be upstream. One that is collected meanwhile is left out.
pub fn check_entries(entries: &[Entry]) -> Result<Findings> {
    let mut findings = Findings::default();
    for entry in entries {
        let problem = check_entry(entry.store(), entry.id(), Some(entry));
        if disk::exists(entry.directory())? {
            findings.entries += 1;
            findings.problems.extend(problem?);
        }
    }
    if let Some(first) = entries.iter().find(|entry| entry.is_uninstalled()) {
        let gone = first.store().uninstalled()?.into_iter();
        let gone = gone.filter(|gone| entries.contains(&gone.entry));
        findings.problems.extend(gone.map(Problem::Uninstalled));
    }
    Ok(findings)
}

/// Makes the links that lead to the store, to its entries and to its pins, wherever one is missing.
pub fn restore_links(lease: &Lease) -> Result<()> {
    let store = lease.store();
    for id in strays(store)?.1 {
        // One whose references are missing is valid all the same, so that they are asked for.
        lease.protect([id.hash()].into_iter())?;
        store.revive(&id)?;
    }
    store.restore_pins()
}

/// Removes a directory that [`check`] found to be [debris](Problem::Debris), if it still is.
pub fn remove_debris(store: &Store, path: &Path) -> Result<()> {
    if strays(store)?.0.iter().any(|found| found == path) {
        store.discard(path)?;
    }
    for claim in all_claims(store)? {
        if !claim.owner_is_alive(store)? {
            claim.abandon(store)?;
        }
    }
    Ok(())
}

fn check_entry(store: &Store, id: &EntryId, entry: Option<&Entry>) -> Result<Option<Problem>> {
    let Some(entry) = entry else {
        // A link that leads nowhere counts only if something needs its entry.
        let is_unreadable = disk::exists(&store.path_of(id))? && store.read_own(id)?.is_none();
        return Ok(is_unreadable.then(|| Problem::Unreadable(id.clone())));
    };
    Ok(if !entry.is_intact()? {
        Some(Problem::Altered(id.clone()))
    } else {
        entry
            .is_stranded()?
            .then(|| Problem::Stranded(entry.clone()))
    })
}

/// A publisher that is stopped before its last step leaves an entry unlinked too, but unneeded.
fn lost_links(
    store: &Store,
    mut unlinked: Vec<EntryId>,
    needs: &BTreeMap<EntryId, Need>,
) -> Result<Vec<Problem>> {
    let are_all_lost = !disk::exists(&store.area(Area::Valid))?;
    unlinked.retain(|id| are_all_lost || needs.contains_key(id));
    if !unlinked.is_empty() {
        // Its link may have been on its way between two of the places where we looked.
        disk::refresh(store.root());
        let still = strays(store)?.1;
        unlinked
            .retain(|id| still.contains(id) && !store.valid_link(id.name(), id.hash()).exists());
    }
    unlinked.sort();
    Ok(unlinked.into_iter().map(Problem::Unlinked).collect())
}

fn check_profiles(
    store: &Store,
    needs: &mut BTreeMap<EntryId, Need>,
    count: &mut usize,
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for profile in store.profiles()? {
        for number in profile.numbers()? {
            let is_sound = match profile.is_sound(number) {
                // It holds the module of a package that is closed to us.
                Err(Error::Io(error)) if means_closed(&error, &profile.generation_path(number)) => {
                    Ok(true)
                }
                other => other,
            };
            if !profile.numbers()?.contains(&number) {
                continue;
            }
            *count += 1;
            problems.extend((!is_sound?).then(|| Problem::Generation(profile.clone(), number)));
            let closure = profile
                .generation(number)
                .map(|generation| generation.closure.clone());
            let need = |id| (id, Need::Generation(profile.clone(), number));
            needs.extend(closure.unwrap_or_default().into_iter().map(need));
        }
        if matches!(profile.require_link(), Err(Error::LostLink(_))) {
            problems.push(Problem::Dangling(profile));
        }
    }
    Ok(problems)
}

/// Why an entry has to be there.
enum Need {
    Entry(EntryId),
    Pin,
    Generation(Profile, u64),
}

impl Need {
    fn unmet(&self, store: &Store, id: &EntryId) -> Result<Option<Problem>> {
        // One that is there but cannot be read has been reported as that.
        if disk::exists(&store.path_of(id))? || store.locate(id)?.is_some() {
            return Ok(None);
        }
        let (still_stands, needed_by) = match self {
            Self::Entry(entry) => (
                store.get(entry.name(), entry.hash())?.is_some(),
                format!("{}@{}", entry.name(), entry.version()),
            ),
            Self::Pin => (store.pins()?.contains(id), "a pin".to_owned()),
            Self::Generation(profile, number) => (
                profile.numbers()?.contains(number),
                format!("generation {number} of the profile `{}`", profile.name()),
            ),
        };
        Ok(still_stands.then(|| Problem::Missing {
            id: id.clone(),
            needed_by,
        }))
    }
}

/// The directories in the root that no link or claim leads to: the debris, and the whole entries.
fn strays(store: &Store) -> Result<(Vec<PathBuf>, Vec<EntryId>)> {
    let names = disk::names(store.root())?;
    let (mut known, mut abandoned) = (HashSet::new(), HashSet::new());
    for claim in all_claims(store)? {
        // The next build or collection on the claimant's own host clears up by itself.
        let is_left = !claim.owner.is_local() && !claim.owner_is_alive(store)?;
        if is_left { &mut abandoned } else { &mut known }.insert(claim.hash);
    }
    known.extend(store.valid_links()?.into_iter().map(|(_, hash)| hash));
    for area in [Area::Retired, Area::Doomed] {
        known.extend(store.withdrawn(area)?.iter().map(|link| link.hash));
    }
    let (mut debris, mut unlinked) = (Vec::new(), Vec::new());
    for name in names {
        let Some(hash) = EntryId::hash_in(&name).filter(|hash| !known.contains(hash)) else {
            continue;
        };
        let path = store.root().join(name);
        match read_record(&path) {
            _ if abandoned.contains(&hash) => debris.push(path),
            Ok(Some(record)) => unlinked.push(record.id()),
            Err(Error::Io(error)) if means_closed(&error, &path) => {}
            _ => debris.extend(path.exists().then_some(path)),
        }
    }
    Ok((debris, unlinked))
}
