use std::collections::BTreeMap;
use std::path::Path;

use hstore_project::lock::{Inputs, Lock};
use hstore_spec::{EntryHash, EnvOp, External, Value};
use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::patterns::graph;
use crate::{files, yaml};

const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../tests/fixtures/lock/1.lock"
);
const PROJECT: &str =
    "spack:\n  specs: [py-app+gui]\n  packages:\n    mpich: {version: [4.0], variants: +a}";

/// A lock with a second graph, in which the MPI is external.
fn sample() -> Lock {
    let first = graph();
    let inputs = Inputs {
        interface: None,
        recipe: Some("5e".repeat(32)),
        source: Some("c0".repeat(20)),
    };
    let inputs = BTreeMap::from([(first[0].entry_hash(), inputs)]);
    let mut lock = Lock::new(&yaml(PROJECT).read(), first, inputs);
    let mut second = graph();
    (second[0].hash, second[2].hash) = (
        Some(EntryHash::from_digest(&[3; 32])),
        Some(EntryHash::from_digest(&[4; 32])),
    );
    let environment = vec![EnvOp::Set {
        name: "FABRIC".into(),
        value: "fast".into(),
    }];
    second[2].node.external = Some(Box::new(External {
        prefix: "/opt/mpich".into(),
        environment,
        ..External::default()
    }));
    lock.add(second, BTreeMap::new());
    lock
}

fn parse(text: &str) -> Result<Lock, String> {
    let folder = files(&[("hstore.lock", text)]);
    Lock::read(&folder.directory.path().join("hstore.lock"))
        .map(Option::unwrap)
        .map_err(|error| folder.steady(crate::shown(&error)))
}

#[test]
fn format_1_is_read_and_written() {
    assert_eq!(Lock::read(Path::new(FIXTURE)).unwrap().unwrap(), sample());
    assert_eq!(sample().to_text(), fs_err::read_to_string(FIXTURE).unwrap());
    assert_eq!(
        parse(&sample().to_text().replace('\n', "\r\n")).unwrap(),
        sample()
    );
}

#[test]
fn the_second_format_adds_the_interface_number() {
    let text = include_str!("../../../../tests/fixtures/lock/2.lock");
    let mut lock = sample();
    let root = lock.graphs[0][0].entry_hash();
    lock.inputs.get_mut(&root).unwrap().interface = Some(2);
    assert_eq!(parse(text).unwrap(), lock);
    assert_eq!(lock.to_text(), text);
}

#[test]
fn newer_and_damaged_locks_are_refused() {
    let text = sample().to_text();
    let damaged = [
        "format = 3\n[unheard]\nof = true".to_owned(),
        text.replace("[[root]]", "<<<<<<< ours"),
        text.replace("name = \"gcc\"", "name = \"clang\""),
        text.replace("name = \"py-app\"", "name = \"../py-app\""),
        text[..text.rfind("[[package]]").unwrap()].to_owned(),
    ];
    assert_snapshot!(damaged.map(|text| parse(&text).unwrap_err()).join("\n"), @r"
    hstore.lock: this lock has format 3, and this hstore reads format 2
    hint: upgrade hstore
    hstore.lock:7: key with no value, expected `=`
    hint: restore it from version control, or remove it and run `hstore lock`
    hstore.lock: py-app depends on `gcc aeaqcaibaeaqcaibaeaqcaibaeaqcaib build c`, which is not in the lock
    hint: restore it from version control, or remove it and run `hstore lock`
    hstore.lock: `../py-app` is not the name of a package
    hint: restore it from version control, or remove it and run `hstore lock`
    hstore.lock: the graph lacks the build /ambqgaydambqgaydambqgaydambqgayd, or that build depends on itself
    hint: restore it from version control, or remove it and run `hstore lock`
    ");
}

#[test]
fn only_what_steers_a_solve_makes_a_lock_out_of_date() {
    let changes = |text: &str| sample().changes(&yaml(text).read());
    let restyled = "spack:\n  view: false # new\n  packages:\n    mpich:\n      variants: '+a'\n      version:\n      - '4.0'\n  specs:\n  - py-app +gui";
    assert_eq!(changes(restyled), [""; 0]);
    assert_eq!(
        changes(&PROJECT.replace("4.0", "4.1")),
        ["`packages.mpich` has changed"]
    );
    assert_eq!(
        changes(&PROJECT.replace("+gui", "")),
        ["`py-app` was added", "`py-app+gui` was removed"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn any_variant_survives(name in "[a-z._-]{1,6}", one in "true|.{0,6}", many in prop::collection::vec(".{0,4}", 0..3)) {
        let mut graph = graph();
        graph[0].node.variants.insert(name.into(), Value::One(one.into()));
        graph[2].node.variants.insert("many".into(), Value::Many(many.into_iter().map(Into::into).collect()));
        let lock = Lock::new(&yaml(PROJECT).read(), graph, BTreeMap::new());
        prop_assert_eq!(parse(&lock.to_text()).unwrap(), lock);
    }
}
