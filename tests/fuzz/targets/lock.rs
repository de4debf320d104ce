//! A lock is refused, or is read again as it was written.

use hstore_project::lock::Lock;

pub(crate) fn check(bytes: &[u8]) {
    let (_scratch, path) = crate::scratch_file("hstore.lock", bytes);
    if let Ok(Some(lock)) = Lock::read(&path) {
        let written = lock.to_text();
        fs_err::write(&path, &written).unwrap();
        assert_eq!(Lock::read(&path).unwrap().unwrap().to_text(), written);
    }
}
