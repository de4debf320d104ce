//! Pins: roots that last until the user removes them.

use std::path::PathBuf;

use super::{Entry, Store};
use crate::Result;
use crate::disk;
use crate::format::EntryId;

impl Store {
    /// Keeps an entry and its closure from collection. The caller's lease holds it meanwhile.
    pub fn pin(&self, entry: &Entry) -> Result<()> {
        let link = self.pin_link(entry.id());
        if !disk::exists(&link)? {
            disk::create_dir_all(self.pins_directory())?;
            disk::symlink(entry.path(), link)?;
            if self.flushes() {
                disk::flush(self.pins_directory())?;
            }
        }
        Ok(())
    }

    /// Removes a pin, and returns whether there was one.
    pub fn unpin(&self, id: &EntryId) -> Result<bool> {
        Ok(disk::remove_file(self.pin_link(id))?)
    }

    /// The pinned entries, sorted, whether or not they are still there.
    pub fn pins(&self) -> Result<Vec<EntryId>> {
        let mut pins = Vec::new();
        for file_name in disk::names(&self.pins_directory())? {
            pins.extend(file_name.split_once('@').and_then(|(name, directory)| {
                let (version, hash) = directory.rsplit_once('-')?;
                EntryId::from_directory(name, &format!("{hash}-{name}-{version}"))
            }));
        }
        pins.sort();
        Ok(pins)
    }

    fn pins_directory(&self) -> PathBuf {
        self.home().join("roots")
    }

    fn pin_link(&self, id: &EntryId) -> PathBuf {
        self.pins_directory()
            .join(format!("{}@{}-{}", id.name(), id.version(), id.hash()))
    }
}
