//! `--test` and `test`: a package's own suite, and its stand-alone tests.

use insta::assert_snapshot;

use super::{ASK, libanswer};
use crate::site::{Site, recipe};

/// A makefile project whose `make check` runs `script` with the test dependency `judge`.
fn checked(site: &Site, script: &str) {
    let makefile =
        format!("all:\n\ttouch made\ncheck:\n\t@{script}\ninstall:\n\tcp made $(PREFIX)\n");
    let source = site.archive("toy", &[("Makefile", &makefile)]);
    let text = format!(
        r#"
from spack.package import *
from spack_repo.builtin.build_systems.makefile import MakefilePackage

class Toy(MakefilePackage):
    version("1.0", {source})
    depends_on("c", type="build")
    depends_on("judge", type="test")

    @property
    def install_targets(self):
        return ["install", "PREFIX=" + self.prefix]
"#
    );
    site.write("repo/packages/toy/package.py", text);
    site.add(recipe("judge").shell(
        r"mkdir $out/bin; printf '#!/bin/sh\necho verdict $1; exit $1\n' > $out/bin/judge; chmod +x $out/bin/judge",
    ));
}

#[test]
fn a_suite_runs_with_its_dependencies_and_only_when_asked() {
    let site = Site::new();
    checked(&site, "judge 0");
    let plain = site.realise("toy");
    assert!(!site.ok("log toy").contains("verdict"));
    assert!(!site.installed_names().contains(&"judge".into()));

    let tested = site.realise("--test toy");
    assert_ne!(tested, plain);
    assert!(site.ok("log toy").contains("verdict 0"));
    assert_eq!(site.run("realise --test toy").stderr, "");

    // The test dependency is no part of what the entry needs, and the entry serves plain requests.
    site.ok("pin remove --all");
    site.ok(&format!("pin add {}", tested.display()));
    site.ok("gc");
    assert!(!site.installed_names().contains(&"judge".into()));
    assert_eq!(site.realise("toy"), tested);
}

#[test]
fn a_failing_suite_publishes_nothing() {
    let site = Site::new();
    checked(&site, "judge 3");
    let outcome = site.run("-q install --test toy");
    assert_eq!(outcome.code, Some(1));
    for text in ["its test phase failed", "verdict 3"] {
        assert!(outcome.stderr.contains(text), "{outcome}");
    }
    assert!(!site.installed_names().contains(&"toy".into()));
}

#[test]
fn a_package_with_no_suite_is_not_passed_in_silence() {
    let site = Site::new().with(recipe("toy"));
    let outcome = site.run("-q realise --test toy");
    assert_snapshot!(outcome, @"
    [STORE]/[HASH]-toy-1.0
    --- stderr
    warning: toy@1.0: found no tests to run
    ");
}

#[test]
fn a_build_systems_check_that_needs_no_target_counts_as_a_suite() {
    let site = Site::new();
    let system = "from spack.package import *
class Direct(GenericBuilder):
    install_time_test_callbacks = ['check']
    def install(self, pkg, spec, prefix): touch(prefix.done)
    def check(self): which('echo')('checked')
class DirectPackage(Package):
    GenericBuilder = Direct";
    site.write("repo/build_systems/direct.py", system);
    let toy = "from spack.package import *
from spack_repo.toy.build_systems.direct import DirectPackage
class Toy(DirectPackage):
    has_code = False
    version('1.0')";
    site.write("repo/packages/toy/package.py", toy);
    assert_eq!(site.run("-q realise --test toy").stderr, "");
    assert!(site.ok("log toy").lines().any(|line| line == "checked"));
}

const STAND_ALONE: &str = r#"
test_requires_compiler = True

def test_compiles(self):
    with working_dir(self.test_suite.current_test_cache_dir):
        Executable(env["CC"])("ask.c", "-lanswer", "-o", "ask")
        check_outputs("42", which("ask", required=True)(output=str))

def test_parts(self):
    with test_part(self, "test_parts_wrong", purpose="fails"):
        print("<seen> \x1b[0m")
        assert False, 'a "b" & c'
    with test_part(self, "test_parts_data", purpose="goes on"):
        assert open(self.test_suite.current_test_data_dir.join("word")).read() == "hello"

def test_elsewhere(self):
    raise SkipTest("needs +mpi")

def test_off(self):
    """Switched off."""
"#;

#[test]
fn stand_alone_tests_report_each_part() {
    let site = Site::new().with(libanswer());
    let source = site.archive("toy", &[("ask.c", ASK)]);
    let toy = super::in_c("toy").source("1.0", &source);
    let toy = (toy.depends_on("libanswer"))
        .install("touch(prefix.done)\ncache_extra_test_sources(self, 'ask.c')");
    site.add(toy.clone());
    site.realise("toy");
    assert_snapshot!(site.run("test toy"), @"
    --- stderr
         Testing toy@1.0 /[HASH]
    warning: the recipe of toy@1.0 has no stand-alone tests
    hint: a method whose name starts with `test_` is one; `realise --test` runs the source's own
    ");

    // The tests are today's, so writing one takes no new build.
    site.add(toy.body(STAND_ALONE));
    site.write("repo/packages/toy/test/word", "hello");
    assert_snapshot!(site.run("test toy --junit report.xml"), @r#"
    passed   test_compiles
    skipped  test_elsewhere: needs +mpi
    FAILED   test_parts_wrong: AssertionError: a "b" & c
    passed   test_parts_data
    --- stderr
         Testing toy@1.0 /[HASH]
          Tested toy@1.0: 2 passed, 1 failed, 1 skipped
    error: 1 test of toy@1.0 failed; the whole log is [SITE]/home/logs/tests/[HASH]-toy-1.0.log
    --- exit 1
    "#);
    let parse = "import xml.etree.ElementTree as E\n\
        s = E.parse('report.xml').find('testsuite')\n\
        print(*(s.get(k) for k in ('name', 'tests', 'failures', 'skipped')))\n\
        for c in s.iter('testcase'):\n    \
            print(c.get('name'), [(x.tag, x.get('message')) for x in c][:-1], '<seen>' in c[-1].text)";
    assert_snapshot!(site.finish(site.program("python3").args(["-c", parse])), @r#"
    toy@1.0 4 1 1
    test_compiles [] False
    test_elsewhere [('skipped', 'needs +mpi')] False
    test_parts_wrong [('failure', 'AssertionError: a "b" & c')] True
    test_parts_data [] False
    "#);
    assert_snapshot!(site.run("test absent"), @"
    --- stderr
    error: no installed entry meets `absent`
    hint: `hstore realise absent` builds it
    --- exit 1
    ");
}

#[test]
fn the_build_in_a_profile_is_the_one_that_is_tested() {
    let toy = recipe("toy").version("2.0").version("1.0");
    let site = Site::new().with(toy.body("def test_it(self): print()"));
    site.ok("install toy@1.0");
    site.realise("toy@2.0");
    assert!(site.run("test toy").stderr.contains("Tested toy@1.0"));
}
