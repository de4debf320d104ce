//! Sealing reads whatever a build installs: ELF, `#!` lines, compressed data and R's databases.
//! It refuses the file, or makes an entry that verifies. R's index may follow, after `INDEX`.

use hstore_store::format::Draft;
use hstore_store::{Record, SealOptions, Store, disk, verify};

const RECORD: &str = include_str!("../../fixtures/cache/entries/toy/uoifbqwd2ncdbknnlnzvnxjveyx6twty/560156b5c8b5fa16.json");

pub(crate) fn check(bytes: &[u8]) {
    let scratch = tempfile::tempdir().unwrap();
    let store = Store::open(scratch.path().join("home")).unwrap();
    let lease = store.with_flush(false).lease().unwrap();
    let record = Record::parse(RECORD).unwrap();
    let staging = lease.stage(&record.id()).unwrap();

    let mark = bytes.windows(5).position(|window| window == b"INDEX");
    let (data, index) = mark.map_or((bytes, &[][..]), |at| (&bytes[..at], &bytes[at + 5..]));
    // Some files are looked into only if they name the store.
    let naming = [data, lease.store().root().as_os_str().as_encoded_bytes()].concat();
    let files = [("program", data), ("text", &naming), ("a.rdb", data), ("a.rdx", index), ("a.rds", data)];
    for (name, contents) in files {
        fs_err::write(staging.prefix().join(name), contents).unwrap();
    }
    disk::set_mode(staging.prefix().join("program"), 0o755).unwrap();

    let draft = Draft {
        graph: record.graph().unwrap(),
        inputs: record.inputs.clone(),
        provenance: Default::default(),
        run_environment: Vec::new(),
        extends: Vec::new(),
    };
    if let Ok(sealed) = staging.seal(draft, &SealOptions::default()) {
        sealed.publish().unwrap();
        assert!(verify::check(lease.store()).unwrap().problems.is_empty());
    }
    drop(lease);
    disk::remove_tree(scratch.path()).unwrap();
}
