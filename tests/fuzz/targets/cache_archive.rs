//! An archive from a cache is what its record describes, or leaves nothing behind.

use hstore_store::{Record, Store, disk, verify};
use hstore_store::{archive, format::Facts};

const RECORD: &str = include_str!(
    "../../fixtures/cache/entries/toy/uoifbqwd2ncdbknnlnzvnxjveyx6twty/560156b5c8b5fa16.json"
);

pub(crate) fn check(tar: &[u8]) {
    let scratch = tempfile::tempdir().unwrap();
    let store = Store::open(scratch.path().join("home")).unwrap();
    let store = store.with_flush(false);
    // The true size would end most archives at their first file.
    let facts = Facts {
        size: 1 << 20,
        ..(*Record::parse(RECORD).unwrap()).clone()
    };
    let lease = store.lease().unwrap();
    let before = disk::names(store.root()).unwrap();
    let receiver = lease.receive(Record::new(facts).unwrap()).unwrap();
    let compressed = zstd::bulk::compress(tar, 1).unwrap();
    let unpacked = archive::unpack(compressed.as_slice(), &receiver);
    match unpacked.and_then(move |()| receiver.finish()) {
        Ok(sealed) => {
            let entry = sealed.publish().unwrap();
            assert!(verify::check(&store).unwrap().problems.is_empty());
            archive::pack(&entry, std::io::sink(), &drop).unwrap();
        }
        Err(_) => assert_eq!(disk::names(store.root()).unwrap(), before),
    }
    drop(lease);
    assert!(disk::names(&store.root().join("work")).unwrap().is_empty());
    assert_eq!(disk::names(scratch.path()).unwrap(), ["home"]);
    disk::remove_tree(scratch.path()).unwrap();
}
