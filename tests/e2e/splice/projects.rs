//! Splices in a project's file and in its lock.

use insta::assert_snapshot;

use super::{caller, said, stack, told, zed};
use crate::site::Site;

fn app_says(site: &Site) -> String {
    site.ok("run --no-sync -- app").replace('\n', ", ")
}

fn lock_text(site: &Site) -> String {
    fs_err::read_to_string(site.path("hstore.lock")).unwrap()
}

#[test]
fn a_lock_keeps_a_splice_from_the_command_line() {
    let site = stack().with(caller("other", "", &["zed"]));
    site.write("hstore.toml", "roots = ['app']");
    site.ok("sync");
    site.ok("lock");
    site.add(zed("patched"));
    assert_snapshot!(told(&site, "sync --locked --splice zed=zed"), @"
    --- stderr
    error: hstore.lock is out of date:
      it lacks the splice `zed=zed`
    hint: run `hstore lock`, or leave out `--locked`
    --- exit 1
    ");
    assert_snapshot!(site.run("lock --splice zed=zed").stderr.split_once('\n').unwrap().1, @"
    note: these differ from the earlier lock:
      the recipe of zed@1.0.1 has changed
      the splice `zed=zed` is new
    ");
    site.ok("realise zed");
    site.ok("sync --locked --no-build");
    assert_eq!(app_says(&site), "app 1.0, lib 1.0, zed 1.0.1 patched");

    let spliced = lock_text(&site);
    site.add(zed("patched").version("2.0"));
    fs_err::remove_dir_all(site.home().join("index/projects")).unwrap();
    site.ok("lock");
    assert_eq!(lock_text(&site), spliced);
    site.ok("outdated");
    site.write("hstore.toml", "roots = ['app', 'other']");
    assert_snapshot!(told(&site, "sync").lines().filter(|it| it.contains("Built")).collect::<String>(), @"       Built other@1.0 in [TIME]");
    assert_eq!(app_says(&site), "app 1.0, lib 1.0, zed 1.0.1 patched");
    site.ok("lock --upgrade");
    assert!(!lock_text(&site).contains("splice"));
}

#[test]
fn a_splice_in_the_file_comes_and_goes_with_it_on_any_machine() {
    let site = stack();
    let plain = "spack:\n  specs: [app ^zed@=1.0]\n  modules: {default: {enable: [tcl], roots: {tcl: modules}}}\n";
    let splice = "  concretizer: {splice: {explicit: [{target: zed, replacement: zed@1.0.1}]}}\n";
    site.write("spack.yaml", plain);
    site.ok("sync");
    site.realise("zed@1.0.1");
    site.write("spack.yaml", [plain, splice].concat());
    site.ok("sync --no-build");
    assert_eq!(app_says(&site), "app 1.0, lib 1.0, zed 1.0.1");
    let listing = site
        .finish(site.program("find").args([
            "-L", "modules", "-type", "f", "!", "-name", ".*", "-printf", "%h\n",
        ]))
        .success();
    let mut modules = Vec::from_iter(listing.lines().filter_map(|it| it.rsplit('/').next()));
    modules.sort_unstable();
    // The old zed's module stays as a superseded one, and the bridge has none.
    assert_eq!(modules, ["app", "lib", "zed", "zed"]);

    let other = stack();
    other.write("spack.yaml", [plain, splice].concat());
    other.write("hstore.lock", lock_text(&site));
    other.ok("sync --locked");
    assert_eq!(app_says(&other), "app 1.0, lib 1.0, zed 1.0.1");

    site.write("spack.yaml", plain);
    site.ok("sync --no-build");
    assert_eq!(app_says(&site), "app 1.0, lib 1.0, zed 1.0");
}

#[test]
fn an_intransitive_splice_keeps_the_dependents_libraries() {
    let site = stack().with(caller("app", "", &["lib", "zed"]));
    site.add(caller("lib", "", &["zed"]).version("1.0").version("2.0"));
    for (transitive, zed) in [(true, "1.0.1"), (false, "1.0")] {
        let splice =
            format!("target = 'lib'\nreplacement = 'lib@2 ^zed@1.0.1'\ntransitive = {transitive}");
        site.write(
            "hstore.toml",
            format!("roots = ['app ^lib@1 ^zed@=1.0']\n[[splice.explicit]]\n{splice}"),
        );
        site.ok("sync");
        assert_eq!(
            app_says(&site),
            format!("app 1.0, lib 2.0, zed {zed}, zed {zed}")
        );
    }
}

#[test]
fn can_splice_spares_builds_where_it_holds() {
    let rule =
        "variant('wide', default=False)\ncan_splice('zed@=1.0', when='@1.0.1', match_variants='*')";
    let site = stack()
        .with(zed("").body(rule))
        .with(caller("top", "", &["app"]));
    site.realise("app ^zed@=1.0");
    let work = |root: &str, automatic: bool| {
        site.write(
            "hstore.toml",
            format!("roots = ['{root}']\nsplice.automatic = {automatic}"),
        );
        let plan = site.json("lock --upgrade --json");
        let nodes = plan["nodes"].as_array().unwrap().iter();
        let copies = nodes.filter(|it| it["status"] == "splice" && !it["spliced_from"].is_null());
        Vec::from_iter(copies.map(|it| it["name"].as_str().unwrap().to_owned()))
    };
    assert!(work("top ^zed@1.0.1", false).is_empty());
    assert!(work("top ^zed@1.0.1+wide", true).is_empty());
    assert_eq!(work("top ^zed@1.0.1", true), ["app", "lib"]);
    let profile = site.ok("sync --locked");
    let top = std::path::Path::new(&profile).join("bin/top");
    assert_eq!(said(&site, top), "top 1.0, app 1.0, lib 1.0, zed 1.0.1");
    let locked = lock_text(&site);
    site.ok("lock --upgrade");
    assert_eq!(lock_text(&site), locked);
}
