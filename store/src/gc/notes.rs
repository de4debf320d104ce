//! The folder in which other homes say which of a site's entries they need.
//!
//! Anybody may write there, so nothing in it is trusted. A note is a list of hashes, of which only
//! those of the store's own entries count. Who wrote it is the owner of its file. Whatever is not a
//! small, recent, regular file is passed over, and no user's files can crowd out another's.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::Metadata;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err::os::unix::fs::OpenOptionsExt;
use hstore_spec::EntryHash;
use serde::{Deserialize, Serialize};

use crate::disk::{self, PendingFile};
use crate::format::{EntryId, parse_versioned};
use crate::{Error, Result, Store};

const FORMAT: u32 = 1;

/// The largest note that is read, in bytes, and the most entries that surely fit in one.
const MAX_NOTE_SIZE: u64 = 1 << 20;
const MAX_NOTED_ENTRIES: usize = 25_000;

/// How many notes of one user are read. There is one for each of their homes.
const MAX_NOTES_PER_USER: usize = 32;

/// The most characters of a home's path that are shown.
const MAX_SHOWN_LENGTH: usize = 120;

/// A note that has not changed is written again when it is this old.
const RENEWAL: Duration = Duration::from_secs(24 * 60 * 60);

/// A site's folder of notes.
#[derive(Debug, Clone)]
pub struct Notes {
    /// Where it is.
    pub directory: PathBuf,
    /// For how long a note counts after it was last written.
    pub lifetime: Duration,
}

/// A home that needs an entry.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Needer {
    /// The user who wrote its note.
    pub user: u32,
    /// Where the note says that it is, made safe to print.
    pub home: String,
}

/// Who needs each entry.
pub type Needs = HashMap<EntryHash, Vec<Needer>>;

#[derive(Serialize, Deserialize)]
struct Note {
    format: u32,
    home: String,
    entries: BTreeSet<EntryHash>,
}

impl Notes {
    /// What the notes for `site` ask of it.
    pub fn read(&self, site: &Store) -> Result<Needs> {
        let unreadable = |source| Error::Notes {
            directory: self.directory.clone(),
            source,
        };
        let (stored, start) = (stored_hashes(site)?, name_start(site));
        let mut read: HashMap<u32, HashSet<u64>> = HashMap::new();
        let mut needs = Needs::new();
        // The names are never gathered, since there may be millions.
        for item in fs_err::read_dir(&self.directory).map_err(unreadable)? {
            let item = item.map_err(unreadable)?;
            if !item
                .file_name()
                .as_encoded_bytes()
                .starts_with(start.as_bytes())
            {
                continue;
            }
            let Some((file, metadata)) = self.open(&item.path()) else {
                continue;
            };
            // Further names for somebody's file must not use up their share.
            let theirs = read.entry(metadata.uid()).or_default();
            if theirs.len() == MAX_NOTES_PER_USER || !theirs.insert(metadata.ino()) {
                continue;
            }
            let Some(note) = parse(file) else { continue };
            let needer = Needer {
                user: metadata.uid(),
                home: printable(&note.home),
            };
            for &hash in note.entries.iter().filter(|hash| stored.contains(hash)) {
                needs.entry(hash).or_default().push(needer.clone());
            }
        }
        for needers in needs.values_mut() {
            needers.sort();
            needers.dedup();
        }
        Ok(needs)
    }

    /// Whether the note of `home` for `site` is missing, or old enough to be written again.
    pub fn is_due(&self, home: &Store, site: &Store) -> bool {
        let found = fs_err::symlink_metadata(self.path(home, site));
        !found.is_ok_and(|found| age(&found) < RENEWAL.min(self.lifetime / 2))
    }

    /// Says which entries of `site` the generations and pins of `home` need.
    pub fn leave(&self, home: &Store, site: &Store) -> Result<()> {
        let path = self.path(home, site);
        let entries = needed(home, site)?;
        let earlier = self.open(&path).and_then(|(file, _)| parse(file));
        let is_said = match earlier {
            Some(earlier) => earlier.entries == entries && !self.is_due(home, site),
            None => entries.is_empty(),
        };
        if is_said {
            return Ok(());
        }
        // The site makes the folder, with the mode that it wants.
        fs_err::metadata(&self.directory)?;
        let note = Note {
            format: FORMAT,
            home: home.home().display().to_string(),
            entries,
        };
        let mut file = PendingFile::with_mode(path, 0o644)?;
        file.write_all(&serde_json::to_vec(&note).map_err(io::Error::from)?)?;
        Ok(file.commit_unflushed()?)
    }

    fn path(&self, home: &Store, site: &Store) -> PathBuf {
        let (user, home) = (nix::unistd::geteuid(), home.typed_root().digest());
        let name = format!("{}{user}-{home:.16}.json", name_start(site));
        self.directory.join(name)
    }

    /// Opens what may be a note. It follows no link and waits for no FIFO, whatever is swapped in.
    fn open(&self, path: &Path) -> Option<(fs_err::File, Metadata)> {
        let counts = |found: &Metadata| {
            found.is_file() && found.len() <= MAX_NOTE_SIZE && age(found) < self.lifetime
        };
        fs_err::symlink_metadata(path).ok().filter(counts)?;
        let file = fs_err::OpenOptions::new()
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY)
            .open(path)
            .ok()?;
        let metadata = file.metadata().ok().filter(counts)?;
        Some((file, metadata))
    }
}

/// One folder may serve several sites.
fn name_start(site: &Store) -> String {
    format!("{:.16}-", site.typed_root().digest())
}

/// A file's owner can set its modification time to any year, but not its time of change.
fn age(file: &Metadata) -> Duration {
    let seconds = jiff::Timestamp::now()
        .as_second()
        .saturating_sub(file.mtime().min(file.ctime()));
    Duration::from_secs(seconds.try_into().unwrap_or(0))
}

fn parse(file: fs_err::File) -> Option<Note> {
    let mut bytes = Vec::new();
    file.take(MAX_NOTE_SIZE).read_to_end(&mut bytes).ok()?;
    parse_versioned(&bytes, FORMAT, |note: &Note| note.format).ok()
}

fn printable(text: &str) -> String {
    let shown = text.chars().take(MAX_SHOWN_LENGTH);
    shown
        .map(|letter| match letter {
            ' '..='~' => letter,
            _ if letter.is_alphanumeric() => letter,
            _ => '?',
        })
        .collect()
}

/// The entries of a store, among them those that a collection has retired for the moment.
fn stored_hashes(store: &Store) -> Result<HashSet<EntryHash>> {
    let names = disk::names(store.root())?;
    Ok(names
        .iter()
        .filter_map(|name| EntryId::hash_in(name))
        .collect())
}

fn needed(home: &Store, site: &Store) -> Result<BTreeSet<EntryHash>> {
    let mut paths = Vec::new();
    for profile in home.profiles()? {
        let numbers = profile.numbers()?.into_iter();
        let generations = numbers.filter_map(|number| profile.generation(number).ok());
        generations.for_each(|generation| paths.extend(generation.upstream.clone()));
    }
    for id in home.pins()? {
        // A pin whose closure is broken must not cost the others their note.
        let closure = home
            .closure(home.locate(&id)?.as_slice())
            .unwrap_or_default();
        paths.extend(closure.iter().map(|entry| entry.directory().to_owned()));
    }
    let names = paths
        .iter()
        .filter_map(|path| path.strip_prefix(site.root()).ok());
    let hashes: BTreeSet<_> = names
        .filter_map(|name| EntryId::hash_in(name.to_str()?))
        .collect();
    Ok(hashes.into_iter().take(MAX_NOTED_ENTRIES).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_of_format_1_is_read_and_written_alike() {
        let text = include_str!("../../../tests/fixtures/note/1.json");
        let read: Note = serde_json::from_str(text).unwrap();
        assert_eq!(serde_json::to_string(&read).unwrap(), text.trim_end());
    }
}
