//! What kind of filesystem a path lies on.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use hstore_config::variable;

/// The variables by which centres name a user's scratch space.
const SCRATCH_VARIABLES: [&str; 5] = [
    "SCRATCH",
    "PSCRATCH",
    "CSCRATCH",
    "SCRATCHDIR",
    "MEMBERWORK",
];

/// The filesystems that serve as scratch space more often than not.
const SCRATCH_KINDS: [&str; 2] = ["lustre", "beegfs"];

/// Its name as `mount` gives it, such as `ext4` or `nfs4`.
pub(super) fn kind(path: &Path) -> Option<String> {
    kind_in(&fs_err::read_to_string("/proc/mounts").ok()?, &real(path))
}

/// Whether files there are likely to be deleted once they are old.
pub(super) fn seems_purged(path: &Path) -> bool {
    let real = real(path);
    let is_scratch = |part: &OsStr| part.to_string_lossy().to_lowercase().contains("scratch");
    let mut named = SCRATCH_VARIABLES.into_iter().filter_map(variable);
    path.iter().chain(&real).any(is_scratch)
        || named.any(|it| fs_err::canonicalize(it).is_ok_and(|top| real.starts_with(top)))
        || kind(path).is_some_and(|kind| SCRATCH_KINDS.contains(&kind.as_str()))
}

/// The nearest directory that exists, with links resolved.
fn real(path: &Path) -> PathBuf {
    let mut resolved = path.ancestors().flat_map(fs_err::canonicalize);
    resolved.next().unwrap_or_default()
}

/// A later mount hides an earlier one, at the same place or below it.
fn kind_in(mounts: &str, path: &Path) -> Option<String> {
    mounts.lines().rev().find_map(|line| {
        let mut fields = line.split(' ').skip(1);
        let (place, kind) = (fields.next()?.replace(r"\040", " "), fields.next()?);
        path.starts_with(place).then(|| kind.to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_mount_above_a_path_is_its_filesystem() {
        let mounts = "/dev/sda / xfs rw 0 0\nmap /my\\040home autofs rw 0 0\n\
                      server:/ /my\\040home nfs4 rw 0 0\n";
        let kind = |path: &str| kind_in(mounts, path.as_ref()).unwrap();
        assert_eq!([kind("/my home/ada"), kind("/my")], ["nfs4", "xfs"]);
    }
}
