//! Mirrors, and machines without internet.

use insta::assert_snapshot;

use super::{
    complaints, files_in, found, listing,
    server::{DeadEnd, Server},
};
use crate::site::{Site, recipe, sha256};

/// Adds `toy` with versions whose URLs are dead. Their archives stay in `sources`.
fn unreachable_toy(site: &Site, dead: &DeadEnd, versions: &[&str]) {
    let toy = versions.iter().fold(listing("toy"), |toy, version| {
        toy.source(
            version,
            &site.archive_at(&dead.url(), &format!("toy-{version}"), &[("file", version)]),
        )
    });
    site.add(toy);
}

fn archive_of(site: &Site, version: &str) -> Vec<u8> {
    fs_err::read(site.path(&format!("sources/toy-{version}.tar.gz"))).unwrap()
}

#[test]
fn wrong_bytes_from_one_mirror_do_not_end_the_fetch() {
    let (site, dead) = (Site::new(), DeadEnd::new());
    unreachable_toy(&site, &dead, &["1"]);
    site.write("portal/login", "<html>");
    site.write("good/toy/toy-1.tar.gz", archive_of(&site, "1"));
    let portal = Server::start(site.path("portal"));
    portal.behaviour().redirect = Some("/login");
    site.ok(&format!("mirror add {} --name portal", portal.url()));
    site.ok("mirror add good");
    let outcome = site.run("realise toy");
    assert_eq!(found(outcome.success().as_ref()), "./file:1\n");
    assert_snapshot!(complaints(&outcome), @r"
    warning: http://[SERVER]/login has the wrong checksum
      expected [SUM]
      found    [SUM]
    ");
    assert_eq!(files_in(&site.home().join("sources")).len(), 1);
}

#[test]
fn each_layout_of_a_mirror_is_found_and_a_false_listing_is_solved_around() {
    let (site, dead) = (Site::new(), DeadEnd::new());
    unreachable_toy(&site, &dead, &["5", "4", "3", "2", "1"]);
    let sum = sha256(&archive_of(&site, "3"));
    site.write("mirror/toy/toy-4.tar.gz", "damaged");
    site.write(
        &format!("mirror/_source-cache/archive/{}/{sum}.tar.gz", &sum[..2]),
        archive_of(&site, "3"),
    );
    site.write("mirror/toy/toy-2.tar.gz", archive_of(&site, "2"));
    site.write("mirror/toy-1.tar.gz", archive_of(&site, "1"));
    site.ok("mirror add mirror");
    let outcome = site.run("realise --offline toy");
    assert_eq!(found(outcome.success().as_ref()), "./file:3\n");
    assert_snapshot!(complaints(&outcome), @r"
    warning: no mirror delivers toy@4
      [SITE]/mirror/toy/toy-4.tar.gz has the wrong checksum
        expected [SUM]
        found    [SUM]
    ");
    assert_eq!(found(&site.realise("toy@2")), "./file:2\n");
    assert_eq!(found(&site.realise("toy@1")), "./file:1\n");
}

#[test]
fn a_file_saved_without_its_urls_query_is_found() {
    let site = Site::new();
    let archive = site.archive_at(&DeadEnd::new().url(), "pack", &[("file", "text")]);
    let archive = archive.replace(".tar.gz", ".tar.gz?raw=true");
    site.add(listing("toy").source("1", &archive));
    site.ok("mirror add sources");
    assert_eq!(found(&site.realise("--offline toy")), "./file:text\n");
}

/// Puts `bytes` where a mirror of Spack's keeps a file with that ending, and returns the key.
fn by_checksum(site: &Site, mirror: &str, bytes: &[u8], ending: &str) -> String {
    let sum = sha256(bytes);
    let key = format!("_source-cache/archive/{}/{sum}{ending}", &sum[..2]);
    site.write(&format!("{mirror}/{key}"), bytes);
    key
}

#[test]
fn a_wheel_is_found_with_or_without_its_ending() {
    let (site, dead) = (Site::new(), DeadEnd::new());
    let wheel = |version: &str| {
        let url = format!("{}/toy-{version}-py3-none-any.whl", dead.url());
        format!("url='{url}', sha256='{}'", sha256(version.as_bytes()))
    };
    let toy = ["1", "2", "3"].into_iter();
    site.add(toy.fold(listing("toy"), |toy, it| toy.source(it, &wheel(it))));
    let key = by_checksum(&site, "mirror", b"1", ".whl");
    by_checksum(&site, "mirror", b"2", "");
    site.write("mirror/toy/toy-3.whl", "3");
    site.ok("mirror add mirror");
    for version in 1..=3 {
        assert_eq!(
            found(&site.realise(&format!("toy@{version}"))),
            format!("./toy-{version}-py3-none-any.whl:{version}\n")
        );
    }
    site.ok("mirror create copy toy@1");
    assert!(site.path("copy").join(key).is_file());
}

#[test]
fn the_public_mirror_replaces_what_a_url_has_lost_or_changed_and_sees_only_checksums() {
    let ((site, upstream), dead) = (Site::online(), DeadEnd::new());
    let archive = |base: &str, version| {
        site.archive_at(base, &format!("toy-{version}"), &[("file", version)])
    };
    site.add(
        listing("toy")
            .source("1", &archive(&upstream.url(), "1"))
            .source("2", &archive(&upstream.url(), "2"))
            .source("3", &archive(&dead.url(), "3"))
            .source("4", &archive(&upstream.url(), "4")),
    );
    let requests = ["1", "2", "3"].map(|version| {
        let key = by_checksum(&site, "public", &archive_of(&site, version), ".tar.gz");
        format!("GET /{key} ")
    });
    fs_err::remove_file(site.path("sources/toy-1.tar.gz")).unwrap();
    site.write("sources/toy-2.tar.gz", "made again");
    let public = Server::start(site.path("public"));
    let site = site.env("HSTORE_PUBLIC_MIRROR", public.url());

    for flag in ["--mirrors-only", "--offline"] {
        assert_eq!(site.run(&format!("realise {flag} toy@1")).code, Some(1));
    }
    let mut switched_off = site.command("realise toy@1");
    switched_off.env("HSTORE_PUBLIC_MIRROR", "none");
    assert_eq!(site.finish(&mut switched_off).code, Some(1));
    assert_eq!(public.behaviour().log, [""; 0]);

    let warnings = (1..=4).map(|version| {
        let outcome = site.run(&format!("realise toy@{version}"));
        let contents = found(outcome.success().as_ref());
        assert_eq!(contents, format!("./file:{version}\n"));
        complaints(&outcome)
    });
    assert_snapshot!(warnings.collect::<Vec<_>>().join("\n"), @r"
    warning: http://[SERVER]/toy-1.tar.gz answered 404 Not Found
    warning: http://[SERVER]/toy-2.tar.gz has the wrong checksum
      expected [SUM]
      found    [SUM]
    warning: cannot reach http://[SERVER]/toy-3.tar.gz: Connection refused (os error 111)
    ");
    assert_eq!(public.behaviour().log, requests);
}

#[test]
fn a_dead_host_is_not_taken_for_a_lack_of_internet_if_the_public_mirror_answers() {
    let (site, dead) = (Site::new().env("HSTORE_MIRRORS_ONLY", ""), DeadEnd::new());
    unreachable_toy(&site, &dead, &["1"]);
    let public = Server::start(site.path("public"));
    let site = site.env("HSTORE_PUBLIC_MIRROR", public.url());
    assert_snapshot!(complaints(&site.run("realise toy")), @r"
    warning: cannot fetch toy@1
      cannot reach http://[SERVER]/toy-1.tar.gz: Connection refused (os error 111)
    error: cannot fetch toy@1
      cannot reach http://[SERVER]/toy-1.tar.gz: Connection refused (os error 111)
    hint: try again later, or find the file elsewhere and give it to `hstore mirror import`
    ");
}

#[test]
fn every_test_starts_with_the_public_mirror_switched_off() {
    assert_eq!(Site::new().ok("config get public_mirror"), "none");
}

#[test]
fn a_mirror_on_a_server_is_asked_once_for_each_source_and_never_offline() {
    let (site, dead) = (Site::new(), DeadEnd::new());
    unreachable_toy(&site, &dead, &["2", "1"]);
    site.write("mirror/toy/toy-1.tar.gz", archive_of(&site, "1"));
    let server = Server::start(site.path("mirror"));
    site.ok(&format!("mirror add {}", server.url()));
    assert_eq!(site.run("spec --offline toy").code, Some(1));
    assert!(server.behaviour().log.is_empty());
    assert_eq!(site.json("spec --json toy")["nodes"][0]["version"], "1");
    assert_eq!(server.behaviour().log.len(), 4);
}

#[test]
fn a_mirror_carries_sources_resources_patches_and_commits_across_an_air_gap() {
    let (connected, server) = Site::online();
    let patch = "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-old\n+new\n";
    connected.write("sources/fix.patch", patch);
    let commit = connected.commit("project", "echo pinned > file");
    connected.commit("project", "echo moving > file");
    let git = format!("git='file://{}'", connected.path("project").display());
    let url = server.url();
    let toy = listing("toy")
        .source(
            "1",
            &connected.archive_at(&url, "toy-1", &[("file", "old\n")]),
        )
        .body(&format!(
            "depends_on('head')
patch('{url}/fix.patch', sha256='{}')
resource(name='extra', {})
resource(name='code', {git}, commit='{commit}')",
            sha256(patch.as_bytes()),
            connected.archive_at(&url, "extra", &[("file", "more")]),
        ));
    let head = listing("head").body(&format!("version('main', {git}, branch='main')"));
    let cluster = Site::new()
        .env("HSTORE_OFFLINE", "1")
        .with(toy.clone())
        .with(head.clone());
    let connected = connected.with(toy).with(head);
    let create = format!("mirror create {} toy", cluster.path("mirror").display());
    assert!(connected.run(&create).stderr.contains("5 sources added"));
    assert!(connected.run(&create).stderr.contains("5 already there"));
    drop((connected, server));

    cluster.ok("mirror add mirror");
    assert_snapshot!(found(&cluster.realise("toy")), @r"
    ./extra/file:more
    ./file:new
    ./project/file:pinned
    ");
    assert_eq!(found(&cluster.realise("head")), "./file:moving\n");
    assert!(cluster.path("mirror/toy/toy-1.tar.gz").is_file());
}

#[test]
fn a_snapshot_in_spacks_mirror_stands_in_for_a_branch() {
    let (site, dead) = (Site::new(), DeadEnd::new());
    site.add(listing("toy").body(&format!(
        "git = '{}/toy.git'\nversion('main', branch='main')",
        dead.url()
    )));
    site.archive("toy-main", &[("file", "snapshot")]);
    site.write("mirror/toy/toy-main.tar.gz", archive_of(&site, "main"));
    site.ok("mirror add mirror");
    assert_eq!(found(&site.realise("--offline toy")), "./file:snapshot\n");
}

#[test]
fn create_goes_on_past_what_it_cannot_or_may_not_copy() {
    let (site, dead) = (Site::new().env("HSTORE_MIRRORS_ONLY", ""), DeadEnd::new());
    unreachable_toy(&site, &dead, &["1"]);
    site.add(
        recipe("closed")
            .source("1", &site.archive("closed", &[("a", "")]))
            .body("redistribute(source=False)"),
    );
    site.add(recipe("open").source("1", &site.archive("open", &[("a", "")])));
    assert_snapshot!(complaints(&site.run("mirror create mirror toy closed open")), @r"
    warning: closed@1 is left out, since its recipe forbids passing its source on
    hint: if this mirror stays within your licence, use `--private`
    error: cannot fetch toy@1
      cannot reach http://[SERVER]/toy-1.tar.gz: Connection refused (os error 111)
    hint: on a machine without internet, use `--mirrors-only`, and `hstore mirror add` a mirror that has it
    error: the mirror lacks 1 source
    ");
    assert!(site.path("mirror/open").exists() && !site.path("mirror/closed").exists());
}

mod tools {
    use super::*;

    #[test]
    #[ignore = "needs apt; run by .ci/run"]
    fn apt_delivers_what_its_lists_carry() {
        let (site, dead) = (Site::new().env("HSTORE_APT", "1"), DeadEnd::new());
        unreachable_toy(&site, &dead, &["3", "2", "1"]);
        // Version 2 is listed but cannot be delivered, and version 3 is only in another suite.
        for (suite, versions) in [("stable", &["1", "2"][..]), ("next", &["3"])] {
            let stanza = |version: &&str| {
                let (bytes, name) = (
                    archive_of(&site, version),
                    format!("toy_{version}.orig.tar.gz"),
                );
                if *version != "2" {
                    site.write(&format!("www/debian/pool/{name}"), &bytes);
                }
                format!(
                    "Package: toy\nVersion: {version}\nDirectory: pool\nChecksums-Sha256:\n {} {} {name}\n\n",
                    sha256(&bytes),
                    bytes.len()
                )
            };
            site.write(
                &format!("www/debian/dists/{suite}/main/source/Sources"),
                versions.iter().map(stanza).collect::<String>(),
            );
        }
        let server = Server::start(site.path("www"));
        site.write(
            "etc/sources.list",
            format!("deb [trusted=yes] {}/debian stable main\n", server.url()),
        );
        let settings = site.write("apt.conf", format!("Dir::Etc {:?};\n", site.path("etc")));
        let site = site.env("APT_CONFIG", settings);
        let outcome = site.run("realise toy");
        assert_eq!(found(outcome.success().as_ref()), "./file:1\n");
        assert!(
            outcome
                .stderr
                .contains("apt:toy_2.orig.tar.gz is listed, but"),
            "{outcome}"
        );
        site.ok("mirror add apt:next");
        assert_eq!(found(&site.realise("toy@3")), "./file:3\n");
    }
}
