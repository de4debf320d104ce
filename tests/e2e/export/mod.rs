//! `export` and `sbom`.

mod bill;
mod tools;

use std::io::Read;
use std::path::Path;

use insta::assert_snapshot;
use serde_json::Value;

use crate::site::{Site, recipe, sha256};

/// `bin/app` prints a variable that its recipe sets, and a file of `lib`, which is over a megabyte.
fn site() -> Site {
    let script = r##"mkdirp(prefix.bin)
with open(prefix.bin.app, "w") as file:
    file.write('#!/bin/sh\nread place < %s/where\necho "$GREETING" "$place"\n' % spec["lib"].prefix)
set_executable(prefix.bin.app)
symlink(spec["lib"].prefix.where, prefix.link)"##;
    let environment = "def setup_run_environment(self, env):\n    env.set('GREETING', \"it's $5\")";
    let fills = "echo $out > $out/where; seq 200000 > $out/large; mkdir $out/many; cd $out/many; touch $(seq 300)";
    Site::new()
        .with(recipe("tool"))
        .with(recipe("lib").needs("tool", "build").shell(fills))
        .with(
            recipe("app")
                .depends_on("lib")
                .body(environment)
                .install(script),
        )
}

#[track_caller]
fn sh(site: &Site, script: &str) -> String {
    let path = std::env::var_os("PATH").unwrap();
    let mut shell = site.program("sh");
    site.finish(shell.env("PATH", path).args(["-ec", script]))
        .success()
}

/// The files of a tar, in order.
fn unpacked(tar: impl Read) -> Vec<(String, Vec<u8>)> {
    let read = |member: std::io::Result<tar::Entry<'_, _>>| {
        let (mut member, mut bytes) = (member.unwrap(), Vec::new());
        member.read_to_end(&mut bytes).unwrap();
        (member.path().unwrap().display().to_string(), bytes)
    };
    tar::Archive::new(tar)
        .entries()
        .unwrap()
        .map(read)
        .collect()
}

/// The configuration and the compressed layers of an OCI image, each checked against its digest.
fn oci_image(file: &Path) -> (Value, Vec<Vec<u8>>) {
    let files = unpacked(fs_err::File::open(file).unwrap());
    let named = |name: &str| &files.iter().find(|(it, _)| it == name).unwrap().1;
    let blob = |descriptor: &Value| {
        let digest = descriptor["digest"].as_str().unwrap();
        let bytes = named(&format!("blobs/{}", digest.replace(':', "/")));
        assert_eq!(format!("sha256:{}", sha256(bytes)), digest);
        bytes.clone()
    };
    let json = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
    let manifest = json(&blob(&json(named("index.json"))["manifests"][0]));
    let layers = manifest["layers"].as_array().unwrap().iter().map(blob);
    (json(&blob(&manifest["config"])), layers.collect())
}

#[test]
fn a_tar_works_wherever_it_is_moved_with_no_store() {
    let site = site();
    site.ok("export app --format tar -o app.tar.gz");
    sh(&site, "chmod -R u+w home; rm -r home; tar xf app.tar.gz");
    let long = format!("with space/{}", "x".repeat(90));
    for place in ["here", &long, "there"] {
        let moves = format!("mkdir -p '{place}'; mv app-1.0 '{place}'; cd '{place}/app-1.0'");
        let runs = r#"set -- $(./run app); echo $1 $2; test "$3" -ef store/*-lib-1.0; test -f store/*/link"#;
        let returns = format!("mv \"$PWD\" {}", site.path("").display());
        assert_eq!(sh(&site, &format!("{moves}; {runs}; {returns}")), "it's $5");
    }
}

#[test]
fn images_are_the_same_from_any_home_and_name_none() {
    let (first, second) = (site(), site());
    let home = second.path("a/longer/home");
    let second = second.env("HSTORE_HOME", home);
    second.ok("install app");
    for format in ["oci", "squashfs", "tar"] {
        first.ok(&format!("export app --format {format} -o {format}"));
        second.ok(&format!("export --format {format} -o {format}"));
        let [one, other] = [&first, &second].map(|it| fs_err::read(it.path(format)).unwrap());
        assert!(one == other, "two images in the format {format} differ");
    }

    let size = |name| fs_err::metadata(first.path(name)).unwrap().len();
    assert!(size("squashfs") < size("oci") * 5 / 4, "it is compressed");
    let names = unpacked(fs_err::File::open(first.path("oci")).unwrap());
    assert_eq!([&names[0].0, &names[1].0], ["blobs/", "blobs/sha256/"]);

    let (config, layers) = oci_image(&first.path("oci"));
    let steady = |key: &Value| first.run("--version").steady(&format!("{key:#}"));
    let padding = regex::Regex::new("/opt/hstore/[^/]+").unwrap();
    assert_snapshot!(padding.replace_all(&steady(&config["config"]), "[ROOT]"), @r#"
    {
      "Cmd": [
        "/bin/sh"
      ],
      "Env": [
        "CMAKE_PREFIX_PATH=[ROOT]/[HASH]-app-1.0",
        "GREETING=it's $5",
        "PATH=[ROOT]/[HASH]-app-1.0/bin:/usr/local/bin:/usr/bin:/bin"
      ],
      "Labels": {
        "org.opencontainers.image.title": "app-1.0"
      }
    }
    "#);
    first.ok("export lib --format oci -o lib");
    assert!(oci_image(&first.path("lib")).1[..2] == layers[..2]);
    let files = layers
        .iter()
        .flat_map(|it| unpacked(flate2::read::MultiGzDecoder::new(&it[..])));
    let (paths, contents): (Vec<_>, Vec<_>) = files.unzip();
    let home = first.path("").display().to_string();
    assert!(!String::from_utf8_lossy(&contents.concat()).contains(&home));
    let has = |end: &str| paths.iter().any(|path| path.ends_with(end));
    assert!(has("/libc.so.6") && has("bin/sh") && has("opt/hstore/sbom.spdx.json"));
    assert!(!has("-tool-1.0") && !has("/libm.so.6"));
}

#[test]
fn what_stays_behind_is_named_and_what_is_restricted_needs_private() {
    let site = Site::new().with(recipe("vendor")).with(
        recipe("secret")
            .depends_on("vendor")
            .body("redistribute(binary=False)"),
    );
    site.write("opt/lib/notes", "");
    let external = format!("{{ spec = 'vendor@8', prefix = {:?} }}", site.path("opt"));
    site.write(
        "site.toml",
        format!("[packages.vendor]\nexternals = [{external}]\n"),
    );
    site.realise("secret");
    assert_snapshot!(site.run("export secret --format squashfs -o out"), @"
    --- stderr
    error: secret@1.0 may not be passed on
    hint: if the image stays with those who hold the licence, add `--private`
    --- exit 1
    ");
    assert!(!site.path("out").exists());
    let outcome = site
        .run("export secret --format squashfs -o out --private")
        .to_string();
    assert_snapshot!(outcome.split(" (").next().unwrap(), @"
    --- stderr
    warning: vendor@8 is external, so it does not go along
    hint: run the image with `--bind [SITE]/opt`
        Exported out
    ");
    assert_eq!(sh(&site, "stat -c %a out"), "600");
}

#[test]
fn an_altered_entry_is_not_exported() {
    let site = Site::new().with(recipe("lib").shell("echo text > $out/file"));
    crate::store::truncate(&site.realise("lib").join("file"));
    let outcome = site.run("export lib --format tar -o out");
    assert!(
        outcome.code == Some(1) && outcome.stderr.contains("verify --repair"),
        "{outcome}"
    );
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_anything_is_built() {
    let site = site();
    let refusals = [
        "export app --format tar -o repo",
        "export app --format tar -o none/app.tar",
        "export app --format tar -o app.tar.xz",
        "export app --format tar -o oci://localhost/app",
        "export app --format oci -o docker://localhost/app",
        "export --format tar -o app.tar",
        "export --format tar -o app.tar --splice lib=lib",
        "sbom app",
    ];
    assert_snapshot!(refusals.map(|it| format!("$ {it}\n{}", site.run(it))).concat(), @"
    $ export app --format tar -o repo
    --- stderr
    error: repo is not a regular file
    hint: give `-o` the name of the file to write
    --- exit 2
    $ export app --format tar -o none/app.tar
    --- stderr
    error: there is no directory none
    hint: make it, or give `-o` another file
    --- exit 1
    $ export app --format tar -o app.tar.xz
    --- stderr
    error: app.tar.xz would not be what its name says
    hint: a tar may end in .tar, .tar.gz or .tar.zst, an OCI image in .tar, and a squashfs in .sqfs
    --- exit 2
    $ export app --format tar -o oci://localhost/app
    --- stderr
    error: only an OCI image can be pushed to a registry
    hint: use `--format oci`, or give `-o` a file
    --- exit 2
    $ export app --format oci -o docker://localhost/app
    --- stderr
    error: the address of the registry has another scheme
    hint: write oci://HOST/REPOSITORY, or oci+http://HOST/REPOSITORY for one without TLS
    --- exit 2
    $ export --format tar -o app.tar
    --- stderr
    error: the profile `default` is empty
    hint: `hstore install NAME` adds a package
    --- exit 1
    $ export --format tar -o app.tar --splice lib=lib
    --- stderr
    error: a profile is taken as it is, so nothing is solved
    hint: name the packages, or first change the profile with `install` or `sync`
    --- exit 2
    $ sbom app
    --- stderr
    error: app@1.0 is not installed, so there is no record of it
    hint: `hstore realise` builds it, and `hstore list` shows what is there
    --- exit 1
    ");
    assert_eq!(site.ok("list"), "");
}
