//! What a project was when it was last synced, so that `run` can tell at little cost whether it still is.
//!
//! The record is only a shortcut. Without it, the project is compared with its lock and its profile.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_builder::source::LocalSource;
use hstore_diagnostic::{Error, Result};
use hstore_project::{FileStates, Project, lock::Lock, state_of};
use hstore_spec::Name;
use hstore_store::disk;
use hstore_store::format::Digest;
use hstore_store::profile::{Generation, Profile};
use serde::{Deserialize, Serialize};

use super::trees;
use crate::Session;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LastSync {
    /// The project's file.
    pub(super) file: PathBuf,
    /// The generation that the sync made, staged or found to be right.
    pub(super) generation: u64,
    /// The newest generation that there was. A later one was made by a sync that left no record.
    pub(super) newest: u64,
    /// The project's [digest](Project::digest).
    settings: String,
    states: FileStates,
    lock: Option<Digest>,
    trees: Vec<Tree>,
    /// What is no part of any tree.
    excluded: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tree {
    name: Name,
    path: PathBuf,
    digest: String,
    /// Stands for the digest while no file is touched.
    signature: Option<String>,
}

impl LastSync {
    /// The record of a sync of `project` from these trees, and from a lock with this digest.
    pub(super) fn new(
        session: &Session,
        project: &Project,
        sources: &BTreeMap<Name, LocalSource>,
        lock: Option<Digest>,
    ) -> Result<Self> {
        let tree = |(name, source): (&Name, &LocalSource)| Tree {
            name: name.clone(),
            path: source.path().to_owned(),
            digest: source.digest().to_owned(),
            signature: None,
        };
        Ok(Self {
            file: std::path::absolute(&project.file)?,
            generation: 0,
            newest: 0,
            settings: project.digest.clone(),
            states: project.states.clone(),
            lock,
            trees: sources.iter().map(tree).collect(),
            excluded: trees::own_paths(session, project)?,
        })
    }

    pub(super) fn read(session: &Session, profile: &Profile) -> Option<Self> {
        serde_json::from_slice(&fs_err::read(path(session, profile)).ok()?).ok()
    }

    /// Records that the sync has come to `generation`.
    pub(super) fn finish(mut self, session: &Session, profile: &Profile, generation: u64) {
        let newest = profile.numbers().ok().and_then(|mut all| all.pop());
        (self.generation, self.newest) = (generation, newest.unwrap_or(generation));
        self.save(session, profile);
    }

    /// A home that is full or another user's does without.
    fn save(&self, session: &Session, profile: &Profile) {
        let save = || -> Result<()> {
            let path = path(session, profile);
            disk::create_public_dir_all(path.parent().expect("it is in a folder"))?;
            let bytes = serde_json::to_vec(self).map_err(Error::foreign)?;
            Ok(disk::write_unflushed(path, bytes)?)
        };
        if let Err(error) = save() {
            tracing::info!("the sync is not recorded: {error}");
        }
    }

    /// Whether the project's files have the very bytes that they had, and its trees are untouched.
    pub(super) fn is_untouched(&self) -> bool {
        let is_same = |tree: &Tree| tree.signature.is_some() && tree.signature == self.sign(tree);
        (self.states.iter()).all(|(path, state)| state_of(path) == *state)
            && lock_digest(&self.file) == self.lock
            && self.trees.iter().all(is_same)
    }

    fn sign(&self, tree: &Tree) -> Option<String> {
        LocalSource::signature(&tree.path, &self.excluded).ok()?
    }

    /// What has changed in a way that matters, in words. If nothing has, the record is renewed.
    pub(super) fn change(
        mut self,
        session: &Session,
        project: &Project,
        profile: &Profile,
    ) -> Option<String> {
        if project.digest != self.settings {
            return Some(project.file.display().to_string());
        }
        let (lock, path) = (lock_digest(&self.file), Project::lock_path(&project.file));
        // Another machine's graph may have been added to it, and no more.
        let is_followed = || {
            let made = profile.generation(self.generation).ok();
            made.is_some_and(|made| answers(project, &made))
        };
        if lock != self.lock && !is_followed() {
            return Some(path.display().to_string());
        }
        // Signing comes first, so that an edit in between is seen next time.
        let signatures = Vec::from_iter(self.trees.iter().map(|tree| self.sign(tree)));
        for (tree, signature) in self.trees.iter_mut().zip(signatures) {
            let now = LocalSource::open_without(&tree.path, &self.excluded);
            if !now.is_ok_and(|now| now.digest() == tree.digest) {
                return Some(format!("the source of {}", tree.name));
            }
            tree.signature = signature;
        }
        (self.states, self.lock) = (project.states.clone(), lock);
        self.save(session, profile);
        None
    }
}

/// Whether the project's lock is up to date, and has a graph with the roots of `generation`.
pub(super) fn answers(project: &Project, generation: &Generation) -> bool {
    let Ok(Some(mut lock)) = Lock::read(&Project::lock_path(&project.file)) else {
        return false;
    };
    lock.align(project);
    let made = || generation.roots.iter().map(|root| root.id.hash());
    let mut graphs = lock.graphs.iter();
    lock.changes(project).is_empty()
        && graphs.any(|graph| made().eq(graph.roots.iter().map(|&root| graph[root].entry_hash())))
}

/// The digest of the lock of the project in `file`.
pub(super) fn lock_digest(file: &Path) -> Option<Digest> {
    Lock::read_text(&Project::lock_path(file))
        .ok()
        .map(Digest::of)
}

pub(crate) fn path(session: &Session, profile: &Profile) -> PathBuf {
    let name = format!("{}.json", profile.name());
    session.home().join("synced").join(name)
}
