//! Offering the modules of projects to the people who load them.
//!
//! A generation holds its own modules and never changes. What people have on `MODULEPATH` is made
//! from generations after each change of a profile: the current modules of every project that names
//! the root, and those of each earlier generation that has not been pruned, hidden.
//!
//! ```text
//! /apps/modules -> HOME/modules/.roots/DIGEST/current -> a tree that is never written again
//! ```

mod index;
mod merge;
mod place;
mod restricted;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_diagnostic::Result;
use hstore_store::disk;
use hstore_store::profile::Profile;

pub(crate) use self::index::Index;
use self::merge::{Source, Texts};
pub(crate) use self::place::{Place, damaged_places, forget_place, modules_folder};
pub(crate) use self::restricted::Restrictions;
use super::{Files, Neighbours};
use crate::{Session, links};

/// The places at which some generation of a profile offers modules, with the root of each.
pub(crate) struct Places(BTreeMap<Place, PathBuf>);

impl Places {
    pub(crate) fn of(profile: &Profile) -> Result<Self> {
        let mut places = BTreeMap::new();
        for number in profile.numbers()? {
            let index = Index::read(&profile.generation_path(number))?;
            let trees = index.into_iter().flat_map(|index| index.trees);
            places.extend(trees.map(|tree| (Place::named(profile, tree.place), tree.root)));
        }
        Ok(Self(places))
    }

    /// Makes each offer what the generations now hold. One that none of them names is removed.
    pub(crate) fn publish(&self, session: &Session, profile: &Profile) -> Result<()> {
        for (place, root) in &self.0 {
            // Whoever writes last has read the profiles last, and so leaves no change out.
            let locked = place.lock()?;
            let sources = sources(session, place, Generations::All)?;
            let Some(first) = sources.first() else {
                if fs_err::read_link(root).is_ok_and(|target| target == place.link()) {
                    disk::remove_file(root)?;
                }
                locked.remove()?;
                continue;
            };
            let restrictions = Restrictions::read(session)?;
            restrictions.catch_up(session, profile)?;
            let merged = merge::merge(&sources, &first.tree.root, &restrictions);
            merged
                .warnings
                .into_iter()
                .for_each(|warning| session.warn(warning));
            locked.replace(merged.files, &merged.closed)?;
            let is_ours = |source: &Source| source.is_current && source.profile == profile.name();
            if root != place.link() && sources.iter().any(is_ours) {
                links::make(&[(root.clone(), place.link().to_owned())].into())?;
            }
        }
        place::remove_orphans(profile)
    }
}

/// Makes the roots of a profile's project offer what its generations now hold.
pub(crate) fn publish(session: &Session, profile: &Profile) -> Result<()> {
    Places::of(profile)?.publish(session, profile)
}

/// Writes at `trial` what `place` would show if `files` were the profile's current modules.
pub(crate) fn publish_trial(
    session: &Session,
    profile: &Profile,
    (place, trial): (&Place, &Place),
    files: &Files,
) -> Result<()> {
    let mut index = Index::default();
    index.add(Path::new(""), trial, trial.link(), files);
    let own = index.trees.into_iter().map(|tree| Source {
        owner: "the staged generation".into(),
        profile: profile.name().into(),
        is_current: true,
        tree,
        texts: Texts::Given(files.texts()),
    });
    let sources = Vec::from_iter(own.chain(others(session, profile, place)?));
    let merged = merge::merge(&sources, trial.link(), &Restrictions::read(session)?);
    trial.lock()?.replace(merged.files, &merged.closed)
}

/// The modules that the home's other projects now have at a place.
pub(crate) fn neighbours(
    session: &Session,
    profile: &Profile,
    place: &Place,
) -> Result<Neighbours> {
    let mut neighbours = Neighbours::default();
    for Source { owner, tree, .. } in others(session, profile, place)? {
        neighbours.add(
            &owner,
            tree.modules.into_iter().map(|module| module.listing),
        );
    }
    Ok(neighbours)
}

fn others(session: &Session, profile: &Profile, place: &Place) -> Result<Vec<Source>> {
    let mut sources = sources(session, place, Generations::Current)?;
    sources.retain(|source| source.profile != profile.name());
    Ok(sources)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Generations {
    Current,
    /// Each that is or has been current.
    All,
}

/// What the home's generations bring to a place: the current ones, then each profile's newest first.
fn sources(session: &Session, place: &Place, which: Generations) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for profile in session.store()?.profiles()? {
        let current = profile.current_number()?;
        let (mut found, mut unindexed) = (Vec::new(), Vec::new());
        let mut oldest = None;
        for number in profile.numbers()?.into_iter().rev() {
            if which == Generations::Current && Some(number) != current {
                continue;
            }
            let Some(index) = Index::read(&profile.generation_path(number))? else {
                unindexed.push(number);
                continue;
            };
            for tree in index
                .trees
                .into_iter()
                .filter(|tree| tree.place == place.name)
            {
                oldest = Some(tree.clone());
                if !profile.is_staged(number)? {
                    found.push((number, tree));
                }
            }
        }
        let Some(oldest) = oldest else { continue };
        for number in unindexed {
            let tree = profile
                .generation(number)
                .map(|old| oldest.in_unindexed(&old));
            let tree = tree.ok().filter(|tree| !tree.modules.is_empty());
            found.extend(tree.map(|tree| (number, tree)));
        }
        let owner = owner(&profile);
        sources.extend(found.into_iter().map(|(number, tree)| Source {
            owner: owner.clone(),
            profile: profile.name().into(),
            is_current: Some(number) == current,
            texts: Texts::Stored(profile.generation_path(number).join(&tree.folder)),
            tree,
        }));
    }
    sources.sort_by_key(|source| !source.is_current);
    Ok(sources)
}

/// A profile's project, in words.
fn owner(profile: &Profile) -> String {
    let current = profile.current().ok().flatten();
    match current.and_then(|generation| generation.project.clone()) {
        Some(file) if file.exists() => file.display().to_string(),
        _ => format!("the profile {}", profile.name()),
    }
}
