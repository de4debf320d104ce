//! What has become of a generation since it was made: whether it is staged, replaced or pruned.
//!
//! A generation never changes, so these are marks beside it, `3.staged`, `3.replaced` and
//! `3.pruned`. Each is a link, which takes one step to make. The time of a commit needs no mark, since the new generation
//! names the one that it replaced.
//!
//! The loss of one of the first two would make `prune` delete more, so they are also in `3.staged.copy`
//! and `3.replaced.copy`.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::Profile;
use crate::{Result, disk};

const STAGED: &str = "staged";
const REPLACED: &str = "replaced";
const PRUNED: &str = "pruned";
const COPY: &str = ".copy";

impl Profile {
    /// Whether a generation was staged, and has never been current.
    pub fn is_staged(&self, number: u64) -> Result<bool> {
        let is_marked =
            disk::exists(&self.mark(number, STAGED))? || disk::exists(&self.copy(number, STAGED))?;
        Ok(is_marked && self.current_number()? != Some(number))
    }

    /// When each generation that can be read was last current or, if it never was, made.
    ///
    /// The times are in seconds since 1970. That of the current generation means nothing.
    pub fn last_used(&self) -> Result<BTreeMap<u64, i64>> {
        let (mut created, mut replaced) = (BTreeMap::new(), BTreeMap::new());
        for number in self.numbers()? {
            let Ok(generation) = self.generation(number) else {
                continue;
            };
            created.insert(number, generation.created);
            let used_until_then = if self.is_staged(number)? {
                Some(number)
            } else {
                generation.parent
            };
            if let Some(used) = used_until_then {
                let known = replaced.entry(used).or_insert(generation.created);
                *known = generation.created.max(*known);
            }
        }
        // An earlier release left no mark on a rollback, which was no later than the last switch.
        let last_switch = disk::optional(fs_err::symlink_metadata(&self.link))?;
        let last_used = |(number, created): (u64, i64)| {
            let known = self.replaced(number).max(replaced.get(&number).copied());
            let time = known.or(last_switch.as_ref().map(MetadataExt::mtime));
            (number, time.unwrap_or(created).max(created))
        };
        Ok(created.into_iter().map(last_used).collect())
    }

    /// The number of each generation on disk, in order, and whether it is pruned but still
    /// [held](super::holds) or [lending](super::borrow).
    pub(super) fn stored_numbers(&self) -> Result<Vec<(u64, bool)>> {
        let names = disk::names(&self.directory)?;
        let is_pruned = |number| names.binary_search(&format!("{number}.{PRUNED}")).is_ok();
        let numbers = names.iter().filter_map(|name| name.parse().ok());
        let mut stored = Vec::from_iter(numbers.map(|number: u64| (number, is_pruned(number))));
        stored.sort_unstable();
        Ok(stored)
    }

    pub(super) fn is_pruned(&self, number: u64) -> Result<bool> {
        Ok(disk::exists(&self.mark(number, PRUNED))?)
    }

    pub(super) fn mark_pruned(&self, number: u64) -> Result<()> {
        disk::symlink(PRUNED, self.mark(number, PRUNED))?;
        Ok(())
    }

    pub(super) fn unmark_pruned(&self, number: u64) -> Result<()> {
        self.unmark(number, PRUNED)
    }

    pub(super) fn mark_staged(&self, number: u64) -> Result<()> {
        disk::symlink(STAGED, self.mark(number, STAGED))?;
        disk::symlink(STAGED, self.copy(number, STAGED))?;
        Ok(())
    }

    pub(super) fn unmark_staged(&self, number: u64) -> Result<()> {
        self.unmark(number, STAGED)
    }

    /// Records that a generation was current until `time`, unless the disk is full.
    pub(super) fn mark_replaced(&self, number: u64, time: i64) -> Result<()> {
        if self.replaced(number) >= Some(time) || !self.generation_path(number).is_dir() {
            return Ok(());
        }
        let (time, copy) = (time.to_string(), self.copy(number, REPLACED));
        let replace = match self.store.flushes() {
            true => disk::replace_symlink,
            false => disk::replace_symlink_unflushed,
        };
        let marked = replace(&time, self.mark(number, REPLACED))
            .and_then(|()| disk::remove_file(&copy))
            .and_then(|_| disk::symlink(&time, &copy));
        match marked {
            Err(error) if !disk::is_full(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Removes the marks of generations that are gone, whose numbers may be given out again.
    pub(super) fn remove_stale_marks(&self) -> Result<()> {
        let stored = self.stored_numbers()?;
        for name in disk::names(&self.directory)? {
            let name = name.trim_end_matches(COPY);
            if let Some((number, kind @ (STAGED | REPLACED | PRUNED))) = name.split_once('.')
                && let Ok(number) = number.parse()
                && stored.iter().all(|&(other, _)| other != number)
            {
                self.unmark(number, kind)?;
            }
        }
        Ok(())
    }

    fn replaced(&self, number: u64) -> Option<i64> {
        let read = |mark| fs_err::read_link(mark).ok()?.to_str()?.parse().ok();
        read(self.mark(number, REPLACED)).or_else(|| read(self.copy(number, REPLACED)))
    }

    fn unmark(&self, number: u64, kind: &str) -> Result<()> {
        for mark in [self.copy(number, kind), self.mark(number, kind)] {
            if disk::exists(&mark)? {
                disk::remove_file(mark)?;
            }
        }
        Ok(())
    }

    fn copy(&self, number: u64, kind: &str) -> PathBuf {
        self.mark(number, &format!("{kind}{COPY}"))
    }

    fn mark(&self, number: u64, kind: &str) -> PathBuf {
        self.directory.join(format!("{number}.{kind}"))
    }
}
