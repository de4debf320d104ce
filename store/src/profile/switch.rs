//! Changing which generation is current, with no change ever lost.
//!
//! A rename cannot be made to depend on what it replaces. So a process first makes the new link
//! under a name of its own, then deletes every other such link, and only then checks that the
//! profile is still as it thought. Whoever would have overtaken it has either finished, which the
//! check sees, or has lost the link that it was about to rename. The lock only saves retries.

use std::io;
use std::path::Path;

use super::{Draft, GENERATIONS, Generation, Manifest, Profile};
use crate::disk::{self, Lock, Owner, PendingDir};
use crate::{Error, Result};

const INTENT_PREFIX: &str = "next-";

/// The outcome of a change to a profile.
#[derive(Debug)]
pub struct Switch {
    /// The generation that was current, if there was one and it can be read.
    pub from: Option<Generation>,
    /// The generation that is current.
    pub to: Generation,
}

impl Switch {
    /// Whether the profile was already as asked.
    pub fn is_idle(&self) -> bool {
        self.from
            .as_ref()
            .is_some_and(|from| from.number == self.to.number)
    }
}

impl Profile {
    /// Makes a draft the current generation, unless the current one already holds the same.
    pub fn commit(&self, draft: &Draft) -> Result<Switch> {
        self.change(|_| Ok(draft.clone()))
    }

    /// Like [`commit`](Self::commit), for a draft that depends on the current generation.
    ///
    /// If another process changes the profile meanwhile, `derive` is asked again.
    pub fn change<E: From<Error>>(
        &self,
        mut derive: impl FnMut(Option<&Generation>) -> Result<Draft, E>,
    ) -> Result<Switch, E> {
        let _lock = self.lock()?;
        loop {
            let from = self.current()?;
            let draft = derive(from.as_ref())?;
            if let Some(to) = self.try_commit(&draft, from.as_ref())? {
                return Ok(Switch { from, to });
            }
        }
    }

    /// Makes a draft a generation that is not current until somebody switches to it.
    ///
    /// If the current generation or a staged one already holds the same, that is returned.
    pub fn stage(&self, draft: &Draft) -> Result<Generation> {
        let _lock = self.lock()?;
        loop {
            let from = self.current()?;
            let manifest = draft.describe(self, from.as_ref().map(Generation::number))?;
            if let Some(same) = self.find_same(from.as_ref(), &manifest)? {
                return Ok(same);
            }
            let (generation, pending) = self.prepare(draft, from.as_ref(), manifest)?;
            self.mark_staged(generation.number)?;
            if pending.commit()? {
                return Ok(generation);
            }
            self.unmark_staged(generation.number)?;
        }
    }

    /// Makes an existing generation the current one.
    pub fn switch(&self, number: u64) -> Result<Switch> {
        self.generation(number)?;
        self.move_to(|_| Ok(number))
    }

    /// Goes back to the generation that the current one was made from.
    pub fn rollback(&self) -> Result<Switch> {
        let nothing_earlier = || Error::NothingEarlier(self.name.clone());
        if self.current_number()?.is_none() {
            self.require_link()?;
            return Err(nothing_earlier());
        }
        self.move_to(|current| {
            let earlier = current.map(|number| self.predecessor(number)).transpose()?;
            earlier.flatten().ok_or_else(nothing_earlier)
        })
    }

    /// Deletes generations, but never the current one, and returns those that went.
    pub fn prune(&self, numbers: &[u64]) -> Result<Vec<u64>> {
        self.require_link()?;
        self.remove_generations(numbers)
    }

    pub(super) fn remove_generations(&self, numbers: &[u64]) -> Result<Vec<u64>> {
        let _lock = self.lock_if_room()?;
        let (held, mut pruned) = (self.held_paths()?, Vec::new());
        let mut lenders = Vec::new();
        // The newest first, since a generation borrows from an earlier one.
        for (number, was_pruned) in self.stored_numbers()?.into_iter().rev() {
            let is_held = held.contains(&self.generation_path(number)) || lenders.contains(&number);
            if was_pruned && !is_held {
                self.remove_generation(number)?;
            } else if !was_pruned && numbers.contains(&number) {
                // Its manifest is the only record of when its parent was replaced.
                if let Ok(generation) = self.generation(number)
                    && let Some(parent) = generation.parent
                    && !self.is_staged(number)?
                {
                    self.mark_replaced(parent, generation.created)?;
                }
                let is_gone = match is_held {
                    true => self.hide_generation(number)?,
                    false => self.remove_generation(number)?,
                };
                pruned.extend(is_gone.then_some(number));
            }
            lenders.extend(self.lender_of(number));
        }
        pruned.reverse();
        self.remove_stale_marks()?;
        Ok(pruned)
    }

    fn remove_generation(&self, number: u64) -> Result<bool> {
        let path = self.generation_path(number);
        let trash = disk::temporary_beside(&path);
        if self.current_number()? == Some(number)
            || disk::optional(disk::rename(&path, &trash))?.is_none()
        {
            return Ok(false);
        }
        if self.has_become_current(number)? {
            disk::rename(&trash, &path)?;
            return Ok(false);
        }
        disk::flush(&self.directory)?;
        disk::remove_or_leave(trash)?;
        Ok(true)
    }

    fn hide_generation(&self, number: u64) -> Result<bool> {
        if self.current_number()? == Some(number) {
            return Ok(false);
        }
        self.mark_pruned(number)?;
        if self.has_become_current(number)? {
            return self.unmark_pruned(number).map(|()| false);
        }
        Ok(true)
    }

    /// Somebody may be switching to a generation that has just gone, having seen it an instant ago.
    fn has_become_current(&self, number: u64) -> Result<bool> {
        self.remove_pending_links(None)?;
        Ok(self.current_number()? == Some(number))
    }

    /// Deletes the profile with all of its generations.
    pub fn delete(&self) -> Result<()> {
        let lock = self.lock_if_room()?;
        self.remove_pending_links(None)?;
        self.mark_unlinked()?;
        disk::remove_file(&self.link)?;
        drop(lock);
        self.remove_generations(&self.numbers()?)?;
        self.note_link(self.current_number()?)?;
        if !disk::remove_empty_dir(&self.directory)? && self.stored_numbers()?.is_empty() {
            // What is left waits for its owners' next collection.
            let names = disk::names(&self.directory)?;
            let is_anothers = |name| disk::other_owner(&self.directory.join(name)).is_some();
            if names.iter().any(is_anothers) {
                disk::rename(&self.directory, disk::temporary_beside(&self.directory))?;
            }
        }
        Ok(())
    }

    fn try_commit(&self, draft: &Draft, from: Option<&Generation>) -> Result<Option<Generation>> {
        let parent = from.map(|from| from.number);
        let manifest = draft.describe(self, parent)?;
        if let Some(same) = self.find_same(from, &manifest)? {
            let is_current = parent == Some(same.number) || self.leave(parent, same.number)?;
            return Ok(is_current.then_some(same));
        }
        let (generation, pending) = self.prepare(draft, from, manifest)?;
        let number = generation.number;
        if parent.is_none() {
            self.mark_unlinked()?;
        }
        if !pending.commit()? {
            return Ok(None);
        }
        match self.swap(parent, number) {
            Ok(true) => Ok(Some(generation)),
            outcome => {
                // It never became current, so it is no part of the history.
                if self.current_number()? != Some(number) {
                    let trash = disk::temporary_beside(&generation.path);
                    let _ = disk::rename(&generation.path, &trash)
                        .and_then(|()| disk::remove_tree(trash));
                }
                outcome.map(|_| None)
            }
        }
    }

    /// The current generation, or one staged on top of it, that holds what `manifest` describes.
    fn find_same(
        &self,
        current: Option<&Generation>,
        manifest: &Manifest,
    ) -> Result<Option<Generation>> {
        if let Some(current) = current.filter(|current| hold_the_same(current, manifest)) {
            return Ok(Some(current.clone()));
        }
        for number in self.numbers()? {
            if Some(number) > manifest.parent
                && self.is_staged(number)?
                && let Ok(staged) = self.generation(number)
                && staged.parent == manifest.parent
                && hold_the_same(&staged, manifest)
            {
                return Ok(Some(staged));
            }
        }
        Ok(None)
    }

    /// Writes a draft under a temporary name, as the generation with the next number.
    fn prepare(
        &self,
        draft: &Draft,
        from: Option<&Generation>,
        manifest: Manifest,
    ) -> Result<(Generation, PendingDir)> {
        self.remove_stale_marks()?;
        let number = self
            .stored_numbers()?
            .last()
            .map_or(1, |(last, _)| last + 1);
        let mut generation = Generation {
            number,
            path: self.generation_path(number),
            manifest,
        };
        let lender = from.and_then(|from| self.lender_after(from));
        let pending =
            draft.materialize(&mut generation, from.map(Generation::path), lender.as_ref())?;
        Ok((generation, pending.with_flush(self.store.flushes())))
    }

    fn move_to(&self, choose: impl Fn(Option<u64>) -> Result<u64>) -> Result<Switch> {
        let _lock = self.lock()?;
        loop {
            let current = self.current_number()?;
            let to = self.generation(choose(current)?)?;
            if current == Some(to.number) || self.leave(current, to.number)? {
                return Ok(Switch {
                    from: current.and_then(|number| self.generation(number).ok()),
                    to,
                });
            }
        }
    }

    /// [`swap`](Self::swap), for a generation whose manifest does not tell when that happened.
    fn leave(&self, current: Option<u64>, number: u64) -> Result<bool> {
        if let Some(current) = current {
            self.mark_replaced(current, jiff::Timestamp::now().as_second())?;
        }
        self.swap(current, number)
    }

    /// Points the profile at a generation if it still points at `expected`, and returns whether it did.
    pub(super) fn swap(&self, expected: Option<u64>, number: u64) -> Result<bool> {
        // Whoever made it current may have been killed before removing the mark.
        if let Some(expected) = expected {
            self.unmark_staged(expected)?;
        }
        let name = format!("{INTENT_PREFIX}{}", Owner::fresh());
        let intent = self.directory.join(&name);
        disk::symlink(
            Path::new(GENERATIONS)
                .join(&self.name)
                .join(number.to_string()),
            &intent,
        )?;
        let attempt = || -> Result<bool> {
            self.remove_pending_links(Some(&name))?;
            disk::fault::checkpoint("profile-prepared")?;
            if self.current_number()? != expected || !self.numbers()?.contains(&number) {
                return Ok(false);
            }
            disk::fault::checkpoint("profile-checked")?;
            disk::optional(disk::rename(&intent, &self.link))?;
            Ok(self.current_number()? == Some(number))
        };
        let outcome = attempt();
        if !matches!(outcome, Ok(true)) {
            disk::remove_file(&intent)?;
            return outcome;
        }
        if self.store.flushes() {
            disk::flush(self.store.profiles_directory())?;
        }
        self.unmark_staged(number)?;
        self.note_link(Some(number))?;
        outcome
    }

    fn remove_pending_links(&self, except: Option<&str>) -> io::Result<()> {
        for name in disk::names(&self.directory)? {
            if name.starts_with(INTENT_PREFIX) && Some(name.as_str()) != except {
                disk::remove_file(self.directory.join(name))?;
            }
        }
        Ok(())
    }

    pub(super) fn lock(&self) -> Result<Lock> {
        disk::create_public_dir_all(&self.directory)?;
        Ok(Lock::acquire(self.directory.join("lock"))?)
    }

    /// The lock, or `None` on a full disk, where pruning must still work.
    fn lock_if_room(&self) -> Result<Option<Lock>> {
        match self.lock() {
            Err(Error::Io(error)) if disk::is_full(&error) => Ok(None),
            other => other.map(Some),
        }
    }
}

fn hold_the_same(old: &Manifest, new: &Manifest) -> bool {
    (&old.project, &old.roots, &old.views) == (&new.project, &new.roots, &new.views)
        && (&old.environment, &old.files, &old.upstream)
            == (&new.environment, &new.files, &new.upstream)
}
