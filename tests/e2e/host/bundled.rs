//! The sources of the bundled recipes.

use std::collections::BTreeSet;
use std::path::Path;

use crate::site::Site;

const CONFIRMED: &str = include_str!("../../fixtures/host/bundled-releases.txt");

/// Debian 12's hwloc 2.9.0, which released locks name.
const HWLOC_REPACK: &str = "b3fb1a43a14d8fbcd8e976de5ede2ea7ce1d768ed173adb33c7ceaaf098dc970";

#[test]
fn every_release_has_a_confirmed_checksum_and_no_repack_has_a_url() {
    let site = Site::new();
    let packages = Path::new(env!("CARGO_MANIFEST_DIR")).join("../recipes/core/packages");
    let mut releases = BTreeSet::new();
    for folder in fs_err::read_dir(packages).unwrap() {
        let folder = folder.unwrap().file_name();
        let name = folder.to_str().unwrap().replace('_', "-");
        let info = site.json(&format!("info --json {name}"));
        for source in info["sources"].as_array().unwrap() {
            let (version, url) = (
                source["version"].as_str().unwrap(),
                source["urls"][0].as_str(),
            );
            assert_eq!(url.is_none(), version.ends_with("-ds"), "{name}@{version}");
            if let Some(url) = url {
                let checksum = source["checksum"].as_str().unwrap();
                releases.insert(format!("{name} {version} {url} {checksum}"));
            }
        }
    }
    let rows = CONFIRMED.lines().filter(|line| !line.starts_with('#'));
    let confirmed = rows.map(|row| row.rsplit_once(' ').unwrap().0.to_owned());
    assert_eq!(releases, confirmed.collect());
}

#[test]
fn a_repack_is_chosen_over_a_newer_release_only_where_it_is_at_hand() {
    let site = Site::new().env("HSTORE_MIRRORS_ONLY", "");
    let version = || site.json("spec --json hwloc")["nodes"][0]["version"].clone();
    assert_eq!(version(), "2.12.0");
    site.write(
        &format!("mirror/_source-cache/archive/b3/{HWLOC_REPACK}.tar.bz2"),
        "",
    );
    site.ok("mirror add mirror");
    assert_eq!(version(), "2.9.0-ds");
}
