//! `hstore import spack`, and the afternoon that starts with it.

use std::path::Path;

use insta::assert_snapshot;

use super::toy::{Signer, Spack, contents, lock};
use super::{site, spack};
use crate::site::{HSTORE, Site};

/// Gives the Spack its settings in two scopes, a cache, and a keyring that holds the cache's key.
fn configure(site: &Site, spack: &Spack<'_>) -> Signer {
    let signer = Signer::new(site, "site");
    spack.push(&signer);
    let (key, _) =
        <pgp::composed::SignedPublicKey as pgp::composed::Deserializable>::from_armor_file(
            site.path("site.pub"),
        )
        .unwrap();
    site.write(
        "spack/opt/spack/gpg/pubring.gpg",
        pgp::ser::Serialize::to_bytes(&key).unwrap(),
    );
    site.write("user/.config/hstore/config.toml", "");
    site.write("spack/etc/spack/repos.yaml", "repos: {toy: $spack/../repo}");
    let mirrors = "mirrors:\n  builds: ../../../cache\n  sources: file://$spack/mirror\n  \
        loose: {url: ../../../cache, signed: false}";
    site.write("spack/etc/spack/mirrors.yaml", mirrors);
    site.write("spack/mirror/lib/lib-1.0.tar.gz", "");
    let packages = "packages:\n  lib: {variants: +fast}\n  tool:\n    externals: [{spec: tool@3, prefix: /usr}]";
    site.write("user/.spack/packages.yaml", packages);
    site.add(crate::site::recipe("tool"));
    signer
}

#[test]
fn it_shows_what_it_takes_over_and_trusts_no_key_unasked() {
    let site = site().env("SPACK_SYSTEM_CONFIG_PATH", "/nonexistent");
    let spack = spack(&site, false);
    let key = configure(&site, &spack).fingerprint();
    let before = contents(&site.path("spack"));
    let run = |arguments: &str| {
        site.run(arguments)
            .to_string()
            .replace(&key, &"K".repeat(40))
    };
    assert_snapshot!(run("import spack"), @"
    --- stderr
    error: SPACK_ROOT is not set, and there is no `spack` on the PATH
    hint: give its folder: `hstore import spack ROOT`
    --- exit 1
    ");
    assert_snapshot!(run("import spack spack --dry-run"), @"
    repository    toy      [SITE]/repo
    external      tool     tool@3 in /usr
    preferences   lib      variants
    install tree  spack    [SITE]/spack/opt/spack
    build cache   builds   [SITE]/cache
    mirror        sources  [SITE]/spack/mirror
    key                    KKKKKKKKKKKKKKKKKKKKKKKKKKKKKKKKKKKKKKKK of site
    --- stderr
    warning: the cache `loose` is left out, since its builds are not signed
    hint: its owner signs them with `spack buildcache push --force --key KEY`
           Found Spack in [SITE]/spack
    ");
    assert!(!site.path("home/config.toml").exists());
    assert_snapshot!(run("import spack spack").split("--- stderr").last().unwrap(), @"

    warning: the cache `loose` is left out, since its builds are not signed
    hint: its owner signs them with `spack buildcache push --force --key KEY`
           Found Spack in [SITE]/spack
           Added toy: 4 recipes
           Added tool@3 in /usr
        Imported the preferences for lib
           Added the cache `spack`
           Found 2 builds of Spack's
    warning: the cache `builds` is left out, since no key is trusted
    hint: name a key with `--trust FINGERPRINT`, or use `hstore cache add --spack --key FILE`
           Added the mirror `sources`
    ");
    assert_snapshot!(run("cache list"), @"spack  [SITE]/spack/opt/spack  Spack's, in place");
    assert_eq!(
        site.run("import spack spack --trust 0123456789ABCDEF").code,
        Some(1)
    );

    site.ok(&format!("import spack spack --trust {key}"));
    assert_snapshot!(run("cache list"), @"
    spack   [SITE]/spack/opt/spack  Spack's, in place
    builds  [SITE]/cache            trusts `site`, Spack's
    ");
    let settings = fs_err::read(site.path("home/config.toml")).unwrap();
    site.ok("import spack spack --yes");
    assert_eq!(
        fs_err::read(site.path("home/config.toml")).unwrap(),
        settings
    );
    assert!(contents(&site.path("spack")) == before);
}

/// The first `sh` block of the page runs as it stands, for a user who has Spack on the PATH.
#[test]
fn the_afternoon_of_the_manual_builds_nothing() {
    let site = site().env("SPACK_SYSTEM_CONFIG_PATH", "/nonexistent");
    let spack = spack(&site, true);
    configure(&site, &spack);
    site.write("spack/bin/spack", "");
    site.write("user/my-environment/spack.yaml", "spack: {specs: [app]}");
    site.write(
        "user/my-environment/spack.lock",
        lock(6, "app", &spack.nodes),
    );

    let page = include_str!("../../../docs/coming-from-spack.md");
    let steps = page
        .split("```")
        .nth(1)
        .unwrap()
        .strip_prefix("sh\n")
        .unwrap();
    let folders = [
        Path::new(HSTORE).parent().unwrap(),
        &site.path("spack/bin"),
        "/usr/bin".as_ref(),
    ];
    let mut shell = site.program("bash");
    shell.env("PATH", std::env::join_paths(folders).unwrap());
    let printed = site.finish(shell.args(["-ec", steps])).success();
    let answer = spack.prefix("lib").join("share/answer");
    assert!(
        printed.lines().any(|line| Path::new(line) == answer),
        "{printed}"
    );
    let tiers = site.json("list --json");
    let mut tiers = tiers.as_array().unwrap().iter().map(|entry| &entry["tier"]);
    assert!(tiers.all(|tier| tier == "built by Spack"));
}
