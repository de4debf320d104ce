//! Whatever Spack writes is read or refused: a lock, an index, an archive, a program or a keyring.

use hstore_project::spack::SpackLock;

pub(crate) fn check(bytes: &[u8]) {
    let scratch = tempfile::tempdir().unwrap();
    hstore_builder::spack::fuzz_file(bytes, scratch.path());

    let (_scratch, path) = crate::scratch_file(SpackLock::FILE_NAME, bytes);
    if let Ok(lock) = SpackLock::read(&path) {
        assert!((lock.roots.iter()).all(|root| lock.nodes.contains_key(&root.hash)));
    }
}
