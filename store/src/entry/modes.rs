//! The modes and times of everything in a finished entry.

use std::io;
use std::path::Path;

use crate::disk::{self, FIXED_TIME};

pub(super) const READ_ONLY: u32 = 0o444;
pub(super) const RUNNABLE: u32 = 0o555;

pub(super) fn file_mode(executable: bool) -> u32 {
    if executable { RUNNABLE } else { READ_ONLY }
}

pub(super) fn seal_directory(path: &Path) -> io::Result<()> {
    disk::set_mode(path, RUNNABLE)?;
    disk::set_time(path, FIXED_TIME)
}
