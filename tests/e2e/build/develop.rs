//! `develop` and `--args`: a recipe's environment and arguments, without its build.

use insta::assert_snapshot;

use super::{ASK, libanswer};
use crate::site::Site;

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
