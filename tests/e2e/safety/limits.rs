//! Input past a limit is refused by name, with 256 MB of memory.

use insta::assert_snapshot;

use super::binary;
use crate::site::{Site, recipe};

/// The line in which a command that must fail says why, without its place.
fn refusal(site: &Site, arguments: &str) -> String {
    let mut shell = site.program("sh");
    shell.args(["-c", r#"ulimit -d 250000; exec "$@""#, "sh"]);
    let outcome = site.finish(shell.arg(binary()).args(arguments.split(' ')));
    assert_eq!(outcome.code, Some(1), "{outcome}");
    let says_why = |line: &&str| {
        ["limit", "most", "more", "depth"]
            .iter()
            .any(|word| line.contains(word))
    };
    let line = outcome.stderr.lines().find(says_why);
    let line = line.unwrap_or_else(|| panic!("{outcome}"));
    outcome.steady(line.rsplit(": ").next().unwrap())
}

/// Makes a file of 100 GiB that takes no space.
fn enormous(site: &Site, relative: &str) {
    let file = fs_err::File::create(site.write(relative, "")).unwrap();
    file.set_len(100 << 30).unwrap();
}

#[test]
fn an_enormous_file_is_not_read() {
    let refusals = [
        ("home/config.toml", "config list"),
        ("hstore.toml", "lock"),
        ("hstore.lock", "lock"),
        ("packages.yaml", "host import packages.yaml"),
        ("repo/repo.yaml", "info toy"),
        ("repo/packages/toy/package.py", "info toy"),
        ("repo/packages/toy/fix.patch", "info toy"),
        ("sources/toy-1.tar.gz", "realise toy"),
    ]
    .map(|(file, command)| {
        let site = Site::new();
        site.add(recipe("toy").source("1", &site.archive("toy-1", &[])));
        site.write("hstore.toml", "roots = ['toy']");
        enormous(&site, file);
        refusal(&site, command)
    });
    assert_snapshot!(refusals.join("\n"), @r"
    is over the limit of 4 MiB
    is over the limit of 4 MiB
    is over the limit of 64 MiB
    is over the limit of 4 MiB
    [SITE]/repo/repo.yaml is over the limit of 64 KiB
    [SITE]/repo/packages/toy/package.py is over the limit of 2 MiB
    [SITE]/repo/packages/toy/fix.patch is over the limit of 64 MiB
      [SITE]/sources/toy-1.tar.gz is larger than the limit of 68719476736 bytes
    ");
}

#[test]
fn a_small_file_cannot_stand_for_an_enormous_one() {
    let row = |name: &str| {
        format!(
            "[{}]",
            Vec::from_iter((0..100).map(|n| format!("{name}{n}"))).join(",")
        )
    };
    let refusals = [
        ("hstore.toml", format!("roots = {}", "[".repeat(100_000))),
        ("spack.yaml", format!("specs: {}", "[".repeat(100_000))),
        ("spack.yaml", "- ".repeat(100_000)),
        (
            "spack.yaml",
            format!(
                "a: &a {}\nb: [{}]",
                "x".repeat(100_000),
                "*a,".repeat(100_000)
            ),
        ),
        (
            "spack.yaml",
            format!(
                "specs: [{{matrix: [{}, {}, {}]}}]",
                row("p"),
                row("+a"),
                row("+b")
            ),
        ),
        (
            "spack.yaml",
            format!("specs: ['a x={}']", "v,".repeat(100_000)),
        ),
        ("spack.yaml", "include: [1.yaml]".into()),
    ]
    .map(|(file, text)| {
        let site = Site::new();
        site.write(file, text);
        for level in 1..40 {
            let next = level + 1;
            let text = format!("include: [{next}.yaml, {next}.yaml]");
            site.write(&format!("{level}.yaml"), text);
        }
        site.write("40.yaml", "");
        refusal(&site, "lock --roots")
    });
    assert_snapshot!(refusals.join("\n"), @r"
    cannot recurse further; max recursion depth met
    recursion limit exceeded
    recursion limit exceeded
    the file passes the limit of 200000 values, with its aliases written out
    this makes more than 100000 specs
    a spec may have at most 4096 parts
    the includes pass the limit of 1000 files, or of 64 in a chain
    ");
}
