//! Checking the copy of a layer before a build is shown it, and repairing it.
//!
//! The check lists the tree and opens no file. Only if that listing differs from the one that was
//! last found sound, which the layer's stamp stands for, are the files read. They are repaired where
//! they lie, since running builds have the tree's directories mounted.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hstore_store::disk::{self, Lock, PendingDir};
use hstore_store::format::Digest;

use super::inventory::{Damage, Flaw, Found, Inventory, Listing, stamp};
use super::layers::{FileKind, INVENTORY, Layers, STAMP, inside, prepare_root};
use super::pool::digest_of;
use crate::host::error::{Error, Result};
use crate::host::records;

/// A purge may well pass while a large stack is being built.
const CHECK_LIFETIME: Duration = Duration::from_secs(10 * 60);

/// What this process has learnt about the copies.
#[derive(Debug, Default)]
pub(super) struct Checks {
    /// When each layer was last found sound, and where.
    sound: HashMap<String, (Instant, PathBuf)>,
    /// The layers that it has repaired, and not yet told of.
    repaired: Vec<(String, Damage)>,
}

impl Layers {
    /// The tree of a layer, which is copied or repaired first if need be.
    pub(in crate::host) fn checked(&self, digest: &str) -> Result<PathBuf> {
        let mut checks = self.checks();
        if let Some((time, tree)) = checks.sound.get(digest)
            && time.elapsed() < CHECK_LIFETIME
        {
            return Ok(tree.clone());
        }
        let (started, mut tree) = (Instant::now(), self.copy(digest)?);
        if !self.is_stamped(digest, &disk::list_tree(&tree)?) {
            if let Some(damage) = self.repair(digest)? {
                checks.repaired.push((digest.to_owned(), damage));
            }
            tree = self.copy(digest)?;
        }
        tracing::debug!("checking {} took {:.1?}", tree.display(), started.elapsed());
        (checks.sound).insert(digest.to_owned(), (started, tree.clone()));
        Ok(tree)
    }

    /// The layers that [`checked`](Self::checked) has repaired since this was last asked.
    pub(in crate::host) fn take_repaired(&self) -> Vec<(String, Damage)> {
        std::mem::take(&mut self.checks().repaired)
    }

    /// What is wrong with the copy of a layer, if it has one. It changes nothing, and unless it
    /// `reads_all` takes the stamp's word.
    pub(in crate::host) fn damage(&self, digest: &str, reads_all: bool) -> Result<Option<Damage>> {
        let Some(tree) = self.find(digest) else {
            return Ok(None);
        };
        let listing = disk::list_tree(&tree)?;
        if !reads_all && self.is_stamped(digest, &listing) {
            return Ok(None);
        }
        let found = Found::read(&tree, &listing);
        match self.inventory_of(digest, &found) {
            Ok(inventory) => Ok(Some(inventory.damage(&found)).filter(|it| !it.0.is_empty())),
            Err(Error::Damaged(damage)) => Ok(Some(damage)),
            Err(error) => Err(error),
        }
    }

    /// Reads the copy of a layer, makes it right, and returns what was wrong. In place of another
    /// user's damaged copy, we get our own.
    pub(in crate::host) fn repair(&self, digest: &str) -> Result<Option<Damage>> {
        let (tree, own) = (self.copy(digest)?, self.directory.join(digest));
        let mut listing = disk::list_tree(&tree)?;
        let found = Found::read(&tree, &listing);
        let inventory = self.inventory_of(digest, &found)?;
        let damage = inventory.damage(&found);
        if self.inventory(digest)?.is_none() {
            // An earlier release made this copy, and left it whatever access lists it inherited.
            if tree == own && records::save(&own.with_extension(INVENTORY), &inventory).is_ok() {
                (found.paths()).for_each(|path| disk::remove_access_lists(&path));
            }
        }
        if damage.0.is_empty() {
            self.note_sound(digest, &listing);
            return Ok(None);
        }
        let restore = || -> Result<()> {
            disk::create_public_dir_all(&self.pool.0)?;
            disk::create_public_dir_all(&self.directory)?;
            let _lock = Lock::acquire(own.with_extension("lock"))?;
            if tree == own {
                return self.restore(&inventory, &inventory.compare(&found), &own, &tree);
            }
            let pending = PendingDir::create(&own)?.with_flush(self.flush);
            prepare_root(pending.path())?;
            let everything = inventory.compare(&Found::read(pending.path(), &[]));
            self.restore(&inventory, &everything, pending.path(), &tree)?;
            self.record(&inventory.layer)?;
            records::save(&own.with_extension(INVENTORY), &inventory)?;
            Ok(pending.commit().map(drop)?)
        };
        restore().map_err(|error| match error {
            Error::Io(source) => Error::Unrepaired(damage.clone(), source),
            other => other,
        })?;
        listing = disk::list_tree(&own)?;
        self.note_sound(digest, &listing);
        Ok(Some(damage))
    }

    /// The layer's inventory, unless it has none or that is damaged.
    pub(super) fn inventory(&self, digest: &str) -> Result<Option<Inventory>> {
        let path = self.find(&format!("{digest}.{INVENTORY}"));
        let loaded = path.map(|path| records::load(&path)).transpose()?.flatten();
        Ok(loaded.filter(|it: &Inventory| it.layer.digest == digest && it.layer.has(&it.contents)))
    }

    /// Without its stamp, a layer is only read again by the next command.
    pub(super) fn note_sound(&self, digest: &str, listing: &Listing) {
        let path = self.directory.join(digest).with_extension(STAMP);
        let _ = disk::write_unflushed(path, stamp(listing));
    }

    fn is_stamped(&self, digest: &str, listing: &Listing) -> bool {
        let (name, stamp) = (format!("{digest}.{STAMP}"), stamp(listing));
        let mut directories = std::iter::once(&self.directory).chain(&self.upstreams);
        directories.any(|it| fs_err::read_to_string(it.join(&name)).is_ok_and(|old| old == stamp))
    }

    fn inventory_of(&self, digest: &str, found: &Found<'_>) -> Result<Inventory> {
        if let Some(inventory) = self.inventory(digest)? {
            return Ok(inventory);
        }
        match self.get(digest) {
            Err(Error::Changed) => Err(Error::Damaged(Damage::default())),
            layer => Inventory::deduce(layer?, found).map_err(Error::Damaged),
        }
    }

    /// Undoes `damage` in the tree at `root`, with files from the tree `other`, the host or the pool.
    fn restore(
        &self,
        inventory: &Inventory,
        damage: &Damage,
        root: &Path,
        other: &Path,
    ) -> Result<()> {
        let mut lost = Damage::default();
        for (path, &flaw) in &damage.0 {
            let (target, kind) = (inside(root, path), inventory.kind(path));
            let source = (inventory.contents.get(path)).map(|&it| self.source(path, it, other));
            if flaw == Flaw::Extra || (source == Some(None) && inventory.can_lack(path)) {
                disk::remove_tree(target)?;
            } else if source == Some(None) {
                lost.0.insert(path.clone(), flaw);
            } else {
                self.put(&target, kind, source.flatten().as_deref())?;
            }
        }
        if lost.0.is_empty() {
            Ok(())
        } else {
            Err(Error::Damaged(lost))
        }
    }

    /// A file that holds what `path` did.
    fn source(&self, path: &Path, digest: Digest, other: &Path) -> Option<PathBuf> {
        let holds = |file: &PathBuf| file.is_file() && digest_of(file).is_ok_and(|it| it == digest);
        let near = [inside(other, path), path.to_owned()]
            .into_iter()
            .find(holds);
        near.or_else(|| self.pool.find(digest).into_iter().find(holds))
    }

    fn put(&self, target: &Path, kind: &FileKind, source: Option<&Path>) -> io::Result<()> {
        let present = disk::optional(fs_err::symlink_metadata(target))?;
        if present.is_some_and(|it| it.is_dir() != (*kind == FileKind::Directory)) {
            disk::remove_tree(target)?;
        }
        let new = disk::temporary_beside(target);
        let mode = match kind {
            FileKind::Directory => return disk::create_public_dir_all(target),
            FileKind::Link(to) => return disk::replace_symlink(to, target),
            FileKind::Program => 0o755,
            FileKind::File | FileKind::Text(_) => 0o644,
        };
        if let Some(source) = source {
            self.pool.copy(source, &new, mode)?;
        } else if let FileKind::Text(text) = kind {
            disk::append(&new, text)?;
        }
        disk::set_mode(&new, mode)?;
        disk::rename(&new, target)?;
        // Renaming one name of a file to another does nothing.
        disk::remove_file(new).map(drop)
    }

    fn checks(&self) -> MutexGuard<'_, Checks> {
        self.checks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
