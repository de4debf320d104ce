//! The states of the link that makes an entry valid.
//!
//! ```text
//!            publish            gc retires             gc wins          gc moves the entry away
//! (none) ───────────► valid/ ───────────► retired/ ───────────► doomed/ ───────────► (none)
//!                        ▲                   │
//!                        └───────────────────┘ whoever needs it
//! ```
//!
//! Each arrow is one rename of one link, so of two processes that want to take it in different
//! directions exactly one succeeds. A withdrawn link carries the name of the collection, so a slow
//! one cannot doom an entry that was put back and that another has retired since.

use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use hstore_spec::EntryHash;

use super::layout::Area;
use super::{Store, claim};
use crate::Result;
use crate::disk::{self, Owner};
use crate::format::{EntryId, RECORD_PATH};

/// How long a collection on another host may take from dooming an entry to moving it away.
const DOOM_EXPIRY: Duration = Duration::from_secs(60);

/// A link in `retired/` or `doomed/`, named `<hash>.<collection>.<package>`.
#[derive(Debug)]
pub(crate) struct Withdrawn {
    pub(crate) path: PathBuf,
    pub(crate) hash: EntryHash,
    pub(crate) owner: Owner,
    pub(crate) name: String,
}

impl Withdrawn {
    /// Whether the collection that withdrew it still runs.
    pub(crate) fn owner_is_alive(&self) -> io::Result<bool> {
        self.owner.is_alive(&self.path, DOOM_EXPIRY)
    }
}

/// The entry of the package `name` that a link leads to, if the link is still there.
pub(crate) fn linked_id(name: &str, link: &Path) -> Result<Option<EntryId>> {
    let target = disk::optional(fs_err::read_link(link))?;
    Ok(target.and_then(|target| EntryId::from_directory(name, target.file_name()?.to_str()?)))
}

impl Store {
    pub(crate) fn withdrawn_link(&self, area: Area, id: &EntryId, owner: &Owner) -> PathBuf {
        self.area(area)
            .join(format!("{}.{owner}.{}", id.hash(), id.name()))
    }

    pub(crate) fn withdrawn(&self, area: Area) -> io::Result<Vec<Withdrawn>> {
        let directory = self.area(area);
        let parse = |file_name: &String| {
            let mut fields = file_name.splitn(3, '.');
            Some(Withdrawn {
                path: directory.join(file_name),
                hash: fields.next()?.parse().ok()?,
                owner: Owner::parse(fields.next()?)?,
                name: fields.next()?.to_owned(),
            })
        };
        Ok(disk::names(&directory)?.iter().filter_map(parse).collect())
    }

    /// Makes an entry valid if it is there at all, and returns whether it is.
    ///
    /// The caller has already made it a root. No collection can then start to take it, and one
    /// that has started only ever moves its link to the right, the order in which the places are checked.
    pub(crate) fn revive(&self, id: &EntryId) -> Result<bool> {
        let valid = self.valid_link(id.name(), id.hash());
        // Opening, unlike `stat`, gets past a network filesystem's cache.
        let record = self.path_of(id).join(RECORD_PATH);
        let is_present = || Ok(disk::optional(super::open_file(&record))?.is_some());
        if disk::optional(fs_err::read_link(&valid))?.is_some() {
            return is_present();
        }
        let ours = |link: &Withdrawn| link.hash == id.hash();
        for link in self.withdrawn(Area::Retired)?.into_iter().filter(ours) {
            if self.restore(&link)? {
                return is_present();
            }
        }
        for link in self.withdrawn(Area::Doomed)?.into_iter().filter(ours) {
            while disk::optional(fs_err::read_link(&link.path))?.is_some()
                && link.owner_is_alive()?
            {
                thread::sleep(Duration::from_millis(2));
            }
            disk::remove_file(&link.path)?;
        }
        disk::optional(fs_err::File::open(self.root()))?;
        if !is_present()? || !claim::claims(self, id.hash())?.is_empty() {
            return Ok(false);
        }
        let target = Path::new("../..").join(id.directory());
        self.make_valid(&valid, || disk::symlink(&target, &valid).map(drop))?;
        is_present()
    }

    /// Puts a withdrawn link back, and returns whether it was still there to take.
    pub(crate) fn restore(&self, link: &Withdrawn) -> Result<bool> {
        let valid = self.valid_link(&link.name, link.hash);
        let restored = self.make_valid(&valid, || disk::rename(&link.path, &valid));
        Ok(disk::optional(restored)?.is_some())
    }

    fn make_valid(&self, link: &Path, place: impl Fn() -> io::Result<()>) -> io::Result<()> {
        let directory = link
            .parent()
            .expect("a valid link is in its package's directory");
        let attempt = || disk::create_public_dir_all(directory).and_then(|()| place());
        // A collection removes a package's directory when it finds it empty.
        let mut attempts = std::iter::repeat_with(attempt).take(3);
        let placed = attempts.find(|outcome| !outcome.as_ref().is_err_and(disk::is_missing));
        placed.unwrap_or_else(attempt)?;
        if self.flushes() {
            disk::flush(directory)?;
        }
        Ok(())
    }
}
