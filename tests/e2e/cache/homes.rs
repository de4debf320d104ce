//! Another user's home as a cache: copied from, or used in place.

use std::{os::unix::fs::MetadataExt, path::Path};

use insta::assert_snapshot;

use super::{complaints, publisher, user};
use crate::{profile::Background, site::Site};

/// Changes whenever anything below a directory does.
fn state(directory: &Path) -> Vec<(u64, i64, i64)> {
    let items = walkdir::WalkDir::new(directory)
        .sort_by_file_name()
        .into_iter();
    let stamps = items.map(|item| item.unwrap().metadata().unwrap());
    stamps
        .map(|stamp| (stamp.ino(), stamp.ctime(), stamp.ctime_nsec()))
        .collect()
}

fn collect_everything(site: &Site) {
    for name in site.names() {
        site.run(&format!("pin remove {name}"));
    }
    site.ok("gc");
    assert!(site.names().is_empty());
}

#[test]
fn a_home_serves_what_its_owner_has_signed_and_is_never_written() {
    let (ada, bob) = (user(), user().with_longer_home());
    ada.realise("lib");
    bob.trust(ada.home(), &ada.ok("key generate ada"));
    assert_snapshot!(complaints(&bob.run("spec lib")), @r"
    warning: cannot use lib@1.0/[HASH] from the cache `shared`: it is not signed
    hint: its owner signs a home with `hstore key sign`, and a cache by pushing again
    ");

    assert_snapshot!(ada.run("key sign ada"), @r"
    --- stderr
          Signed 2 entries with `ada`, which will sign each new one
    ");
    ada.realise("app");
    let before = state(&ada.home());
    bob.substitutes_app();
    assert_eq!(state(&ada.home()), before);
}

#[test]
fn a_signature_travels_with_its_entry_from_home_to_home() {
    let (ada, key) = publisher();
    ada.ok("key sign ada");
    let (bob, carol) = (user(), user().with_longer_home());
    bob.trust(ada.home(), &key);
    bob.substitutes_app();
    drop(ada);
    carol.trust(bob.home(), &key);
    carol.substitutes_app();
}

#[test]
fn an_entry_that_changed_or_vanished_in_the_home_is_built_instead() {
    let (ada, key) = publisher();
    ada.ok("key sign ada");
    let lib = ada.realise("lib");
    ada.finish(
        ada.program("sh")
            .args(["-c", "chmod u+w $0 && echo > $0"])
            .arg(lib.join("where")),
    )
    .success();
    let bob = user();
    bob.trust(ada.home(), &key);
    let outcome = bob.run("realise lib");
    let prefix = outcome.success();
    assert_snapshot!(complaints(&outcome), @"warning: cannot use lib@1.0/[HASH] from the cache `shared`: the contents of lib@1.0/[HASH] are not those that its record describes");
    assert_eq!(
        fs_err::read_to_string(format!("{prefix}/where"))
            .unwrap()
            .trim(),
        prefix
    );

    collect_everything(&ada);
    bob.realise("app");
}

#[test]
fn a_home_that_is_collected_in_the_middle_of_a_copy_stops_nothing() {
    let (ada, key) = publisher();
    ada.ok("key sign ada");
    let bob = user();
    bob.trust(ada.home(), &key);
    bob.realise("--no-build tool");
    // By then it has chosen ada's entries, and has begun to receive the first.
    let mut copying = Background::paused_at(&bob, "realise app", "set the mode of");
    collect_everything(&ada);
    let before = state(&ada.home());
    let said = copying.succeed();
    assert!(
        said.contains("cannot use lib@1.0") && said.contains("Built app"),
        "{said}"
    );
    assert_eq!(state(&ada.home()), before);
    bob.ok("verify");
    bob.substitutes_app();
}

#[test]
fn a_sites_store_is_used_where_it_lies_and_built_upon() {
    let (centre, dora) = (user(), user().with_longer_home());
    let (lib, key) = (centre.realise("lib"), centre.ok("key generate centre"));
    let settings = format!(
        "[caches.centre]\nurl = {:?}\nkeys = [{key:?}]\nin_place = true\n",
        centre.home()
    );
    dora.write("site.toml", settings);
    assert_eq!(
        dora.run("realise --no-build lib").code,
        Some(1),
        "it is not signed yet"
    );
    centre.ok("key sign centre");

    let before = state(&centre.home());
    assert_eq!(dora.realise("--no-build lib"), lib);
    let app = dora.realise("app");
    let printed = dora
        .finish(&mut dora.program(app.join("bin/app")))
        .success();
    assert_eq!(printed, format!("{}\n{}", lib.display(), app.display()));
    assert!(!app.with_file_name(lib.file_name().unwrap()).exists());
    assert_eq!(state(&centre.home()), before);

    // Her entry names two roots, and both become the reader's.
    let (eve, key) = (user(), dora.ok("key generate dora"));
    dora.ok("cache push cache app");
    eve.trust(dora.path("cache"), &key);
    eve.substitutes_app();
}

#[test]
fn an_entry_in_place_needs_a_signature_that_holds_and_not_just_its_file() {
    let (ada, key) = publisher();
    ada.ok("key sign ada");
    let bob = user();
    bob.ok(&format!(
        "cache add {} --key {key} --in-place",
        ada.home().display()
    ));
    assert!(bob.ok("spec app").starts_with("installed"));
    for signature in super::files_in(&ada.home().join("store/signatures")) {
        fs_err::write(signature, "").unwrap();
    }
    assert!(!bob.ok("spec app").contains("installed"));
}

#[test]
fn what_the_site_has_collected_is_named_and_repaired() {
    let (centre, dora) = (user(), user());
    centre.realise("lib");
    let key = centre.ok("key generate centre");
    centre.ok("key sign centre");
    dora.ok(&format!(
        "cache add {} --in-place --key {key}",
        centre.home().display()
    ));
    dora.realise("app");
    collect_everything(&centre);
    let outcome = dora.run("verify");
    assert!(
        outcome.code == Some(1) && outcome.to_string().contains("lib@1.0"),
        "{outcome}"
    );
    dora.ok("verify --repair");
    dora.substitutes_app();
}

#[test]
fn repair_restores_a_damaged_entry_from_a_cache() {
    let (ada, key) = publisher();
    ada.ok("cache push cache app");
    let bob = user();
    bob.trust(ada.path("cache"), &key);
    bob.substitutes_app();
    bob.finish(
        bob.program("sh")
            .args(["-c", "chmod u+w $0 && : > $0"])
            .arg(bob.realise("lib").join("where")),
    )
    .success();
    assert_eq!(bob.run("verify").code, Some(1));
    bob.ok("verify --repair");
    bob.ok("verify");
    bob.substitutes_app();
    assert_eq!(
        bob.names(),
        ["app", "lib"],
        "building it would have needed `tool`"
    );
}
