//! What a file holds that hstore does not act on.

use std::fmt;

use crate::document::{Entry, Fields};
use crate::error::{Error, Position};

/// The keys that were read and set aside.
#[derive(Debug, Default)]
pub struct IgnoredKeys {
    /// Dotted keys that change no graph, each once, in the order met.
    pub ignored: Vec<String>,
    /// Keys that would change a graph. The roots can be listed despite them, but not solved.
    pub unsupported: Vec<Error>,
}

impl IgnoredKeys {
    pub(crate) fn ignore(&mut self, key: impl fmt::Display) {
        let key = key.to_string();
        if !self.ignored.contains(&key) {
            self.ignored.push(key);
        }
    }

    /// Ignores whichever keys of the map at `parent` were not taken.
    pub(crate) fn ignore_rest(&mut self, parent: &str, fields: Fields<'_>) {
        for entry in fields.rest() {
            self.ignore(format_args!("{parent}.{}", entry.key));
        }
    }

    pub(crate) fn refuse(&mut self, place: &Position, what: impl fmt::Display, hint: &str) {
        let error = place.error(format_args!(
            "{what} is not supported, and would change what is built"
        ));
        if self
            .unsupported
            .iter()
            .all(|known| known.place != *place || known.cause != error.cause)
        {
            self.unsupported.push(error.hint(hint));
        }
    }

    /// Refuses a key that neither hstore nor Spack knows, in a section that decides graphs.
    pub(crate) fn refuse_unknown(&mut self, parent: &str, entry: &Entry, known: &str) {
        let hint = format!("the keys here are {known}");
        self.refuse(
            &entry.place,
            format_args!("`{parent}.{}`", entry.key),
            &hint,
        );
    }

    /// The one warning that names every ignored key.
    pub fn warning(&self) -> Option<String> {
        (!self.ignored.is_empty()).then(|| format!("ignoring `{}`", self.ignored.join("`, `")))
    }

    /// Fails on the first key that bars a solve.
    pub fn check(&self) -> Result<(), Error> {
        self.unsupported.first().cloned().map_or(Ok(()), Err)
    }
}
