//! Build caches.

use std::path::Path;

use insta::assert_snapshot;
use serde_json::json;

use super::toy::{Signer, Spack, node};
use super::{LIB, site, spack};
use crate::cache::server::Server;
use crate::site::Site;

const ADD: &str = "cache add cache --spack --key site.pub";

/// Asserts that `app` comes from a cache, and that every kind of path in it names the store.
#[track_caller]
pub(super) fn assert_is_relocated(site: &Site) {
    let lib = site.realise("--no-build lib");
    site.realise("--no-build app");
    let answer = site.ok("run app -- app");
    assert_eq!(Path::new(&answer), lib.join("share/answer"));
    assert_eq!(
        site.ok("run app -- script"),
        format!("prefix={}", lib.display())
    );
    let link = fs_err::canonicalize(lib.join("lib/libanswer.so")).unwrap();
    assert_eq!(link, lib.join("lib/libanswer.so.1"));
}

#[test]
fn builds_of_layout_3_are_relocated_sealed_and_built_upon() {
    let site = site();
    let (spack, signer) = (spack(&site, true), Signer::new(&site, "site"));
    spack.push(&signer);
    spack.delete_tree();
    assert_snapshot!(site.run(ADD).to_string().replace(&signer.fingerprint(), "[KEY]"), @"
    --- stderr
        Trusting the key [KEY] of site
           Added the cache `cache`
           Found 2 builds of Spack's
    ");
    assert_snapshot!(site.run("cache list"), @"cache  [SITE]/cache  trusts `site`, Spack's");
    assert_is_relocated(&site);
    assert_eq!(site.ok("run user -- user"), site.ok("run app -- app"));

    let script = site.realise("app").join("bin/script");
    site.finish(site.program("chmod").arg("u+w").arg(&script))
        .success();
    fs_err::write(&script, "altered").unwrap();
    assert_eq!(site.run("verify").code, Some(1));
    site.ok("verify --repair --no-build");
    assert_is_relocated(&site);
}

#[test]
fn layout_2_is_read_from_a_web_server_whose_index_is_fetched_once() {
    let site = site();
    let mut spack = spack(&site, true);
    spack.push_in_layout_2(&Signer::new(&site, "site"));
    spack.delete_tree();
    let server = Server::start(site.path("cache"));
    site.ok(&format!(
        "cache add {} --spack --key site.pub",
        server.url()
    ));
    assert_is_relocated(&site);
    let log = server.behaviour().log.clone();
    let downloads = log.iter().filter(|line| line.contains("/index.json "));
    assert_eq!(downloads.count(), 1, "{log:?}");
    site.ok("run --offline app -- app");
}

#[test]
fn without_padding_an_rpath_grows_and_a_compiled_in_prefix_is_passed_over() {
    let site = site();
    let (short, signer) = (spack(&site, false), Signer::new(&site, "site"));
    short.push(&signer);
    short.delete_tree();
    site.ok(ADD);
    assert_eq!(site.ok("run --no-build app -- app"), "spack");

    let mut short = Spack::new(&site, false);
    let script = format!("where=$out/share/answer\n{LIB}");
    short.install(node("lib", "2.0", json!({})), &[], &script);
    short.push(&signer);
    let outcome = site.run("run user ^lib@2 -- user");
    assert_eq!(outcome.success(), "hstore's 2.0");
    assert_snapshot!(complaints(&site, &outcome.stderr), @"
    note: user mixes compilers: gcc@[VERSION] for user; gcc@[VERSION] for lib; `%%gcc@[VERSION]` prefers one throughout
    warning: cannot use lib@2.0 from the cache `cache`: it cannot be moved to this store, because of lib/libanswer.so.1: it has a prefix compiled in, with room for [N] bytes where [N] are needed
    hint: use its tree in place, or have Spack build it with `padded_length: 256`
    ");
}

/// The warnings and errors, with their hints.
pub(super) fn complaints(site: &Site, stderr: &str) -> String {
    let lines = stderr.lines().filter(|line| !line.starts_with(' '));
    let text = site
        .run("--version")
        .steady(&Vec::from_iter(lines).join("\n"));
    let numbers = regex::Regex::new(r"[0-9A-F]{40}|\b[0-9]+( bytes| are)").unwrap();
    let hashes = regex::Regex::new("/[a-z2-7]{7} from").unwrap();
    let text = numbers.replace_all(&text, "[N]$1");
    hashes.replace_all(&text, " from").into()
}

#[test]
fn each_kind_of_tampering_is_refused_in_its_own_words() {
    let site = site();
    let (mut spack, signer) = (spack(&site, true), Signer::new(&site, "site"));
    spack.push(&signer);
    site.ok(ADD);
    let (lib, manifest) = (spack.node("lib").clone(), spack.manifest("lib"));
    let refusal = |spack: &Spack<'_>| {
        let outcome = site.run("realise --no-build lib");
        assert_eq!((outcome.code, site.ok("list")), (Some(1), String::new()));
        spack.push(&signer);
        let text = complaints(&site, &outcome.stderr);
        text.split("\nerror").next().unwrap().to_owned()
    };
    let edit = |path: &Path, from: &str, to: &str| {
        let text = fs_err::read_to_string(path).unwrap();
        assert!(text.contains(from), "{text}");
        fs_err::write(path, text.replacen(from, to, 1)).unwrap();
    };

    edit(&manifest, r#""contentLength": "#, r#""contentLength": 1"#);
    assert_snapshot!(refusal(&spack), @"
    warning: cannot use lib@1.0 from the cache `cache`: its manifest was altered after it was signed
    hint: the cache's owner can mend it with `spack buildcache push --force`
    ");

    fs_err::write(&manifest, r#"{"version": 3, "data": []}"#).unwrap();
    assert_snapshot!(refusal(&spack), @"
    warning: cannot use lib@1.0 from the cache `cache`: its manifest is not signed
    hint: the cache's owner signs builds with `spack buildcache push --force --key KEY`
    ");

    spack.push_one(&lib, &spack.archive(&lib), &Signer::new(&site, "stranger"));
    assert_snapshot!(refusal(&spack), @"
    warning: cannot use lib@1.0 from the cache `cache`: it is signed by the unknown key [N]
    hint: if you trust that key, give its file to `hstore cache add --spack --key`
    ");

    fs_err::copy(spack.manifest("app"), &manifest).unwrap();
    assert_snapshot!(refusal(&spack), @"
    warning: cannot use lib@1.0 from the cache `cache`: it was swapped for app@1.0 /[HASH]
    hint: the cache's owner can mend it with `spack buildcache push --force`
    ");

    fs_err::write(&manifest, signer.sign(r#"{"version": 4}"#)).unwrap();
    assert_snapshot!(refusal(&spack), @"
    warning: cannot use lib@1.0 from the cache `cache`: its manifest has format 4, and this hstore reads Spack's up to format 3
    hint: upgrade hstore
    ");

    let mut archive = spack.archive(&lib);
    spack.push_one(&lib, &archive, &signer);
    let blob = spack.blob_path(&archive);
    archive[100] ^= 1;
    fs_err::write(blob, archive).unwrap();
    assert_snapshot!(refusal(&spack), @"
    warning: cannot use lib@1.0 from the cache `cache`: its archive was altered: it does not have the checksum that is recorded for it
    hint: the cache's owner can mend it with `spack buildcache push --force`
    ");

    let mut header = tar::Header::new_old();
    header.as_old_mut().name[..10].copy_from_slice(b"../escaped");
    header.set_size(0);
    header.set_cksum();
    spack.push_one(&lib, header.as_bytes(), &signer);
    assert_snapshot!(refusal(&spack), @r#"warning: cannot use lib@1.0 from the cache `cache`: its archive leaves its folder, with "../escaped""#);

    // Nothing signs the index, which is what the solver sees.
    let signed = fs_err::read(&manifest).unwrap();
    spack.node("lib")["parameters"]["fast"] = false.into();
    spack.push(&signer);
    fs_err::write(&manifest, signed).unwrap();
    assert_snapshot!(refusal(&spack), @"
    warning: cannot use lib@1.0 from the cache `cache`: the index does not match its signed spec, in what it says of lib@1.0
    hint: the cache's owner can write it with `spack buildcache update-index`
    ");

    let trusted = site.path(&format!("home/trusted/{}.asc", signer.fingerprint()));
    let (key, _) =
        <pgp::composed::SignedPublicKey as pgp::composed::Deserializable>::from_armor_file(
            &trusted,
        )
        .unwrap();
    let mut bytes = pgp::ser::Serialize::to_bytes(&key).unwrap();
    let name = bytes.windows(4).position(|it| it == b"site").unwrap();
    bytes[name] = b'm';
    fs_err::write(trusted, bytes).unwrap();
    assert_snapshot!(refusal(&spack), @"
    warning: cannot use lib@1.0 from the cache `cache`: cannot use the key in [SITE]/home/trusted/[N].asc: the key was altered: its signature of itself does not hold
    hint: get it again from the cache's owner
    ");
}

#[test]
fn a_cache_needs_a_key_and_the_flag_that_says_whose_it_is() {
    let site = site();
    Spack::new(&site, false).push(&Signer::new(&site, "site"));
    assert_eq!(site.run("cache add cache --spack").code, Some(2));
    assert_snapshot!(site.run("cache add cache --key site.pub"), @"
    --- stderr
    error: [SITE]/cache is Spack's
    hint: add it with `--spack`
    --- exit 1
    ");
    assert_snapshot!(site.run("cache add cache --spack --key repo/repo.yaml"), @"
    --- stderr
    error: cannot use the key in repo/repo.yaml
      caused by: it is no OpenPGP public key, or it was altered
    hint: the cache's owner gets the file with `spack gpg export FILE`
    --- exit 1
    ");
    assert_snapshot!(site.run("cache add repo --spack --key site.pub"), @"
    --- stderr
    error: cannot use [SITE]/repo
      caused by: it has no index
    hint: the cache's owner can write it with `spack buildcache update-index`
    --- exit 1
    ");
    assert_eq!(site.ok("cache list"), "");
}
