//! The modules of restricted entries, which only those who may read an entry may read.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use hstore_diagnostic::Result;
use hstore_spec::EntryHash;
use hstore_store::disk::Restriction;
use hstore_store::profile::Profile;

use super::Index;
use crate::modules::Files;
use crate::modules::syntax::Listing;
use crate::{Session, permissions};

/// Who may read each entry that not everybody may.
pub(crate) struct Restrictions(HashMap<EntryHash, Restriction>);

/// How a file of a tree is closed.
pub(crate) enum Closed {
    /// By its own mode and group.
    File(Restriction),
    /// It links to this file of a generation. An administrator who is not in the group can neither
    /// read that nor write one like it, and must still be able to roll back and to prune.
    Link(PathBuf),
}

impl Restrictions {
    pub(crate) fn read(session: &Session) -> Result<Self> {
        Ok(Self(session.store()?.restrictions()?))
    }

    pub(super) fn of(&self, listing: &Listing) -> Option<Restriction> {
        self.0.get(&listing.build?).copied()
    }

    /// Those of the files of a tree, by their paths in it.
    pub(crate) fn of_files(&self, files: &Files) -> impl Iterator<Item = (PathBuf, Restriction)> {
        let listings = files.modules.iter().map(|(listing, _)| listing);
        listings.filter_map(|listing| Some((listing.file(), self.of(listing)?.or_owner())))
    }

    /// The same, as [`replace`](super::place::LockedPlace::replace) takes them.
    pub(crate) fn closed_files(&self, files: &Files) -> BTreeMap<PathBuf, Closed> {
        let closed = |(path, restriction)| (path, Closed::File(restriction));
        self.of_files(files).map(closed).collect()
    }

    /// Closes the modules that a profile's generations were given before their entries were closed.
    pub(super) fn catch_up(&self, session: &Session, profile: &Profile) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        for number in profile.numbers()? {
            let generation = profile.generation_path(number);
            let trees = Index::read(&generation)?.unwrap_or_default().trees;
            for tree in trees {
                for listing in tree.modules.iter().map(|module| &module.listing) {
                    if let Some(restriction) = self.of(listing) {
                        let file = generation.join(&tree.folder).join(listing.file());
                        permissions::close_in_generation(session, &file, restriction)?;
                    }
                }
            }
        }
        Ok(())
    }
}
