//! Nothing that a trusted key has not signed reaches the store, and each fault has its own words.

use std::path::{Path, PathBuf};

use insta::assert_snapshot;

use super::{complaints, files_in, publisher, user};
use crate::site::recipe;

/// The one file of a package in a cache that has this ending.
fn file(cache: &Path, name: &str, ending: &str) -> PathBuf {
    let files = files_in(&cache.join("entries").join(name));
    files
        .into_iter()
        .find(|path| path.to_str().unwrap().ends_with(ending))
        .unwrap()
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs_err::read(path).unwrap();
    change(&mut bytes);
    fs_err::write(path, bytes).unwrap();
}

fn replace(path: &Path, old: &str, new: &str) {
    let text = fs_err::read_to_string(path).unwrap();
    assert!(text.contains(old), "{text}");
    fs_err::write(path, text.replacen(old, new, 1)).unwrap();
}

#[test]
fn each_fault_is_named_and_nothing_is_unpacked() {
    let (ada, key) = publisher();
    let (bob, cache) = (user(), ada.path("cache"));
    bob.trust(&cache, &key);
    let faults: [fn(&Path); 9] = [
        |cache| fs_err::remove_file(file(cache, "lib", ".sig")).unwrap(),
        |cache| fs_err::remove_file(file(cache, "lib", ".envelope")).unwrap(),
        |cache| replace(&file(cache, "lib", ".json"), "\"size\":", "\"size\":1"),
        |cache| replace(&file(cache, "lib", ".envelope"), "\"size\":", "\"size\":1"),
        |cache| {
            drop(fs_err::copy(
                file(cache, "app", ".sig"),
                file(cache, "lib", ".sig"),
            ))
        },
        |cache| edit(&file(cache, "lib", ".zst"), |bytes| bytes[40] ^= 1),
        |cache| edit(&file(cache, "lib", ".zst"), |bytes| bytes.truncate(40)),
        |cache| {
            let folder = |name| file(cache, name, ".zst").parent().unwrap().to_owned();
            let (app, lib) = (folder("app"), folder("lib"));
            fs_err::remove_dir_all(&lib).unwrap();
            fs_err::rename(app, lib).unwrap();
        },
        |cache| {
            replace(
                &cache.join("index/lib.json"),
                "\"isolated\":true",
                "\"isolated\":false",
            )
        },
    ];
    let messages = faults.map(|fault| {
        let _ = fs_err::remove_dir_all(&cache);
        ada.ok("cache push cache app");
        fault(&cache);
        let outcome = bob.run("realise --no-build lib");
        assert_eq!((outcome.code, bob.names()), (Some(1), vec![]), "{outcome}");
        complaints(&outcome).lines().next().unwrap().to_owned()
    });
    assert_snapshot!(messages.join("\n"), @r"
    warning: cannot use lib@1.0/[HASH] from the cache `shared`: it is not signed
    warning: cannot use lib@1.0/[HASH] from the cache `shared`: its signed envelope is missing
    warning: cannot use lib@1.0/[HASH] from the cache `shared`: its record was altered after it was signed
    warning: cannot use lib@1.0/[HASH] from the cache `shared`: its envelope was altered after it was signed
    warning: cannot use lib@1.0/[HASH] from the cache `shared`: its signature was altered after it was signed
    warning: cannot use lib@1.0/[HASH] from the cache `shared`: its archive was altered after it was signed
    warning: cannot use lib@1.0/[HASH] from the cache `shared`: its archive is truncated: it has [SIZE]
    warning: cannot use lib@1.0/[HASH] from the cache `shared`: it was swapped for app@1.0/[HASH]
    warning: cannot use lib@1.0/[HASH] from the cache `shared`: the index does not match its signed record
    ");

    ada.ok("cache reindex cache");
    bob.substitutes_app();
}

#[test]
fn an_unknown_key_is_refused_until_a_trusted_one_signs() {
    let (ada, key) = publisher();
    // Only the key counts, never its name.
    let mallory = user();
    mallory.ok("key generate ada");
    ada.ok(&format!(
        "cache push cache app --key {}",
        mallory.home().join("keys/ada.secret").display()
    ));
    let bob = user();
    bob.trust(ada.path("cache"), &key);
    assert_snapshot!(complaints(&bob.run("realise --no-build app")), @r"
    warning: cannot use app@1.0/[HASH] from the cache `shared`: it is signed by the unknown key `ada`
    hint: if you trust that key, ask its owner for it, and give it to `hstore cache add --key`
    error: neither the store nor a cache has app@1.0, lib@1.0, tool@1.0
    hint: leave out `--no-build`
    ");
    ada.ok("cache push cache app");
    bob.substitutes_app();
}

#[test]
fn a_refused_entry_comes_from_the_next_cache_or_is_built() {
    let (ada, key) = publisher();
    for cache in ["first", "second"] {
        ada.ok(&format!("cache push {cache} app"));
        edit(&file(&ada.path(cache), "app", ".zst"), |bytes| {
            bytes[40] ^= 1
        });
    }
    edit(&file(&ada.path("first"), "lib", ".zst"), |bytes| {
        bytes[40] ^= 1
    });
    let bob = user();
    for cache in ["first", "second"] {
        bob.ok(&format!(
            "cache add {} --key {key}",
            ada.path(cache).display()
        ));
    }
    let outcome = bob.run("realise app");
    outcome.success();
    assert_snapshot!(complaints(&outcome), @r"
    warning: cannot use lib@1.0/[HASH] from the cache `first`: its archive was altered after it was signed
    hint: the cache's owner can mend it with `hstore cache push --force`
    warning: cannot use app@1.0/[HASH] from the cache `first`: its archive was altered after it was signed
    hint: the cache's owner can mend it with `hstore cache push --force`
    warning: cannot use app@1.0/[HASH] from the cache `second`: its archive was altered after it was signed
    ");
    assert_eq!(bob.names(), ["app", "lib"]);
}

#[test]
fn a_damaged_entry_is_not_pushed() {
    let (ada, _) = publisher();
    ada.finish(
        ada.program("sh")
            .args(["-c", "chmod u+w $0 && echo > $0"])
            .arg(ada.realise("lib").join("where")),
    )
    .success();
    assert_snapshot!(complaints(&ada.run("cache push cache lib")), @r"
    error: cannot push lib@1.0/[HASH]: its files have changed since it was built
    hint: `hstore verify --repair` mends it
    ");
    assert_eq!(
        files_in(&ada.path("cache")),
        [ada.path("cache/hstore.json")]
    );
}

#[test]
fn what_may_not_be_passed_on_goes_only_to_a_private_cache() {
    let ada = user().with(recipe("lib").body("redistribute(binary=False)"));
    ada.ok("key generate ada");
    ada.realise("app");
    assert_snapshot!(complaints(&ada.run("cache push cache app")), @r"
    warning: lib@1.0/[HASH] is left out, since its recipe forbids passing it on
    hint: if this cache stays within your licence, use `--private`
    ");
    assert!(!ada.path("cache/entries/lib").exists());
    ada.ok("cache push cache app --private");
    assert!(ada.path("cache/entries/lib").exists());
}

#[test]
fn a_user_can_refuse_builds_that_were_not_isolated() {
    let ada = user();
    let key = ada.ok("key generate ada");
    ada.realise("--sandbox=none tool");
    ada.ok("cache push cache tool");
    let (bob, add) = (
        user(),
        format!("cache add {} --key {key}", ada.path("cache").display()),
    );
    bob.ok(&format!("{add} --isolated-only"));
    assert_eq!(bob.run("realise --no-build tool").code, Some(1));
    bob.ok(&add);
    bob.realise("--no-build tool");
}
