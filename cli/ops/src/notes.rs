//! The notes in which homes tell a site which of its entries they need.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use hstore_config::Config;
use hstore_diagnostic::{Diagnostic, Result};
use hstore_store::gc::{Needer, Notes};
use hstore_store::profile::Profile;
use hstore_store::{EntryId, disk};

use crate::Session;
use crate::words::{days, label};

/// How many homes, or entries, one line names unless it is to be whole.
const MAX_NAMED: usize = 5;

/// When a home writes its notes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// Its profiles or pins may have changed.
    Change,
    /// It is in use, so notes that are growing old are written again.
    Use,
}

/// Tells each site whose store is used in place what this home needs. A failure is a warning.
pub fn leave(session: &Session, occasion: Occasion) {
    // The command has said, or will say, what is wrong with the store.
    let Ok(store) = session.store() else { return };
    for site in store.upstreams().iter().filter(|_| store.exists()) {
        let theirs = Config::of_home(site.home()).ok();
        if let Some(notes) = theirs
            .as_ref()
            .and_then(folder)
            .or_else(|| folder(&session.config))
            && (occasion == Occasion::Change || notes.is_due(&store, site))
            && let Err(error) = notes.leave(&store, site)
        {
            session.warn(Diagnostic::with_causes(&error).about(format_args!(
                "cannot tell {} what you need of it",
                site.home().display()
            )));
        }
    }
}

/// The notes that others leave for this home, if it has a folder for them.
pub(crate) fn for_this_home(session: &Session) -> Option<Notes> {
    // The site's settings are also those of its users, who need not be able to list the folder.
    let layer = session.config.settings.layer_of(&["notes_dir"])?;
    folder(&session.config).filter(|notes| {
        layer.directory == session.home() || fs_err::read_dir(&notes.directory).is_ok()
    })
}

fn folder(config: &Config) -> Option<Notes> {
    Some(Notes {
        directory: config.notes_dir.clone()?,
        lifetime: days(config.notes_days as u64),
    })
}

/// Takes out of `chosen` the generations that are the last to hold what another home needs, and
/// says who that is. Of several that hold it, the newest stays.
pub(crate) fn spare_generations(
    session: &Session,
    profile: &Profile,
    chosen: &mut Vec<u64>,
) -> Result<()> {
    let Some(notes) = for_this_home(session).filter(|_| !chosen.is_empty()) else {
        return Ok(());
    };
    let store = session.store()?;
    let mut needs = notes.read(&store)?;
    let closure = |profile: &Profile, number| -> Vec<EntryId> {
        profile
            .generation(number)
            .map(|found| found.closure.clone())
            .unwrap_or_default()
    };
    for other in store.profiles()? {
        let mut numbers = other.numbers()?;
        numbers.retain(|number| other.name() != profile.name() || !chosen.contains(number));
        for id in numbers
            .into_iter()
            .flat_map(|number| closure(&other, number))
        {
            needs.remove(&id.hash());
        }
    }
    let mut spared = HashSet::new();
    for &number in chosen.iter().rev() {
        let mut wants: BTreeMap<Needer, BTreeSet<String>> = BTreeMap::new();
        for id in closure(profile, number) {
            for needer in needs.remove(&id.hash()).unwrap_or_default() {
                wants.entry(needer).or_default().insert(label(&id));
            }
        }
        for (needer, labels) in wants {
            let labels = some_of(session, labels.into_iter().collect());
            session.status(
                "Kept",
                format!("generation {number}, since {} needs {labels}", who(&needer)),
            );
            spared.insert(number);
        }
    }
    if !spared.is_empty() {
        session.hint("`--ignore-notes` prunes them all the same; `gc` then keeps only the entries that are needed");
    }
    chosen.retain(|number| !spared.contains(number));
    Ok(())
}

/// The users and homes that need something, in words.
pub(crate) fn describe(session: &Session, needers: &[Needer]) -> String {
    some_of(session, needers.iter().map(who).collect())
}

fn who(needer: &Needer) -> String {
    format!("{} ({})", disk::user_name(needer.user), needer.home)
}

fn some_of(session: &Session, items: Vec<String>) -> String {
    if items.len() <= MAX_NAMED || session.is_verbose() {
        return items.join(", ");
    }
    format!(
        "{} and {} more",
        items[..MAX_NAMED].join(", "),
        items.len() - MAX_NAMED
    )
}
