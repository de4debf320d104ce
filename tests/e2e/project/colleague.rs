//! A project's two files are all that another home needs.

use insta::assert_snapshot;

use super::tool;
use crate::site::{Site, recipe};

fn git(site: &Site, arguments: &str) -> String {
    let mut git = site.program("git");
    git.args([
        "-C",
        "repo",
        "-c",
        "user.name=a",
        "-c",
        "user.email=a@example.org",
    ]);
    site.finish(git.args(arguments.split(' '))).success()
}

/// Commits a recipe for `app` with one version, and returns the commit.
fn release(site: &Site, version: &str) -> String {
    site.add(tool("app").version(version));
    for command in ["init -q", "add .", "commit -qm."] {
        git(site, command);
    }
    git(site, "rev-parse HEAD")
}

/// A fresh home with no repositories, and the project of `first`.
fn colleague(first: &Site) -> Site {
    let second = Site::new();
    second.write("user/.config/hstore/config.toml", "");
    for file in ["hstore.toml", "hstore.lock"] {
        second.write(file, fs_err::read(first.path(file)).unwrap());
    }
    second
}

#[test]
fn the_lock_leads_to_the_commit_that_was_used() {
    for is_pinned in [true, false] {
        let first = Site::new();
        let commit = release(&first, "1");
        if is_pinned {
            first.write("user/.config/hstore/config.toml", "");
            first.ok("repo add repo --rev HEAD");
        }
        first.write("hstore.toml", "roots = ['app']");
        first.ok("lock");
        assert!(
            first
                .lock_text()
                .contains(&format!("commit = \"{commit}\""))
        );
        release(&first, "2");

        let second = colleague(&first);
        second.ok("sync --locked");
        assert_eq!(second.ok("run -- app"), "app 1");
        second.ok("lock");
        assert_eq!(second.lock_text(), first.lock_text());
        second.ok("lock --upgrade");
        assert_eq!(second.locked(), ["app@2"]);
    }
}

#[test]
fn a_newer_commit_of_ones_own_is_used_only_where_the_locks_has_no_answer() {
    let first = Site::new();
    let old = release(&first, "1");
    let url = first.path("repo");
    first.write("user/.config/hstore/config.toml", "");
    first.ok("repo add repo --rev HEAD");
    first.write("hstore.toml", "roots = ['app']");
    first.ok("lock");
    first.add(tool("late"));
    let new = release(&first, "2");

    let second = colleague(&first);
    second.ok(&format!("repo add {} --rev HEAD", url.display()));
    second.ok("sync --locked");
    assert!(second.lock_text().contains(&old));
    second.ok("add late");
    assert!(second.lock_text().contains(&new));
    assert_eq!(second.locked(), ["app@1", "late@1.0"]);
}

#[test]
fn a_branch_that_the_project_names_stays_until_an_upgrade() {
    let first = Site::new();
    release(&first, "1");
    first.write("user/.config/hstore/config.toml", "");
    let project = format!("roots = ['app']\nrepos.toy.git = {:?}", first.path("repo"));
    first.write("hstore.toml", project);
    first.ok("lock");
    release(&first, "2");
    let second = colleague(&first);
    second.ok("sync --locked");
    second.ok("lock --upgrade-package app");
    assert_eq!(second.locked(), ["app@2"]);
}

#[test]
fn sync_names_the_host_add_that_gives_the_locked_graph() {
    let lib = tool("lib").body("variant('fast', default=False)");
    let first = Site::new().with(tool("app").depends_on("lib")).with(lib);
    first.write("opt/lib/README", "");
    first.ok("host add lib@7+fast --prefix opt/lib");
    first.write("hstore.toml", "roots = ['app']");
    first.ok("lock");

    let second = colleague(&first);
    let root = first.path("").display().to_string();
    let told = second.told("sync --locked");
    assert_snapshot!(told.replace(&root, "[FIRST]/"), @"
    --- stderr
           Using the lock's `toy` in [FIRST]/repo
    warning: the lock uses the external lib@7 in [FIRST]/opt/lib, which is not declared here
    hint: `hstore host add 'lib@=7+fast' --prefix [FIRST]/opt/lib` declares it
    error: hstore.lock cannot be followed here:
      a build of lib@1.0 in place of the external lib@7 in [FIRST]/opt/lib
    hint: add a cache that has its builds, or leave out `--locked`
    --- exit 1
    ");
    let (_, command) = told.split_once("hint: `hstore ").unwrap();
    let command = command.split_once('`').unwrap().0;
    second.ok(command);
    second.ok("sync --locked");
}

#[test]
fn a_changed_source_folder_is_not_blamed_on_the_host() {
    let site = Site::new();
    site.write("tree/word", "one");
    let source = format!("url='file://{}'", site.path("tree").display());
    site.add(recipe("toy").source("1.0", &source).shell("cp word $out"));
    site.write("project/hstore.toml", "roots = ['toy']");
    site.ok("lock project");
    site.write("tree/word", "two");
    assert_snapshot!(site.run("lock project").stderr, @"
          Locked 1 root and 1 package in project/hstore.lock
    note: these differ from the earlier lock:
      the local source of toy@1.0 has changed
    ");
}
