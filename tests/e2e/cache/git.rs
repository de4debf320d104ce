//! Sources in git repositories, and the user's own trees.

use insta::assert_snapshot;

use super::{complaints, found, listing};
use crate::site::{Site, recipe};

impl Site {
    /// Runs a script in a repository, which is made if need be, commits, and returns the commit.
    pub(super) fn commit(&self, repository: &str, script: &str) -> String {
        let script = format!(
            "git() {{ command git -c user.name=t -c user.email=t@test -c protocol.file.allow=always \"$@\"; }}
            git init -q {repository}; cd {repository}; git symbolic-ref HEAD refs/heads/main
            {script}
            git add -A; git commit -qm next; git rev-parse HEAD"
        );
        self.finish(self.program("sh").args(["-ec", &script]))
            .success()
    }

    pub(super) fn git_attribute(&self, repository: &str) -> String {
        format!("git = 'file://{}'", self.path(repository).display())
    }
}

#[test]
fn commits_tags_and_branches_are_fetched_even_offline() {
    let site = Site::new().env("HSTORE_OFFLINE", "1");
    site.write("user/.gitconfig", "[core]\nautocrlf = true\n");
    let first = site.commit("project", "echo one > file");
    site.commit("project", "git tag -am first v1; echo two > file");
    let versions = format!(
        "version('1', commit='{first}')\nversion('2', commit='{}')\nversion('3', tag='v1')\n\
         version('4', tag='v4')\nversion('main', branch='main')",
        &first[..8]
    );
    site.add(
        listing("toy")
            .body(&site.git_attribute("project"))
            .body(&versions),
    );
    for version in ["1", "2", "3"] {
        assert_eq!(
            found(&site.realise(&format!("toy@{version}"))),
            "./file:one\n"
        );
    }
    assert_eq!(found(&site.realise("toy@main")), "./file:two\n");
    site.commit("project", "echo three > file");
    assert_eq!(found(&site.realise("--fresh toy@main")), "./file:three\n");
    assert_snapshot!(complaints(&site.run("realise toy@4")), @"error: cannot fetch toy@4: file://[SITE]/project has no refs/tags/v4");
}

#[test]
fn submodules_and_history_come_only_when_asked_for() {
    let site = Site::new();
    site.commit("inner", "echo text > file");
    site.commit("outer", "git submodule -q add ../inner part");
    let versions = "version('1', branch='main')\nversion('2', branch='main', submodules=True, get_full_repo=True)";
    site.add(
        recipe("toy")
            .body(&site.git_attribute("outer"))
            .body(versions)
            .shell("echo $(ls .git/shallow part/file) > $out/found"),
    );
    assert_eq!(found(&site.realise("toy@1")), ".git/shallow\n");
    assert_eq!(found(&site.realise("toy@2")), "part/file\n");
}

#[test]
fn a_local_tree_counts_without_what_git_ignores() {
    let site = Site::new();
    site.add(listing("toy").source("1", &site.archive("toy-1", &[("file", "released")])));
    site.commit(
        "tree",
        "echo '*.o' > .gitignore; echo one > file; echo x > gone",
    );
    fs_err::remove_file(site.path("tree/gone")).unwrap();
    site.write("tree/untracked", "new");
    let first = site.realise("toy --source toy=tree");
    assert_eq!(
        found(&first),
        "./.gitignore:*.o\n./file:one\n./untracked:new\n"
    );
    site.write("tree/file.o", "ignored");
    fs_err::rename(site.path("tree"), site.path("moved")).unwrap();
    assert_eq!(site.realise("toy --source toy=moved"), first);
    site.write("moved/file", "two");
    assert_ne!(site.realise("toy --source toy=moved"), first);
}
