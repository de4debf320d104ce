//! Numbers and names as people read them.

use hstore_store::EntryId;

/// A number of bytes as people read it.
pub(crate) fn size(bytes: u64) -> String {
    indicatif::BinaryBytes(bytes).to_string()
}

/// `1 entry` or `3 entries`.
pub(crate) fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// `name@version`.
pub(crate) fn label(id: &EntryId) -> String {
    format!("{}@{}", id.name(), id.version())
}
