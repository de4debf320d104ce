//! `develop` and `--args`: a recipe's environment and arguments, without its build.

use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;

use super::{ASK, libanswer};
use crate::site::{Outcome, Site};

/// An Autotools recipe whose source cannot be had.
const RECIPE: &str = r#"
from spack.package import *
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

class Ask(AutotoolsPackage):
    url = "file:///nowhere/ask-1.0.tar.gz"
    version("1.0", sha256="0" * 64)
    depends_on("c", type="build")
    depends_on("libanswer")

    def configure_args(self):
        return ["--with-answer=" + self.spec["libanswer"].prefix, "--motto=a b"]
"#;

fn site() -> Site {
    let site = Site::new().with(libanswer());
    site.write("repo/packages/ask/package.py", RECIPE);
    site
}

#[test]
fn a_tree_is_built_incrementally_against_the_store() {
    let site = site();
    site.write("tree/ask.c", ASK);
    site.write(
        "tree/Makefile",
        "ask: ask.c\n\t@$(CC) ask.c -lanswer -o ask && echo compiled\n",
    );
    let develop = |command: &str| {
        site.finish(
            site.command(&format!("develop ask -- {command}"))
                .current_dir(site.path("tree")),
        )
    };
    assert_eq!(develop("make").success(), "compiled");
    assert_eq!(
        site.finish(&mut site.program(site.path("tree/ask")))
            .success(),
        "42"
    );
    assert_eq!(develop("make -q").code, Some(0));
    assert!(!site.installed_names().contains(&"ask".into()));
    assert_snapshot!(develop(r#"sh -c 'eval "set -- $HSTORE_CONFIGURE_ARGS"; printf "%s\n" "$@" $HOME; exit 4'"#), @r"
    --prefix=[SITE]/tree/_install
    --with-answer=[STORE]/[HASH]-libanswer-1.0
    --motto=a b
    [SITE]/user
    --- exit 4
    ");
}

#[test]
fn a_wrapper_that_was_purged_or_cut_short_is_written_again() {
    let site = site();
    site.write("tree/ask.c", ASK);
    let develop = |script: &str| {
        let mut command = site.command(&format!("develop ask -- sh -c '{script}'"));
        site.finish(command.current_dir(site.path("tree")))
            .success()
    };
    for damage in ["rm", "truncate -s 9"] {
        develop(&format!("rm -f ask; {damage} $(realpath $CC)"));
        assert_eq!(develop("$CC ask.c -lanswer -o ask && ./ask"), "42");
    }
}

#[test]
fn arguments_need_nothing_installed() {
    let site = site().env("HSTORE_MIRRORS_ONLY", "0");
    let graph = site.json("spec --json --args ask");
    let answer = graph["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|node| node["name"] == "libanswer")
        .unwrap();
    let expected = serde_json::json!([
        format!("--with-answer={}", answer["path"].as_str().unwrap()),
        "--motto=a b"
    ]);
    assert_eq!(graph["build_args"]["configure_args"], expected);
    assert!(site.installed_names().is_empty());
}

/// A tree whose `configure` and `make` say when they run.
fn tree(site: &Site) -> impl Fn(&str) -> Outcome {
    site.write("tree/ask.c", ASK);
    let makefile = "ask: ask.c\n\t@$(CC) ask.c -lanswer -o ask && echo compiled\n\
                    install:\n\t@cp ask $(PREFIX)\n";
    site.write("tree/Makefile.in", makefile);
    let configure = site.write(
        "tree/configure",
        "#!/bin/sh\necho configured\n{ echo CC=$CC; echo PREFIX=${1#*=}; cat Makefile.in; } > Makefile\n",
    );
    fs_err::set_permissions(configure, PermissionsExt::from_mode(0o755)).unwrap();
    |arguments| site.finish(site.command(arguments).current_dir(site.path("tree")))
}

#[test]
fn phases_do_only_what_is_due() {
    let site = site();
    let run = tree(&site);
    let steps = |arguments: &str| {
        let outcome = run(arguments);
        outcome.success();
        let lines = outcome.stderr.lines();
        let steps = lines.filter(|line| ["configured", "compiled"].contains(line));
        Vec::from_iter(steps).join(" ")
    };
    assert_eq!(steps("develop --phases ask"), "configured compiled");
    let mut installed = site.program(site.path("tree/_install/ask"));
    assert_eq!(site.finish(&mut installed).success(), "42");
    let ignored = fs_err::read_to_string(site.path("tree/_install/.gitignore"));
    assert_eq!(ignored.unwrap(), "*\n");
    assert_eq!(steps("develop ask --phases"), "");
    assert_eq!(steps("develop ask --phases=configure"), "configured");
    assert_eq!(steps("develop ask --phases --prefix other"), "configured");
    assert!(!site.installed_names().contains(&"ask".into()));
    assert_snapshot!(run("develop ask --phases=biuld"), @"
    --- stderr
    error: InstallError: ask has no phase `biuld`
    hint: its phases are patch, autoreconf, configure, build, install
    --- exit 1
    ");
}

#[test]
fn patches_reach_the_tree_only_when_named() {
    let site = site();
    let patched = RECIPE.replace("    def conf", "    patch('fix.patch')\n    def conf");
    site.write("repo/packages/ask/package.py", patched);
    site.write(
        "repo/packages/ask/fix.patch",
        "--- a/word\n+++ b/word\n@@ -1 +1 @@\n-old\n+new\n",
    );
    let (run, word) = (tree(&site), site.write("tree/word", "old\n"));
    assert!(run("develop ask --phases").stderr.contains("has 1 patch"));
    assert_eq!(fs_err::read_to_string(&word).unwrap(), "old\n");
    run("develop ask --phases=patch,build").success();
    assert_eq!(fs_err::read_to_string(&word).unwrap(), "new\n");
}

#[test]
fn a_configured_tree_builds_by_itself_and_keeps_its_dependencies() {
    let site = site();
    let run = tree(&site);
    let flags = run("develop ask -- sh -c './configure > /dev/null; echo $CPPFLAGS'");
    assert_snapshot!(flags.steady(&flags.success()), @"-I[STORE]/[HASH]-libanswer-1.0/include");
    site.ok("gc");
    let mut make = site.program("make");
    let made = site.finish(make.current_dir(site.path("tree")));
    assert_eq!(made.success(), "compiled");

    run("develop --forget").success();
    site.ok("gc");
    assert!(site.installed_names().is_empty());
    run("develop ask -- true").success();
    fs_err::remove_dir_all(site.path("tree")).unwrap();
    site.ok("gc");
    assert!(site.installed_names().is_empty());
}
