//! Phases, callbacks, and where a recipe may put its build code.

use insta::assert_snapshot;

use crate::site::{Site, recipe};

const PRELUDE: &str = r#"
from spack.package import *
from spack_repo.builtin.build_systems import generic, makefile

def note(*words):
    with open(join_path(prefix, "report"), "a") as report:
        print(*words, file=report)
"#;

fn site(classes: &str) -> Site {
    let site = Site::new();
    let makefile =
        "all other:\n\techo make $@ >> $(REPORT)\ninstall:\n\techo make $@ >> $(REPORT)\n";
    let source = site.archive("toy-1.0", &[("Makefile", makefile)]);
    site.with_text(
        "toy",
        &(PRELUDE.to_owned() + &classes.replace("SOURCE", &source)),
    )
}

#[test]
fn a_package_overrides_its_builder_and_reaches_the_defaults() {
    let site = site(
        r#"
class Tidy:
    @run_after("install")
    def tidy(self):
        note("the mixin's callback")

    def setup_build_environment(self, env):
        env.set("REPORT", self.prefix.report)

class Toy(makefile.MakefilePackage, Tidy):
    version("1.0", SOURCE)
    build_targets = ["other"]

    @when("@2:")
    def patch(self):
        note("wrong: patch")

    @when("@2:")
    def build(self, spec, prefix):
        note("wrong: build")

    def install(self, spec, prefix):
        note("install in the source:", self.build_directory == self.stage.source_path)
        super().install(spec, prefix)

    @run_before("build")
    def before(self):
        note("before build")

    @run_after("install", when="@2:")
    def conditional(self):
        note("wrong: when")

    @run_after("install")
    @on_package_attributes(run_tests=True)
    def check_install(self):
        note("wrong: tests")

    @run_after("install")
    def after(self):
        note("after install")
"#,
    );
    assert_snapshot!(site.build_report("toy"), @r"
    before build
    make other
    install in the source: True
    make install
    after install
    the mixin's callback
    ");
}

#[test]
fn the_build_system_variant_picks_among_a_recipes_builders() {
    let site = site(
        r#"
class Toy(makefile.MakefilePackage, generic.Package):
    version("1.0", SOURCE)
    build_system("makefile", "generic", default="makefile")

class Shared:
    def setup_build_environment(self, env):
        env.set("REPORT", self.prefix.report)

class MakefileBuilder(makefile.MakefileBuilder, Shared):
    def edit(self, pkg, spec, prefix):
        note("edit", pkg.name)

class GenericBuilder(generic.GenericBuilder):
    def install(self, pkg, spec, prefix):
        note("by hand")
"#,
    );
    assert_eq!(
        site.build_report("toy"),
        "edit toy\nmake all\nmake install\n"
    );
    assert_eq!(site.build_report("toy build_system=generic"), "by hand\n");
}

#[test]
fn a_package_may_name_its_own_phases() {
    let site = site(
        r#"
class Toy(generic.Package):
    version("1.0", SOURCE)
    phases = ["prepare", "install"]

    def patch(self):
        note("patch")

    def prepare(self, spec, prefix):
        note("prepare")

    def install(self, spec, prefix):
        note("install")
"#,
    );
    assert_eq!(site.build_report("toy"), "patch\nprepare\ninstall\n");
}

#[test]
fn a_prefix_must_hold_what_the_recipe_promises() {
    let site = Site::new();
    let source = site.archive("idle-1.0", &[("README", "")]);
    site.add(recipe("idle").source("1.0", &source).install("pass"));
    site.add(recipe("liar").body(r#"sanity_check_is_file = ["bin/liar"]"#));

    for (name, cause) in [
        ("idle", "nothing was installed"),
        (
            "liar",
            "the recipe promises the file bin/liar, but none was installed",
        ),
    ] {
        let outcome = site.run(&format!("realise {name}"));
        assert_eq!(outcome.code, Some(1));
        assert!(outcome.stderr.contains(cause), "{outcome}");
    }
}

#[test]
fn an_unpacked_download_is_still_at_hand() {
    let site = Site::new();
    let source = site.archive("app-1", &[("file", "text")]);
    let resource = site.archive("extra-2", &[("more", "text")]);
    let install = r#"
with open(prefix.report, "w") as report:
    for stage in self.stage[:]:
        files = which("tar")("-tf", stage.archive_file, output=str).split()
        print(stage.archive_file.split("/")[-1], files[-1], file=report)
"#;
    site.add(
        recipe("app")
            .source("1", &source)
            .body(&format!(r#"resource(name="extra", {resource})"#))
            .install(install),
    );
    assert_snapshot!(site.build_report("app"), @r"
    app-1.tar.gz app-1/file
    extra-2.tar.gz extra-2/more
    ");
}
