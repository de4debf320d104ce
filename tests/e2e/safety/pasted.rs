//! Commands and files as they come out of documents and other people's editors.

use insta::assert_snapshot;

use crate::{
    profile::{in_shell, program},
    site::{Site, recipe},
};

#[test]
fn a_pasted_command_means_what_it_looks_like() {
    let site = Site::new().with(recipe("toy").body("variant('shared', default=True)"));
    let meant = site.json("spec --json toy ~shared 'cflags=-O2 -g -DX=0'");
    for pasted in [
        "spec --json toy ~shared cflags=“-O2 -g -DX=0”",
        "spec ––json “Toy –shared” cflags=‘–O2 –g –DX=0’",
        "spec —json toy -shared cflags=„-O2 -g -DX=0“",
    ] {
        assert_eq!(site.json(pasted), meant, "{pasted}");
    }
    assert_eq!(site.ok("run toy -- printf %s, “a b” —c"), "“a,b”,—c,");
}

#[test]
fn a_file_that_looks_right_and_is_not_is_explained() {
    let files: [(&str, &[u8]); 5] = [
        ("home/config.toml", b"jobs = 2\n# Gr\xf6\xdfe"),
        ("home/config.toml", "target = “zen3”".as_bytes()),
        ("repo/repo.yaml", b"\xff\xfer\0e\0p\0o\0:\0"),
        ("repo/repo.yaml", "repo:\n  namespace:\u{a0}toy".as_bytes()),
        ("repo/repo.yaml", b"repo:\n\tnamespace: toy\n  api: v2.0"),
    ];
    let errors = files.map(|(path, contents)| {
        let site = Site::new();
        site.write(path, contents);
        let outcome = site.run("search toy");
        outcome.steady(&outcome.stderr)
    });
    assert_snapshot!(errors.concat(), @r"
    error: [SITE]/home/config.toml:2: this is not UTF-8 text
    hint: save the file as UTF-8
    error: cannot use [SITE]/home/config.toml:1
      caused by: string values must be quoted, expected literal string
      target = “zen3”
               ^^^^^^
    hint: this line holds a curly quote; type a straight one
    error: cannot use the repository `toy`
      caused by: cannot use [SITE]/repo/repo.yaml: it is not UTF-8 text
    hint: save the file as UTF-8
    hint: `hstore repo remove toy` forgets it
    error: cannot use the repository `toy`
      caused by: cannot use [SITE]/repo/repo.yaml: expected mapping start at line 2, column 3
    hint: line 2 holds a no-break or invisible space; type an ordinary one
    hint: `hstore repo remove toy` forgets it
    error: cannot use the repository `toy`
      caused by: cannot use [SITE]/repo/repo.yaml: while parsing a block mapping, did not find expected key at line 3, column 3
    hint: indent with spaces, never tabs
    hint: `hstore repo remove toy` forgets it
    ");
}

#[test]
fn line_endings_change_no_hash() {
    let site = Site::new();
    let text = recipe("toy").install("print('''one\ntwo''')").text();
    let hashes = ["\n", "\r\n", "\r"].map(|ending| {
        site.write("repo/packages/toy/package.py", text.replace('\n', ending));
        site.json("spec --json toy")["nodes"][0]["hash"].to_string()
    });
    assert_eq!([&hashes[1], &hashes[2]], [&hashes[0]; 2]);
}

#[test]
fn a_home_may_have_accents_or_be_a_link_to_one_with_spaces() {
    let script = r#"mkdir 'my home'; ln -s 'my home' zoë; export HSTORE_HOME=$PWD/zoë/h
        hstore install app; eval "$(hstore profile env)"; hstore gc; hstore verify; app"#;
    let site = Site::new().with(program("app", &["lib"]));
    let outcome = in_shell(&site.with(program("lib", &[])), &["sh", "-e"], script);
    assert_eq!(outcome.success(), "lib 1.0\napp 1.0");
}
