//! What a change would cost, what needs a package, and what holds the space.

use insta::assert_snapshot;

use crate::site::{Site, recipe};

/// `app` runs `middle`, which links `base`, which is built with `maker`.
fn site() -> Site {
    Site::new()
        .with(recipe("app").needs("middle", "run"))
        .with(recipe("middle").depends_on("base"))
        .with(recipe("base").needs("maker", "build"))
        .with(recipe("maker"))
        .with(recipe("other"))
}

#[test]
fn a_dry_run_lists_the_builds_with_what_earlier_ones_took() {
    let site = site();
    site.ok("realise --no-pin base");
    site.ok("gc");
    assert_snapshot!(site.run("install --dry-run app"), @"
    added app@1.0
    --- stderr
     Would build maker@1.0 (last took [TIME] and [SIZE])
     Would build base@1.0 (last took [TIME] and [SIZE])
     Would build middle@1.0
     Would build app@1.0
            Plan 4 to build (over [TIME])
    note: this is a dry run, so the profile is as it was
    ");
    assert_snapshot!(site.run("realise --dry-run base"), @"
    build  /[HASH]  base@1.0 build_system=generic (last took [TIME] and [SIZE])
    build  /[HASH]  └─ maker@1.0 build_system=generic (for building, last took [TIME] and [SIZE])
    --- stderr
            Plan 2 to build (about [TIME])
    ");
}

#[test]
fn why_names_the_installed_packages_that_need_one() {
    let site = site();
    site.ok("install app");
    assert_snapshot!(site.run("why base"), @"
    base@1.0 is what you asked for
    Its recipe has no newer release.

    These installed packages need it:
      middle@1.0 /[HASH]
      app@1.0 /[HASH], through middle, a root of `default`
    ");
    let found = &site.json("why --json base")["installed_dependents"];
    assert_eq!(found[1]["through"], "middle");
    assert_eq!(found[1]["profiles"][0], "default");
}

#[test]
fn gc_says_what_holds_the_rest_and_can_keep_build_tools() {
    let site = site();
    site.ok("install middle other");
    site.ok("remove other");
    site.ok("realise app");
    site.ok("config set keep_build_tools true");
    assert_snapshot!(site.run("gc"), @"
    --- stderr
           Freed 0 B in 0 entries
            Kept [SIZE] in 2 entries for the profile `default`
            Kept [SIZE] in 1 entry for pins (`hstore pin remove --all`)
            Kept [SIZE] in 1 entry for other generations of `default` (`hstore profile prune`)
            Kept [SIZE] in 1 entry for later builds (`hstore config unset keep_build_tools`)
    ");
    site.ok("profile delete default");
    site.ok("pin remove --all");
    site.ok("gc");
    assert_eq!(site.ok("list"), "");
}
