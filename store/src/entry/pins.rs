//! Pins: roots that last until the user removes them.
//!
//! Each is a link in the home and another in the root, so that the loss of one unpins nothing.
//! The one in the home is made first and removed last.

use std::path::{Path, PathBuf};

use super::layout::Area;
use super::{Entry, Store};
use crate::Result;
use crate::disk;
use crate::format::EntryId;

impl Store {
    /// Keeps an entry and its closure from collection. The caller's lease holds it meanwhile.
    pub fn pin(&self, entry: &Entry) -> Result<()> {
        let [link, copy] = self.pin_links(entry.id());
        if !disk::exists(&link)? {
            disk::create_dir_all(self.pins_directory())?;
            disk::symlink(entry.directory(), link)?;
            if self.flushes() {
                disk::flush(self.pins_directory())?;
            }
            // The pin stands without it, and `verify --repair` makes it.
            let _ = disk::create_public_dir_all(self.area(Area::Pinned))
                .and_then(|()| disk::symlink(entry.path(), copy));
        }
        Ok(())
    }

    /// Removes a pin, and returns whether there was one.
    pub fn unpin(&self, id: &EntryId) -> Result<bool> {
        let [link, copy] = self.pin_links(id);
        Ok(disk::remove_file(copy)? | disk::remove_file(link)?)
    }

    /// The pinned entries, sorted, whether or not they are still there.
    pub fn pins(&self) -> Result<Vec<EntryId>> {
        let mut pins = pins_in(&self.pins_directory())?;
        pins.extend(pins_in(&self.area(Area::Pinned))?);
        pins.sort();
        pins.dedup();
        Ok(pins)
    }

    /// Whether only the second link of a pin is left.
    pub(crate) fn has_lost_pin(&self, id: &EntryId) -> Result<bool> {
        let [link, copy] = self.pin_links(id);
        let is_lost = || -> Result<_> { Ok(!disk::exists(&link)? && disk::exists(&copy)?) };
        if !is_lost()? {
            return Ok(false);
        }
        disk::refresh(&self.pins_directory());
        is_lost()
    }

    /// Gives each pin both of its links, leading to where its entry is.
    pub(crate) fn restore_pins(&self) -> Result<()> {
        for id in self.pins()? {
            let entry = self.locate(&id)?;
            let path = entry.map_or_else(|| self.path_of(&id), |entry| entry.path().to_owned());
            for link in self.pin_links(&id) {
                if !fs_err::read_link(&link).is_ok_and(|target| target == path) {
                    disk::create_public_dir_all(link.parent().unwrap_or(&link))?;
                    disk::replace_symlink(&path, link)?;
                }
            }
        }
        Ok(())
    }

    fn pins_directory(&self) -> PathBuf {
        self.home().join("roots")
    }

    fn pin_links(&self, id: &EntryId) -> [PathBuf; 2] {
        let name = format!("{}@{}-{}", id.name(), id.version(), id.hash());
        [self.pins_directory(), self.area(Area::Pinned)].map(|directory| directory.join(&name))
    }
}

fn pins_in(directory: &Path) -> Result<Vec<EntryId>> {
    let parse = |file_name: &String| {
        let (name, rest) = file_name.split_once('@')?;
        let (version, hash) = rest.rsplit_once('-')?;
        EntryId::from_directory(name, &format!("{hash}-{name}-{version}"))
    };
    Ok(disk::names(directory)?.iter().filter_map(parse).collect())
}
