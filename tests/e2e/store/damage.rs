//! Homes that have lost a file or a link, or their place.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use hstore_store::disk;
use insta::assert_snapshot;

use super::{listed, small_stack, truncate};
use crate::profile::{profile, run_all, without_builds};
use crate::site::{Site, recipe};

/// Each command in turn, with what it prints.
fn story(site: &Site, steps: &[&str]) -> String {
    let tell = |arguments: &&str| format!("$ {arguments}\n{}", without_builds(site, arguments));
    steps.iter().map(tell).collect()
}

fn only_child(folder: PathBuf) -> PathBuf {
    let [name] = disk::names(&folder).unwrap().try_into().unwrap();
    folder.join(name)
}

#[test]
fn our_python_is_repaired_before_it_runs() {
    let site = small_stack();
    site.realise("tool");
    let package = only_child(site.home().join("python"));
    fs_err::remove_file(package.join("hstore/bytecode.py")).unwrap();
    truncate(&package.join("core/packages/zlib/package.py"));
    assert_snapshot!(story(&site, &["verify", "install lib", "verify"]), @r#"
    $ verify
    hstore's Python package: core/packages/zlib/package.py is missing or damaged, and 1 more
    --- stderr
    error: found 1 problem
    hint: `hstore verify --repair` mends what it can
    --- exit 1
    $ install lib
    --- stderr
        Repaired hstore's Python package
           Added lib@1.0
        Switched `default` to generation 1
    note: to use this profile, run `eval "$(hstore profile env)"`
    $ verify
    --- stderr
        Verified 2 entries and 1 generation
    "#);
}

#[test]
fn lost_links_are_restored_and_nothing_is_deleted_meanwhile() {
    let site = small_stack();
    for command in ["install lib", "install app", "profile rollback"] {
        site.ok(command);
    }
    site.realise("tool");
    fs_err::remove_file(profile(&site)).unwrap();
    fs_err::remove_file(only_child(site.home().join("roots"))).unwrap();
    disk::remove_tree(site.home().join("store/valid")).unwrap();
    let steps = ["verify", "profile prune", "gc", "verify --repair"];
    assert_snapshot!(story(&site, &steps), @"
    $ verify
    the pin tool@1.0 /[HASH]: its link is gone
    app@1.0 /[HASH]: the link that makes it valid is gone
    lib@1.0 /[HASH]: the link that makes it valid is gone
    tool@1.0 /[HASH]: the link that makes it valid is gone
    the profile `default`: the link to its current generation is gone
    --- stderr
    error: found 5 problems
    hint: `hstore verify --repair` mends what it can
    --- exit 1
    $ profile prune
    --- stderr
    error: the profile `default` has lost its current generation, or the link to it
    hint: `hstore verify --repair` restores the link
    --- exit 1
    $ gc
    --- stderr
           Freed 0 B in 0 entries
            Kept [SIZE] in 1 entry for pins (`hstore pin remove --all`)
            Kept [SIZE] in 2 entries for other generations of `default` (`hstore profile prune`)
    $ verify --repair
    --- stderr
        Repaired the link of the pin tool@1.0 /[HASH]
    note: `default` is at generation 1
        Repaired the profile `default`
        Verified 3 entries and 2 generations
    ");
    assert_eq!(listed(&site), "app lib tool");
    assert_eq!(run_all(&site, &profile(&site)), "lib 1.0");
}

#[test]
fn nothing_is_built_on_a_damaged_dependency() {
    let site = small_stack();
    let lib = site.realise("lib");
    truncate(&lib.join("bin/lib"));
    let hash = &lib.file_name().unwrap().to_str().unwrap()[..7];
    assert_snapshot!(story(&site, &["realise app"]).replace(hash, "[HASH]"), @"
    $ realise app
    --- stderr
          Failed app@1.0
    error: cannot build app@1.0: its unpack phase failed
      the files of lib@1.0/[HASH] have changed since it was made
      the whole log is [SITE]/home/logs/[HASH]-app-1.0.log
    hint: `hstore verify --repair` restores it
    --- exit 1
    ");
    site.ok("verify --repair");
    site.realise("app");
}

#[test]
fn a_moved_home_is_relocated() {
    let site = small_stack();
    site.ok("install app");
    site.realise("tool");
    let moved = site.path("somewhere/else");
    fs_err::create_dir(site.path("somewhere")).unwrap();
    fs_err::rename(site.home(), &moved).unwrap();
    let site = site.env("HSTORE_HOME", moved);
    let steps = ["list", "verify --repair --relocate", "gc"];
    assert_snapshot!(story(&site, &steps), @"
    $ list
    --- stderr
    error: the home `[SITE]/somewhere/else` was made at `[SITE]/home`, and its programs name that place
    hint: `hstore verify --repair --relocate` rewrites them for this place
    hint: or leave a link to this home at `[SITE]/home`
    --- exit 1
    $ verify --repair --relocate
    --- stderr
       Relocated lib@1.0
       Relocated app@1.0
       Relocated tool@1.0
        Repaired generation 1 of `default`
        Verified 3 entries and 1 generation
    $ gc
    --- stderr
           Freed 0 B in 0 entries
            Kept [SIZE] in 2 entries for the profile `default`
            Kept [SIZE] in 1 entry for pins (`hstore pin remove --all`)
    ");
    assert_eq!(run_all(&site, &profile(&site)), "lib 1.0 < app 1.0");
}

#[test]
fn a_new_file_was_last_read_now_whenever_it_says_that_it_was_written() {
    let site = Site::new().with(recipe("toy"));
    let began = fs_err::metadata(site.write("clock", "")).unwrap().mtime();
    let file = fs_err::metadata(site.realise("toy").join("toy")).unwrap();
    assert_eq!(file.mtime(), disk::FIXED_TIME);
    assert!(file.atime() >= began);
}

#[test]
fn a_rollback_outlasts_the_loss_of_both_links_if_a_repair_lies_between() {
    let site = Site::new().with(recipe("one")).with(recipe("two"));
    for command in ["install one", "install two", "profile rollback"] {
        site.ok(command);
    }
    let before = fs_err::read_link(site.home().join("profiles/default")).unwrap();
    for link in ["profiles/.generations/default/current", "profiles/default"] {
        fs_err::remove_file(site.home().join(link)).unwrap();
        site.ok("verify --repair");
    }
    let after = fs_err::read_link(site.home().join("profiles/default")).unwrap();
    assert_eq!(after, before);
}

#[test]
fn settings_that_were_cut_short_have_a_way_back() {
    let site = Site::new().with(recipe("one"));
    site.ok("realise one");
    site.ok("mirror add --name near /sources");
    let file = site.home().join("config.toml");
    let whole = fs_err::read_to_string(&file).unwrap();
    site.write("home/config.toml", &whole[..whole.len() - 4]);
    let hint = "hint: mend it; or delete it, and `hstore verify --repair` puts it back as a command last left it";
    assert_eq!(site.run("gc").stderr.lines().last(), Some(hint));
    fs_err::remove_file(&file).unwrap();
    site.ok("verify --repair");
    assert_eq!(fs_err::read_to_string(file).unwrap(), whole);
}
