//! What is reused, and how an edit takes effect.

use std::path::Path;

use insta::assert_snapshot;

use crate::site::{Recipe, Site, recipe};

fn lib(word: &str) -> Recipe {
    recipe("lib")
        .version("1.0")
        .shell(&format!("echo {word} > $out/word"))
}

/// It copies the word of `lib`, which it needs only to build.
fn app() -> Recipe {
    recipe("app")
        .needs("lib", "build")
        .install(r#"install(spec["lib"].prefix.word, prefix.word)"#)
}

fn word(entry: &Path) -> String {
    fs_err::read_to_string(entry.join("word"))
        .unwrap()
        .trim()
        .to_owned()
}

#[test]
fn a_second_run_builds_nothing() {
    let site = Site::new().with(lib("old")).with(app());
    let first = site.ok("realise app");
    let second = site.run("realise app");
    assert_eq!((second.success(), second.stderr.as_str()), (first, ""));
}

#[test]
fn an_edit_is_built_and_so_are_its_dependents() {
    let site = Site::new().with(lib("old")).with(app());
    let old = site.realise("app");
    site.add(lib("new"));
    assert_eq!(site.realise("app --reuse-any"), old);
    assert_eq!(word(&site.realise("app")), "new");

    site.add(lib("old"));
    assert_eq!(site.realise("app"), old);
}

#[test]
fn an_edited_directive_takes_effect() {
    let site = Site::new().with(lib("old")).with(recipe("toy"));
    let old = site.realise("toy");
    site.add(recipe("toy").depends_on("lib"));
    assert_ne!(site.realise("toy"), old);
}

#[test]
fn a_new_version_waits_for_fresh() {
    let site = Site::new().with(lib("old"));
    let old = site.realise("lib");
    site.add(lib("old").version("2.0"));
    assert_eq!(site.realise("lib"), old);
    assert!(site.ok("realise --fresh lib").ends_with("-lib-2.0"));
}

#[test]
fn a_build_from_a_local_tree_serves_only_that_tree() {
    let site = Site::new();
    let archive = site.archive("toy", &[("word", "released")]);
    site.add(recipe("toy").source("1.0", &archive).shell("cp word $out"));
    for edit in ["first", "second"] {
        site.write("tree/word", edit);
        assert_eq!(word(&site.realise("toy --source toy=tree")), edit);
    }
    assert_eq!(word(&site.realise("toy")), "released");
}

#[test]
fn a_refusal_names_the_build_that_reuse_any_would_take() {
    let site = Site::new().with(app());
    let lost = format!(r#"url="http://127.0.0.1:1/lib.tar.gz", sha256="{:064}""#, 1);
    site.add(recipe("lib").source("1.0", &lost).shell("cp word $out"));
    site.write("tree/word", "mine");
    let built = site.realise("app --source lib=tree");
    assert_snapshot!(site.run("run app -- true"), @r"
    --- stderr
    error: cannot solve `app`
      app depends on `lib` ([SITE]/repo/packages/app/package.py:5)
      no mirror has a source of lib
    hint: `hstore mirror add URL` adds a mirror
    hint: `--reuse-any` solves it with app@1.0 /[HASH], which is not reused since it was built with lib, which came from a local source or file
    --- exit 1
    ");
    assert_eq!(site.realise("app --reuse-any"), built);

    // The flag is not suggested where it would not help.
    for request in ["spec app@2", "spec --fresh app"] {
        let outcome = site.run(request);
        assert!(outcome.stderr.contains("cannot solve"), "{outcome}");
        assert!(!outcome.stderr.contains("--reuse-any"), "{outcome}");
    }
}

#[test]
fn an_unconfined_build_does_not_stand_in_for_a_confined_one() {
    let site = Site::new().with(lib("old"));
    assert_ne!(site.realise("lib --sandbox=none"), site.realise("lib"));
}

#[test]
fn a_dependency_is_rebuilt_with_the_patch_that_its_dependent_needs() {
    let site = Site::new();
    let archive = site.archive("lib", &[("word", "plain\n")]);
    site.add(recipe("lib").source("1.0", &archive).shell("cp word $out"));
    site.add(app().body(r#"depends_on("lib", type="build", patches="fix.patch")"#));
    site.write(
        "repo/packages/app/fix.patch",
        "--- a/word\n+++ b/word\n@@ -1 +1 @@\n-plain\n+patched\n",
    );
    assert_eq!(word(&site.realise("lib")), "plain");
    assert_eq!(word(&site.realise("app")), "patched");
}
