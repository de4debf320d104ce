//! Fetching, and what a build finds in its stage.

use std::{io::Write, time::Duration};

use insta::assert_snapshot;

use super::{complaints, files_in, found, listing, server::Server};
use crate::site::{Site, recipe, sha256};

const PATCH: &str = "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-old\n+new\n";

impl Site {
    /// A site that may contact recipes' URLs, and a server for its `sources`.
    pub(super) fn online() -> (Self, Server) {
        let site = Self::new().env("HSTORE_MIRRORS_ONLY", "");
        let server = Server::start(site.path("sources"));
        (site, server)
    }

    /// Like [`Site::archive`], but with a URL that starts with `base`.
    pub(super) fn archive_at(&self, base: &str, name: &str, files: &[(&str, &str)]) -> String {
        self.archive(name, files)
            .replace(&format!("file://{}", self.path("sources").display()), base)
    }
}

#[test]
fn a_download_resumes_and_is_then_cached_and_checked() {
    let (site, server) = Site::online();
    let archive = site.archive_at(&server.url(), "toy-1", &[("file", "text")]);
    site.add(
        listing("toy")
            .source("1", &archive)
            .source("2", &archive)
            .source("3", &archive),
    );
    server.behaviour().breaks = 1;
    assert_eq!(found(&site.realise("toy@1")), "./file:text\n");
    site.realise("--offline toy@2");
    assert_eq!(server.behaviour().log.len(), 2);

    fs_err::write(&files_in(&site.home().join("sources"))[0], "damaged").unwrap();
    assert_eq!(found(&site.realise("toy@3")), "./file:text\n");
}

#[test]
fn a_wrong_checksum_shows_both_sums_and_caches_nothing() {
    let (site, server) = Site::online();
    site.add(listing("toy").source(
        "1",
        &site.archive_at(&server.url(), "toy-1", &[("file", "text")]),
    ));
    site.write("sources/toy-1.tar.gz", "other");
    let outcome = site.run("realise toy");
    assert!(outcome.stderr.contains(&sha256(b"other")));
    assert_snapshot!(complaints(&outcome), @r"
    error: cannot fetch toy@1: http://[SERVER]/toy-1.tar.gz has the wrong checksum
      expected [SUM]
      found    [SUM]
    hint: the file was replaced or the server sent an error page; change the recipe's checksum only if you know which
    ");
    assert!(files_in(&site.home().join("sources")).is_empty());
}

#[test]
fn only_a_local_file_may_lack_a_checksum() {
    let (site, server) = Site::online();
    let without_sum = |archive: String| archive.split(',').next().unwrap().to_owned();
    let local = without_sum(site.archive("toy-1", &[("file", "one")]));
    site.add(listing("toy").source("1", &local).source(
        "0",
        &without_sum(site.archive_at(&server.url(), "toy-0", &[])),
    ));
    assert_eq!(found(&site.realise("toy@1")), "./file:one\n");
    site.archive("toy-1", &[("file", "two")]);
    assert_eq!(found(&site.realise("--fresh toy@1")), "./file:two\n");
    assert_snapshot!(complaints(&site.run("realise toy@0")), @r"
    error: the recipe has no usable checksum for toy@0
    hint: give it `sha256=`, or download the file yourself and use `--source`
    ");
}

#[test]
fn resources_are_placed_and_patches_applied() {
    let site = Site::new();
    let main = site.archive(
        "toy-1",
        &[
            ("file", "old\n"),
            ("sub/file", "new\n"),
            ("own/kept", "mine"),
        ],
    );
    let extra = site.archive("extra-2", &[("a", "1"), ("deep/b", "2")]);
    let plain = format!(
        "url='file://{}', sha256='{}'",
        site.write("sources/plain.txt", "3").display(),
        sha256(b"3")
    );
    let mut compressed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    compressed.write_all(PATCH.as_bytes()).unwrap();
    let compressed = compressed.finish().unwrap();
    let remote = site.write("sources/fix.patch.gz", &compressed);
    site.write("repo/packages/toy/local.patch", PATCH);
    let directives = format!(
        "resource(name='default', destination='third', {extra})
resource(name='folder', placement='named', {extra})
resource(name='parts', placement={{'deep/b': 'picked'}}, {extra})
resource(name='taken', placement='own', {extra})
resource(name='whole', placement='whole', expand=False, {plain})
patch('local.patch', working_dir='sub', reverse=True)
patch('file://{}', sha256='{}', archive_sha256='{}')",
        remote.display(),
        sha256(PATCH.as_bytes()),
        sha256(&compressed),
    );
    site.add(listing("toy").source("1", &main).body(&directives));
    assert_snapshot!(found(&site.realise("toy")), @r"
    ./file:new
    ./named/a:1
    ./named/deep/b:2
    ./own/kept:mine
    ./picked:2
    ./sub/file:old
    ./third/extra-2/a:1
    ./third/extra-2/deep/b:2
    ./whole/plain.txt:3
    ");
}

#[test]
fn a_local_tree_stands_in_for_a_resource_that_cannot_be_had() {
    let site = Site::new();
    let lost = site.archive("extra-2", &[("a", "released")]);
    fs_err::remove_file(site.path("sources/extra-2.tar.gz")).unwrap();
    site.add(listing("toy").body(&format!(
        "version('1')\nresource(name='r', destination='third', placement='extra', {lost})"
    )));
    site.write("tree/file", "text");
    fs_err::create_dir_all(site.path("tree/third/extra")).unwrap();
    let message = complaints(&site.run("realise toy --source toy=tree"));
    assert!(message.contains("extra-2.tar.gz"), "{message}");
    site.write("tree/third/extra/a", "mine");
    assert_eq!(
        found(&site.realise("toy --source toy=tree")),
        "./file:text\n./third/extra/a:mine\n"
    );
}

#[test]
fn a_resource_cannot_be_placed_outside_the_source() {
    let site = Site::new();
    let archive = site.archive("toy-1", &[("file", "text")]);
    site.add(listing("toy").source("1", &archive).body(&format!(
        "resource(name='r', destination='../..', {archive})"
    )));
    let message = complaints(&site.run("realise toy"));
    assert!(message.contains("`../..` lies outside"), "{message}");
}

#[test]
fn a_manual_download_gives_the_instructions_and_is_taken_by_its_checksum() {
    let site = Site::new().env("HSTORE_MIRRORS_ONLY", "");
    for version in ["1", "2"] {
        site.archive(&format!("toy-{version}"), &[("file", version)]);
    }
    let sum = |version| {
        sha256(&fs_err::read(site.path(&format!("sources/toy-{version}.tar.gz"))).unwrap())
    };
    site.add(listing("toy").body(&format!(
        "import os
manual_download = True
download_instr = 'Sign up on the project page.'
url = 'file://{{0}}/toy-1.tar.gz'.format(os.getcwd())
version('1', sha256='{}')
version('2', sha256='{}')",
        sum(1),
        sum(2)
    )));
    assert_snapshot!(complaints(&site.run("realise toy@1")), @r"
    error: toy@1 must be downloaded by hand
      Sign up on the project page.
    hint: put `toy-1.tar.gz` in this directory, or give it under any name to `hstore mirror import`
    ");
    fs_err::rename(site.path("sources/toy-1.tar.gz"), site.path("toy-1.tar.gz")).unwrap();
    assert_eq!(found(&site.realise("toy@1")), "./file:1\n");
    fs_err::rename(site.path("sources/toy-2.tar.gz"), site.path("any name")).unwrap();
    site.ok("mirror import 'any name'");
    assert_eq!(found(&site.realise("--offline toy@2")), "./file:2\n");
}

#[test]
fn a_server_that_asks_for_a_pause_gets_it() {
    let (site, server) = Site::online();
    let archive = site.archive_at(&server.url(), "toy-1", &[("file", "text")]);
    site.add(listing("toy").source("1", &archive));
    server.behaviour().rate_limit = Some(Duration::from_secs(1));
    assert_eq!(found(&site.realise("toy")), "./file:text\n");
    assert_eq!(server.behaviour().log.len(), 2);
}

#[test]
fn a_server_that_asks_for_an_hour_is_not_waited_for_or_asked_again() {
    let (site, server) = Site::online();
    site.add(listing("toy").source("1", &site.archive_at(&server.url(), "toy-1", &[])));
    server.behaviour().rate_limit = Some(Duration::from_secs(3600));
    assert_snapshot!(complaints(&site.run("realise toy")), @r"
    warning: cannot fetch toy@1
      http://[SERVER]/toy-1.tar.gz answered 429 Too Many Requests
    error: cannot fetch toy@1
      http://[SERVER]/toy-1.tar.gz answered 429 Too Many Requests
    hint: try again later, or find the file elsewhere and give it to `hstore mirror import`
    ");
    assert_eq!(server.behaviour().log.len(), 1);
}

#[test]
fn one_lost_source_changes_only_its_own_package() {
    let (site, server) = Site::online();
    let url = server.url();
    let archive = |name: &str| site.archive_at(&url, name, &[("file", name)]);
    site.add(
        listing("app")
            .source("2", &archive("app-2"))
            .body(&format!("version('3', git='{url}/gone.git', tag='v3')"))
            .source("1", &archive("app-1"))
            .depends_on("lib"),
    );
    site.add(
        listing("lib")
            .source("2", &archive("lib-2"))
            .source("1", &site.archive("lib-1", &[("file", "older")])),
    );
    fs_err::remove_file(site.path("sources/app-2.tar.gz")).unwrap();
    let outcome = site.run("realise app");
    assert_eq!(found(outcome.success().as_ref()), "./file:app-1\n");
    assert_eq!(found(&site.realise("--no-build lib")), "./file:lib-2\n");
    assert_snapshot!(complaints(&outcome), @r"
    warning: cannot fetch app@3
      http://[SERVER]/gone.git: repository 'http://[SERVER]/gone.git/' not found
    warning: cannot fetch app@2
      http://[SERVER]/app-2.tar.gz answered 404 Not Found
    ");
}

#[test]
fn a_server_that_has_lost_several_versions_is_not_asked_for_every_other() {
    let (site, server) = Site::online();
    let toy = (2..10).fold(recipe("toy"), |toy, version| {
        let url = format!("{}/toy-{version}.tar.gz", server.url());
        toy.body(&format!(
            "version('{version}', url='{url}', sha256='{version:064}')"
        ))
    });
    site.add(toy.source("1", &site.archive("toy-1", &[("file", "")])));
    assert!(site.ok("realise toy").ends_with("-toy-1"));
    assert_eq!(server.behaviour().log.len(), 3);
}
