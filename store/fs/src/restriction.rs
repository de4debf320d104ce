//! Files that only their owner, or one group, may read.

use std::fmt;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Gid, Group, getegid, geteuid, getgroups};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{PendingFile, optional, other_owner, remove_access_lists, set_group, set_mode};

/// Who may read something that is closed to the world. It lies in the mode and the group of the
/// file itself, so the kernel enforces it for every program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Restriction {
    /// Its owner alone.
    Owner,
    /// Its owner, and the group with this number.
    Group(u32),
}

impl Restriction {
    /// The restriction that a file or directory is under, unless everybody may read it.
    pub fn of(path: &Path) -> io::Result<Option<Self>> {
        let found = fs_err::metadata(path)?;
        Ok(match found.mode() & 0o044 {
            0 => Some(Self::Owner),
            0o040 => Some(Self::Group(found.gid())),
            _ => None,
        })
    }

    /// Whether this process may put its own files under it.
    pub fn is_within_our_rights(self) -> bool {
        let Self::Group(group) = self else {
            return true;
        };
        let group = Gid::from_raw(group);
        geteuid().is_root()
            || getegid() == group
            || getgroups().is_ok_and(|groups| groups.contains(&group))
    }

    /// This one, or else the stricter one that anybody can impose.
    #[must_use]
    pub fn or_owner(self) -> Self {
        if self.is_within_our_rights() {
            self
        } else {
            Self::Owner
        }
    }

    /// What is left of a mode under it. The group never gets to write.
    pub fn limit(self, mode: u32) -> u32 {
        match self {
            Self::Owner => mode & 0o700,
            Self::Group(_) => mode & 0o700 | (mode & 0o500) >> 3,
        }
    }

    /// Imposes it on a file or directory of ours, which is at no moment open to the wrong group.
    pub fn apply(self, path: &Path) -> io::Result<()> {
        let found = fs_err::metadata(path)?;
        if let Self::Group(group) = self {
            set_mode(path, Self::Owner.limit(found.mode()))?;
            // An inherited list could name others, to whom the group's bits would open it.
            remove_access_lists(path);
            if found.gid() != group {
                set_group(path, group)?;
            }
        }
        set_mode(path, self.limit(found.mode()))
    }

    /// Imposes it on a whole tree of ours, and first on the top, which closes all the rest.
    pub fn apply_throughout(self, top: &Path) -> io::Result<()> {
        for item in WalkDir::new(top) {
            let item = item?;
            if !item.file_type().is_symlink() {
                self.apply(item.path())?;
            }
        }
        Ok(())
    }

    /// Imposes it on a file, if there is one. Another user's is replaced by a copy of our own.
    pub fn impose(self, file: &Path) -> io::Result<()> {
        match optional(Self::of(file))? {
            None => return Ok(()),
            Some(present) if present == Some(self) => return Ok(()),
            Some(_) if other_owner(file).is_none() => return self.apply(file),
            Some(_) => {}
        }
        let mut original = match fs_err::File::open(file) {
            // Its owner has closed it in another way, which is not ours to change.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(()),
            opened => opened?,
        };
        let mut copy = PendingFile::restricted(file, Some(self))?;
        io::copy(&mut original, &mut copy)?;
        copy.commit()
    }

    /// Lets everybody read a tree of ours again. The top comes last.
    pub fn lift_throughout(top: &Path) -> io::Result<()> {
        for item in WalkDir::new(top).contents_first(true) {
            let item = item?;
            if !item.file_type().is_symlink() {
                let own = item.metadata()?.mode() & 0o700;
                set_mode(item.path(), own | (own & 0o500) >> 3 | (own & 0o500) >> 6)?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Restriction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Owner => f.write_str("its owner"),
            Self::Group(number) => match Group::from_gid(Gid::from_raw(number)) {
                Ok(Some(group)) => write!(f, "the group `{}`", group.name),
                _ => write!(f, "the group {number}"),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate as disk;

    #[test]
    fn a_tree_is_closed_and_opened_with_its_programs_still_runnable() {
        let directory = tempfile::tempdir().unwrap();
        let paths = ["top", "top/program", "top/data"].map(|name| directory.path().join(name));
        for (path, mode) in paths.iter().zip([0o755, 0o555, 0o444]).rev() {
            if mode != 0o755 {
                disk::write(path, "").unwrap();
            }
            set_mode(path, mode).unwrap();
        }
        let modes = || {
            paths
                .clone()
                .map(|path| fs_err::metadata(path).unwrap().mode() & 0o7777)
        };
        let ours = Restriction::Group(getegid().as_raw());
        for (restriction, expected) in [
            (Restriction::Owner, [0o700, 0o500, 0o400]),
            (ours, [0o750, 0o550, 0o440]),
        ] {
            restriction.apply_throughout(&paths[0]).unwrap();
            assert_eq!(modes(), expected);
            assert_eq!(Restriction::of(&paths[0]).unwrap(), Some(restriction));
        }
        Restriction::lift_throughout(&paths[0]).unwrap();
        assert_eq!(modes(), [0o755, 0o555, 0o444]);
    }
}
