//! Profiles: numbered, immutable trees of links, and one link that says which is current.
//!
//! ```text
//! profiles/NAME -> .generations/NAME/3
//! profiles/.generations/NAME/{1,2,3}/{bin,lib,...,.hstore/generation.json}
//! ```

mod borrow;
mod draft;
mod environment;
mod generation;
mod history;
mod holds;
mod launcher;
mod layout;
mod link;
mod merge;
mod packages;
mod repair;
mod sharing;
mod shell;
mod support;
mod switch;
mod user;
mod venv;

use std::path::{Path, PathBuf};

use hstore_spec::EnvOp;

pub use draft::Draft;
pub use environment::{apply_to_process, changed_variables, python_paths, undoing};
pub use generation::{Difference, Generation, Manifest, ProfileRoot, View};
pub use packages::Packages;
pub use sharing::{Conflict, Member, conflicts};
pub use shell::Shell;
pub use switch::Switch;
pub use user::{Piece, for_user, pieces};

use crate::{Error, Result, Store, disk};

const GENERATIONS: &str = ".generations";

/// The length in bytes of the longest name of a profile.
pub const MAX_NAME_LENGTH: usize = 200;

/// A named sequence of generations. It need not exist yet.
#[derive(Debug, Clone)]
pub struct Profile {
    store: Store,
    name: String,
    link: PathBuf,
    /// Where its generations are.
    directory: PathBuf,
}

impl Store {
    /// The profile of this name.
    pub fn profile(&self, name: &str) -> Result<Profile> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-+@".contains(letter);
        let fits = (1..=MAX_NAME_LENGTH).contains(&name.len());
        if !fits || name.starts_with(['.', '-']) || !name.chars().all(is_plain) {
            return Err(Error::ProfileName(name.to_owned()));
        }
        let profiles = self.profiles_directory();
        let (link, directory) = (profiles.join(name), profiles.join(GENERATIONS).join(name));
        Ok(Profile {
            store: self.clone(),
            name: name.to_owned(),
            link,
            directory,
        })
    }

    /// Every profile that has, or has had, a generation.
    pub fn profiles(&self) -> Result<Vec<Profile>> {
        let mut names = disk::names(&self.generations_directory())?;
        let profiles = self.profiles_directory();
        for name in disk::names(&profiles)? {
            let is_link = || {
                fs_err::read_link(profiles.join(&name)).is_ok_and(|to| to.starts_with(GENERATIONS))
            };
            if let Err(position) = names.binary_search(&name)
                && is_link()
            {
                names.insert(position, name);
            }
        }
        Ok(names
            .iter()
            .filter_map(|name| self.profile(name).ok())
            .collect())
    }

    pub(crate) fn generations_directory(&self) -> PathBuf {
        self.profiles_directory().join(GENERATIONS)
    }

    /// Launchers and variables name this, so it must not depend on how the home is spelt today.
    fn profiles_directory(&self) -> PathBuf {
        self.typed_root().home().join("profiles")
    }
}

impl Profile {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The stable path, which always leads to the current generation.
    pub fn path(&self) -> &Path {
        &self.link
    }

    /// The numbers of its generations, in order.
    pub fn numbers(&self) -> Result<Vec<u64>> {
        let stored = self.stored_numbers()?.into_iter();
        Ok(Vec::from_iter(stored.filter_map(|(number, is_pruned)| {
            (!is_pruned).then_some(number)
        })))
    }

    /// The number of the current generation, unless there has never been one.
    pub fn current_number(&self) -> Result<Option<u64>> {
        let target = disk::optional(fs_err::read_link(&self.link))?;
        Ok(target.and_then(|target| target.file_name()?.to_str()?.parse().ok()))
    }

    /// The current generation.
    pub fn current(&self) -> Result<Option<Generation>> {
        loop {
            let number = self.current_number()?;
            let outcome = number.map(|number| Generation::read(self, number));
            if !matches!(outcome, Some(Ok(_))) {
                self.require_link()?;
                // It was replaced and pruned between the two reads.
                if self.current_number()? != number {
                    continue;
                }
            }
            return outcome.transpose();
        }
    }

    /// One generation.
    pub fn generation(&self, number: u64) -> Result<Generation> {
        if self.is_pruned(number)? {
            let profile = self.name.clone();
            return Err(Error::NoGeneration { profile, number });
        }
        Generation::read(self, number)
    }

    /// The generation that a rollback from `number` leads to: its parent, or the nearest before.
    pub fn predecessor(&self, number: u64) -> Result<Option<u64>> {
        // A rollback must work even if the current manifest is damaged.
        let parent = self
            .generation(number)
            .ok()
            .and_then(|generation| generation.parent);
        let mut earlier = Vec::new();
        for other in self.numbers()? {
            if other < number && !self.is_staged(other)? {
                earlier.push(other);
            }
        }
        let ancestor = earlier
            .iter()
            .rfind(|&&other| parent.is_some_and(|parent| other <= parent));
        Ok(ancestor.or(earlier.last()).copied())
    }

    /// The environment that every generation starts from. A shell can load it before there is one.
    pub fn empty_environment(&self) -> Vec<EnvOp> {
        Packages::default()
            .environment_through(self.path())
            .unwrap_or_default()
    }

    pub(crate) fn directory(&self) -> &Path {
        &self.directory
    }

    /// Where a generation is, or would be.
    pub fn generation_path(&self, number: u64) -> PathBuf {
        self.directory.join(number.to_string())
    }
}
