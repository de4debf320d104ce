//! The private directory in which an entry is written before it is sealed.

use std::path::{Path, PathBuf};

use super::Lease;
use super::claim::Claim;
use crate::Result;
use crate::disk::{self, Restriction};
use crate::format::EntryId;

/// An entry in the making. Dropping it removes all that was written.
#[derive(Debug)]
pub struct Staging {
    pub(super) lease: Lease,
    pub(super) id: EntryId,
    /// A fresh parent that only this user can enter, and that the build is not shown.
    workspace: PathBuf,
    directory: PathBuf,
    pub(super) prefix: PathBuf,
    /// Present while the prefix is the entry's final path.
    pub(super) claim: Option<Claim>,
    /// Who may read the entry, unless everybody may.
    pub(super) restriction: Option<Restriction>,
}

impl Lease {
    /// Makes an empty prefix for an entry, in a private directory to mount over the store's root.
    pub fn stage(&self, id: &EntryId) -> Result<Staging> {
        let staging = self.start(id)?;
        disk::create_dir(&staging.directory)?;
        disk::create_dir(&staging.prefix)?;
        Ok(staging)
    }

    /// Makes an empty prefix at the entry's final path, for a build with no mount namespace.
    pub fn claim_prefix(&self, id: &EntryId) -> Result<Staging> {
        let mut staging = self.start(id)?;
        staging.claim = Some(Claim::take(self, id, staging.restriction.is_some())?);
        staging.directory = self.store().root().to_owned();
        staging.prefix = self.store().path_of(id);
        Ok(staging)
    }

    fn start(&self, id: &EntryId) -> Result<Staging> {
        self.protect([id.hash()].into_iter())?;
        self.store().require_open(id)?;
        let workspace = self.workspace()?;
        let directory = workspace.join("root");
        let prefix = directory.join(id.directory());
        Ok(Staging {
            lease: self.clone(),
            id: id.clone(),
            workspace,
            directory,
            prefix,
            claim: None,
            restriction: self.restriction(id),
        })
    }
}

impl Staging {
    /// The entry that it is to become.
    pub fn id(&self) -> &EntryId {
        &self.id
    }

    /// What the build must see at the store's root. Of what it holds, only the prefix is kept.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The prefix, as seen from outside the sandbox.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// Where to put the recipe files. This directory, if the caller makes it, becomes `.hstore/`.
    ///
    /// It is out of the build's reach, and replaces any `.hstore/` that the build has made.
    pub fn metadata(&self) -> PathBuf {
        self.workspace.join("metadata")
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // What cannot be removed now goes with the next collection.
        if let Some(claim) = &self.claim {
            let _ = claim.abandon(self.lease.store());
        }
        let _ = disk::remove_tree(&self.workspace);
    }
}
