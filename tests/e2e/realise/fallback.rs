//! Planning again when a source cannot be had.

use std::net::TcpListener;

use insta::assert_snapshot;

use crate::site::{Site, recipe};

/// toy 2.0 is only behind a URL on loopback at which nothing listens. Returns that address too.
fn site(older: bool) -> (Site, String) {
    let site = Site::new().env("HSTORE_MIRRORS_ONLY", "");
    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    let mut toy = recipe("toy").source(
        "2.0",
        &format!(
            r#"url="http://{closed}/toy-2.0.tar.gz", sha256="{:064}""#,
            2
        ),
    );
    if older {
        let archive = site.archive("toy-1.0", &[("file", "")]);
        toy = toy.source(
            "1.0",
            &archive.replace(
                &format!("file://{}", site.path("sources").display()),
                &format!("http://{closed}"),
            ),
        );
        fs_err::create_dir(site.path("mirror")).unwrap();
        fs_err::rename(site.path("sources"), site.path("mirror/toy")).unwrap();
        site.ok("mirror add mirror");
    }
    (site.with(toy), closed)
}

#[test]
fn an_unreachable_url_falls_back_to_what_a_mirror_has() {
    let (site, closed) = site(true);
    assert_snapshot!(site.run("realise toy").to_string().replace(&closed, "[CLOSED]"), @r"
    [STORE]/[HASH]-toy-1.0
    --- stderr
    warning: cannot fetch toy@2.0
      cannot reach http://[CLOSED]/toy-2.0.tar.gz: Connection refused (os error 111)
    note: planning again as with --mirrors-only
         Changed toy from 2.0 to 1.0
        Fetching toy@1.0 from [SITE]/mirror/toy/toy-1.0.tar.gz
        Building toy@1.0
         Running toy@1.0: install
           Built toy@1.0 in [TIME]
    ");
}

#[test]
fn with_nothing_to_fall_back_to_the_url_is_blamed() {
    let (site, closed) = site(false);
    assert_snapshot!(site.run("realise toy").to_string().replace(&closed, "[CLOSED]"), @r"
    --- stderr
    warning: cannot fetch toy@2.0
      cannot reach http://[CLOSED]/toy-2.0.tar.gz: Connection refused (os error 111)
    note: planning again as with --mirrors-only
    error: cannot fetch toy@2.0
      cannot reach http://[CLOSED]/toy-2.0.tar.gz: Connection refused (os error 111)
    hint: on a machine without internet, use `--mirrors-only`, and `hstore mirror add` a mirror that has it
    --- exit 1
    ");
}

#[test]
fn a_build_from_a_local_tree_is_suggested_when_the_url_fails() {
    let (site, closed) = site(false);
    site.write("tree/file", "");
    site.ok("realise toy --source toy=tree");
    assert_snapshot!(site.run("realise toy").to_string().replace(&closed, "[CLOSED]"), @r"
    --- stderr
    warning: cannot fetch toy@2.0
      cannot reach http://[CLOSED]/toy-2.0.tar.gz: Connection refused (os error 111)
    note: planning again as with --mirrors-only
    error: cannot fetch toy@2.0
      cannot reach http://[CLOSED]/toy-2.0.tar.gz: Connection refused (os error 111)
    hint: on a machine without internet, use `--mirrors-only`, and `hstore mirror add` a mirror that has it
    hint: `--reuse-any` solves it with toy@2.0 /[HASH], which is not reused since it came from a local source or file
    --- exit 1
    ");
}
