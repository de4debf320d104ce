//! Collecting garbage.

use std::time::Duration;

use hstore_diagnostic::Result;
use hstore_store::disk;
use hstore_store::gc::{self, Event, Garbage};

use crate::{Session, words::label};

/// Deletes the entries that nothing needs, with their logs. `wait` is how long other hosts may
/// cache a directory, if that is not to be judged by the filesystem.
pub fn collect(session: &Session, wait: Option<Duration>) -> Result<Vec<Garbage>> {
    let options = gc::Options {
        cache_lifetime: wait,
    };
    let garbage = gc::collect(&session.store()?, &options, &|event| report(session, event))?;
    for Garbage { id, .. } in &garbage {
        disk::remove_file(session.logs().path(id))?;
    }
    Ok(garbage)
}

fn report(session: &Session, event: Event<'_>) {
    match event {
        Event::Waiting(time) => {
            session.status(
                "Waiting",
                format!(
                    "{} s, until other hosts have seen what is to go",
                    time.as_secs()
                ),
            );
        }
        Event::Deleted(Garbage { id, .. }) => session.status("Deleted", label(id)),
        Event::Stuck(error) => {
            let what = error.to_string();
            session.warn(format!(
                "{} ({}); the next `gc` tries again",
                what.lines().next().unwrap_or_default(),
                error.kind()
            ));
        }
    }
}
