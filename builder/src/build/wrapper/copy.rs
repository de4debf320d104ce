//! `cp`, for a build whose dependencies are read-only.
//!
//! `cp` gives a copy the mode of its original, so a recipe could not change its copy of a
//! dependency's file. Under Spack it can, since installed files stay writable there. In an isolated
//! build this stands in for `cp`, and lets the owner write what was copied from a read-only mount.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::statvfs::{FsFlags, statvfs};
use walkdir::WalkDir;

/// The role's name.
pub(super) const NAME: &str = "cp";

/// Where the sandbox shows the real program.
pub(crate) const REAL: &str = "/hstore/cp";

const OWNER_WRITE: u32 = 0o200;

/// Runs the real `cp`, and returns its exit code.
pub(super) fn run(arguments: &[OsString]) -> io::Result<i32> {
    let mut copies = copies(arguments);
    copies.retain(|(source, _)| {
        statvfs(source).is_ok_and(|mount| mount.flags().contains(FsFlags::ST_RDONLY))
    });
    let mut command = Command::new(REAL);
    command.arg0(NAME).args(arguments);
    if copies.is_empty() {
        return Err(command.exec());
    }
    let status = command.status()?;
    for (source, copy) in copies {
        for item in WalkDir::new(&source).into_iter().flatten() {
            let below = item.path().strip_prefix(&source).unwrap_or(item.path());
            // `cp` has reported what it could not copy.
            let _ = make_writable(&copy.join(below).components().collect::<PathBuf>());
        }
    }
    Ok(status.code().unwrap_or(1))
}

fn make_writable(path: &Path) -> io::Result<()> {
    let metadata = fs_err::symlink_metadata(path)?;
    if metadata.is_symlink() {
        return Ok(());
    }
    let mode = metadata.permissions().mode() | OWNER_WRITE;
    fs_err::set_permissions(path, PermissionsExt::from_mode(mode))
}

/// Each source of a `cp` that has not run yet, and the path that its copy will have.
fn copies(arguments: &[OsString]) -> Vec<(PathBuf, PathBuf)> {
    let (mut operands, mut folder) = (Vec::<&OsStr>::new(), None);
    let (mut is_exact, mut keeps_parents) = (false, false);
    let mut words = arguments.iter().map(OsString::as_os_str);
    while let Some(word) = words.next() {
        let bytes = word.as_bytes();
        match bytes {
            b"--" => operands.extend(words.by_ref()),
            b"--parents" => keeps_parents = true,
            b"--no-target-directory" => is_exact = true,
            b"--target-directory" => folder = words.next(),
            [b'-', b'-', ..] => {
                let value = bytes.strip_prefix(b"--target-directory=");
                folder = value.map(OsStr::from_bytes).or(folder);
            }
            [b'-', letters @ ..] => {
                let mut parts = letters.splitn(2, |&letter| letter == b't');
                is_exact |= parts.next().is_some_and(|flags| flags.contains(&b'T'));
                match parts.next() {
                    Some([]) => folder = words.next(),
                    Some(value) => folder = Some(OsStr::from_bytes(value)),
                    None => {}
                }
            }
            _ => operands.push(word),
        }
    }
    let Some(target) = folder.or_else(|| operands.pop()).map(Path::new) else {
        return Vec::new();
    };
    let is_folder = !is_exact && target.is_dir();
    let copy_of = |source: &Path| {
        if keeps_parents {
            target.join(source.strip_prefix("/").unwrap_or(source))
        } else if is_folder && !source.as_os_str().as_bytes().ends_with(b"/.") {
            target.join(source.file_name().unwrap_or_default())
        } else {
            target.to_owned()
        }
    };
    let sources = operands.into_iter().map(Path::new);
    sources
        .map(|source| (source.to_owned(), copy_of(source)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_place_of_each_copy_is_known() {
        for (line, expected) in [
            ("-p /s/a new", "new"),
            ("/s/a /s/b /", "/a /b"),
            ("-R /s/a/. /", "/"),
            ("-rT /s/a /", "/"),
            ("-at / /s/a", "/a"),
            ("--target-directory=/ -- -a", "/-a"),
            ("--parents /s/a /", "/s/a"),
        ] {
            let words: Vec<_> = line.split(' ').map(OsString::from).collect();
            let found: Vec<_> = copies(&words).into_iter().map(|(_, copy)| copy).collect();
            let expected: Vec<_> = expected.split(' ').map(PathBuf::from).collect();
            assert_eq!(found, expected, "{line}");
        }
    }
}
