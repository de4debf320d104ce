//! Mistakes on the command line, and the commands that change nothing.

use insta::assert_snapshot;

use crate::site::{Site, recipe};

fn told(site: &Site, commands: &[&str]) -> String {
    let told = |command: &&str| format!("$ {command}\n{}", site.run(command));
    commands
        .iter()
        .map(told)
        .collect::<String>()
        .replace("--- stderr\n", "")
}

#[test]
fn bad_usage_ends_with_2_and_prints_no_result() {
    let site = Site::new();
    for command in [
        "",
        "nonsense",
        "spec",
        "spec @1",
        "list a@@",
        "info a@@",
        "list --sandbox=tight",
        "realise -j0 a",
        "run a b",
    ] {
        let outcome = site.run(command);
        assert_eq!((outcome.code, &*outcome.stdout), (Some(2), ""), "{command}");
    }
}

#[test]
fn what_does_not_exist_is_named_with_the_next_step() {
    let site = Site::new().with(recipe("toy"));
    site.write("hstore.toml", "root = ['toy']");
    let commands = [
        "spec toy --recipe repo",
        "spec toy --source toy=tree",
        "host import packages.yaml",
        "profile history -p wrok",
        "lock --roots",
    ];
    assert_snapshot!(told(&site, &commands), @"");
}

#[test]
fn a_setting_that_its_component_refuses_is_reported_at_once_and_by_doctor() {
    let commands = [
        "config set executor pbs",
        "doctor",
        "config unset executor",
        "config set slurm.cpu 4",
    ];
    assert_snapshot!(told(&Site::new(), &commands), @"");
}

#[test]
fn a_dry_run_changes_nothing() {
    let site = Site::new().with(recipe("toy")).with(recipe("other"));
    site.ok("install toy");
    site.write("hstore.toml", "roots = ['other']");
    let commands = [
        "remove --dry-run toy",
        "sync --dry-run",
        "list",
        "profile list",
    ];
    assert_snapshot!(told(&site, &commands), @"");
    assert!(!site.path("hstore.lock").exists());
}

#[test]
fn a_file_url_names_a_plain_folder_of_recipes_too() {
    let site = Site::new();
    site.write("more/repo.yaml", "repo: {namespace: more, api: v2.2}");
    site.write("more/packages/toy/package.py", recipe("toy").text());
    site.ok(&format!("repo add file://{}", site.path("more").display()));
    assert_eq!(site.json("info --json toy")["namespace"], "more");
}

#[test]
fn pruning_the_host_says_what_it_freed() {
    let site = Site::new().env("HSTORE_BASE_DIR", "");
    site.ok("host list");
    site.write("home/host/layers/0123/file", [0; 2048]);
    assert!(
        site.run("host prune")
            .stderr
            .contains("Freed 2.00 KiB, and kept ")
    );
}
