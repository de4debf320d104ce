//! Reading the text of a file: size limits, byte-order marks and pasted look-alike characters.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use hstore_spec::suggest;

use crate::error::{Error, Position, Result};

/// The size in bytes of the largest file of settings, be they hstore's, a project's or Spack's.
const MAX_SETTINGS_SIZE: u64 = 4 << 20;

/// The text of a file of settings, without a byte-order mark.
pub fn read_settings(path: &Path) -> Result<String> {
    read(path, MAX_SETTINGS_SIZE)
}

/// Some absolute paths, each with its [state](state_of).
pub type FileStates = BTreeMap<PathBuf, Option<String>>;

/// A digest of a file of settings, or of the names in a folder. What cannot be read has none.
pub fn state_of(path: &Path) -> Option<String> {
    let text = read_settings(path).ok().or_else(|| {
        let names = hstore_fs::names(path).ok()?;
        (!names.is_empty()).then(|| names.join("/"))
    });
    text.as_deref().map(digest)
}

pub(crate) fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_string()
}

/// The text of a file that has at most `limit` bytes, without a byte-order mark.
pub(crate) fn read(path: &Path, limit: u64) -> Result<String> {
    let whole = Position::File(path.into());
    let mut bytes = Vec::new();
    fs_err::File::open(path)
        .and_then(|opened| opened.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| whole.error(format_args!("cannot be read: {}", error.kind())))?;
    if bytes.len() as u64 > limit {
        return Err(whole.error(format_args!("is over the limit of {} MiB", limit >> 20)));
    }
    match std::str::from_utf8(&bytes) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(error) => Err(
            Position::Line(path.into(), Lines::of(&bytes).at(error.valid_up_to()))
                .error("this is not UTF-8 text")
                .hint("save the file as UTF-8"),
        ),
    }
}

/// Where the lines of a text end.
pub(crate) struct Lines(Vec<usize>);

impl Lines {
    pub(crate) fn of(text: impl AsRef<[u8]>) -> Self {
        let bytes = text.as_ref().iter().zip(0..);
        Self(
            bytes
                .filter_map(|(&byte, at)| (byte == b'\n').then_some(at))
                .collect(),
        )
    }

    /// The number of the line that holds a byte.
    pub(crate) fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|&end| end < offset)
    }
}

impl Error {
    /// Points out a character at the fault that looks right and is not. YAML often notices a line late.
    pub(crate) fn noting_lookalikes(self) -> Self {
        let Position::Line(file, number) = &self.place else {
            return self;
        };
        let text = read_settings(file).unwrap_or_default();
        let mut near = [*number, number.saturating_sub(1)].into_iter();
        let found = near.find_map(|number| {
            let line = text.lines().nth(number.checked_sub(1)?)?;
            Some(format!("line {number} {}", suggest::lookalike(line)?))
        });
        match found {
            Some(hint) => self.hint(hint),
            None => self,
        }
    }
}
