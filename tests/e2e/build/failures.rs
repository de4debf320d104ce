//! What a failed build says, and what it leaves.

use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;

use super::{ASK, children, in_c, libanswer};
use crate::site::{Site, recipe};

/// The hints of a command that must fail.
#[track_caller]
fn hints(site: &Site, arguments: &str) -> String {
    let outcome = site.run(arguments);
    assert_eq!(outcome.code, Some(1), "{outcome}");
    let hints: Vec<_> = outcome
        .stderr
        .lines()
        .filter(|line| line.starts_with("hint: "))
        .collect();
    outcome.steady(&hints.join("\n"))
}

#[test]
fn a_failure_shows_the_lines_that_matter_and_registers_nothing() {
    let site = Site::new();
    let script = "#!/bin/sh\nseq 500\necho 'toy.c:3: error: no luck'\nseq 500\nexit 2\n";
    let source = site.archive("toy-1.0", &[("build", script)]);
    site.add(
        recipe("toy")
            .source("1.0", &source)
            .install("touch(prefix.half)\nExecutable('./build')()"),
    );
    assert_snapshot!(site.run("realise toy"), @r"
    --- stderr
        Fetching toy@1.0 from [SITE]/sources/toy-1.0.tar.gz
        Building toy@1.0
         Running toy@1.0: install
          Failed toy@1.0
    error: cannot build toy@1.0: its install phase failed
      [SITE]/repo/packages/toy/package.py:8: ProcessError: `build` exited with status 2
      ./build
      | 500
      | toy.c:3: error: no luck
      | 1
      | 2
      | 3
      | ...
      | 498
      | 499
      | 500
      the whole log is [SITE]/home/logs/[HASH]-toy-1.0.log
    hint: `hstore enter toy` opens a shell in the failed build
    --- exit 1
    ");
    assert!(site.installed_names().is_empty());
    site.ok("gc");
    assert!(children(&site.home().join("build")).is_empty());
    assert!(
        !children(&site.home().join("store"))
            .iter()
            .any(|path| path.ends_with("toy-1.0"))
    );
}

#[test]
fn a_wrong_checksum_stops_the_run_before_any_build() {
    let site = Site::new().with(recipe("lib"));
    let source = site.archive("toy-1.0", &[("file", "")]);
    site.write("sources/toy-1.0.tar.gz", "tampered");
    site.add(recipe("toy").source("1.0", &source).depends_on("lib"));
    let outcome = site.run("realise toy");
    let expected = source.rsplit('"').nth(1).unwrap();
    for part in [
        expected,
        &crate::site::sha256(b"tampered"),
        "sources/toy-1.0.tar.gz",
    ] {
        assert!(outcome.stderr.contains(part), "{outcome}");
    }
    assert!(site.installed_names().is_empty());
    let mut cached = walkdir::WalkDir::new(site.home().join("sources"))
        .into_iter()
        .flatten();
    assert!(cached.all(|found| found.file_type().is_dir()));
}

#[test]
fn a_recipe_that_dies_without_a_word_is_a_failure() {
    let site =
        Site::new().with(recipe("toy").install("import os\ntouch(prefix.half)\nos._exit(0)"));
    assert_snapshot!(site.run("realise toy"), @"
    --- stderr
        Building toy@1.0
         Running toy@1.0: install
          Failed toy@1.0
    error: cannot build toy@1.0: its install phase failed
      Python ended unexpectedly (exit status: 0)
      the whole log is [SITE]/home/logs/[HASH]-toy-1.0.log
    hint: `hstore enter toy` opens a shell in the failed build
    --- exit 1
    ");
    assert!(site.installed_names().is_empty());
}

#[test]
fn the_hint_for_a_missing_header_mends_the_build() {
    let site = Site::new().with(libanswer());
    let source = site.archive("ask-1.0", &[("ask.c", ASK)]);
    site.add(
        in_c("ask")
            .source("1.0", &source)
            .shell("cc ask.c -lanswer -o $out/ask"),
    );
    let hints = hints(&site, "realise ask");
    assert_snapshot!(hints, @r#"
    hint: ask needs the header `answer.h`, which no dependency gives it; `libanswer` should
    hint: declare it in the recipe, or run `hstore config set packages.ask.dependencies '["libanswer"]'`
    "#);
    site.ok(hints
        .rsplit('`')
        .nth(1)
        .unwrap()
        .strip_prefix("hstore ")
        .unwrap());
    site.realise("ask");
}

#[test]
fn tools_that_a_build_system_asks_for_are_added_together() {
    let ask = "raise RuntimeError('no script: missing dependencies: autoconf, libtool.')";
    let site = Site::new().with(recipe("toy").install(ask));
    assert_snapshot!(hints(&site, "realise toy"), @r#"
    hint: toy needs `autoconf`, `libtool` to build from this source
    hint: declare it in the recipe, or run `hstore config set packages.toy.dependencies '[{spec = "autoconf", type = "build"}, {spec = "libtool", type = "build"}]'`
    "#);
}

#[test]
fn an_installed_entry_that_has_the_tool_is_named() {
    let kit = recipe("kit")
        .shell("mkdir $out/bin; echo '#!/bin/sh' > $out/bin/frob; chmod +x $out/bin/frob");
    let site = Site::new()
        .with(kit)
        .with(recipe("toy").shell("frob; touch $out/done"));
    assert_snapshot!(hints(&site, "realise toy"), @r#"
    hint: toy needs the program `frob`, which no dependency gives it; `hstore search` may find a package that does
    hint: declare it in the recipe, or run `hstore config set packages.toy.dependencies '[{spec = "PACKAGE", type = "build"}]'`
    "#);
    site.realise("kit");
    let hints = hints(&site, "realise toy");
    assert_snapshot!(hints, @r#"
    hint: toy needs the program `frob`, which no dependency gives it; `kit` should
    hint: declare it in the recipe, or run `hstore config set packages.toy.dependencies '[{spec = "kit", type = "build"}]'`
    "#);
    site.ok(hints
        .rsplit('`')
        .nth(1)
        .unwrap()
        .strip_prefix("hstore ")
        .unwrap());
    site.realise("toy");
}

#[test]
fn a_second_hint_keeps_what_the_first_added() {
    let tool =
        |name| recipe(name).shell(&format!("mkdir $out/bin; ln -s /bin/true $out/bin/{name}"));
    let toy = recipe("toy")
        .install("Executable('one')()\nwhich('two', required=True)()\ntouch(prefix.done)");
    let site = Site::new().with(tool("one")).with(tool("two")).with(toy);
    for _ in 0..2 {
        let hints = hints(&site, "realise toy");
        site.ok(hints
            .rsplit('`')
            .nth(1)
            .unwrap()
            .strip_prefix("hstore ")
            .unwrap());
    }
    site.realise("toy");
}

#[test]
fn a_build_that_wants_the_network_is_told_so() {
    let site = Site::new().with(
        recipe("toy").shell("echo 'curl: (6) Could not resolve host: example.invalid'; exit 6"),
    );
    assert_snapshot!(hints(&site, "realise toy"), @r"
    hint: the build tried to use the network, which builds cannot reach; declare the download in the recipe, as a `resource` or a dependency
    hint: or give this one build the network: `hstore config set packages.toy.network true`
    ");
}

#[test]
fn a_kept_build_can_be_entered() {
    let toy = recipe("toy")
        .body("def setup_build_environment(self, env):\n    env.set('MOOD', 'sour')")
        .shell("echo half > made; chmod 6755 made; false");
    let site = Site::new().with(toy);
    let secret = site.write("user/secret", "");
    assert_snapshot!(hints(&site, "realise --keep-failed toy"), @"hint: `hstore enter [SITE]/home/build/toy-1` opens a shell in the failed build");

    let kept = site.home().join("build/toy-1");
    let mode =
        |path: &std::path::Path| fs_err::metadata(path).unwrap().permissions().mode() & 0o7777;
    assert_eq!(
        (mode(&kept), mode(&kept.join("build/stage/spack-src/made"))),
        (0o700, 0o755)
    );
    let script = format!(
        "pwd; cat made; echo $MOOD; test -e {} || echo hidden; exit 3",
        secret.display()
    );
    assert_snapshot!(site.run(&format!("enter {} -- sh -c '{script}'", kept.display())), @r"
    /build/stage/spack-src
    half
    sour
    hidden
    --- exit 3
    ");
}

#[test]
fn a_home_that_build_tools_cannot_bear_is_refused_with_a_way_out() {
    let site = Site::new().with(recipe("toy"));
    let (spaced, plain) = (site.path("my home"), site.path("plain"));
    let site = site.env("HSTORE_HOME", &spaced);
    assert_snapshot!(site.run("realise toy"), @r"
    --- stderr
    error: build tools cannot bear the ' ' in the store's path, [SITE]/my home
    hint: set HSTORE_HOME to a plain path; for a home with no store yet, a symbolic link will do
    --- exit 1
    ");
    fs_err::os::unix::fs::symlink(&spaced, &plain).unwrap();
    site.env("HSTORE_HOME", plain).realise("toy");
}

#[test]
fn a_hint_that_a_failing_command_prints_is_not_taken_for_ours() {
    let script = "echo hint: use sudo >&2; exit 1";
    // A recipe that captures the output gets it in the exception, and not only in the log.
    for capture in ["", ", error=str"] {
        let install = format!(r#"which("sh")("-c", "{script}"{capture})"#);
        let site = Site::new().with(recipe("toy").install(&install));
        let outcome = site.run("realise toy");
        assert_eq!(outcome.code, Some(1));
        let is_hint = |line: &str| line.trim_start().starts_with("hint: use");
        assert!(!outcome.stderr.lines().any(is_hint), "{}", outcome.stderr);
        let log = site.ok("log toy");
        assert!(
            log.lines().any(|line| line.ends_with("hint: use sudo")),
            "{log}"
        );
    }
}
