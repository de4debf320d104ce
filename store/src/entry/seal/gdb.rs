//! gdb's scripts, which GLib and others install under a copy of their library's whole path.
//!
//! Names are not relocated, so that path would bind the entry. gdb also looks beside the library.

use std::io;
use std::path::{Path, PathBuf};

use hstore_spec::EntryHash;

use crate::disk;
use crate::entry::{Item, ItemKind};

const AUTO_LOAD: &str = "share/gdb/auto-load";

/// Moves each script for a file of the entry `hash` beside that file. Returns whether any moved.
pub(super) fn move_scripts(prefix: &Path, hash: EntryHash, items: &[Item]) -> io::Result<bool> {
    let mut moved = false;
    for item in items {
        let Some(place) = place_of(item, hash) else {
            continue;
        };
        // Items are found without following links, so this folder is inside the prefix.
        let is_its_folder = |other: &Item| {
            matches!(other.kind, ItemKind::Directory) && place.parent() == Some(&other.path)
        };
        if items.iter().any(is_its_folder) && items.iter().all(|other| other.path != place) {
            disk::rename(prefix.join(&item.path), prefix.join(&place))?;
            moved = true;
            for folder in item.path.ancestors().skip(1) {
                if folder.as_os_str().is_empty() || !disk::remove_empty_dir(prefix.join(folder))? {
                    break;
                }
            }
        }
    }
    Ok(moved)
}

/// What follows the entry's own name in the path of a script.
fn place_of(item: &Item, hash: EntryHash) -> Option<PathBuf> {
    let mut names = item.path.strip_prefix(AUTO_LOAD).ok()?.iter();
    let hash = hash.to_string();
    names.find(|name| name.as_encoded_bytes().starts_with(hash.as_bytes()))?;
    let is_script = item.path.file_stem()?.as_encoded_bytes().ends_with(b"-gdb");
    (is_script && matches!(item.kind, ItemKind::File { .. })).then(|| names.collect())
}
