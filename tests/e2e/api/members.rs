//! What specs and packages answer during a build.

use insta::assert_snapshot;

use crate::site::{Recipe, Site, recipe};

/// A recipe whose build prints each of these expressions on a line of its report.
fn printing(name: &str, expressions: &[&str]) -> Recipe {
    let prints = expressions
        .iter()
        .map(|expression| format!("    print({expression}, file=report)\n"));
    let prints: String = prints.collect();
    recipe(name).install(&format!(
        "with open(prefix.report, 'w') as report:\n{prints}"
    ))
}

#[test]
fn a_virtuals_property_that_lacks_an_attribute_falls_back_on_the_plain_one() {
    let provider = r#"
provides("gl")
headers = HeaderList(["/plain/gl.h"])
@property
def gl_headers(self):
    return find_headers("gl", self.gl_home)
"#;
    let site = Site::new()
        .with(recipe("glx").body(provider))
        .with(printing("app", &["spec['gl'].headers"]).depends_on("gl"));
    assert_snapshot!(site.build_report("app"), @"/plain/gl.h");
}

#[test]
fn a_name_is_in_a_spec_exactly_when_it_can_be_looked_up() {
    let names = "['c', 'cxx', 'tool', 'hidden', 'library', 'deep', 'deep@2', 'app', '@1.0']";
    let app = printing(
        "app",
        &[
            &format!("[name for name in {names} if name in spec]"),
            "spec['deep'] in spec, spec['tool']['hidden'] in spec",
        ],
    );
    let site = Site::new()
        .with(recipe("hidden"))
        .with(recipe("deep"))
        .with(recipe("tool").needs("hidden", "build"))
        .with(recipe("library").needs("cxx", "build").depends_on("deep"))
        .with(
            app.needs("c", "build")
                .needs("tool", "build")
                .depends_on("library"),
        );
    assert_snapshot!(site.build_report("app"), @r"
    ['c', 'tool', 'library', 'deep', 'app', '@1.0']
    True False
    ");
}

#[test]
fn the_compiler_has_its_packages_name() {
    let llvm = r#"
provides("c")
def archspec_name(self):
    return "clang"
"#;
    let site = Site::new()
        .with(recipe("llvm").version("17").body(llvm))
        .with(printing("app", &["self.compiler.name, spec.compiler.name"]).needs("c", "build"));
    site.write("llvm/bin/clang", "");
    let external = format!(
        "{{ spec = 'llvm@=17', prefix = {:?}, compilers = {{ c = '/usr/bin/gcc' }} }}",
        site.path("llvm")
    );
    site.write(
        "home/config.toml",
        format!("packages.llvm.externals = [{external}]"),
    );
    assert_snapshot!(site.build_report("app %c=llvm"), @"llvm llvm");
}

#[test]
fn a_package_knows_its_licence_file_its_resources_and_its_jobs() {
    let site = Site::new();
    let archive = site.archive("extra-1", &[("file", "text")]);
    let body = format!(
        "license_files = ['etc/key.lic']
resource(name='inner', destination='a/b', {archive})
resource(name='outer', destination='a', {archive})
resource(name='unused', when='@2', {archive})"
    );
    let toy = printing(
        "toy",
        &[
            "self.global_license_file",
            "[(r.name, r.fetcher.stage.name) for r in self._get_needed_resources()]",
            "get_effective_jobs(3, supports_jobserver=True), '--jobserver' in env['MAKEFLAGS']",
        ],
    );
    site.add(toy.source("1", &archive).body(&body));
    assert_snapshot!(site.build_report("toy"), @r"
    /etc/hstore/licenses/toy/key.lic
    [('outer', 'outer'), ('inner', 'inner')]
    3 True
    ");
}

#[test]
fn a_recipe_can_detect_copies_of_itself() {
    let body = r#"
version("1")
executables = ["^toy$"]
@classmethod
def determine_version(cls, exe):
    return Executable(exe)(output=str).strip()
"#;
    let install = r##"
from spack.detection import by_path
mkdirp(prefix.bin)
with open(prefix.bin.toy, "w") as script:
    script.write("#!/bin/sh\necho 4.2\n")
set_executable(prefix.bin.toy)
(found,) = by_path(["toy"], path_hints=[prefix])["toy"]
with open(prefix.report, "w") as report:
    print(found.version, found.external_path == prefix, file=report)
"##;
    let site = Site::new().with(recipe("toy").body(body).install(install));
    assert_snapshot!(site.build_report("toy"), @"4.2 True");
}

#[test]
fn arguments_that_need_a_dependencys_files_say_that_it_is_not_installed() {
    let library = "@property\ndef headers(self):\n    return find_all_headers(self.prefix)";
    let app = "def configure_args(self):\n    return [self.spec['library'].headers.names[0]]";
    let site = Site::new()
        .with(recipe("library").body(library).shell("touch $out/toy.h"))
        .with(recipe("app").depends_on("library").body(app));
    let outcome = site.run("spec --args app");
    let cause = "the arguments name files of library, which is not installed";
    assert!(outcome.stderr.contains(cause), "{outcome}");
    site.realise("library");
    let arguments = &site.json("spec --json --args app")["build_args"]["configure_args"];
    assert_eq!(arguments.to_string(), r#"["toy"]"#);
}
