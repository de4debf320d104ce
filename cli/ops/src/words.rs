//! Numbers and names as messages spell them.

use std::time::Duration;

use hstore_store::EntryId;

/// `1 entry` or `3 entries`.
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// A time that a setting or a flag gives in days.
pub(crate) fn days(number: u64) -> Duration {
    Duration::from_secs(number * 24 * 60 * 60)
}

/// `name@version`.
pub fn label(id: &EntryId) -> String {
    format!("{}@{}", id.name(), id.version())
}
