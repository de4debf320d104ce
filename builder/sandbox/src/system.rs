//! The host's own system, for what runs without a base: recipes being read, and Landlock's builds.

use std::ffi::CStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_spec::Version;

const DIRECTORIES: [&str; 9] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt", "/sys",
];

/// Whether `path` is visible to a process that sees the host's system, unless it is private.
pub fn is_in_system(path: &Path) -> bool {
    DIRECTORIES
        .into_iter()
        .chain(["/etc"])
        .any(|directory| path.starts_with(directory))
}

/// The version of the glibc that this process runs on, as installed programs will.
pub fn running_libc() -> Version {
    // SAFETY: glibc returns a pointer to a constant string.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) };
    version
        .to_string_lossy()
        .parse()
        .expect("glibc's version is a number with dots")
}

/// The system's files and directories, less what is `private`.
pub(crate) fn paths(private: &[PathBuf]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    // A user whose home is `/` or `/usr/sbin` still needs the system.
    let private: Vec<_> = private
        .iter()
        .filter(|path| !holds_programs(path))
        .collect();
    for directory in DIRECTORIES
        .into_iter()
        .map(Path::new)
        .filter(|path| path.exists())
    {
        without(directory, &private, &mut paths);
    }
    // Root owns the secrets in /etc, and needs no capability to read them.
    let mut secrets = Vec::new();
    if nix::unistd::geteuid().is_root() {
        secrets = unreadable_by_others(Path::new("/etc"));
    }
    without(
        Path::new("/etc"),
        &secrets.iter().chain(private).collect::<Vec<_>>(),
        &mut paths,
    );
    paths
}

fn holds_programs(path: &Path) -> bool {
    let programs = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"];
    programs
        .iter()
        .any(|directory| Path::new(directory).starts_with(path))
}

/// Adds the fewest paths that cover `path` and nothing that is `hidden`.
fn without(path: &Path, hidden: &[&PathBuf], paths: &mut Vec<PathBuf>) {
    if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
        paths.push(path.to_owned());
    } else if !hidden.iter().any(|hidden| *hidden == path) {
        let children = fs_err::read_dir(path).into_iter().flatten().flatten();
        for child in children.map(|entry| entry.path()) {
            // Showing a link shows its target.
            let target = fs_err::canonicalize(&child);
            let overlaps = |target: &Path| {
                hidden
                    .iter()
                    .any(|hidden| target.starts_with(hidden) || hidden.starts_with(target))
            };
            if target.is_ok_and(|target| target == child || !overlaps(&target)) {
                without(&child, hidden, paths);
            }
        }
    }
}

fn unreadable_by_others(directory: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(directory).into_iter().flatten();
    entries
        .filter(|entry| !entry.path_is_symlink())
        .filter(|entry| {
            entry
                .metadata()
                .is_ok_and(|metadata| metadata.mode() & 0o004 == 0)
        })
        .map(walkdir::DirEntry::into_path)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_inside_the_system_is_left_out_with_the_links_to_it() {
        let scratch = tempfile::tempdir().unwrap();
        let top = fs_err::canonicalize(scratch.path()).unwrap();
        for directory in ["apps/cmake", "users/ann/store", "users/shared"] {
            fs_err::create_dir_all(top.join(directory)).unwrap();
        }
        fs_err::os::unix::fs::symlink("users/ann/store", top.join("shortcut")).unwrap();

        let mut paths = Vec::new();
        without(&top, &[&top.join("users/ann")], &mut paths);
        paths.sort();
        assert_eq!(paths, [top.join("apps"), top.join("users/shared")]);
    }
}
