//! Fetching, and what a build finds in its stage.

use std::io::Write;

use insta::assert_snapshot;

use super::{complaints, files_in, found, listing, server::Server};
use crate::site::{Site, sha256};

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
