//! What must hold for any input to each parser of our own. `run` fuzzes these, and the test here
//! replays their seeds, among which belongs each input that ever showed a fault.

#![allow(
    clippy::disallowed_methods,
    reason = "the targets write their own files"
)]

use std::path::PathBuf;

use tempfile::TempDir;

/// Panics if its parser does, or breaks a promise.
pub type Check = fn(&[u8]);

macro_rules! targets {
    ($($name:ident),*) => {
        $(mod $name;)*

        /// Each target by its name, in the order of those.
        pub const TARGETS: &[(&str, Check)] = &[$((stringify!($name), $name::check)),*];
    };
}

targets!(
    build_file,
    cache_archive,
    index,
    installed_file,
    lock,
    package_lock,
    project,
    recipe_code,
    record,
    server_text,
    source_archive,
    spack_file,
    spec,
    system_text,
    version
);

/// A file with these contents, in a directory that goes when it is dropped.
fn scratch_file(name: &str, bytes: &[u8]) -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    fs_err::write(&path, bytes).unwrap();
    (directory, path)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use hstore_store::disk::names;

    use super::TARGETS;

    #[test]
    fn each_target_passes_on_its_seeds() {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds");
        let targets = Vec::from_iter(TARGETS.iter().map(|(name, _)| *name));
        assert_eq!(names(&seeds).unwrap(), targets);
        for (target, check) in TARGETS {
            for name in names(&seeds.join(target)).unwrap() {
                let bytes = fs_err::read(seeds.join(target).join(&name)).unwrap();
                let outcome = std::panic::catch_unwind(|| check(&bytes));
                assert!(outcome.is_ok(), "{target}/{name}");
            }
        }
    }
}
