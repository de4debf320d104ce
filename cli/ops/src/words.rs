//! Numbers and names as messages spell them.

use hstore_store::EntryId;

/// `1 entry` or `3 entries`.
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// `name@version`.
pub fn label(id: &EntryId) -> String {
    format!("{}@{}", id.name(), id.version())
}
