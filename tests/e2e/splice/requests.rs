//! What `--splice` makes of a request, and what it refuses.

use insta::assert_snapshot;

use super::{caller, said, stack, told, zed};
use crate::site::{Site, recipe};

#[test]
fn a_patched_recipe_goes_beneath_its_dependents_with_no_build_of_them() {
    let site = stack();
    let before = site.realise("app");
    let old = site.realise("zed");
    site.add(zed("patched"));
    assert_snapshot!(told(&site, "spec app --splice zed=zed"), @"
    splice  /[HASH]  app@1.0 build_system=generic (spliced from /[HASH])
    splice  /[HASH]  └─ lib@1.0 build_system=generic (spliced from /[HASH])
    build   /[HASH]     └─ zed@1.0.1 build_system=generic (last took [TIME] and [SIZE])
    --- stderr
            Plan 1 to build (about [TIME]), 2 to splice, 3 installed
    ");
    assert_snapshot!(told(&site, "realise app --splice zed=zed"), @"
    [STORE]/[HASH]-app-1.0
    --- stderr
           Built zed@1.0.1 in [TIME]
         Spliced lib@1.0 in [TIME]
         Spliced app@1.0 in [TIME]
    ");
    let after = site.realise("--no-build app --splice zed=zed");
    assert_eq!(
        said(&site, after.join("bin/app")),
        "app 1.0, lib 1.0, zed 1.0.1 patched"
    );
    assert_eq!(
        said(&site, before.join("bin/app")),
        "app 1.0, lib 1.0, zed 1.0.1"
    );
    let hash = |path: &std::path::Path| path.file_name().unwrap().to_str().unwrap()[..7].to_owned();
    let diff = site
        .run(&format!("diff /{} /{}", hash(&before), hash(&after)))
        .to_string();
    assert_snapshot!(diff.split("code of recipe").next().unwrap().trim_end(), @"
    app /[HASH] -> /[HASH]
      spliced from: /[HASH] is new
      spliced onto another lib
    lib /[HASH] -> /[HASH]
      spliced from: /[HASH] is new
      spliced onto another zed
    zed /[HASH] -> /[HASH]
    ");

    // Nothing of the old stack is needed any more, and its recipe is gone for good.
    site.ok(&format!("pin remove /{} /{}", hash(&before), hash(&old)));
    site.ok("gc");
    assert!(!old.exists() && !before.exists());
    assert_eq!(site.realise("--no-build app --splice zed=zed"), after);
    site.ok("verify");
}

#[test]
fn a_path_of_another_length_is_reached_through_a_bridge_in_any_home() {
    let site = stack();
    let plain = site.realise("app ^zed@=1.0");
    let request = "app ^zed@=1.0 --splice zed=@1.0.1";
    assert_snapshot!(told(&site, &format!("spec {request}")), @"
    splice     /[HASH]  app@1.0 build_system=generic (spliced from /[HASH])
    splice     /[HASH]  └─ lib@1.0 build_system=generic (spliced from /[HASH])
    splice     /[HASH]     ├─ link@11 (leads from zed@1.0 to zed@1.0.1)
    installed  /[HASH]     │  └─ zed@1.0 build_system=generic (before the splice)
    build      /[HASH]     └─ zed@1.0.1 build_system=generic (last took [TIME] and [SIZE])
    --- stderr
            Plan 1 to build (about [TIME]), 3 to splice, 3 installed
    ");
    assert_snapshot!(site.run(&format!("why zed {request}")), @"
    zed@1.0.1 is in the graph because
      app depends on `lib` ([SITE]/repo/packages/app/package.py:5)
      lib depends on `zed` ([SITE]/repo/packages/lib/package.py:5)
    Its recipe has no newer release.
    ");
    site.realise(request);
    assert_eq!(site.realise("app"), plain);
    assert_snapshot!(site.run(&format!("realise --check {request}")), @"
    --- stderr
    error: app@1.0 was spliced, so there is no build to repeat
    hint: check it without `--splice`; `hstore verify` checks its files
    --- exit 1
    ");

    let key = site.ok("key generate ada");
    let spliced = site.realise(request);
    site.ok(&format!("cache push cache {}", spliced.display()));
    let other = stack();
    let home = other.path("a/longer/home");
    let other = other.env("HSTORE_HOME", home);
    other.ok(&format!(
        "cache add {} --key {key}",
        site.path("cache").display()
    ));
    let copy = other.realise("--no-build app --splice zed=@1.0.1");
    assert_eq!(copy.file_name(), spliced.file_name());
    drop(site);
    assert_eq!(
        said(&other, copy.join("bin/app")),
        "app 1.0, lib 1.0, zed 1.0.1"
    );
    assert_snapshot!(other.run("verify"), @"
    --- stderr
        Verified 4 entries and 0 generations
    ");
}

#[test]
fn what_lay_beneath_the_old_build_gives_way_too() {
    let site = stack().with(caller("lib", "", &["zed"]).version("1.0").version("2.0"));
    // As a search path does, it names what it does not itself depend on.
    site.add(caller("app", "", &["lib"]).install(
        "with open(prefix.bin.app, 'a') as file:\n    file.write(spec['zed'].prefix.bin.zed)",
    ));
    site.realise("app ^lib@1.0 ^zed@=1.0");
    let app = site.realise("app --splice 'lib=lib@2.0 ^zed@1.0.1'");
    assert_eq!(
        said(&site, app.join("bin/app")),
        "app 1.0, lib 2.0, zed 1.0.1, zed 1.0.1"
    );
}

#[test]
fn a_build_tool_that_keeps_the_old_library_in_use_is_named() {
    let site = stack().with(caller("tool", "", &["zed"]));
    let names_tool = "with open(prefix.tool, 'w') as file:\n    file.write(spec['tool'].prefix)";
    site.add(
        caller("lib", "", &["zed"])
            .needs("tool", "build")
            .install(names_tool),
    );
    site.realise("lib ^zed@=1.0");
    let outcome = site.run("realise lib --splice zed=@1.0.1");
    outcome.success();
    let warning = &outcome.stderr[outcome.stderr.find("warning").unwrap()..];
    assert_snapshot!(regex::Regex::new("/[a-z2-7]{7}").unwrap().replace_all(warning, ""), @"
    warning: the old zed@1.0 is still needed, by tool@1.0
    hint: a splice leaves what a package was built with alone; build without `--splice` to be rid of it
    ");
}

#[test]
fn a_splice_that_cannot_be_meant_is_refused() {
    let site = stack().with(recipe("other"));
    let refusals = [
        "spec app --splice zed",
        "spec app --splice zed=@9",
        "spec app --splice zed=other",
        "spec app --splice other=other",
        "spec app --splice zedd=zed",
        "spec app --splice zed=/abcdefg",
        "run --splice zed=zed -- app",
    ];
    assert_snapshot!(refusals.map(|it| format!("$ {it}\n{}", site.run(it))).concat(), @"
    $ spec app --splice zed
    --- stderr
    error: invalid value 'zed' for '--splice <NAME=SPEC>': expected a package and its replacement, such as `zlib=zlib@1.3.1`

    For more information, try '--help'.
    --- exit 2
    $ spec app --splice zed=@9
    --- stderr
    error: cannot solve `zed@9`
      you asked for `zed@9`
      the versions of zed are 1.0.1 and 1.0 ([SITE]/repo/packages/zed/package.py)
    hint: `zed@1.0.1` solves
    --- exit 1
    $ spec app --splice zed=other
    --- stderr
    error: other@1.0 cannot replace zed@1.0.1: it is another package, and they share no virtual
    hint: name another build of it, or another provider of what it provides
    --- exit 1
    $ spec app --splice other=other
    --- stderr
    error: `--splice` names `other`, which nothing here links or runs
    hint: `hstore spec` shows the names in the graph
    --- exit 1
    $ spec app --splice zedd=zed
    --- stderr
    error: `--splice` names `zedd`, which nothing here links or runs
    hint: `hstore spec` shows the names in the graph
    --- exit 1
    $ spec app --splice zed=/abcdefg
    --- stderr
    error: no installed entry has a hash that starts with `abcdefg`
    hint: `hstore list` shows the hashes
    --- exit 1
    $ run --splice zed=zed -- app
    --- stderr
    error: a profile is used as it is, so nothing would be spliced
    hint: name the packages, or give `--splice` to `install` or `sync`
    --- exit 2
    ");
    assert!((site.run("spec app --splice zed=zed").stderr).contains("note: nothing is spliced"));
}

#[test]
fn neither_an_external_nor_an_altered_entry_is_spliced() {
    let site = stack();
    let lib = site.realise("lib ^zed@=1.0");
    crate::store::truncate(&lib.join("bin/lib"));
    site.realise("zed@1.0.1");
    assert_snapshot!(told(&site, "realise lib --splice zed=@1.0.1"), @"
    --- stderr
    error: cannot splice lib@1.0 /[HASH], since its files have been altered
    hint: `hstore verify --repair` restores it
    --- exit 1
    ");

    let site: Site = stack();
    site.write("opt/bin/zed", "");
    let external = format!("{{ spec = 'zed@0.9', prefix = {:?} }}", site.path("opt"));
    site.write(
        "site.toml",
        format!("[packages.zed]\nexternals = [{external}]\n"),
    );
    assert_snapshot!(site.run("spec lib ^zed@0.9 --splice zed=@1.0.1"), @"
    --- stderr
    error: cannot splice lib@1.0, since it was built against the external zed@0.9
    hint: only a path in the store can be rewritten; to build against the replacement, ask for it with `^`
    --- exit 1
    ");
}
