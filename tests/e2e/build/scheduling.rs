//! What is built, in which order, and how often.

use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;

use super::gated;
use crate::site::{Site, recipe};

#[test]
fn dependencies_come_first_and_a_second_run_builds_nothing() {
    let site = Site::new()
        .with(recipe("lib"))
        .with(recipe("app").depends_on("lib"));
    let first = site.run("realise app");
    assert_snapshot!(first, @r"
    [STORE]/[HASH]-app-1.0
    --- stderr
        Building lib@1.0
         Running lib@1.0: install
           Built lib@1.0 in [TIME]
        Building app@1.0
         Running app@1.0: install
           Built app@1.0 in [TIME]
    ");
    let second = site.run("realise app");
    assert_eq!((&*second.stdout, &*second.stderr), (&*first.stdout, ""));
    for item in walkdir::WalkDir::new(first.success()) {
        assert_eq!(
            item.unwrap().metadata().unwrap().permissions().mode() & 0o222,
            0
        );
    }
    assert!(super::children(&site.home().join("build")).is_empty());
}

#[test]
fn independent_builds_run_at_once_within_the_budget() {
    let top = recipe("top")
        .depends_on("a")
        .depends_on("b")
        .depends_on("c1");
    let site = Site::new()
        .with(gated("a"))
        .with(gated("b"))
        .with(gated("c1"))
        .with(top);
    let mut run = site.start_in_background("realise -j2 top");
    site.await_gate("a");
    site.await_gate("b");
    site.open_gate("a");
    site.open_gate("c1");
    site.open_gate("b");
    let said = run.succeed();
    assert!(
        said.find("Built a@").unwrap() < said.find("Building c1@").unwrap(),
        "{said}"
    );
}

#[test]
fn the_longest_chain_starts_first() {
    let site = Site::new()
        .with(recipe("a"))
        .with(recipe("m").depends_on("z"))
        .with(recipe("z"))
        .with(recipe("top").depends_on("a").depends_on("m"));
    let said = site.run("realise -j1 top").stderr;
    assert_eq!(said.lines().next().unwrap().trim(), "Building z@1.0");
}

#[test]
fn make_shares_the_budget() {
    // Each job waits for the other, so this ends only if both run at once.
    let makefile = r"all: a b\na:\n\ttouch a.on; until [ -e b.on ]; do sleep 0.02; done\nb:\n\ttouch b.on; until [ -e a.on ]; do sleep 0.02; done\n";
    let site = Site::new().with(recipe("toy").shell(&format!(
        "printf '{makefile}' > Makefile; timeout 120 make; touch $out/done"
    )));
    site.ok("realise -j2 toy");
    assert!(!site.ok("log toy").contains("jobserver"));
}

#[test]
fn two_commands_at_once_build_each_entry_once() {
    let site = Site::new()
        .with(gated("lib"))
        .with(recipe("app").depends_on("lib"));
    let mut first = site.start_in_background("realise app");
    site.await_gate("lib");
    let mut second = site.start_in_background("realise app");
    second.await_line("Waiting for lib@1.0");
    site.open_gate("lib");
    let said = first.succeed() + &second.succeed();
    assert_eq!(
        (
            said.matches("Building lib@").count(),
            said.matches("Building app@").count()
        ),
        (1, 1),
        "{said}"
    );
}

#[test]
fn a_waiting_command_takes_over_from_one_that_dies() {
    let site = Site::new().with(gated("toy"));
    let first = site.start_in_background("realise toy");
    let abandoned = site.await_gate("toy");
    let mut second = site.start_in_background("realise toy");
    second.await_line("Waiting for toy@1.0");
    drop(first);
    second.await_line("Running toy@1.0: install");
    assert!(!abandoned.exists());
    site.open_gate("toy");
    second.succeed();
}

#[test]
fn a_failure_ends_the_run_unless_it_is_to_keep_going() {
    let top = recipe("top").depends_on("bad").depends_on("good");
    let site = Site::new()
        .with(recipe("bad").shell("false"))
        .with(recipe("good"))
        .with(top);
    assert!(
        site.run("realise -j1 top")
            .stderr
            .ends_with("note: 2 other packages were not built\n")
    );
    assert!(site.installed_names().is_empty());
    let outcome = site.run("realise -j1 --keep-going top");
    assert!(
        outcome.code == Some(1)
            && outcome
                .stderr
                .ends_with("note: 1 other package was not built\n"),
        "{outcome}"
    );
    assert_eq!(site.installed_names(), ["good"]);
}

#[test]
fn no_build_names_what_is_missing() {
    let site = Site::new()
        .with(recipe("lib"))
        .with(recipe("app").depends_on("lib"));
    assert_snapshot!(site.run("realise --no-build app"), @r"
    --- stderr
    error: neither the store nor a cache has app@1.0, lib@1.0
    hint: leave out `--no-build`
    --- exit 1
    ");
}

#[test]
fn logs_are_found_by_spec_hash_or_path() {
    let toy = recipe("toy")
        .body("variant('bad', default=False)")
        .install("print('mood:', spec.variants['bad'].value)\nassert '~bad' in spec");
    let site = Site::new().with(toy);
    let path = site.realise("toy");
    site.run("realise toy+bad");
    let hash = &path.file_name().unwrap().to_str().unwrap()[..7];
    for query in [
        "toy~bad".into(),
        format!("/{hash}"),
        path.display().to_string(),
    ] {
        assert!(
            site.ok(&format!("log {query}")).contains("mood: False"),
            "{query}"
        );
    }
    for query in ["", "toy", "toy@1.0+bad"] {
        assert!(
            site.ok(&format!("log {query}")).contains("mood: True"),
            "{query}"
        );
    }
    assert_eq!(
        site.json("log --json toy")["path"],
        site.ok("log --path toy")
    );
    assert_snapshot!(site.run("log toy@2"), @r"
    --- stderr
    error: there is no log of `toy@2`
    hint: a log stays in the home that built its entry, and is not sent to a cache
    --- exit 1
    ");
}
