//! Sources in git repositories, and the user's own trees.

use std::{fs::Permissions, os::unix::fs::PermissionsExt};

use insta::assert_snapshot;

use super::{complaints, found, listing};
use crate::site::{Site, recipe};

impl Site {
    /// Runs a script in a repository, which is made if need be, commits, and returns the commit.
    pub(crate) fn commit(&self, repository: &str, script: &str) -> String {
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
fn a_checkout_at_a_tag_holds_the_tag_itself() {
    let site = Site::new();
    let first = site.commit("project", "echo one > file");
    let second = site.commit("project", "git tag -am release v1.0; echo two > file");
    site.commit("project", "echo three > file");
    let versions = format!(
        "version('1', tag='v1.0')
version('2', tag='v1.0', commit='{first}')
version('3', tag='v1.0', get_full_repo=True, submodules=True)
version('4', branch='v1.0', submodules=True)
version('5', tag='v1.0', commit='{}')",
        &second[..8]
    );
    site.add(
        recipe("toy")
            .body(&site.git_attribute("project"))
            .body(&versions)
            .shell("echo $(git describe || git describe --tags --long | cut -c-6) $(cat file) > $out/found"),
    );
    let described = |version| found(&site.realise(&format!("--sandbox=none toy@{version}")));
    for version in 1..=4 {
        assert_eq!(described(version), "v1.0 one\n", "toy@{version}");
    }
    // The recipe's commit overrules a tag that has moved.
    assert_eq!(described(5), "v1.0-0 two\n");
}

#[test]
fn git_is_given_the_sites_authorities_beside_the_systems() {
    let site = Site::new().env("HSTORE_MIRRORS_ONLY", "");
    let seen = site.path("seen");
    let real = site.finish(site.program("sh").args(["-c", "command -v git"]));
    let script = format!(
        "#!/bin/sh\ncase $* in *' fetch '*) cat \"$GIT_SSL_CAINFO\" > {seen:?} ;; esac\nexec {} \"$@\"\n",
        real.success()
    );
    let git = site.write("bin/git", script);
    fs_err::set_permissions(git, Permissions::from_mode(0o755)).unwrap();
    let (own, system) = (site.write("own.pem", "own"), site.write("all.pem", "all"));
    let path = format!("{}:/usr/bin:/bin", site.path("bin").display());
    let site = site
        .env("PATH", path)
        .env("HSTORE_CA_FILE", own)
        .env("SSL_CERT_FILE", system);
    site.commit(
        "project",
        "mkdir packages; touch packages/keep; echo 'repo: {namespace: more, api: v2.2}' > repo.yaml",
    );
    site.add(
        listing("toy")
            .body(&site.git_attribute("project"))
            .body("version('1', branch='main')"),
    );
    let add = format!("repo add file://{}", site.path("project").display());
    for command in ["realise toy", &add] {
        // Whether a repository with no recipes is taken does not matter here.
        site.run(command);
        assert_eq!(fs_err::read_to_string(&seen).unwrap(), "own\nall");
        fs_err::remove_file(&seen).unwrap();
    }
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
