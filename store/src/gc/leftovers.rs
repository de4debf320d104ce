//! What killed processes, and other users' collections, leave behind.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Event, Garbage, unless_full};
use crate::disk::{self, LEASE_EXPIRY, Lock, Owner};
use crate::entry::{
    Area, TRASH_PREFIX, WITHDRAWN_PREFIX, Withdrawn, all_claims, linked_id, means_closed,
    read_record,
};
use crate::format::{EntryId, RECORD_PATH};
use crate::{Error, Result, Store};

type Report<'a> = &'a (dyn Fn(Event<'_>) + Sync);

/// Removes what dead processes were working on, and finishes what they had all but done.
pub(super) fn sweep(store: &Store, report: Report<'_>) -> Result<()> {
    let names = disk::names(store.root())?;
    let is_trash =
        |name: &&String| name.starts_with(TRASH_PREFIX) && !name.starts_with(WITHDRAWN_PREFIX);
    for name in names.iter().filter(is_trash) {
        remove(&store.root().join(name), report);
    }
    for claim in all_claims(store)? {
        if claim.owner.is_local() && !claim.owner_is_alive(store)? {
            claim.abandon(store)?;
        }
    }
    let work = store.area(Area::Work);
    for name in disk::names(&work)? {
        if let Some(owner) = Owner::parse(&name)
            && !owner.is_alive(&work.join(&name), LEASE_EXPIRY)?
        {
            remove(&work.join(name), report);
        }
    }
    let locks = store.area(Area::Locks);
    for name in disk::names(&locks)? {
        Lock::break_if_dead(&locks.join(name))?;
    }
    for profile in store.profiles()? {
        profile.finish_pruning()?;
    }
    remove_half_written(store, report)?;
    restore_links(store, |link| Ok(!link.owner_is_alive()?))?;
    unless_full(finish_publications(store, &names))
}

/// Our own directories that others have taken out of the store, each with the entry that it was.
pub(super) fn withdrawn_from_us(store: &Store) -> Result<Vec<(PathBuf, Option<Garbage>)>> {
    let mut names = disk::names(store.root())?;
    names.retain(|name| name.starts_with(WITHDRAWN_PREFIX));
    let paths = names.iter().map(|name| store.root().join(name));
    let describe = |path: PathBuf| {
        let garbage = read_record(&path).ok().flatten().map(|record| Garbage {
            id: record.id(),
            size: record.size,
            left_for: None,
        });
        (path, garbage)
    };
    Ok(paths
        .filter(|path| disk::other_owner(path).is_none())
        .map(describe)
        .collect())
}

/// Deletes those, and returns the entries among them.
pub(super) fn free_withdrawn(store: &Store, report: Report<'_>) -> Result<Vec<Garbage>> {
    let mut freed = Vec::new();
    for (path, garbage) in withdrawn_from_us(store)? {
        match disk::remove_tree(path) {
            Ok(()) => freed.extend(garbage.inspect(|garbage| report(Event::Deleted(garbage)))),
            Err(error) => report(Event::Stuck(&error)),
        }
    }
    Ok(freed)
}

/// Removes something that is out of sight already. NFS keeps a file for as long as it is open.
pub(super) fn remove(path: &Path, report: Report<'_>) {
    if let Err(error) = disk::remove_or_leave(path) {
        report(Event::Stuck(&error));
    }
}

/// Puts back the withdrawn links that `chosen` picks, unless their entries are gone.
pub(super) fn restore_links(
    store: &Store,
    chosen: impl Fn(&Withdrawn) -> io::Result<bool>,
) -> Result<()> {
    for area in [Area::Retired, Area::Doomed] {
        for link in store.withdrawn(area)? {
            let Some(id) = linked_id(&link.name, &link.path)? else {
                continue;
            };
            if !chosen(&link)? {
                continue;
            }
            if matches!(area, Area::Retired)
                || store.is_closed(&id)
                || disk::exists(&store.path_of(&id).join(RECORD_PATH))?
            {
                store.restore(&link)?;
            } else {
                disk::remove_file(&link.path)?;
            }
        }
    }
    Ok(())
}

/// Removes unfinished files from the home, which may have settings and downloads before it has a store.
pub(super) fn remove_half_written(store: &Store, report: Report<'_>) -> Result<()> {
    let home = store.typed_root().home();
    let mut directories = vec![
        home.to_owned(),
        store.area(Area::Summaries),
        store.area(Area::Restricted),
        store.generations_directory(),
    ];
    directories.extend(
        disk::names(home)?
            .iter()
            .map(|name| home.join(name))
            .filter(|path| !path.is_symlink()),
    );
    directories.extend(
        store
            .profiles()?
            .iter()
            .map(|profile| profile.directory().to_owned()),
    );
    let signatures = store.area(Area::Signatures);
    let signed = disk::names(&signatures)?.into_iter();
    directories.extend(signed.map(|hash| signatures.join(hash)));
    let downloads = WalkDir::new(home.join("sources"))
        .min_depth(1)
        .max_depth(3)
        .into_iter()
        .flatten();
    directories.extend(
        downloads
            .filter(|found| found.file_type().is_dir())
            .map(walkdir::DirEntry::into_path),
    );
    for directory in directories {
        match disk::remove_abandoned(&directory) {
            Err(error) if !means_closed(&error, &directory) => report(Event::Stuck(&error)),
            _ => {}
        }
    }
    Ok(())
}

/// Makes valid each entry whose publisher died between its rename and its link. It is then
/// collected like any other, and so cannot be taken from under one who has just found it.
fn finish_publications(store: &Store, names: &[String]) -> Result<()> {
    let mut linked: HashSet<_> = store
        .valid_links()?
        .into_iter()
        .map(|(_, hash)| hash)
        .collect();
    linked.extend(store.withdrawn(Area::Retired)?.iter().map(|link| link.hash));
    let mut unlinked = Vec::new();
    for name in names
        .iter()
        .filter(|name| EntryId::hash_in(name).is_some_and(|hash| !linked.contains(&hash)))
    {
        let prefix = store.root().join(name);
        match read_record(&prefix) {
            Ok(record) => unlinked.extend(record.map(|record| record.id())),
            Err(Error::Format { .. }) => {}
            Err(Error::Io(error)) if means_closed(&error, &prefix) => {}
            Err(error) => return Err(error),
        }
    }
    if !unlinked.is_empty() {
        store.lease()?.hold_all(&unlinked)?;
    }
    Ok(())
}
