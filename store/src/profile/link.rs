//! Telling a profile that has lost its link from one that has none yet, and restoring the link.
//!
//! Beside the generations, `current` repeats what the link says, and `unlinked` stands for as long
//! as the profile has generations and is meant to have no link: during its first commit, and while
//! it is deleted.

use std::path::PathBuf;

use super::{Generation, Profile};
use crate::{Error, Result, disk};

const COPY: &str = "current";
const UNLINKED: &str = "unlinked";

impl Profile {
    /// Fails if its link is lost or leads nowhere. Every generation would then pass for an old one.
    pub fn require_link(&self) -> Result<()> {
        if self.seems_lost()? {
            // Another process may have been changing it, or this host may not have seen all of that.
            if disk::refresh(&self.store.profiles_directory()) {
                disk::optional(fs_err::File::open(&self.directory))?;
            }
            if self.seems_lost()? {
                return Err(Error::LostLink(self.name.clone()));
            }
        }
        Ok(())
    }

    /// The generation that was current when the link was lost or, failing that, the newest that was.
    pub fn last_current(&self) -> Result<Option<Generation>> {
        let number = self.last_current_number()?;
        number.map(|number| self.generation(number)).transpose()
    }

    /// Points the profile at [that](Self::last_current) generation, and returns its number. With
    /// none left, the profile is empty.
    pub fn repair_link(&self) -> Result<Option<u64>> {
        let _lock = self.lock()?;
        let (current, last) = (self.current_number()?, self.last_current_number()?);
        match last {
            _ if !self.seems_lost()? => return Ok(current),
            Some(number) => drop(self.swap(current, number)?),
            None => drop(disk::remove_file(&self.link)?),
        }
        Ok(last)
    }

    /// Repeats what a sound link says beside the generations, if that is missing or wrong.
    pub fn repair_copy_of_link(&self) -> Result<()> {
        let is_due = || -> Result<bool> {
            let current = self.current_number()?;
            Ok(current.is_some() && current != self.noted_number() && !self.seems_lost()?)
        };
        if is_due()? {
            let _lock = self.lock()?;
            if is_due()? {
                self.note_link(self.current_number()?)?;
            }
        }
        Ok(())
    }

    /// Declares that it is meant to have no link for now, unless the disk is full.
    pub(super) fn mark_unlinked(&self) -> Result<()> {
        match disk::symlink(UNLINKED, self.beside(UNLINKED)) {
            Err(error) if !disk::is_full(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Notes where the link leads now that it has been changed or removed.
    pub(super) fn note_link(&self, number: Option<u64>) -> Result<()> {
        if disk::exists(&self.beside(UNLINKED))? {
            disk::remove_file(self.beside(UNLINKED))?;
        }
        disk::remove_file(self.beside(COPY))?;
        if let Some(number) = number {
            // Without it, a lost link is restored to the newest generation.
            let _ = disk::symlink(number.to_string(), self.beside(COPY));
        }
        Ok(())
    }

    fn seems_lost(&self) -> Result<bool> {
        let current = self.current_number()?;
        let is_lost = match current {
            Some(number) => !disk::exists(&self.generation_path(number))?,
            None => self.last_current_number()?.is_some() && !disk::exists(&self.beside(UNLINKED))?,
        };
        Ok(is_lost && self.current_number()? == current)
    }

    fn noted_number(&self) -> Option<u64> {
        let target = fs_err::read_link(self.beside(COPY)).ok()?;
        target.to_str()?.parse().ok()
    }

    fn last_current_number(&self) -> Result<Option<u64>> {
        let noted = self.noted_number();
        let mut newest = None;
        for number in self.numbers()? {
            if Some(number) == noted {
                return Ok(noted);
            }
            if !self.is_staged(number)? {
                newest = Some(number);
            }
        }
        Ok(newest)
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }
}
