//! Filling a cache after each build, and pruning it. [`super::contract`] prunes every kind.

use hstore_store::disk;
use insta::assert_snapshot;

use super::{complaints, files_in, publisher, user};
use crate::profile::Background;
use crate::site::{Site, recipe};

const PRUNE_ALL: &str = "cache prune cache --older-than 0";

fn cached(site: &Site) -> String {
    let files = files_in(&site.path("cache/entries"));
    let envelopes = files
        .iter()
        .filter(|file| file.extension().unwrap() == "envelope");
    let names = envelopes.map(|file| file.iter().nth_back(2).unwrap().to_str().unwrap());
    Vec::from_iter(names).join(" ")
}

#[test]
fn each_build_is_pushed_even_if_a_later_one_fails_but_nothing_restricted() {
    let ada = user().with(recipe("secret")).with(
        recipe("broken")
            .depends_on("app")
            .depends_on("secret")
            .shell("false"),
    );
    ada.write("site.toml", "packages.secret.permissions.read = 'user'");
    let key = ada.ok("key generate ada");
    ada.ok("key generate another");
    ada.ok(&format!("cache add cache --key {key} --autopush"));
    let outcome = ada.run("realise broken");
    assert_eq!(outcome.code, Some(1));
    assert!(
        outcome
            .stderr
            .contains("only `cache push --private` sends it"),
        "{outcome}"
    );
    assert_eq!(cached(&ada), "app lib tool");
    let bob = user();
    bob.trust(ada.path("cache"), &key);
    bob.substitutes_app();

    bob.ok(&format!(
        "cache add {} --key {key} --autopush",
        ada.path("cache").display()
    ));
    bob.add(recipe("own"));
    let outcome = bob.run("realise own");
    outcome.success();
    assert_snapshot!(complaints(&outcome), @r"
    warning: not pushing to `shared`: a push must be signed, and you have no key
    hint: `hstore key generate NAME` makes one
    ");
}

#[test]
fn an_old_entry_stays_for_a_recent_push_that_found_it_or_a_new_entry_that_needs_it() {
    let (ada, _) = publisher();
    let age = |folder: &str| {
        for file in files_in(&ada.path(folder)) {
            disk::set_time(file, disk::FIXED_TIME).unwrap();
        }
    };
    ada.ok("cache push cache --all");
    // An earlier release leaves no receipt.
    disk::remove_tree(ada.path("cache/pushes")).unwrap();
    age("cache/entries/lib");
    age("cache/entries/tool");
    ada.ok("cache prune cache --older-than 7");
    assert_eq!(cached(&ada), "app lib");

    age("cache");
    ada.ok("cache push cache lib");
    ada.ok("cache prune cache --older-than 7");
    assert_eq!(cached(&ada), "lib");

    age("cache");
    assert_snapshot!(complaints(&ada.run("cache prune cache --lock nowhere")), @r"
    error: there is no lock nowhere
    hint: `hstore lock` writes one
    ");
    assert_eq!(cached(&ada), "lib");
    ada.ok("cache prune cache --older-than 7");
    assert_eq!(
        files_in(&ada.path("cache/entries")).len() + files_in(&ada.path("cache/pushes")).len(),
        0
    );
}

#[test]
fn a_prune_spares_a_running_push_and_a_killed_one_holds_nobody_up() {
    let (ada, key) = publisher();
    ada.ok("cache push cache lib");
    let mut pushing = Background::paused_at(&ada, "cache push cache app", "link");
    ada.ok(PRUNE_ALL);
    pushing.succeed();
    assert_eq!(cached(&ada), "app lib");

    let killed = ada.finish(
        ada.command(PRUNE_ALL)
            .env("HSTORE_FAULT", "kill@prune-unlisted"),
    );
    assert_eq!(killed.code, None);
    ada.ok("cache push cache app");
    let bob = user();
    bob.trust(ada.path("cache"), &key);
    bob.substitutes_app();
}

#[test]
fn a_reader_who_is_overtaken_by_a_prune_builds_what_has_gone() {
    let (ada, key) = publisher();
    ada.ok("cache push cache app");
    let bob = user();
    bob.trust(ada.path("cache"), &key);
    bob.realise("tool");
    let mut reading = Background::paused_at(&bob, "realise app", "set the mode of");
    ada.ok(PRUNE_ALL);
    let said = reading.succeed();
    assert!(
        said.contains("cannot use app@1.0") && said.contains("Built app"),
        "{said}"
    );
    bob.ok("verify");
}
