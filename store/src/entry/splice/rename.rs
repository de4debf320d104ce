//! Replacing the names of some entries' directories by others of the same length.

use std::collections::HashMap;

use hstore_spec::EntryHash;

use crate::entry::relocate::Rewrite;
use crate::format::EntryId;

/// The old and the new name, by the hash with which the old one starts.
pub(super) struct Renames(HashMap<Vec<u8>, [Vec<u8>; 2]>);

impl Renames {
    pub(super) fn new(moved: &HashMap<EntryId, EntryId>) -> Self {
        let rename = |(old, new): (&EntryId, &EntryId)| {
            let names = [old, new].map(|id| id.directory().into_bytes());
            (old.hash().to_string().into_bytes(), names)
        };
        Self(moved.iter().map(rename).collect())
    }
}

impl Rewrite for Renames {
    /// A hash, a name and a version are shorter than this.
    const SPAN: usize = 256;

    /// It does not ask for a root before the name, so relative paths are found too.
    fn apply_before(&self, bytes: &mut [u8], limit: usize) {
        let mut searched = EntryHash::LENGTH;
        while let Some(found) = (bytes.get(searched..)).and_then(|rest| memchr::memchr(b'-', rest))
        {
            let dash = searched + found;
            let start = dash - EntryHash::LENGTH;
            if start >= limit {
                return;
            }
            searched = dash + 1;
            let hash = &bytes[start..dash];
            if hash.iter().rev().all(u8::is_ascii_alphanumeric)
                && let Some([old, new]) = self.0.get(hash)
                && bytes[start..].starts_with(old)
            {
                bytes[start..][..new.len()].copy_from_slice(new);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::entry::relocate::Relocated;

    #[test]
    fn a_name_is_replaced_wherever_a_chunk_ends() {
        let id = |byte, name| {
            let version = "1.0".parse().unwrap();
            EntryId::new(EntryHash::from_digest(&[byte; 32]), name, &version)
        };
        let (old, new, other) = (id(1, "abc"), id(2, "xyz"), id(3, "abc").directory());
        let renames = Renames::new(&HashMap::from([(old.clone(), new.clone())]));
        let chunk = 128 << 10;
        for lead in (chunk - 400..chunk + 2).step_by(7).chain([0]) {
            let text = |id: &EntryId| {
                let (lead, name) = ("x".repeat(lead), id.directory());
                format!("{lead}{name}/lib:../{other}:{name}")
            };
            let before = text(&old);
            let after = std::io::read_to_string(Relocated::new(&renames, before.as_bytes()));
            assert!(after.unwrap() == text(&new), "at offset {lead}");
        }
    }
}
