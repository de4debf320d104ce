//! Making a build name its new prefix, and those of its dependencies.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Write;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use aho_corasick::{AhoCorasick, Input, MatchKind};
use hstore_diagnostic::{Context as _, Error, Result, diagnostic, ensure};
use hstore_fs::NewFile;
use hstore_spec::EntryHash;

use crate::archive::{BuildInfo, Kind, Unpacked};
use crate::elf;

/// The size in bytes of the largest file that is relocated, which happens in memory.
const MAX_FILE_SIZE: u64 = 8 << 30;

/// A linker may let a short string share the end of a longer one, so this many bytes before a NUL
/// stay as they are.
const SHARED_END: usize = 7;

/// How far beneath the root of a tree a prefix may lie.
const MAX_PROJECTION_LENGTH: usize = 512;

/// Finds the old prefixes in some bytes.
struct Moves<'a> {
    /// For each of `new`, and last for the old tree's root.
    searcher: AhoCorasick,
    new: Vec<&'a [u8]>,
    by_hash: &'a HashMap<EntryHash, PathBuf>,
    root: &'a [u8],
}

impl Unpacked {
    /// The path of the script that ran its long `#!` lines.
    pub fn sbang(&self) -> String {
        let path = self.info.sbang_install_path.clone();
        path.unwrap_or_else(|| "/bin/sbang".into())
    }

    /// Rewrites the files of the build `own` for `prefixes`, which has the new one for its own hash
    /// and for those of its dependencies, and moves them into the empty folder `destination`.
    pub fn relocate(
        &self,
        own: EntryHash,
        prefixes: &HashMap<EntryHash, PathBuf>,
        destination: &Path,
    ) -> Result<()> {
        let moves = Moves::new(&self.info, own, prefixes)?;
        for path in self.listed(&self.info.relocate_binaries, &Kind::File) {
            self.edit(path, |bytes| moves.in_binary(bytes))?;
        }
        for path in self.listed(&self.info.relocate_textfiles, &Kind::File) {
            self.edit(path, |bytes| {
                *bytes = moves.in_text(bytes);
                Ok(true)
            })?;
        }
        for path in self.listed(&self.info.relocate_links, &Kind::Symlink) {
            let link = self.prefix.join(path);
            let target = moves.in_text(fs_err::read_link(&link)?.as_os_str().as_bytes());
            hstore_fs::replace_symlink(OsStr::from_bytes(&target), link)?;
        }
        for (path, kind) in &self.names {
            if let Kind::HardLink(first) = kind {
                hstore_fs::hard_link(self.prefix.join(first), self.prefix.join(path))?;
            }
        }
        for path in self
            .names
            .keys()
            .filter(|path| path.components().count() == 1)
        {
            hstore_fs::rename(self.prefix.join(path), destination.join(path))?;
        }
        Ok(())
    }

    /// Those of `paths` that the archive has made, and so that lie inside the prefix, each once.
    fn listed<'a>(&'a self, paths: &'a [PathBuf], kind: &Kind) -> Vec<&'a Path> {
        let first_name = |path: &'a PathBuf| match self.names.get(path) {
            Some(Kind::HardLink(first)) => first.as_path(),
            _ => path,
        };
        let mut paths = Vec::from_iter(paths.iter().map(first_name));
        paths.retain(|path| self.names.get(*path) == Some(kind));
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    /// `change` returns whether it changed anything.
    fn edit(&self, path: &Path, change: impl Fn(&mut Vec<u8>) -> Result<bool>) -> Result<()> {
        let file = self.prefix.join(path);
        let metadata = fs_err::metadata(&file)?;
        let subject = || {
            format!(
                "it cannot be moved to this store, because of {}",
                path.display()
            )
        };
        ensure!(
            metadata.len() <= MAX_FILE_SIZE,
            "{}: it is over the limit of {} GiB",
            subject(),
            MAX_FILE_SIZE >> 30
        );
        let mut bytes = fs_err::read(&file)?;
        if change(&mut bytes).with_context(subject)? {
            hstore_fs::remove_file(&file)?;
            let mut new = NewFile::create(&file, metadata.mode() & 0o777)?;
            new.write_all(&bytes)?;
            new.close()?;
        }
        Ok(())
    }
}

impl<'a> Moves<'a> {
    fn new(
        info: &'a BuildInfo,
        own: EntryHash,
        by_hash: &'a HashMap<EntryHash, PathBuf>,
    ) -> Result<Self> {
        let root = info.buildpath.trim_end_matches('/');
        let (own, own_prefix) = (own.to_string(), format!("{root}/{}", info.relative_prefix));
        let listed = (info.hash_to_prefix.iter())
            .chain(
                info.prefix_to_hash
                    .iter()
                    .map(|(prefix, hash)| (hash, prefix)),
            )
            .chain((!info.relative_prefix.is_empty()).then_some((&own, &own_prefix)))
            .filter(|(_, old)| old.len() > 1);
        let (mut old, new): (Vec<_>, Vec<_>) = listed
            .filter_map(|(hash, old)| {
                let new = by_hash.get(&hash.parse().ok()?)?;
                Some((old.as_str(), new.as_os_str().as_bytes()))
            })
            .unzip();
        old.push(&info.buildpath);
        let mut builder = AhoCorasick::builder();
        let searcher = builder.match_kind(MatchKind::LeftmostLongest).build(old);
        Ok(Self {
            searcher: searcher.map_err(Error::foreign)?,
            new,
            by_hash,
            root: root.as_bytes(),
        })
    }

    /// The first old prefix from `start` on, and what replaces it.
    fn find(&self, bytes: &[u8], mut start: usize) -> Option<(Range<usize>, &'a [u8])> {
        loop {
            let found = self.searcher.find(Input::new(bytes).range(start..))?;
            if let Some(new) = self.new.get(found.pattern().as_usize()) {
                return Some((found.range(), new));
            }
            if let Some((length, new)) = self.beneath_root(&bytes[found.end()..]) {
                return Some((found.start()..found.end() + length, new));
            }
            start = found.end();
        }
    }

    /// An archive lists only some prefixes. The others are known by the hashes that end them.
    fn beneath_root(&self, rest: &[u8]) -> Option<(usize, &'a [u8])> {
        let is_in_path = |byte: &&u8| byte.is_ascii_alphanumeric() || b"/_-.+=".contains(byte);
        let length = rest
            .iter()
            .take(MAX_PROJECTION_LENGTH)
            .take_while(is_in_path)
            .count();
        let mut ends =
            (EntryHash::LENGTH..=length).filter(|&end| end == length || rest[end] == b'/');
        ends.find_map(|end| {
            let hash = std::str::from_utf8(&rest[end - EntryHash::LENGTH..end]).ok()?;
            let new = self.by_hash.get(&hash.parse().ok()?)?;
            Some((end, new.as_os_str().as_bytes()))
        })
    }

    fn in_text(&self, text: &[u8]) -> Vec<u8> {
        let (mut moved, mut done) = (Vec::with_capacity(text.len()), 0);
        while let Some((old, new)) = self.find(text, done) {
            moved.extend_from_slice(&text[done..old.start]);
            moved.extend_from_slice(new);
            done = old.end;
        }
        moved.extend_from_slice(&text[done..]);
        moved
    }

    /// Folders of the old tree that have no new place are dropped: anybody might make them again.
    fn in_search_path(&self, path: &[u8]) -> Vec<u8> {
        let folders = path.split(|&byte| byte == b':').filter_map(|folder| {
            let is_in_tree =
                (folder.strip_prefix(self.root)).is_some_and(|it| it.starts_with(b"/"));
            (!is_in_tree || self.find(folder, 0).is_some()).then(|| self.in_text(folder))
        });
        folders.collect::<Vec<_>>().join(&b':')
    }

    fn in_binary(&self, bytes: &mut Vec<u8>) -> Result<bool> {
        if !self.searcher.is_match(&*bytes) {
            return Ok(false);
        }
        // The search paths are put aside, so that no new prefix is taken for an old one.
        let paths = elf::take_search_paths(bytes);
        let (loaded, mut done) = (elf::loaded_ranges(bytes), 0);
        while let Some((old, new)) = self.find(bytes, done) {
            done = old.end;
            // What is never loaded, such as debugging data, may keep the old path.
            let matters =
                (loaded.as_ref()).is_none_or(|all| all.iter().any(|it| it.contains(&old.start)));
            ensure!(
                replace_in_place(bytes, old.clone(), new) || !matters,
                diagnostic!(
                    "it has a prefix compiled in, with room for {} bytes where {} are needed",
                    old.len(),
                    new.len() + SHARED_END + 1,
                    hint =
                        "use its tree in place, or have Spack build it with `padded_length: 256`"
                )
            );
        }
        for path in paths {
            let moved = self.in_search_path(&path.text);
            path.put_back(bytes, &moved)
                .context("its RPATH has no room to grow")?;
        }
        Ok(true)
    }
}

/// Writes `new` over a prefix in a string without moving any other byte, if it can.
fn replace_in_place(bytes: &mut [u8], old: Range<usize>, new: &[u8]) -> bool {
    let Some(spare) = old.len().checked_sub(new.len()) else {
        return false;
    };
    let rest = &bytes[old.end..];
    match rest.iter().take(SHARED_END).position(|&byte| byte == 0) {
        // The string ends too soon after the prefix for the prefix's last bytes to be overwritten.
        Some(length) if bytes[old.clone()] != *new => {
            if spare <= SHARED_END {
                return false;
            }
            let string = [new, &rest[..=length]].concat();
            bytes[old.start..][..string.len()].copy_from_slice(&string);
        }
        // Leading slashes keep the length, for strings that are counted and not ended.
        _ => {
            bytes[old.start..][..spare].fill(b'/');
            bytes[old.start + spare..old.end].copy_from_slice(new);
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_prefix_that_the_archive_does_not_list_is_known_by_its_hash() {
        let (listed, unlisted, unknown) = ("a".repeat(32), "b".repeat(32), "c".repeat(32));
        let info = BuildInfo {
            buildpath: "/old".into(),
            hash_to_prefix: [(listed.clone(), "/elsewhere/a".into())].into(),
            ..BuildInfo::default()
        };
        let prefixes = [(&listed, "/new/a"), (&unlisted, "/new/b")];
        let prefixes = prefixes
            .map(|(hash, new)| (hash.parse().unwrap(), new.into()))
            .into();
        let moves = Moves::new(&info, listed.parse().unwrap(), &prefixes).unwrap();
        let path = format!("/elsewhere/a/lib:/old/x86/b-1-{unlisted}/lib:/old/c-{unknown}:/older");
        assert_eq!(
            moves.in_text(path.as_bytes()),
            format!("/new/a/lib:/new/b/lib:/old/c-{unknown}:/older").as_bytes()
        );
        assert_eq!(
            moves.in_search_path(path.as_bytes()),
            b"/new/a/lib:/new/b/lib:/older"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_string_names_the_new_path_and_keeps_its_end(
            old in "/[a-m]{8,30}", new in "/[n-z]{1,30}", rest in "(/[a-z]{1,12})?",
        ) {
            let before = format!("{old}{rest}\0next").into_bytes();
            let mut after = before.clone();
            if replace_in_place(&mut after, 0..old.len(), new.as_bytes()) {
                let string = after.split(|&byte| byte == 0).next().unwrap();
                prop_assert_eq!(Path::new(OsStr::from_bytes(string)), PathBuf::from(format!("{new}{rest}")));
                let end = old.len() + rest.len() - SHARED_END;
                prop_assert_eq!(&after[end..], &before[end..]);
            } else {
                prop_assert!(new.len() + SHARED_END >= old.len());
                prop_assert_eq!(after, before);
            }
        }
    }
}
