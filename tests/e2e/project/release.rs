//! Releasing a stack: in part, by way of a staged generation, and beside other projects.

use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;

use super::{site, tool};
use crate::site::Site;

/// Writes a stack with a flat tree of modules at `tcl`.
fn stack(site: &Site, folder: &str, roots: &str) {
    let modules = format!("{{ enable = ['tcl'], roots.tcl = {:?} }}", site.path("tcl"));
    site.write(
        &format!("{folder}/hstore.toml"),
        format!("roots = {roots}\nview = false\nunify = false\nmodules = {modules}"),
    );
}

/// The lines of a command's output that start with one of `words`.
fn lines_of(site: &Site, arguments: &str, words: &[&str]) -> String {
    let told = site.told(arguments);
    let wanted = |line: &&str| words.iter().any(|word| line.starts_with(word));
    Vec::from_iter(told.lines().map(str::trim).filter(wanted)).join("\n")
}

const OUTCOME: [&str; 6] = ["Kept", "Left", "Synced", "Unchanged", "error", "--- exit"];

#[test]
fn a_partial_sync_keeps_the_previous_build_of_what_fails() {
    let frail = tool("frail")
        .version("2.0")
        .version("1.0")
        .depends_on("lib");
    let site = site()
        .with(frail.shell("[ $version = 1.0 ]"))
        .with(tool("new").shell("false"));
    stack(&site, ".", "['frail@1 ^lib@1', 'lib@1']");
    site.ok("sync");
    stack(&site, ".", "['frail@2 ^lib@2', 'lib@2', 'new']");
    assert_eq!(site.run("sync --keep-going").code, Some(1));
    assert_eq!(site.shown("tcl"), "frail/1.0 lib/1.0");

    assert_snapshot!(lines_of(&site, "sync --partial", &OUTCOME[..4]), @r"
    Kept frail@1.0 /[HASH] for `frail@2 ^lib@2`
    Left out `new`, which has no previous build
    Synced 2 roots in generation 2 of [PROFILE]
    ");
    assert_eq!(site.shown("tcl"), "frail/1.0 lib/1.0 lib/2.0");
    let again = site.run("sync --partial");
    assert!(
        again.code == Some(1) && again.stderr.contains("Unchanged 2 roots"),
        "{again}"
    );
    site.ok("profile prune -p .");
    site.ok("gc");
    site.ok("verify");
    assert_eq!(site.json("list --json frail")[0]["version"], "1.0");

    stack(&site, ".", "['lib@2']");
    site.ok("sync --partial");
}

#[test]
fn a_partial_sync_gets_past_a_missing_source() {
    let site = site().env("HSTORE_MIRRORS_ONLY", "");
    let source = site.archive("lost-1.0", &[("file", "")]);
    fs_err::remove_dir_all(site.path("sources")).unwrap();
    site.add(tool("lost").source("1.0", &source));
    site.add(tool("above").depends_on("lost"));
    stack(&site, ".", "['above']");
    assert_snapshot!(lines_of(&site, "sync --partial", &OUTCOME), @r"
    Left out `above`, which has no previous build
    error: cannot fetch lost@1.0
    error: no root has a build, so `[PROFILE]` stays as it is
    --- exit 1
    ");
    stack(&site, ".", "['above', 'lib']");
    assert_snapshot!(lines_of(&site, "sync --partial", &OUTCOME), @r"
    Left out `above`, which has no previous build
    Synced 1 root in generation 1 of [PROFILE]
    error: cannot fetch lost@1.0
    --- exit 1
    ");
    assert_eq!(site.shown("tcl"), "lib/2.0");
}

#[test]
fn an_earlier_build_leaves_its_name_to_the_later() {
    let site = site().with(
        tool("user")
            .depends_on("lib")
            .shell("lib; [ ! -e $(dirname $(which lib))/../broken ]"),
    );
    let project = "roots = ['user', 'lib']\nview = false\nmodules = { enable = ['tcl'], roots.tcl = 'tcl', tcl.hash_length = 0 }";
    site.write("hstore.toml", project);
    site.ok("sync");
    site.add(tool("lib").version("2.0").shell("touch $out/broken"));
    assert_eq!(site.run("sync --fresh --partial").code, Some(1));
    assert_snapshot!(site.files_under("tcl"), @r"
    lib/.modulerc
    lib/2.0
    lib/2.0-[HASH]
    user/1.0
    ");
    assert!(
        site.module("tcl/lib/.modulerc")
            .contains("module-hide \"lib/2.0-")
    );
    assert!(site.told("module refresh").contains("Unchanged"));
}

#[test]
fn a_staged_generation_waits_for_a_switch() {
    let site = site();
    stack(&site, ".", "['lib@1']");
    site.ok("sync");
    stack(&site, ".", "['lib@2']");
    let staged = site.told("sync --stage");
    assert_snapshot!(staged.split_once("     Staged").unwrap().1, @r"
     1 root in generation 2 of [PROFILE]
         Modules for tcl are in [SITE]/home/modules/[PROFILE]/.staged/2/default/tcl
    hint: `hstore profile switch 2 -p [PROFILE]` releases it
    ");
    assert!(
        site.told("sync --stage")
            .contains("Staged 1 root in generation 2")
    );
    assert_eq!(site.files_under("tcl"), "lib/1.0\n");
    assert_eq!(site.json("profile history --json -p .")[1]["staged"], true);
    site.ok("profile prune -p .");
    site.ok("gc");

    site.ok("profile switch 2 -p .");
    assert_eq!(site.json("profile history --json -p .")[1]["staged"], false);
    assert_eq!(site.shown("tcl"), "lib/2.0");
    assert!(site.path("tcl/lib/1.0").exists());
    site.ok("profile prune -p .");
    assert_eq!(site.shown("tcl"), "lib/2.0");
    assert!(!site.path("tcl/lib/1.0").exists());
    site.ok("verify");
}

#[test]
fn a_rollback_passes_over_what_was_never_released() {
    let site = site();
    for (roots, command) in [("['lib']", "sync --stage"), ("['mpich']", "sync")] {
        stack(&site, ".", roots);
        site.ok(command);
    }
    assert_eq!(site.run("profile rollback -p .").code, Some(1));
    assert_eq!(site.files_under("tcl"), "mpich/1.0\n");
}

#[test]
fn age_counts_from_when_a_generation_was_replaced() {
    let site = site();
    let make_old = |number: usize| {
        let history = site.json("profile history --json");
        let listed = history
            .as_array()
            .unwrap()
            .iter()
            .find(|each| each["number"] == number);
        let generation = std::path::Path::new(listed.unwrap()["path"].as_str().unwrap());
        let file = generation.join(".hstore/generation.json");
        let mut manifest: serde_json::Value =
            serde_json::from_slice(&fs_err::read(&file).unwrap()).unwrap();
        manifest["created"] = (manifest["created"].as_i64().unwrap() - 200 * 24 * 60 * 60).into();
        fs_err::set_permissions(&file, std::fs::Permissions::from_mode(0o644)).unwrap();
        fs_err::write(file, manifest.to_string()).unwrap();
    };
    let old = || site.ok("profile prune --older-than 180 --dry-run");
    site.ok("install lib");
    make_old(1);
    site.ok("install mpich");
    assert_eq!(old(), "");
    make_old(2);
    assert_eq!(old(), "1");
    site.ok("remove lib");
    assert_eq!(old(), "1");
    // The only record of when the second was replaced goes, and the first has a short return.
    site.ok("profile switch 1");
    site.ok("profile switch 3");
    site.ok("install lib");
    site.ok("profile prune 3");
    assert_eq!(old(), "");
}

#[test]
fn projects_share_a_root() {
    let site = site();
    stack(&site, "one", "['lib+fast']");
    site.ok("sync one");
    stack(&site, "two", "['lib~fast']");
    assert_snapshot!(site.told("lock two"), @r"
    --- stderr
    error: [SITE]/one/hstore.toml has the tcl module lib/2.0 in the same root, for another build than
      lib@=2.0~fast build_system=generic
    hint: leave the module to one of them with `exclude`, or tell them apart with `suffixes`, `projections` or `hash_length`
    --- exit 1
    ");
    stack(&site, "two", "['app ^mpich ^lib~fast']");
    site.ok("sync two");
    assert_eq!(
        site.shown("tcl"),
        "app/1.0 lib/2.0 lib/2.0-[HASH] mpich/1.0"
    );
    assert!(site.module("tcl/app/1.0").contains("depends-on \"lib/2.0-"));

    site.ok("profile delete one");
    assert_eq!(site.shown("tcl"), "app/1.0 lib/2.0-[HASH] mpich/1.0");
}

#[test]
fn a_stack_is_found_by_its_folder_and_deleted_with_its_links() {
    let site = site();
    let project = "roots = ['lib']\nview = '../view'\nmodules = { enable = ['lmod', 'tcl'], roots.tcl = '../tcl' }";
    site.write("stack/hstore.toml", project);
    let path = site.ok("sync stack");
    assert_eq!(site.ok("profile path -p stack"), path);
    let mut elsewhere = site.command("run -p stack -- lib");
    assert_eq!(
        site.finish(elsewhere.current_dir(site.path("repo")))
            .success(),
        "lib 2.0"
    );

    site.ok("profile delete stack");
    assert!(!site.path("tcl").is_symlink() && !site.path("view").is_symlink());
    assert_eq!(site.files_under("home/modules"), "");
    assert_eq!(site.ok("profile list"), "");
}

#[test]
fn a_generation_without_an_index_keeps_its_modules() {
    let site = site();
    stack(&site, ".", "['lib@1']");
    let metadata = fs_err::canonicalize(site.ok("sync"))
        .unwrap()
        .join(".hstore");
    fs_err::set_permissions(&metadata, std::fs::Permissions::from_mode(0o755)).unwrap();
    fs_err::remove_file(metadata.join("modules.json")).unwrap();
    stack(&site, ".", "['lib@2']");
    site.ok("sync");
    assert_eq!(site.files_under("tcl"), "lib/.modulerc\nlib/1.0\nlib/2.0\n");
    site.ok("profile rollback -p .");
    assert_eq!(site.shown("tcl"), "lib/1.0");
}

#[test]
fn a_rollback_that_is_killed_leaves_a_whole_tree() {
    let site = site();
    for roots in ["['lib@1']", "['lib@2']"] {
        stack(&site, ".", roots);
        site.ok("sync");
    }
    for step in 1.. {
        let mut rollback = site.command("profile rollback -p .");
        let outcome = site.finish(rollback.env("HSTORE_FAULT", format!("kill@{step}")));
        assert_eq!(site.files_under("tcl"), "lib/.modulerc\nlib/1.0\nlib/2.0\n");
        if outcome.code == Some(0) {
            assert!(step > 10 && site.shown("tcl") == "lib/1.0");
            break;
        }
        site.ok("profile switch 2 -p .");
        assert_eq!(site.shown("tcl"), "lib/2.0");
    }
}
