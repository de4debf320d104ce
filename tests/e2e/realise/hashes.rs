//! What changes a hash, and what must not.

use crate::site::{Recipe, Site, recipe};

fn toy() -> Recipe {
    let variant = r#"variant("debug", default=False)"#;
    recipe("toy")
        .version("1.0")
        .depends_on("lib")
        .body(variant)
        .shell("echo one > $out/file")
}

fn site() -> Site {
    Site::new()
        .with(toy())
        .with(recipe("lib").version("2.0").version("1.0"))
}

fn hash(site: &Site, request: &str) -> String {
    site.json(&format!("spec --fresh --json {request}"))["nodes"][0]["hash"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn every_input_changes_the_hash() {
    let site = site();
    let requests = ["toy", "toy+debug", "toy ^lib@1", "toy cflags=-g"];
    let mut hashes = requests.map(|request| hash(&site, request)).to_vec();

    site.add(toy().shell("echo two > $out/file"));
    hashes.push(hash(&site, "toy"));

    site.add(toy().body(r#"patch("fix.patch")"#));
    for patch in ["one", "two"] {
        site.write("repo/packages/toy/fix.patch", patch);
        hashes.push(hash(&site, "toy"));
    }
    for contents in ["one", "two"] {
        site.add(toy().source("1.1", &site.archive("toy", &[("file", contents)])));
        hashes.push(hash(&site, "toy@1.1"));
    }
    let distinct: std::collections::BTreeSet<_> = hashes.iter().collect();
    assert_eq!(distinct.len(), hashes.len(), "{hashes:#?}");
}

#[test]
fn a_comment_a_new_version_and_the_home_change_nothing() {
    let site = site();
    let before = hash(&site, "toy@1.0");
    site.add(toy().body("# A comment.").version("0.9"));
    assert_eq!(hash(&site, "toy@1.0"), before);

    let elsewhere = site.path("a/much/deeper/home");
    assert_eq!(hash(&site.env("HSTORE_HOME", elsewhere), "toy@1.0"), before);
}

#[test]
fn only_the_compiler_that_is_used_counts() {
    let site = Site::new().with(recipe("toy").needs("c", "build"));
    let graph = site.json("spec --json toy");
    let gcc = graph["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|node| node["name"] == "gcc")
        .unwrap();
    let system = format!("toy %gcc@={}", gcc["version"].as_str().unwrap());
    let before = hash(&site, &system);

    let prefix = site.path("other");
    let compiler = site.write("other/bin/gcc", "#!/bin/sh\nexec /usr/bin/gcc \"$@\"\n");
    site.finish(site.program("chmod").arg("+x").arg(&compiler))
        .success();
    let external = format!(
        "{{spec = 'gcc@99 languages:=c', prefix = {prefix:?}, extra_attributes.compilers.c = {compiler:?}}}"
    );
    site.write(
        "home/config.toml",
        format!("[packages.gcc]\nexternals = [{external}]\n"),
    );
    assert_eq!(hash(&site, &system), before);
    assert_ne!(hash(&site, "toy %gcc@99"), before);
}
