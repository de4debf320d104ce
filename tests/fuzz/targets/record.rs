//! Records, and the other JSON files of a cache or a profile, whoever wrote them.

use hstore_store::format::{Envelope, Signature};
use hstore_store::profile::Manifest;
use hstore_store::{EntryId, Record};

pub(crate) fn check(bytes: &[u8]) {
    if let Ok(record) = Record::parse(bytes) {
        check_record(&record);
    }
    if let Ok(manifest) = Manifest::parse(bytes) {
        manifest.closure.iter().for_each(check_name);
        assert!(manifest.differences(Some(&manifest)).is_empty());
    }
    if let Ok(envelope) = Envelope::parse(bytes) {
        let fixture = include_bytes!("../seeds/record/envelope");
        let signed = Envelope::parse(fixture).unwrap();
        let says_the_same =
            (envelope.record, &envelope.archive) == (signed.record, &signed.archive);
        assert!(says_the_same || !envelope.is_intact());
    }
    if let Ok(signature) = Signature::parse(bytes) {
        let unsigned = Record::parse(include_str!("../seeds/record/record")).unwrap();
        assert!(!signature.covers(&unsigned));
    }
}

fn check_record(record: &Record) {
    let written = Record::new((**record).clone()).unwrap();
    assert_eq!(Record::parse(written.as_bytes()).unwrap(), written);
    check_name(&record.id());
    record.references.iter().for_each(check_name);
    if let Ok(graph) = record.graph() {
        assert_eq!(graph[0].hash, Some(record.build.hash));
        assert_eq!(graph.bottom_up().last(), Some(&0));
    }
}

/// Whatever a file calls an entry, it is one directory in the store.
fn check_name(id: &EntryId) {
    let directory = id.directory();
    assert!(directory.len() <= 255 && !directory.contains(['/', '\0', ' ']));
    assert!(!id.name().starts_with('.'));
}
