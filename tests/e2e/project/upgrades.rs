//! `outdated`, and moving one package of a lock.

use insta::assert_snapshot;

use super::tool;
use crate::site::{Recipe, Site};

/// `app` links `lib` and `side`, and is built with `maker`. Each then gets a version 2, and that of
/// `lib` needs that of `base`.
fn locked_site(install: &str) -> Site {
    let site = Site::new();
    let publish = |newer: &dyn Fn(Recipe) -> Recipe| {
        let package = |name| newer(tool(name)).version("1");
        let app = package("app").depends_on("lib").depends_on("side");
        site.add(app.needs("maker", "build"));
        let lib = package("lib").depends_on("base");
        site.add(lib.body("depends_on('base@2', when='@2')"));
        for name in ["base", "side", "maker"] {
            site.add(package(name));
        }
    };
    publish(&|recipe| recipe);
    site.write("hstore.toml", "roots = ['app']");
    site.ok(install);
    publish(&|recipe| recipe.version("2"));
    site
}

#[test]
fn one_package_moves_with_only_what_it_must() {
    let site = locked_site("sync");
    let before = site.lock_text();
    let commands = ["lock --dry-run", "lock --dry-run -P lib", "lock -P lbi"];
    assert_snapshot!(site.session(&commands), @"
    $ lock --dry-run
       Unchanged hstore.lock
    $ lock --dry-run -P lib
    base@2 in place of base@1
    lib@2 in place of lib@1
    note: this is a dry run, so hstore.lock is not written
    $ lock -P lbi
    error: `lbi` is not in the lock
    hint: did you mean `lib`?
    --- exit 1
    ");
    assert_eq!(site.lock_text(), before);
    site.ok("lock --upgrade-package lib");
    assert_eq!(
        site.locked(),
        ["app@1", "base@2", "lib@2", "maker@1", "side@1"]
    );
    site.ok("sync");
    site.ok("lock --upgrade-package maker");
    assert_eq!(
        site.locked(),
        ["app@1", "base@2", "lib@2", "maker@2", "side@1"]
    );
}

#[test]
fn outdated_says_how_far_each_can_go_and_marks_what_is_deprecated() {
    let site = locked_site("lock");
    site.ok("install side@1");
    site.add(
        tool("side")
            .version("2")
            .body("version('1', deprecated=True)"),
    );
    site.write(
        "hstore.toml",
        "roots = ['app']\npackages.base.require = '@1'",
    );
    assert_snapshot!(site.session(&["outdated", "outdated -p default"]), @"
    $ outdated
    package  current  upgrade  newest
    app      1        2        2
    base     1        1        2       dependency
    lib      1        1        2       dependency
    maker    1        2        2       dependency
    side     1        2        2       deprecated, dependency
    $ outdated -p default
    package  current  upgrade  newest
    side     1        -        2       deprecated
    ");
}

#[test]
fn an_unchanged_project_is_solved_again_only_when_something_else_has_changed() {
    let site = Site::new().with(tool("app").version("2").version("1"));
    site.write("hstore.toml", "roots = ['app']");
    let solves = || !site.run("-v lock").stderr.contains("nothing has changed");
    assert_eq!([solves(), solves()], [true, false]);
    site.ok("config set packages.app.require @1");
    assert_eq!([solves(), solves()], [true, false]);
    assert_eq!(site.locked(), ["app@1"]);
    let before = site.lock_text();
    site.add(tool("app").version("2").version("1").body("edited = True"));
    site.ok("lock");
    assert_ne!(site.lock_text(), before);
}

#[test]
fn a_large_project_says_that_it_is_being_solved() {
    let app = (1..=25).fold(tool("app"), |app, version| {
        app.version(&version.to_string())
    });
    let site = Site::new().with(app);
    let roots = Vec::from_iter((1..=25).map(|version| format!("app@{version}")));
    site.write(
        "hstore.toml",
        format!("roots = {roots:?}\nunify = false\nview = false"),
    );
    assert_snapshot!(site.session(&["lock"]), @"
    $ lock
         Solving 25 roots
          Locked 25 roots and 25 packages in hstore.lock
    ");
}
