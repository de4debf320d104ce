//! A home, a cache and a project that an earlier hstore wrote. `tests/fixtures/site/make` made them.

use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;
use walkdir::WalkDir;

use crate::site::{Site, recipe};

const FORMAT_1: &[u8] = include_bytes!("../../fixtures/site/1.tar.gz");

/// A site that holds `home`, `cache` and `project`, and none of the recipes that made them.
fn unpacked() -> Site {
    let site = Site::new().env("HSTORE_HOME", "/proc/self/cwd/home");
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(FORMAT_1));
    archive.unpack(site.path("")).unwrap();
    site
}

/// The same, with an empty home that trusts the cache.
fn newcomer() -> Site {
    let site = unpacked();
    let (key, home) = (site.ok("key list --json"), site.path("new"));
    let key: serde_json::Value = serde_json::from_str(&key).unwrap();
    let site = site.env("HSTORE_HOME", home).env("HSTORE_TARGET", "x86_64");
    site.ok(&format!("cache add cache --key {}", key[0]["public"]));
    site
}

#[test]
fn a_home_of_format_1_is_read() {
    let site = unpacked();
    let queries = [
        "verify",
        "list",
        "profile list",
        "profile diff",
        "cache list",
        "mirror list",
    ];
    assert_snapshot!(queries.map(|query| site.run(query).to_string()).concat(), @"
    --- stderr
        Verified 3 entries and 2 generations
    /[HASH]  app@1.0  [SIZE]
    /[HASH]  app@2.0  [SIZE]
    /[HASH]  lib@1.0  [SIZE]  pinned  +shared kinds:=a,b
    default, generation 2
      /[HASH]  app@2.0  asked for as `app@2`
    changed app@1.0 to app@2.0
    shared  /proc/self/cwd/home/../cache  trusts `fixture`
    sources  /proc/self/cwd/home/../sources
    ");
    assert_eq!(site.ok("config get jobs"), "2");
    assert_eq!(site.json("key list --json")[0]["signs_new_entries"], true);
    assert!(site.ok("host list").contains("tool@3.1"));
}

#[test]
fn a_home_of_format_1_is_changed() {
    let site = unpacked();
    assert_eq!(site.ok("run -- app"), "hello from 2.0");
    site.ok("profile rollback");
    assert_eq!(site.ok("run -- app"), "hello from 1.0");
    assert!(site.ok("run -- printenv APP_ROOT").ends_with("-app-1.0"));
    site.ok("remove app");
    site.ok("profile prune");
    site.ok("gc");
    assert_snapshot!(site.run("list"), @"/[HASH]  lib@1.0  [SIZE]  pinned  +shared kinds:=a,b");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_lock_and_a_cache_of_format_1_are_enough_to_sync() {
    let site = newcomer();
    site.ok("sync --locked --no-build project");
    assert_eq!(site.ok("run -p ./project -- app"), "hello from 1.0");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_entry_of_format_1_runs_its_hooks_for_a_new_dependent() {
    let site = newcomer();
    site.add(
        recipe("new")
            .depends_on("lib")
            .shell("cp $GREETING $out/copy"),
    );
    site.ok("realise --no-build lib");
    let copy = site.realise("new").join("copy");
    assert_eq!(fs_err::read_to_string(copy).unwrap(), "hello\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_lock_of_format_1_is_built_under_new_hashes_unless_a_recipe_has_changed() {
    let site = unpacked();
    let home = site.path("new");
    let site = site.env("HSTORE_HOME", home).env("HSTORE_TARGET", "x86_64");
    site.write("recipes/repo.yaml", "repo: {namespace: fixture, api: v2.2}");
    let maker = include_str!("../../fixtures/site/make");
    let write_recipes = |change: fn(&str) -> String| {
        for name in ["lib", "app"] {
            let file = format!("recipes/packages/{name}/package.py");
            let (_, text) = maker.split_once(&format!("{file} <<'END'\n")).unwrap();
            site.write(&file, change(text.split_once("END\n").unwrap().0));
        }
    };
    let lock = || fs_err::read_to_string(site.path("project/hstore.lock")).unwrap();
    let before = lock();

    write_recipes(|text| text.replace("hello", "goodbye"));
    site.ok("repo add recipes");
    let refusal = site.run("sync --locked project");
    assert!(
        refusal.stderr.contains("the recipe of lib@1.0 has changed"),
        "{refusal}"
    );

    write_recipes(str::to_owned);
    let outcome = site.run("sync --locked project");
    outcome.success();
    assert!(
        outcome
            .stderr
            .contains("an earlier release of hstore wrote"),
        "{outcome}"
    );
    assert_eq!(site.ok("run -p ./project -- app"), "hello from 1.0");
    site.ok("sync project");
    assert_eq!(lock(), before);
}

#[test]
fn each_newer_format_is_refused_as_such() {
    let cases = [
        ("home", "config.toml", "list"),
        ("home", "store.json", "list"),
        ("home", "record.json", "list"),
        ("home", "generation.json", "profile list"),
        ("home", "fixture.secret", "key list"),
        ("project", "hstore.toml", "lock --roots project"),
        ("project", "hstore.lock", "sync project"),
        ("cache", "hstore.json", "cache push cache app"),
    ];
    let version = regex::Regex::new(r#"(format = |"format":|hstore-secret-key-)1"#).unwrap();
    for (folder, name, command) in cases {
        let site = unpacked();
        let files = WalkDir::new(site.path(folder))
            .into_iter()
            .map(Result::unwrap);
        for file in files.filter(|file| file.file_name() == name) {
            let text = fs_err::read_to_string(file.path()).unwrap();
            fs_err::set_permissions(file.path(), PermissionsExt::from_mode(0o600)).unwrap();
            let newer = match version.is_match(&text) {
                true => version.replace(&text, "${1}9").into(),
                false => format!("format = 9\n{text}"),
            };
            fs_err::write(file.path(), newer).unwrap();
        }
        let outcome = site.run(command);
        assert!(
            outcome.code == Some(1) && outcome.stderr.ends_with("hint: upgrade hstore\n"),
            "{name}: {outcome}"
        );
    }
}
