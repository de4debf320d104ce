//! Install, upgrade, remove, and the way back.

use insta::assert_snapshot;
use regex::Regex;

use super::{generations, profile, program, run_all, sets, without_builds};
use crate::site::{Recipe, Site, recipe};

fn app(versions: &[&str]) -> Recipe {
    let app = program("app", &["lib"])
        .needs("helper", "run")
        .needs("tool", "build");
    let app = sets(app, r#"env.set("APP_VERSION", str(self.spec.version))"#);
    versions
        .iter()
        .fold(app, |app, version| app.version(version))
}

/// What the profile's programs print, and the variable that `app` sets.
fn state(site: &Site) -> String {
    format!(
        "{}; APP_VERSION={}",
        run_all(site, &profile(site)),
        site.json("profile env --json")["variables"]["APP_VERSION"]
    )
}

#[test]
fn every_change_gives_its_own_tree_and_environment_and_can_be_undone() {
    let site = Site::new()
        .with(app(&["1"]))
        .with(program("lib", &[]))
        .with(program("helper", &[]));
    let site = site.with(recipe("tool")).with(program("other", &[]));
    let step = |arguments: &str| {
        format!(
            "$ {arguments}\n{}=> {}\n",
            without_builds(&site, arguments),
            state(&site)
        )
    };
    let mut story = ["install app", "install other", "install app"]
        .map(step)
        .concat();
    site.add(app(&["1", "2"]));
    story += &[
        "install app",
        "upgrade --dry-run",
        "upgrade",
        "remove app",
        "profile rollback",
        "profile switch 1",
    ]
    .map(step)
    .concat();
    assert_snapshot!(story, @r#"
    $ install app
    --- stderr
           Added app@1
        Switched `default` to generation 1
    note: to use this profile, run `eval "$(hstore profile env)"`
    => lib 1.0 < app 1, helper 1.0; APP_VERSION="1"
    $ install other
    --- stderr
           Added other@1.0
        Switched `default` to generation 2
    => lib 1.0 < app 1, helper 1.0, other 1.0; APP_VERSION="1"
    $ install app
    --- stderr
       Unchanged `default` stays at generation 2
    => lib 1.0 < app 1, helper 1.0, other 1.0; APP_VERSION="1"
    $ install app
    --- stderr
       Unchanged `default` stays at generation 2
    => lib 1.0 < app 1, helper 1.0, other 1.0; APP_VERSION="1"
    $ upgrade --dry-run
    changed app@1 to app@2
    --- stderr
     Would build app@2 (last took [TIME] and [SIZE])
            Plan 1 to build (about [TIME]), 4 installed
    note: this is a dry run, so the profile is as it was
    => lib 1.0 < app 1, helper 1.0, other 1.0; APP_VERSION="1"
    $ upgrade
    --- stderr
         Changed app@1 to app@2
        Switched `default` to generation 3
    note: a shell that uses this profile is out of date in APP_VERSION; run `eval "$(hstore profile env)"` again
    => lib 1.0 < app 2, helper 1.0, other 1.0; APP_VERSION="2"
    $ remove app
    --- stderr
         Removed app@2
        Switched `default` to generation 4
    note: a shell that uses this profile is out of date in APP_VERSION; run `eval "$(hstore profile env)"` again
    => other 1.0; APP_VERSION=null
    $ profile rollback
    --- stderr
           Added app@2
        Switched `default` to generation 3
    note: a shell that uses this profile is out of date in APP_VERSION; run `eval "$(hstore profile env)"` again
    => lib 1.0 < app 2, helper 1.0, other 1.0; APP_VERSION="2"
    $ profile switch 1
    --- stderr
         Changed app@2 to app@1
         Removed other@1.0
        Switched `default` to generation 1
    note: a shell that uses this profile is out of date in APP_VERSION; run `eval "$(hstore profile env)"` again
    => lib 1.0 < app 1, helper 1.0; APP_VERSION="1"
    "#);

    let history = site.ok("profile history");
    assert_snapshot!(Regex::new(r"[-\d]{10} [:\d]{5}").unwrap().replace_all(&history, "[DATE]"), @r"
    * 1  [DATE]  install app
          added app@1
      2  [DATE]  install other
          added other@1.0
      3  [DATE]  upgrade
          changed app@1 to app@2
      4  [DATE]  remove app
          removed app@2
    ");
    assert_snapshot!(site.run("profile diff 1 4"), @r"
    removed app@1
    added other@1.0
    removed helper@1.0 (dependency)
    removed lib@1.0 (dependency)
    ");
    assert_snapshot!(site.run("profile list"), @r"
    default, generation 1
      /[HASH]  app@1  asked for as `app`
    ");

    site.ok("profile prune 2");
    site.ok("gc");
    let kept: Vec<_> = generations(&site)
        .iter()
        .map(|generation| run_all(&site, generation))
        .collect();
    assert_snapshot!(kept.join("\n"), @r"
    lib 1.0 < app 1, helper 1.0
    lib 1.0 < app 2, helper 1.0, other 1.0
    other 1.0
    ");
}

#[test]
fn another_version_or_variant_replaces_the_first() {
    let site = Site::new().with(
        program("x", &[])
            .version("1")
            .version("2")
            .body(r#"variant("fast", default=False)"#),
    );
    site.ok("install x@1");
    assert_snapshot!(without_builds(&site, "install x@2+fast"), @r"
    --- stderr
         Changed x@1 ~fast to x@2 +fast
        Switched `default` to generation 2
    ");
    assert_eq!(run_all(&site, &profile(&site)), "x 2");
    // A request that the profile already meets changes no build, and a limit outlasts an upgrade.
    site.ok("install x");
    assert_eq!(site.ok("profile diff"), "");
    site.ok("install x@1");
    site.ok("upgrade x");
    assert_eq!(run_all(&site, &profile(&site)), "x 1");
}

#[test]
fn a_clash_or_a_failed_build_leaves_the_old_generation() {
    let site = Site::new()
        .with(program("x", &[]).shell("mkdir -p $out/share/info; echo x > $out/share/info/dir"));
    let site = site.with(
        recipe("manual")
            .shell("mkdir -p $out/doc/info; ln -s doc $out/share; echo m > $out/doc/info/dir"),
    );
    let site = site
        .with(recipe("rival").shell("mkdir $out/bin; echo > $out/bin/x"))
        .with(recipe("broken").shell("false"));
    site.ok("install x manual");
    assert!(profile(&site).join("share/info/dir").is_file());
    assert_snapshot!(without_builds(&site, "install rival"), @r"
    --- stderr
    error: these packages cannot be in one profile
      rival@1.0 and x@1.0 each have their own `bin/x`
    hint: remove one of them, or put it in another profile with `-p NAME`
    --- exit 1
    ");
    assert_eq!(site.run("install broken").code, Some(1));
    assert_eq!(generations(&site).len(), 1);
    assert_eq!(run_all(&site, &profile(&site)), "x 1.0");
}

#[test]
fn mistakes_are_explained() {
    let site = Site::new()
        .with(program("hello", &["lib"]))
        .with(program("lib", &[]));
    let step = |arguments: &str| format!("$ {arguments}\n{}", site.run(arguments));
    let mut story = [
        "profile rollback",
        "upgrade",
        "install -p ../x hello",
        "install -p 'a b' hello",
    ]
    .map(step)
    .concat();
    assert!(!site.home().join("profiles").exists());
    site.ok("install hello");
    story += &[
        "remove helo",
        "remove lib",
        "profile switch 7",
        "profile prune 1",
        "install lib@1 lib@2",
    ]
    .map(step)
    .concat();
    assert_snapshot!(story, @r"
    $ profile rollback
    --- stderr
    error: the profile `default` has no earlier generation
    --- exit 1
    $ upgrade
    --- stderr
    error: the profile `default` is empty
    hint: `hstore install NAME` adds a package
    --- exit 1
    $ install -p ../x hello
    --- stderr
    error: ../x does not exist
    --- exit 1
    $ install -p 'a b' hello
    --- stderr
    error: `a b` cannot be the name of a profile
    hint: use letters, digits and `._-+@`, and start with a letter or a digit
    --- exit 1
    $ remove helo
    --- stderr
    error: `helo` is not installed in the profile `default`
    hint: did you mean `hello`?
    --- exit 1
    $ remove lib
    --- stderr
    error: `lib` is not installed in the profile `default`
    hint: it is there only as a dependency, and goes with what needs it
    --- exit 1
    $ profile switch 7
    --- stderr
    error: the profile `default` has no generation 7
    hint: `hstore profile history` lists the generations
    --- exit 1
    $ profile prune 1
    --- stderr
    error: generation 1 is the current one
    hint: switch to another first
    --- exit 1
    $ install lib@1 lib@2
    --- stderr
    error: a profile holds one `lib`
    hint: put the other in another profile with `-p NAME`
    --- exit 2
    ");
}

#[test]
fn profiles_are_independent_and_can_be_deleted() {
    let site = Site::new().with(program("a", &[])).with(program("b", &[]));
    site.ok("install a");
    site.ok("install -p work b");
    assert_eq!(
        run_all(&site, site.ok("profile path -p work").as_ref()),
        "b 1.0"
    );
    site.ok("profile delete work");
    assert_snapshot!(site.run("gc"), @"
    --- stderr
         Deleted b@1.0
           Freed [SIZE] in 1 entry
            Kept [SIZE] in 1 entry for the profile `default`
    ");
    assert_eq!(
        site.json("profile list --json").as_array().unwrap().len(),
        1
    );
    assert_eq!(run_all(&site, &profile(&site)), "a 1.0");
}
