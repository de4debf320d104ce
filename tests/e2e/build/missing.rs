//! `--add-missing`, and hints that name only what a build does not have.

use insta::assert_snapshot;

use super::{ASK, in_c, libanswer};
use crate::site::{Outcome, Recipe, Site, recipe};

fn tool(name: &str) -> Recipe {
    recipe(name).shell(&format!(
        "mkdir $out/bin; echo '#!/bin/sh' > $out/bin/{name}; chmod +x $out/bin/{name}"
    ))
}

fn lines_with(outcome: &Outcome, word: &str) -> String {
    let lines = outcome.stderr.lines().filter(|line| line.contains(word));
    outcome.steady(&lines.map(str::trim).collect::<Vec<_>>().join("\n"))
}

#[test]
fn each_missing_dependency_is_added_until_the_graph_builds() {
    let ask = in_c("ask")
        .install("which('git')('describe')\nimport subprocess\nsubprocess.check_call(['yacc'])")
        .shell(&format!(
            "echo '{ASK}' > ask.c; cc ask.c -lanswer -o $out/ask"
        ));
    let bison = recipe("bison").shell("mkdir $out/bin; ln -s /bin/true $out/bin/yacc");
    let site = Site::new().with(libanswer()).with(tool("git")).with(bison);
    site.add(ask);
    site.add(recipe("app").depends_on("ask"));
    let outcome = site.run("realise --add-missing app");
    let path = outcome.success();
    assert_snapshot!(lines_with(&outcome, "Added"), @r"
    Added `git` to packages.ask.dependencies in [SITE]/home/config.toml, for the program `git`
    Added `bison` to packages.ask.dependencies in [SITE]/home/config.toml, for the program `yacc`
    Added `libanswer` to packages.ask.dependencies in [SITE]/home/config.toml, for the header `answer.h`
    ");
    assert_eq!(site.ok("realise --no-build app"), path);
}

#[test]
fn a_dependency_that_cannot_be_solved_is_not_written() {
    let site = Site::new()
        .with(tool("bison").depends_on("toy"))
        .with(recipe("toy").shell("bison"));
    let outcome = site.run("realise --add-missing toy");
    assert_eq!(outcome.code, Some(1));
    assert!(
        outcome.stderr.contains("warning: no dependency was added"),
        "{outcome}"
    );
    assert_snapshot!(lines_with(&outcome, "error: "), @"error: cannot build toy@1.0: its install phase failed");
    assert_eq!(site.run("config get packages.toy").code, Some(1));
}

#[test]
fn a_locked_project_gains_the_dependency() {
    let site = Site::new()
        .with(tool("bison"))
        .with(recipe("toy").shell("bison; touch $out/done"));
    site.write("hstore.toml", "roots = ['toy']");
    site.ok("lock");
    assert_eq!(site.run("sync --locked --add-missing").code, Some(1));
    site.ok("sync --add-missing");
    site.ok("sync --locked --no-build");
}

#[test]
fn a_hint_never_names_a_dependency_that_the_build_has() {
    let site = Site::new()
        .with(recipe("libanswer"))
        .with(recipe("middle").depends_on("libanswer"))
        .with(
            in_c("ask")
                .depends_on("middle")
                .shell(&format!("echo '{ASK}' > a.c; cc a.c")),
        );
    let outcome = site.run("realise --add-missing ask");
    assert_snapshot!(lines_with(&outcome, "hint: "), @"hint: ask needs the header `answer.h`, and has the dependency that should give it; another version or variant of that may, or the build does not look there");
}

#[test]
fn a_hint_names_the_provider_that_the_graph_has_chosen() {
    let site = Site::new()
        .with(recipe("zlib").body("provides('zlib-api')"))
        .with(recipe("zlib-ng").body("provides('zlib-api')"))
        .with(in_c("toy").shell("echo '#include <zlib.h>' | cc -E -"))
        .with(recipe("app").depends_on("toy").depends_on("zlib-ng"));
    assert_snapshot!(lines_with(&site.run("realise app"), "should"), @"hint: toy needs the header `zlib.h`, which no dependency gives it; `zlib-ng` should");
}
