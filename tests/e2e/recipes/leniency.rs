//! Older and untidier recipes than Spack itself would take.

use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;
use serde_json::Value;

use crate::site::{Site, recipe};

/// A version 1 recipe, with no import but the star, no language and a patch that is not there.
const OLD: &str = r#"from spack.package import *


def scheduler():
    return "lsf" if which("toy-submit") else "slurm"


class OldToy(AutotoolsPackage):
    has_code = False
    version("2.0")
    version("1.0")
    variant("queue", default=scheduler(), values=("lsf", "slurm"))
    variant("fast", default=False)
    variant("faster", default=False, when="+fast")
    patch("lost.patch", when="@1")
    conflicts("+fast", when="queue=lsf")

    def configure_args(self):
        return self.enable_or_disable("fast") + self.with_or_without("faster")
"#;

fn site() -> Site {
    let site = Site::new();
    site.write("downloads/some file.py", OLD);
    site
}

fn solve(site: &Site, request: &str) -> Value {
    site.json(&format!(
        "spec --json --recipe 'downloads/some file.py' {request}"
    ))
}

#[test]
fn a_loose_recipe_is_named_by_its_class_and_gets_a_compiler() {
    let graph = solve(&site(), "--args old-toy+fast+faster");
    let root = &graph["nodes"][0];
    assert_eq!(root["version"], "2.0");
    assert!(
        root["deps"]
            .as_array()
            .unwrap()
            .iter()
            .any(|edge| edge["virtuals"][0] == "c"),
        "{graph:#}"
    );
    assert_eq!(
        graph["build_args"]["configure_args"],
        serde_json::json!(["--enable-fast", "--with-faster"])
    );
}

#[test]
fn an_assumed_language_is_not_among_what_a_recipe_declares() {
    let info = site().json("info --json --recipe 'downloads/some file.py' old-toy");
    assert_eq!(info["dependencies"], serde_json::json!([]));
}

#[test]
fn a_new_recipe_with_no_language_gets_a_compiler_unless_it_rules_out_gcc() {
    let site = Site::new();
    let has_compiler = |conflict: &str| {
        let text = format!(
            "from spack_repo.builtin.build_systems.autotools import AutotoolsPackage\n\
             from spack.package import *\n\
             class Toy(AutotoolsPackage):\n  has_code = False\n  version('2')\n  conflicts({conflict})\n"
        );
        site.write("toy.py", text);
        site.ok("spec --recipe toy.py toy").contains("gcc@")
    };
    let conflicts = ["'%gcc@:4'", "'%gcc', when='@1'", "'%gcc@5:'", "'%gcc'"];
    assert_eq!(conflicts.map(has_compiler), [true, true, false, false]);
}

#[test]
fn a_missing_patch_and_a_conflict_are_cited_where_they_stand() {
    let site = site();
    let refusal = |request| {
        site.run(&format!(
            "realise --recipe 'downloads/some file.py' {request}"
        ))
    };
    for (request, line) in [("old-toy@1", 15), ("old-toy+fast queue=lsf", 16)] {
        let outcome = refusal(request);
        assert!(
            outcome.code == Some(1) && outcome.stderr.contains(&format!("some file.py:{line}")),
            "{outcome}"
        );
    }
}

#[test]
fn a_default_follows_the_programs_on_path() {
    let site = site();
    let path = format!("{}:/usr/bin:/bin", site.path("bin").display());
    let site = site.env("PATH", path);
    let queue = || solve(&site, "old-toy")["nodes"][0]["variants"]["queue"].to_string();
    assert!(queue().contains("slurm"));
    let program = site.write("bin/toy-submit", "#!/bin/sh\n");
    fs_err::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    assert!(queue().contains("lsf"));
    fs_err::remove_file(program).unwrap();
    assert!(queue().contains("slurm"));
}

#[test]
fn shadowing_with_fewer_variants_spoils_only_the_branch_that_names_one() {
    let app = r#"variant("new", default=False)
depends_on("old-toy")
depends_on("old-toy+modern", when="+new")"#;
    let site = site()
        .with(recipe("app").body(app))
        .with(recipe("old-toy").body("variant('modern', default=True)"));
    assert_eq!(solve(&site, "app")["nodes"][0]["variants"]["new"], false);
    assert_eq!(
        site.run("spec --recipe 'downloads/some file.py' app+new")
            .code,
        Some(1)
    );
}

#[test]
fn old_and_new_imports_reach_across_repositories() {
    let site = Site::new().with(recipe("base-lib").body("FLAVOUR = 'mint'"));
    site.write("old/repo.yaml", "repo:\n  namespace: old\n");
    site.write(
        "old/packages/2nd-toy/package.py",
        r#"
from spack import *
import llnl.util.tty as tty
from llnl.util.filesystem import touch
from spack.build_systems.generic import Package
from spack.pkg.toy.base_lib import BaseLib

class _2ndToy(BaseLib):
    def install(self, spec, prefix):
        touch(join_path(prefix, self.FLAVOUR))
"#,
    );
    site.ok("repo add old");
    assert!(site.realise("2nd-toy").join("mint").exists());
}

#[test]
fn spacks_build_systems_are_cores_until_its_repository_is_added() {
    let site = Site::new();
    site.write("repo/packages/toy/package.py", "from spack_repo.builtin.build_systems.cmake import CMakePackage\nclass Toy(CMakePackage): pass");
    let variants = || site.json("info --json toy")["variants"].to_string();
    assert!(variants().contains("build_type"));

    site.write("spack/repo.yaml", "repo: {namespace: builtin, api: v2.2}");
    site.write("spack/build_systems/cmake.py", "from spack.package import *\nclass CMakePackage(PackageBase): variant('theirs', default=True)");
    site.ok("repo add ./spack");
    assert_eq!(variants(), r#"["theirs"]"#);
}

#[test]
fn files_may_be_saved_by_any_editor() {
    let site = Site::new();
    site.write(
        "my répo/repo.yaml",
        "\u{feff}# Größe\r\nrepo:\r\n\tnamespace: mine\r\n\tapi: 'v2.0'\r\n",
    );
    let text = "\u{feff}from spack.package import *\r\nclass MyToy(BundlePackage):\r\n\t'Größe'\r\n\tversion('1')\r\n";
    site.write("my répo/packages/my-toy/package.py", text);
    site.ok("repo add 'my répo'");
    assert_eq!(site.json("info --json my-toy")["description"], "Größe");
}

#[test]
fn a_recipe_that_does_not_load_is_reported_and_stops_nothing_else() {
    let site = Site::new()
        .with(recipe("good"))
        .with(recipe("bad").body("verison('1')"));
    site.ok("spec good");
    assert_snapshot!(site.run("info bad"), @r"
    --- stderr
    error: the recipe for bad does not load: [SITE]/repo/packages/bad/package.py:5: NameError: name 'verison' is not defined
    --- exit 1
    ");
    site.write(
        "loose.py",
        "import spack_repo.builtin.packages.boost.package",
    );
    assert_snapshot!(site.run("info --recipe loose.py good"), @r"
    --- stderr
    error: the recipe for [SITE]/loose.py does not load: [SITE]/loose.py:1: ModuleNotFoundError: cannot import spack_repo.builtin.packages.boost.package: the repository `core` has no packages/boost/package.py
    hint: `hstore repo add spack` adds Spack's own recipes and build systems
    --- exit 1
    ");
}
