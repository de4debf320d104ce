//! Recipes compare versions in Python and the solver compares them in Rust. The two must agree.

use std::collections::BTreeSet;

use hstore_spec::Version;
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use crate::Bench;

/// Few enough parts that many versions share a start, or are equal under another spelling.
const PART: &str = "(0|1|1|2|01|10|99999999999999999999|a|B|p|alpha|beta|rc|RC|\
                    stable|nightly|trunk|head|master|main|develop)";

#[test]
fn python_orders_and_classifies_versions_as_rust_does() {
    let pattern = format!("(1[.]?)?{PART}([._-]?{PART}){{0,3}}");
    let strategy = proptest::string::string_regex(&pattern).unwrap();
    let mut runner = TestRunner::deterministic();
    let texts: Vec<String> = (0..3000)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect();

    let bench = Bench::new();
    bench.recipe(
        "toy",
        &format!(
            "def describe(versions):
    rank = {{it: rank for rank, it in enumerate(sorted(set(versions)))}}
    return ['%s %d %d %d' % (it, rank[it], it.isdevelop(), it.is_prerelease()) for it in versions]
homepage = ','.join(describe(list(map(Version, {texts:?}))))"
        ),
    );
    let python = bench.get("toy").about.homepage.clone().unwrap();
    let python: Vec<&str> = python.split(',').collect();

    let versions: Vec<Version> = texts.iter().map(|text| text.parse().unwrap()).collect();
    let distinct = Vec::from_iter(BTreeSet::from_iter(&versions));
    assert_eq!(python.len(), versions.len());
    for (version, python) in versions.iter().zip(python) {
        let rank = distinct.binary_search(&version).unwrap();
        let [develop, prerelease] = [version.is_develop(), version.is_prerelease()].map(u8::from);
        assert_eq!(python, format!("{version} {rank} {develop} {prerelease}"));
    }
}
