//! Settings that a project includes from a URL or from git.

use insta::assert_snapshot;

use super::site;
use crate::cache::server::Server;
use crate::site::{Site, sha256};

const OLD_LIB: &str = "packages:\n  lib: {require: '@1'}\n";

fn include(site: &Site, item: &str) {
    site.write(
        "spack.yaml",
        format!("spack:\n  specs: [lib]\n  include:\n  - {item}"),
    );
}

#[test]
fn a_url_is_checked_pinned_and_kept() {
    let site = site();
    site.write("www/packages.yaml", OLD_LIB);
    let (server, digest) = (Server::start(site.path("www")), sha256(OLD_LIB.as_bytes()));
    let url = format!("{}/packages.yaml", server.url().trim_end_matches('/'));
    let told = |arguments: &str| {
        site.told(arguments)
            .replace(&url, "URL")
            .replace(&digest, "SUM")
    };

    include(&site, &url);
    assert_snapshot!(told("lock"), @r"
    --- stderr
    error: spack.yaml:4: including `URL` needs its `sha256`
    hint: write the item as `path:`, with `sha256:` beside it
    --- exit 1
    ");
    include(
        &site,
        &format!("{{path: '{url}', sha256: {}}}", sha256(b"other")),
    );
    let wrong = told("lock");
    assert!(
        wrong.contains("cannot include `URL`") && wrong.contains("SUM"),
        "{wrong}"
    );

    include(
        &site,
        &format!("{{path: '{url}?token=secret', sha256: {digest}}}"),
    );
    let offline = told("lock --offline");
    assert!(
        offline.contains("it is in no mirror, and `offline` is set"),
        "{offline}"
    );
    include(&site, &format!("{{path: '{url}', sha256: {digest}}}"));
    site.ok("lock");
    assert_eq!(site.locked(), ["lib@1.0"]);
    assert!(site.lock_text().contains(&format!(
        "[[include]]\nsource = \"{url}\"\npin = \"{digest}\"\n"
    )));
    drop(server);
    site.ok("sync --locked --offline");
}

#[test]
fn a_url_is_found_in_a_mirror_by_its_checksum() {
    let (site, digest) = (site(), sha256(OLD_LIB.as_bytes()));
    site.write(
        &format!("mirror/_source-cache/archive/{}/{digest}", &digest[..2]),
        OLD_LIB,
    );
    site.ok("mirror add mirror");
    include(
        &site,
        &format!(
            "{{path: 'https://ada:secret@example.invalid/packages.yaml?token=secret', sha256: {digest}}}"
        ),
    );
    site.ok("lock --offline");
    assert_eq!(site.locked(), ["lib@1.0"]);
    assert!(
        site.lock_text()
            .contains("source = \"https://example.invalid/packages.yaml\"")
    );
}

#[test]
fn an_included_file_has_only_a_projects_rights() {
    let site = site();
    let text =
        "config: {build_stage: [stage]}\nsandbox: none\ncaches: {theirs: {url: elsewhere}}\n";
    let file = site.write("theirs.yaml", text);
    include(
        &site,
        &format!(
            "{{path: 'file://{}', sha256: {}}}",
            file.display(),
            sha256(text.as_bytes())
        ),
    );
    let told = site.told("sync");
    assert!(
        told.contains("warning: ignoring `config.build_stage`, `sandbox`, `caches`\n"),
        "{told}"
    );
    assert!(!site.path("stage").exists());
}

#[test]
fn a_branch_stays_at_the_locked_commit_until_an_upgrade() {
    let site = site();
    let commit = |text: &str| {
        site.write("settings/site/packages.yaml", text);
        let script = "cd settings; git init -qb main; git add .; git -c user.name=a -c user.email=a@b commit -qm next; git rev-parse HEAD";
        site.finish(site.program("sh").args(["-ec", script]))
            .success()
    };
    let first = commit(OLD_LIB);
    include(&site, "{git: settings, branch: main, paths: [site]}");
    site.ok("lock");
    assert_eq!(site.locked(), ["lib@1.0"]);
    assert!(
        site.lock_text()
            .contains(&format!("source = \"settings at main\"\npin = \"{first}\""))
    );

    let second = commit("packages:\n  lib: {require: '@2'}\n");
    let elsewhere = site.path("another-home");
    site.finish(site.command("sync --locked").env("HSTORE_HOME", elsewhere))
        .success();
    site.ok("lock");
    assert_eq!(site.locked(), ["lib@1.0"]);
    site.ok("lock --upgrade");
    assert_eq!(site.locked(), ["lib@2.0"]);
    assert!(site.lock_text().contains(&second));

    include(&site, "{git: settings, branch: main, paths: [../other]}");
    assert!(
        site.told("lock")
            .contains("`../other` leads out of the repository")
    );
    include(
        &site,
        "{git: 'https://example.invalid/settings.git', tag: v1, paths: [site]}",
    );
    assert!(
        site.told("lock --offline")
            .contains("needs the network, and `offline` is set")
    );
}
