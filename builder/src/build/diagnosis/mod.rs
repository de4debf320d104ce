//! Reads a failed build's log for the lines that matter, and for what the build lacked.

mod excerpt;
mod missing;
mod provider;

use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

pub use self::missing::MissingRequirement;
pub use self::provider::MissingDependency;
pub(super) use self::provider::{Catalogue, Remedy};

/// Only this much of the end of a log is read.
const TAIL_BYTES: u64 = 1 << 20;

/// What a log says about its failure.
#[derive(Debug, Default)]
pub(super) struct Diagnosis {
    /// The errors, with a little of what surrounds them.
    pub(super) excerpt: Vec<String>,
    /// What the build looked for and did not find.
    pub(super) missing: Option<MissingRequirement>,
}

impl Diagnosis {
    /// Examines the end of the log at `path`.
    pub(super) fn of_log(path: &Path) -> io::Result<Self> {
        let mut log = fs_err::File::open(path)?;
        let length = log.metadata()?.len();
        log.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES)))?;
        let mut tail = Vec::new();
        log.take(TAIL_BYTES).read_to_end(&mut tail)?;
        Ok(Self::of_text(&String::from_utf8_lossy(&tail)))
    }

    fn of_text(log: &str) -> Self {
        let lines: Vec<String> = log.lines().map(excerpt::printable).collect();
        let lines = excerpt::last_command(&lines);
        Self {
            excerpt: excerpt::select(lines),
            missing: MissingRequirement::find(lines),
        }
    }
}
