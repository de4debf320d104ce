//! Taking over what a Spack has: first a survey, which changes nothing, and then the settings.

mod survey;

use hstore_builder::spack::Key;
use hstore_diagnostic::{Context as _, Result, diagnostic, ensure};

pub use self::survey::{Item, Survey, survey};
use crate::{Session, cache, host, mirror, repo, words::count};

/// The fewest digits that name a key, which are its long ID.
const MIN_KEY_DIGITS: usize = 16;

/// Which of Spack's keys the user has agreed to trust. They are asked about each other one.
#[derive(Default)]
pub struct Trust {
    /// Whether all are.
    pub all: bool,
    /// The fingerprints of some.
    pub fingerprints: Vec<String>,
}

/// Writes the settings. What cannot be taken over is reported, and keeps nothing else from it.
pub fn take_over(session: &Session, survey: &Survey, trust: &Trust) -> Result<()> {
    let keys = agreed_keys(session, survey, trust)?;
    let mut failures = 0;
    // Each later repository shadows the earlier, where each later mirror is tried after them.
    let (repositories, others): (Vec<_>, Vec<_>) =
        (survey.items.iter()).partition(|item| matches!(item, Item::Repository { .. }));
    for item in repositories.into_iter().rev().chain(others) {
        let outcome = take(&session.reloaded()?, item, &keys);
        if let Err(error) = outcome.with_context(|| format!("cannot take over {}", item.subject()))
        {
            session.error(&error);
            failures += 1;
        }
    }
    ensure!(
        failures == 0,
        "{} could not be taken over, and all else was",
        count(failures, "item", "items"),
        hint = "mend that and run the command again, which changes nothing twice"
    );
    Ok(())
}

fn take(session: &Session, item: &Item, keys: &[Key]) -> Result<()> {
    match item {
        Item::Repository { location, rev, .. } => {
            repo::add(session, location, rev.as_deref(), None)
        }
        Item::Packages(import) => host::take_over(session, import),
        Item::Mirror(new) => mirror::add(session, &new.url, new.name.as_deref(), &new.access),
        Item::Cache(new) if new.in_place => cache::spack::add_trusting(session, new, &[]),
        Item::Cache(_) if keys.is_empty() => {
            session.warn(diagnostic!(
                "{} is left out, since no key is trusted",
                item.subject(),
                hint = "name a key with `--trust FINGERPRINT`, or use `hstore cache add --spack --key FILE`"
            ));
            Ok(())
        }
        Item::Cache(new) => cache::spack::add_trusting(session, new, keys),
    }
}

fn agreed_keys(session: &Session, survey: &Survey, trust: &Trust) -> Result<Vec<Key>> {
    let names = |typed: &str, key: &Key| {
        let digits = typed
            .trim_start_matches("0x")
            .replace(' ', "")
            .to_uppercase();
        digits.len() >= MIN_KEY_DIGITS && key.fingerprint().ends_with(&digits)
    };
    for typed in &trust.fingerprints {
        ensure!(
            survey.keys.iter().any(|key| names(typed, key)),
            "Spack has no key `{typed}` for a build cache",
            hint = "give a whole fingerprint from the list, or its last {MIN_KEY_DIGITS} digits"
        );
    }
    let is_agreed = |key: &&Key| match trust.fingerprints.as_slice() {
        _ if trust.all => true,
        [] => (session.reporter).confirm(&format!("Trust builds that are signed by {key}?")),
        named => named.iter().any(|typed| names(typed, key)),
    };
    Ok(survey.keys.iter().filter(is_agreed).cloned().collect())
}
