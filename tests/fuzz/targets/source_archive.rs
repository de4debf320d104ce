//! A source archive stays inside its directory and its limits, whether or not it is refused.

use std::os::unix::fs::MetadataExt;

use hstore_fetch::{UnpackLimits, unpack_within};
use hstore_store::disk;
use walkdir::WalkDir;

const LIMITS: UnpackLimits = UnpackLimits {
    bytes: 1 << 20,
    entries: 32,
    depth: 8,
};

pub(crate) fn check(bytes: &[u8]) {
    let scratch = tempfile::tempdir().unwrap();
    let [archive, source] = ["archive", "source"].map(|name| scratch.path().join(name));
    fs_err::write(&archive, bytes).unwrap();
    let is_whole = unpack_within(&archive, &source, LIMITS).is_ok();

    assert_eq!(disk::names(scratch.path()).unwrap(), ["archive", "source"]);
    assert_eq!(fs_err::read(&archive).unwrap(), bytes);
    let (mut entries, mut size) = (0, 0);
    for item in WalkDir::new(&source).min_depth(1) {
        let item = item.unwrap();
        let metadata = item.metadata().unwrap();
        assert!(item.depth() as u64 <= LIMITS.depth);
        entries += 1;
        if metadata.is_file() {
            size += metadata.len();
            assert_eq!(metadata.nlink(), 1);
            assert!(!is_whole || matches!(metadata.mode() & 0o7777, 0o644 | 0o755));
        } else {
            assert!(metadata.is_dir() || metadata.is_symlink());
        }
    }
    assert!(entries <= LIMITS.entries && size <= LIMITS.bytes);
}
