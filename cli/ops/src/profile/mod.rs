//! Finding profiles, and switching, pruning and deleting their generations.

pub mod shell;

use std::path::PathBuf;

use hstore_diagnostic::{Context as _, Result, diagnostic, ensure};
use hstore_store::profile::{Generation, Profile, Switch};

use crate::modules::{
    self,
    release::{self, Places},
};
use crate::project::ProjectLayout;
use crate::{Session, links, project_file, words::label};

/// The profile that commands use unless they are given another.
pub const DEFAULT_PROFILE: &str = "default";

const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

/// Which generations to delete. The current one never is.
pub struct PruneOptions {
    /// Only these, unless there are none.
    pub numbers: Vec<u64>,
    /// Keep this many of the newest.
    pub keep: Option<usize>,
    /// Keep those that have been current within so many days.
    pub older_than: Option<u32>,
    /// Whether to delete even the last to hold what another home needs.
    pub ignore_notes: bool,
    /// Whether only to choose them.
    pub dry_run: bool,
}

/// The profile that a word on the command line names: its name, or a project's file or folder.
///
/// A bare word that is no profile's name may be that of a synced project's folder.
pub fn open(session: &Session, word: Option<&str>) -> Result<Profile> {
    let profile = open_or_new(session, word)?;
    match word {
        Some(word) if word == profile.name() && word != DEFAULT_PROFILE && !exists(&profile)? => {
            Ok(project_file::profile_of_folder(session, word)?.unwrap_or(profile))
        }
        _ => Ok(profile),
    }
}

/// The same for a command that makes profiles, to which a bare word is always a name.
pub fn open_or_new(session: &Session, word: Option<&str>) -> Result<Profile> {
    let word = word.unwrap_or(DEFAULT_PROFILE);
    let is_path = word.contains('/')
        || word.ends_with(".toml")
        || word.ends_with(".yaml")
        || word.ends_with('.');
    if is_path {
        project_file::profile(session, word.as_ref())
    } else {
        Ok(session.store()?.profile(word)?)
    }
}

pub(crate) fn exists(profile: &Profile) -> Result<bool> {
    Ok(!profile.numbers()?.is_empty() || profile.current_number()?.is_some())
}

/// Fails unless a profile exists.
pub fn require(profile: &Profile) -> Result<()> {
    ensure!(
        exists(profile)?,
        "there is no profile `{}`",
        profile.name(),
        hint = "`hstore profile list` shows them"
    );
    Ok(())
}

/// The current generation of a profile that has to have one.
pub fn current(profile: &Profile) -> Result<Generation> {
    profile.current()?.with_context(|| {
        diagnostic!(
            "the profile `{}` is empty",
            profile.name(),
            hint = "`hstore install{} NAME` adds a package",
            flag_for(profile)
        )
    })
}

/// What a command in a hint needs in order to mean this profile.
pub fn flag_for(profile: &Profile) -> String {
    if profile.name() == DEFAULT_PROFILE {
        String::new()
    } else {
        format!(" -p {}", profile.name())
    }
}

/// Warns if a store or a tree that a generation uses in place no longer has what it needs.
pub fn warn_if_collected(session: &Session, generation: &Generation) {
    let gone: Vec<_> = generation
        .collected_upstream()
        .into_iter()
        .map(label)
        .collect();
    if !gone.is_empty() {
        session.warn(format!(
            "the store that you use in place no longer has {}",
            gone.join(", ")
        ));
        session.hint("`hstore verify --repair` downloads or builds what is missing");
    }
    let trees = session.config.all_remotes(hstore_config::RemoteKind::Cache);
    if trees.is_ok_and(|all| all.iter().any(|cache| cache.spack && cache.in_place))
        && let Ok(store) = session.store()
    {
        let entries = (generation.closure.iter()).filter_map(|id| store.locate(id).ok()?);
        let gone = entries.filter(|entry| entry.is_uninstalled());
        let gone = Vec::from_iter(gone.map(|entry| entry.node().to_string()));
        if !gone.is_empty() {
            session.warn(format!("Spack has uninstalled {}", gone.join(", ")));
            session.hint("`hstore verify --repair` makes a generation that does without");
        }
    }
}

/// Makes a generation the current one, with its modules.
pub fn switch(session: &Session, profile: &Profile, number: u64) -> Result<Switch> {
    let switch = profile.switch(number)?;
    release::publish(session, profile).map(|()| switch)
}

/// Goes back to the generation that the current one was made from, with its modules.
pub fn rollback(session: &Session, profile: &Profile) -> Result<Switch> {
    let switch = profile.rollback()?;
    release::publish(session, profile).map(|()| switch)
}

/// Deletes a profile, with its modules and the links that lead to it.
pub fn delete(session: &Session, profile: &Profile) -> Result<()> {
    require(profile)?;
    // Nothing that is wrong with the settings or the project may keep it from being deleted.
    let (places, roots) = (
        Places::of(profile)?,
        roots_of(session, profile).unwrap_or_default(),
    );
    profile.delete()?;
    hstore_store::disk::remove_file(crate::project::last_sync::path(session, profile))?;
    links::remove(roots, profile)?;
    withdraw_modules(session, profile, &places);
    Ok(())
}

/// The paths at which the settings, or a profile's project, ask for links to it.
fn roots_of(session: &Session, profile: &Profile) -> Result<Vec<PathBuf>> {
    let newest = profile.generation(profile.numbers()?.pop().unwrap_or_default())?;
    let Some(file) = &newest.project else {
        let trees = modules::trees_of_settings(session, &mut Default::default())?;
        return Ok(trees.into_iter().filter_map(|tree| tree.root).collect());
    };
    let project = project_file::read_quietly(session, Some(file))?;
    Ok(ProjectLayout::new(&project, profile, |_| true)
        .links()
        .into_keys()
        .collect())
}

/// Takes the modules of deleted generations out of their roots. Deleting must work on a full disk.
fn withdraw_modules(session: &Session, profile: &Profile, places: &Places) {
    if let Err(error) = places.publish(session, profile) {
        session.warn(
            error
                .flatten()
                .about("the deleted modules stay until the next sync"),
        );
    }
}

/// Deletes generations, and returns their numbers.
pub fn prune(session: &Session, profile: &Profile, options: &PruneOptions) -> Result<Vec<u64>> {
    profile.require_link()?;
    let mut chosen = choose(profile, options)?;
    if !options.ignore_notes {
        crate::notes::spare_generations(session, profile, &mut chosen)?;
    }
    if options.dry_run {
        return Ok(chosen);
    }
    let places = Places::of(profile)?;
    // With nothing to delete, an earlier prune may still have been killed before its last step.
    let pruned = if chosen.is_empty() {
        chosen
    } else {
        profile.prune(&chosen)?
    };
    withdraw_modules(session, profile, &places);
    Ok(pruned)
}

fn choose(profile: &Profile, options: &PruneOptions) -> Result<Vec<u64>> {
    let (mut numbers, current) = (profile.numbers()?, profile.current_number()?);
    for &number in &options.numbers {
        ensure!(
            Some(number) != current,
            "generation {number} is the current one",
            hint = "switch to another first"
        );
        if !numbers.contains(&number) {
            profile.generation(number)?;
        }
    }
    // One that waits to be released is not old, and is no generation to go back to.
    let mut waiting = Vec::new();
    for &number in numbers.iter().filter(|&&number| Some(number) > current) {
        waiting.extend(profile.is_staged(number)?.then_some(number));
    }
    numbers.retain(|number| !waiting.contains(number));
    numbers.truncate(numbers.len().saturating_sub(options.keep.unwrap_or(0)));
    if options.older_than.is_some() || !options.numbers.is_empty() {
        numbers.extend(waiting);
        numbers.sort_unstable();
    }
    if let Some(days) = options.older_than {
        let limit = jiff::Timestamp::now().as_second() - i64::from(days) * SECONDS_PER_DAY;
        let last_used = profile.last_used()?;
        numbers.retain(|number| last_used.get(number).is_some_and(|&time| time < limit));
    }
    let is_named = |number| options.numbers.is_empty() || options.numbers.contains(&number);
    numbers.retain(|&number| Some(number) != current && is_named(number));
    Ok(numbers)
}
