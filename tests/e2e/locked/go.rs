//! `go.sum`, with a real go and a proxy on loopback.

use std::io::{Cursor, Write};

use data_encoding::BASE64;
use insta::assert_snapshot;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

use super::tool_prefix;
use crate::cache::server::Server;
use crate::site::{Site, recipe, sha256};

const MODULE: &str = "example.org/Greet";
const FOLDER: &str = "proxy/example.org/!greet/@v";

fn go_sum(files: &[(String, &str)]) -> String {
    let line = |(name, text): &(String, &str)| format!("{}  {name}\n", sha256(text.as_bytes()));
    BASE64.encode(&Sha256::digest(String::from_iter(files.iter().map(line))))
}

/// Publishes the module, and returns its lines for `go.sum`.
fn publish(site: &Site, text: &str) -> String {
    let manifest = format!("module {MODULE}\n");
    let code = format!("package greet\nconst Text = {text:?}\n");
    let files = [("go.mod", &*manifest), ("greet.go", &code)];
    let files = files.map(|(name, text)| (format!("{MODULE}@v1.0.0/{name}"), text));
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in &files {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    site.write(
        &format!("{FOLDER}/v1.0.0.zip"),
        zip.finish().unwrap().into_inner(),
    );
    site.write(&format!("{FOLDER}/v1.0.0.mod"), &manifest);
    site.write(&format!("{FOLDER}/v1.0.0.info"), r#"{"Version":"v1.0.0"}"#);
    let (whole, alone) = (go_sum(&files), go_sum(&[("go.mod".into(), &manifest)]));
    // The last line is stale, as in many a real file. No proxy has that version.
    format!(
        "{MODULE} v1.0.0 h1:{whole}\n{MODULE} v1.0.0/go.mod h1:{alone}\n{MODULE} v0.9.0/go.mod h1:{alone}\n"
    )
}

/// A package whose build takes the text out of the module. Compiling would take go half a minute.
fn add_user(site: &Site, name: &str, sums: &str) {
    let manifest = format!("module toy\ngo 1.21\nrequire (\n\t{MODULE} v1.0.0 // indirect\n)\n");
    let source = site.archive(name, &[("go.mod", &manifest), ("go.sum", sums)]);
    let script =
        format!("cut -s -d'\"' -f2 $(go list -f '{{{{.Dir}}}}' {MODULE})/greet.go > $out/result");
    site.add(
        recipe(name)
            .source("1.0", &source)
            .needs("go", "build")
            .shell(&script),
    );
}

fn site() -> Site {
    Site::new().with_tool("go", &tool_prefix("HSTORE_TEST_LANGUAGES"))
}

#[test]
#[ignore = "needs go; run by .ci/run"]
fn modules_come_from_the_users_proxy_once_and_travel_in_a_mirror() {
    let site = site();
    let server = Server::start(site.path("proxy"));
    let sums = publish(&site, "hello");
    // The server decodes no path.
    fs_err::os::unix::fs::symlink("!greet", site.path("proxy/example.org/%21greet")).unwrap();
    add_user(&site, "one", &sums);
    add_user(&site, "two", &sums);
    site.write(
        "user/.config/go/env",
        format!("GOPROXY={},direct\n", server.url()),
    );
    assert_eq!(site.result("one"), "hello\n");
    assert_eq!(site.result("two"), "hello\n");
    assert_eq!(
        site.locked_in_bill("two"),
        "pkg:golang/example.org/Greet@v1.0.0 h1"
    );
    assert_eq!(
        server.asked(".zip"),
        ["/example.org/%21greet/@v/v1.0.0.zip"]
    );
    assert_eq!(site.result_behind_an_air_gap("one"), "hello\n");
    assert_eq!(server.asked(""), [""; 0]);
}

#[test]
#[ignore = "needs go; run by .ci/run"]
fn a_proxy_in_a_folder_serves_offline_but_not_a_module_that_was_replaced() {
    let site = site().env("HSTORE_OFFLINE", "1");
    let proxy = format!("file://{}", site.path("proxy").display());
    let site = site.env("GOPROXY", proxy);
    add_user(&site, "stale", &publish(&site, "first"));
    add_user(&site, "toy", &publish(&site, "second"));
    add_user(&site, "unchecked", "");
    let outcome = site.run("-q realise stale").to_string();
    assert_snapshot!(Vec::from_iter(outcome.lines().take(3)).join("\n"), @r"
    --- stderr
    error: cannot fetch the packages in go.sum of stale@1.0: go failed
      | verifying example.org/Greet@v1.0.0: checksum mismatch
    ");
    assert_snapshot!(site.run("-q realise unchecked"), @r"
    --- stderr
    error: cannot use go.sum of unchecked@1.0: it has no checksum for example.org/Greet v1.0.0
    hint: to let its build download for itself, run `hstore config set packages.unchecked.network true`
    --- exit 1
    ");
    assert_eq!(site.result("toy"), "second\n");
}
