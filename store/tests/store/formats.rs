//! What earlier versions wrote can be read, and what later ones will write is refused.

use hstore_store::format::{FormatError, Origins};
use hstore_store::profile::Manifest;
use hstore_store::{Error, Record, Store};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::{Home, damage};

const RECORD: &str = include_str!("../../../tests/fixtures/record/1.json");
const GENERATIONS: [&str; 2] = [
    include_str!("../../../tests/fixtures/generation/1.json"),
    include_str!("../../../tests/fixtures/generation/2.json"),
];
const ORIGINS: &str = include_str!("../../../tests/fixtures/origins/1.json");
const HEADER: &str = include_str!("../../../tests/fixtures/store/1.json");

fn newer(text: &str) -> String {
    text.replacen(r#""format":1"#, r#""format":2"#, 1)
}

#[test]
fn a_record_of_format_1_is_read_and_written_alike() {
    let record = Record::parse(RECORD).unwrap();
    assert_eq!(record.graph().unwrap().nodes.len(), 2);
    assert_eq!(
        record.inputs.hash(&record.build.node, &record.build.deps),
        record.build.hash
    );
    assert_eq!(
        Record::new((*record).clone()).unwrap().as_bytes(),
        RECORD.as_bytes()
    );
}

#[test]
fn a_record_of_format_2_is_read_and_written_alike() {
    const IN_PLACE: &str = include_str!("../../../tests/fixtures/record/2.json");
    let record = Record::parse(IN_PLACE).unwrap();
    assert!(record.prefix_in_place().unwrap().starts_with("/opt/spack"));
    assert_eq!(
        Record::new((*record).clone()).unwrap().as_bytes(),
        IN_PLACE.as_bytes()
    );
}

#[test]
fn a_generation_of_each_format_is_read() {
    for (format, text) in (1..).zip(GENERATIONS) {
        let manifest = Manifest::parse(text.as_bytes()).unwrap();
        assert_eq!(manifest.format, format);
        assert_eq!(
            (manifest.roots[0].id.name(), manifest.closure.len()),
            ("toy", 2)
        );
    }
}

#[test]
fn origins_of_format_1_are_read_and_written_alike() {
    let origins = Origins::parse(ORIGINS.as_bytes()).unwrap();
    assert_eq!(serde_json::to_string(&origins).unwrap(), ORIGINS);
}

#[test]
fn newer_formats_are_refused_as_such() {
    let is_newer = |error| matches!(error, FormatError::Newer { found: 2, known: 1 });
    for record in [
        &RECORD.replacen(r#""format":1"#, r#""format":3"#, 1),
        r#"{"format":3,"all":"different"}"#,
    ] {
        assert!(matches!(
            Record::parse(record),
            Err(FormatError::Newer { found: 3, known: 2 })
        ));
    }
    assert!(matches!(
        Manifest::parse(br#"{"format":3}"#),
        Err(FormatError::Newer { found: 3, known: 2 })
    ));
    assert!(is_newer(
        Origins::parse(newer(ORIGINS).as_bytes()).unwrap_err()
    ));

    let home = Home::new();
    home.lease();
    let header = home.store.root().join("store.json");
    assert_eq!(fs_err::read_to_string(&header).unwrap(), HEADER);
    damage(&header, &newer(HEADER));
    assert!(matches!(
        Store::open(home.store.home()),
        Err(Error::Format {
            source: FormatError::Newer { .. },
            ..
        })
    ));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_record_that_is_cut_short_is_damaged(length in 0..RECORD.len() - 1) {
        prop_assert!(matches!(Record::parse(&RECORD.as_bytes()[..length]), Err(FormatError::Damaged(_))));
    }

    #[test]
    fn an_altered_record_still_names_one_directory(position in 0..RECORD.len(), byte in prop::sample::select(&b"/.\0 a"[..])) {
        let mut bytes = RECORD.as_bytes().to_vec();
        bytes[position] = byte;
        for id in Record::parse(bytes).iter().flat_map(|record| record.references.iter().cloned().chain([record.id()])) {
            prop_assert!(!id.directory().contains(['/', '\0', ' ']) && !id.name().starts_with('.'));
        }
    }
}

#[test]
fn a_tree_of_format_1_is_read_and_written_alike_and_a_newer_one_refused() {
    const TREE: &str = include_str!("../../../tests/fixtures/tree/1.json");
    let home = Home::new();
    let folder = home.store.home().join("trees");
    fs_err::create_dir_all(&folder).unwrap();
    fs_err::write(folder.join("old.json"), TREE).unwrap();
    let root = home.store.trees().unwrap().remove(0);
    assert!(home.store.forget_tree(&root.path).unwrap());
    (home
        .store
        .keep_for_tree(&root.path, &root.package, root.entries))
    .unwrap();
    let file = fs_err::read_dir(&folder).unwrap().next().unwrap().unwrap();
    assert_eq!(fs_err::read_to_string(file.path()).unwrap(), TREE);

    fs_err::write(file.path(), newer(TREE)).unwrap();
    let Err(Error::Format { source, .. }) = home.store.trees() else {
        panic!("a newer tree was read");
    };
    assert!(matches!(source, FormatError::Newer { found: 2, known: 1 }));
}
