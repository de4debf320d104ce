//! `verify`, and what `--repair` can mend.

use hstore_store::disk;
use insta::assert_snapshot;

use super::{small_stack, truncate};
use crate::{
    profile::{generations, profile, run_all, without_builds},
    site::recipe,
};

#[test]
fn a_truncated_file_and_manifest_are_found_and_mended() {
    let site = small_stack();
    site.ok("install lib");
    site.ok("install app");
    site.ok("gc");
    truncate(&site.realise("--no-pin lib").join("bin/lib"));
    truncate(&generations(&site)[0].join(".hstore/generation.json"));
    assert_snapshot!(site.run("verify"), @r"
    lib@1.0 /[HASH]: its files have changed
    generation 1 of `default`: its manifest or its links are damaged
    --- stderr
    error: found 2 problems
    hint: `hstore verify --repair` mends what it can
    --- exit 1
    ");
    site.ok("profile rollback");
    assert_snapshot!(without_builds(&site, "verify --repair"), @r"
    --- stderr
        Repaired lib@1.0
        Repaired generation 1 of `default`
        Verified 3 entries and 2 generations
    ");
    assert_eq!(run_all(&site, &profile(&site)), "lib 1.0");
    site.ok("profile switch 2");
    assert_eq!(
        run_all(&site, &profile(&site)),
        "lib 1.0 < app 1.0, lib 1.0"
    );
}

#[test]
fn a_lost_record_and_a_lost_entry_are_built_again() {
    let site = small_stack();
    site.ok("install app");
    let [app, lib] = ["app", "lib"].map(|name| site.realise(&format!("--no-pin {name}")));
    truncate(&app.join(".hstore/record.json"));
    disk::remove_tree(lib).unwrap();
    assert_snapshot!(site.run("verify"), @r"
    app@1.0 /[HASH]: its record is damaged
    lib@1.0 /[HASH]: it is gone, and generation 1 of the profile `default` needs it
    --- stderr
    error: found 2 problems
    hint: `hstore verify --repair` mends what it can
    --- exit 1
    ");
    assert!(
        site.run("gc")
            .stderr
            .contains("is damaged, so what it needs is unknown")
    );
    site.ok("verify --repair");
    assert_eq!(run_all(&site, &profile(&site)), "lib 1.0 < app 1.0");
}

#[test]
fn an_entry_that_cannot_be_made_again_is_left_as_it_is() {
    let site = small_stack().with(recipe("pair").shell("echo a > $out/a; echo b > $out/b"));
    let pair = site.realise("pair");
    truncate(&pair.join("a"));
    site.add(recipe("pair").shell("echo edited > $out/a"));
    assert_snapshot!(site.run("verify --repair"), @"
    pair@1.0 /[HASH]: its files have changed
    --- stderr
    error: cannot restore pair@1.0
      caused by: pair@1.0 /[HASH] is neither installed nor cached, and a build here would have another hash
    hint: `hstore pin remove /[HASH]` unpins pair, and `hstore realise --fresh pair` builds it anew
    hint: `hstore gc` deletes it once nothing needs it
    error: 1 problem could not be mended
    --- exit 1
    ");
    assert!(pair.join("b").exists());
}

#[test]
fn what_a_site_has_collected_is_reported_and_restored() {
    let (centre, user) = (small_stack(), small_stack());
    centre.realise("lib");
    let key = centre.ok("key generate centre");
    centre.ok("key sign centre");
    user.ok(&format!(
        "cache add {} --key {key} --in-place",
        centre.home().display()
    ));
    user.ok("install app lib");
    centre.ok("pin remove --all");
    centre.ok("gc");
    assert_snapshot!(user.run("profile list"), @r"
    default, generation 1
      /[HASH]  app@1.0  asked for as `app`
      /[HASH]  lib@1.0  asked for as `lib`
    --- stderr
    warning: the store that you use in place no longer has lib@1.0
    hint: `hstore verify --repair` downloads or builds what is missing
    ");
    assert_snapshot!(user.run("verify"), @r"
    app@1.0 /[HASH]: it names an entry that another store has collected
    lib@1.0 /[HASH]: it is gone, and generation 1 of the profile `default` needs it
    generation 1 of `default`: its manifest or its links are damaged
    --- stderr
    error: found 3 problems
    hint: `hstore verify --repair` mends what it can
    --- exit 1
    ");
    user.ok("verify --repair");
    drop(centre);
    assert_eq!(
        run_all(&user, &profile(&user)),
        "lib 1.0 < app 1.0, lib 1.0"
    );
}
