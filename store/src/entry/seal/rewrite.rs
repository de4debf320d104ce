//! The few changes that sealing makes to the contents of files.

use std::io::{self, Read, Write};
use std::path::Path;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::{memchr, memmem};

use super::{SealOptions, UNREPLACED};
use crate::Result;
use crate::disk::{self, FIXED_TIME, NewFile};
use crate::entry::{Item, ItemKind, open_file};
use crate::format::{MARK_LENGTH, METADATA_DIRECTORY, PADDING, ROOT_WIDTH};
use crate::shebang::{MAX_SHEBANG_BYTES, Script, split_line};

/// A larger file is data, and is left as it is.
const MAX_REWRITTEN_BYTES: u64 = 64 << 20;

/// Rewrites text files and Python's byte code.
pub(super) struct Rewriter<'a> {
    options: &'a SealOptions,
    searcher: AhoCorasick,
}

/// Whether a rewrite kept the file as it was, in [`UNREPLACED`].
#[derive(PartialEq)]
pub(super) enum Original {
    Dropped,
    Kept,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(options: &'a SealOptions) -> Self {
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(options.replacements.iter().map(|(old, _)| old))
            .expect("a few paths are within the automaton's limits");
        Self { options, searcher }
    }

    pub(super) fn rewrite(&self, prefix: &Path, item: &Item) -> Result<Original> {
        let ItemKind::File { executable, size } = item.kind else {
            return Ok(Original::Dropped);
        };
        if size > MAX_REWRITTEN_BYTES || item.path.starts_with(METADATA_DIRECTORY) {
            return Ok(Original::Dropped);
        }
        let path = prefix.join(&item.path);
        let is_byte_code = path.extension().is_some_and(|extension| extension == "pyc");
        let mut file = open_file(&path)?;
        let mut old = Vec::with_capacity(8192);
        (&mut file).take(4096).read_to_end(&mut old)?;
        if !is_byte_code && memchr(0, &old).is_some() {
            return Ok(Original::Dropped);
        }
        file.read_to_end(&mut old)?;
        drop(file);
        let mut kept = Original::Dropped;
        let new = if is_byte_code {
            redate_byte_code(&old)
        } else if memchr(0, &old).is_some() {
            // Text with a binary tail, such as a self-extracting archive, counts its own bytes.
            None
        } else if self.searcher.is_match(&old) {
            if self.options.keep_unreplaced {
                let copy = prefix
                    .join(METADATA_DIRECTORY)
                    .join(UNREPLACED)
                    .join(&item.path);
                disk::create_dir_all(copy.parent().unwrap_or(prefix))?;
                let text = self.with_runnable_shebang(&old, executable);
                write(&copy, text.as_deref().unwrap_or(&old), executable)?;
                kept = Original::Kept;
            }
            let new: Vec<_> = self
                .options
                .replacements
                .iter()
                .map(|(_, new)| new)
                .collect();
            let text = self.searcher.replace_all_bytes(&old, &new);
            self.with_runnable_shebang(&text, executable).or(Some(text))
        } else {
            self.with_runnable_shebang(&old, executable)
        };
        if let Some(new) = new.filter(|new| *new != old) {
            disk::remove_file(&path)?;
            write(&path, &new, executable)?;
        }
        Ok(kept)
    }

    /// The text with a first line that works after the build, unless it has one already.
    fn with_runnable_shebang(&self, text: &[u8], executable: bool) -> Option<Vec<u8>> {
        let plain = (self.options.sbang.as_deref()).and_then(|sbang| without_sbang(text, sbang));
        if executable {
            shorten_shebang(plain.as_deref().unwrap_or(text)).or(plain)
        } else {
            plain
        }
    }
}

pub(super) fn write(path: &Path, contents: &[u8], executable: bool) -> io::Result<()> {
    let mut file = NewFile::create(path, if executable { 0o700 } else { 0o600 })?;
    file.write_all(contents)?;
    file.close()
}

/// Drops a first line that runs `sbang`, which leaves the real one first. In Lua and JavaScript
/// that one is written as a comment, `--!` or `//!`.
fn without_sbang(script: &[u8], sbang: &str) -> Option<Vec<u8>> {
    let (first, rest) = split_line(script.strip_prefix(b"#!")?);
    if !first.trim_ascii_end().ends_with(sbang.as_bytes()) {
        return None;
    }
    let marks: [&[u8]; 3] = [b"#!", b"--!", b"//!"];
    let rest = marks.into_iter().find_map(|mark| rest.strip_prefix(mark))?;
    Some([b"#!", rest].concat())
}

/// Makes byte code agree with the fixed time of its source, or Python would ignore it.
fn redate_byte_code(old: &[u8]) -> Option<Vec<u8>> {
    let offset = match (u16::from_le_bytes(*old.first_chunk()?), old.get(2..8)?) {
        (3392..20000, b"\r\n\0\0\0\0") => 8,
        // From 3.7 on, other flags mean that it is checked against a hash.
        (3392..20000, _) => return None,
        (_, [b'\r', b'\n', ..]) => 4,
        _ => return None,
    };
    let mut new = old.to_vec();
    new.get_mut(offset..offset + 4)?
        .copy_from_slice(&FIXED_TIME.to_le_bytes()[..4]);
    Some(new)
}

/// Moves a first line that the kernel would cut short, or that names a store, into a comment.
fn shorten_shebang(text: &[u8]) -> Option<Vec<u8>> {
    let (first, _) = split_line(text);
    let mark = &PADDING[ROOT_WIDTH - 1 - MARK_LENGTH..];
    let must_move =
        first.len() > MAX_SHEBANG_BYTES || memmem::find(first, mark.as_bytes()).is_some();
    let script = Script::plain(text).filter(|_| must_move)?;
    Some(script.text_through_shell())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_first_line_moves() {
        assert_eq!(shorten_shebang(b"#!/usr/bin/perl -w\nprint 1;\n"), None);
        let directory = "/long".repeat(30);
        let script = format!("#!{directory}/perl -w\n# coding: latin-1\nprint 1;\n");
        let shortened = String::from_utf8(shorten_shebang(script.as_bytes()).unwrap()).unwrap();
        assert!(shortened.lines().next().unwrap().len() <= MAX_SHEBANG_BYTES);
        insta::assert_snapshot!(shortened.replace(&directory, "[LONG]"), @r#"
        #!/usr/bin/env -S /bin/bash --norc -pc '{ read -r _;read -r _;read -r _ _ _l;}<"$0";eval "$_l" #perl'
        # coding: latin-1
        # hstore: exec '[LONG]/perl' '-w' "$0" "$@"
        print 1;
        "#);
    }

    #[test]
    fn byte_code_gets_the_fixed_time_unless_it_is_checked_by_hash() {
        let time = &FIXED_TIME.to_le_bytes()[..4];
        assert_eq!(
            &redate_byte_code(b"\xa7\r\r\n\0\0\0\0TIMESIZE").unwrap()[8..12],
            time
        );
        assert_eq!(
            &redate_byte_code(b"\x33\r\r\nTIMESIZE").unwrap()[4..8],
            time
        );
        assert_eq!(redate_byte_code(b"\xa7\r\r\n\x03\0\0\0HASHHASH"), None);
    }
}
