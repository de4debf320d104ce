//! Finding profiles, and pruning their generations.

pub mod shell;

use hstore_diagnostic::{Context as _, Result, diagnostic, ensure};
use hstore_store::profile::{Generation, Profile};

use crate::{Session, project_file, words::label};

/// The profile that commands use unless they are given another.
pub const DEFAULT_PROFILE: &str = "default";

const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

/// Which generations to delete. The current one never is.
pub struct PruneOptions {
    /// Only these, unless there are none.
    pub numbers: Vec<u64>,
    /// Keep this many of the newest.
    pub keep: Option<usize>,
    /// Keep those of the last so many days.
    pub older_than: Option<u32>,
    /// Whether only to choose them.
    pub dry_run: bool,
}

/// The profile that a word on the command line names: its name, or a project's file or folder.
pub fn open(session: &Session, word: Option<&str>) -> Result<Profile> {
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

/// Fails unless a profile exists.
pub fn require(profile: &Profile) -> Result<()> {
    ensure!(
        !profile.numbers()?.is_empty() || profile.current_number()?.is_some(),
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

/// Warns if a store that a generation uses in place has collected what it needs.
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
}

/// Deletes generations, and returns their numbers.
pub fn prune(session: &Session, profile: &Profile, options: &PruneOptions) -> Result<Vec<u64>> {
    let mut chosen = choose(profile, options)?;
    for number in profile.held_numbers()? {
        if chosen.contains(&number) {
            session.warn(format!(
                "generation {number} stays, since a running command uses it"
            ));
            chosen.retain(|&other| other != number);
        }
    }
    if options.dry_run || chosen.is_empty() {
        return Ok(chosen);
    }
    Ok(profile.prune(&chosen)?)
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
    numbers.truncate(numbers.len().saturating_sub(options.keep.unwrap_or(0)));
    let limit = options
        .older_than
        .map(|days| jiff::Timestamp::now().as_second() - i64::from(days) * SECONDS_PER_DAY);
    let is_old = |number| {
        limit.is_none_or(|limit| {
            profile
                .generation(number)
                .is_ok_and(|old| old.created < limit)
        })
    };
    let is_named = |number| options.numbers.is_empty() || options.numbers.contains(&number);
    numbers.retain(|&number| Some(number) != current && is_named(number) && is_old(number));
    Ok(numbers)
}
