//! Shows several layers as one tree, with bind mounts alone.
//!
//! An overlay mount would be shorter, but kernels before 5.11 refuse it to users. A tree of hard
//! links would have to be stored for every combination, and cannot be made of another user's files.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::FileType;
use std::io;
use std::path::{Path, PathBuf};

use crate::policy::Mount;

/// Returns the mounts that show the contents of `sources` in `target`; of two files, the first.
///
/// A directory is mounted whole if it is in one layer and none of the `others` lies inside it.
/// The rest are rebuilt in `target`, entry by entry.
pub(super) fn unite(
    sources: &[PathBuf],
    target: &Path,
    others: &[Mount],
) -> io::Result<Vec<Mount>> {
    let mut entries: BTreeMap<OsString, (FileType, Vec<PathBuf>)> = BTreeMap::new();
    for source in sources {
        for entry in fs_err::read_dir(source)? {
            let entry = entry?;
            let kind = entry.file_type()?;
            let (first, paths) = entries
                .entry(entry.file_name())
                .or_insert((kind, Vec::new()));
            if paths.is_empty() || (first.is_dir() && kind.is_dir()) {
                paths.push(entry.path());
            }
        }
    }
    let mut mounts = Vec::new();
    for (name, (kind, mut paths)) in entries {
        let inside = target.join(name);
        let is_needed =
            || inside.exists() || others.iter().any(|other| lies_in(&other.target, &inside));
        if kind.is_symlink() {
            fs_err::os::unix::fs::symlink(fs_err::read_link(&paths[0])?, inside)?;
        } else if kind.is_dir() && (paths.len() > 1 || is_needed()) {
            fs_err::create_dir_all(&inside)?;
            mounts.extend(unite(&paths, &inside, others)?);
        } else {
            mounts.push(Mount {
                source: paths.swap_remove(0),
                target: inside,
                writable: false,
            });
        }
    }
    Ok(mounts)
}

/// Whether `path` may be in `directory`, given that /bin and /lib are often links into /usr.
fn lies_in(path: &Path, directory: &Path) -> bool {
    let is_linked = ["/bin", "/sbin", "/lib", "/lib64"]
        .iter()
        .any(|top| path.starts_with(top));
    let merged = || Path::new("/usr").join(path.strip_prefix("/").unwrap_or(path));
    path.starts_with(directory) || (is_linked && merged().starts_with(directory))
}

#[cfg(test)]
mod tests {
    use hstore_store::disk;

    use super::*;

    #[test]
    fn only_directories_that_are_shared_are_taken_apart() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().join(name);
        for file in [
            "base/bin/sh",
            "base/share/perl/a",
            "base/opt/a",
            "gcc/bin/cc",
            "gcc/bin/sh",
            "gcc/lib/a",
        ] {
            disk::write(at(file), "").unwrap();
        }
        disk::symlink("elsewhere", at("base/lib")).unwrap();
        disk::create_dir(at("root")).unwrap();

        let others = [Mount::read_only(at("root/opt/cuda"))];
        let mounts = unite(&[at("base"), at("gcc")], &at("root"), &others).unwrap();
        let sources: Vec<_> = mounts.into_iter().map(|mount| mount.source).collect();
        assert_eq!(
            sources,
            ["gcc/bin/cc", "base/bin/sh", "base/opt/a", "base/share"].map(at)
        );
        assert_eq!(
            fs_err::read_link(at("root/lib")).unwrap(),
            Path::new("elsewhere")
        );
    }
}
