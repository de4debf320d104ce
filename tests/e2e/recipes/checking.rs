//! `recipe check`.

use insta::assert_snapshot;

use crate::site::{Site, recipe};

/// What the planted recipes start with. Their mistakes follow from line 10.
const START: &str = r#"from spack.package import *
from spack_repo.builtin.build_systems.cmake import CMakePackage


class NAME(CMakePackage):
    url = "https://example.invalid/a-1.0.tar.gz"
    version("1.0", sha256="a" * 64)
    variant("mpi", default=True)
    variant("ink", default="red", values=("red", "blue"))
"#;

fn planted(site: &Site, name: &str, body: &str) {
    let body: String = body.lines().map(|line| format!("    {line}\n")).collect();
    let text = START.replace("NAME", &name.to_uppercase()) + &body;
    site.write(&format!("repo/packages/{name}/package.py"), text);
}

fn check(site: &Site, arguments: &str) -> String {
    let shown = site.run(&format!("recipe check {arguments}")).to_string();
    shown
        .replace("[SITE]/repo/packages/", "")
        .replace("/package.py", "")
}

#[test]
fn mistakes_in_directives_are_named_with_their_lines() {
    let site = Site::new().with(recipe("user").depends_on("a"));
    let body = r#"depends_on("zlibb")
depends_on("zlib", when="+nope")
depends_on("hwloc", when="ink=bleu")
depends_on("hwloc", when="+ink")
depends_on("hwloc", when="mpi=yes")
depends_on("hwloc", when="mpi")
depends_on("hwloc", when="@7:")
depends_on("hdf5+mip")
depends_on("fftw@99:")
depends_on("mpich+fortran")
depends_on("mpich~fortran")
depends_on("user")
depends_on("c", type="link")
with when("+mpi"): depends_on("ucx", when="~mpi")
conflicts("%gccc")
conflicts("platform=linxu")
requires("target=x86_65")
variant("size", default="huge", values=("small", "large"))
variant("target", default=False)
patch("fix.patch")
version("0.9", sha256="TODO")
version("0.8")
version("0.7", sha256="a" * 64)
version("0.6", sha256="b" * 32)
version("0.5", sha256="c" * 64, prefered=True)
version("0.4", sha256="d" * 64, url="https://example.invalid/a-1.0.tar.gz")
version("0.3", git="https://example.invalid/a.git", commit="v0.3")
version("0.2", sha256="e" * 64)
version("0.2", sha256="f" * 64)"#;
    planted(&site, "a", body);
    assert_snapshot!(check(&site, "a"), @r#"
    a:10: no repository has a recipe `zlibb`; did you mean `zlib`?
    a:11: a has no variant `nope`
    a:12: the variant `ink` of a has no value `bleu`; did you mean `blue`?
    a:13: the variant `ink` of a is no switch; give it a value, as in `ink=red`
    a:14: the variant `mpi` of a has no value `yes`; write `+mpi` or `~mpi`
    a:15: the condition `mpi` starts with a name; did you mean `+mpi`?
    a:16: this never applies: no version of a is `@7:`
    a:17: hdf5 has no variant `mip`; did you mean `mpi`?
    a:18: no version of fftw is `@99:`; `hstore recipe checksum fftw VERSION` adds one
    a:20: `mpich~fortran` contradicts `mpich+fortran` on line 19
    a:21: user always depends on a, so this makes a cycle
    a:22: the build gets no compiler for `c` from this; write `type="build"`
    a:23: `+mpi` and `~mpi` never hold together
    a:24: no repository has a recipe `gccc`; did you mean `gcc`?
    a:25: there is no platform `linxu`; did you mean `linux`?
    a:26: there is no target `x86_65`; did you mean `x86_64`?
    a:27: the default of `size`, `huge`, is not among its values
    a:28: `target` has a meaning in every spec, and cannot name a variant
    a:29: there is no patch `fix.patch` beside the recipe
    a:30: `TODO` is not a checksum: a SHA-256 sum has 64 hexadecimal digits; `hstore recipe checksum a 0.9` writes the right one
    a:31: version 0.8 has no checksum; `hstore recipe checksum a 0.8` writes the right one
    a:32: version 0.7 has the checksum of 1.0, and another URL; `hstore recipe checksum a 0.7` writes the right one
    a:33: `sha256` needs 64 digits, and has 32
    a:34: `version` has no argument `prefered`; did you mean `preferred`?
    a:35: version 0.4 has the URL of 1.0; one file has one checksum; give the version a `url=` of its own
    a:36: `v0.3` is not the hash of a commit; a name goes in `tag` or `branch`
    a:38: version 0.2 is declared again, and line 37 is lost
    --- stderr
           Found 27 mistakes in 1 recipe
    --- exit 1
    "#);
}

#[test]
fn mistakes_in_methods_are_named_with_their_lines() {
    let site = Site::new();
    let body = r#"def cmake_args(self):
    spec, args = self.spec, [self.define_from_variant("OPENMP")]
    if "+mip" in spec or spec.satisfies("ink=green") or spec.variants["colour"]:
        depends_on("zlib")
        args.append(spec["hdf5"].prefix + sufix)
def configure_args(self): return []
def setup_run_enviroment(self, env): pass
def setup_environment(self, build, run): pass
def install(self, prefix): pass
def helper(self): pass
def helper(self): pass
@run_after("instal")
def tidy(self): pass"#;
    planted(&site, "a", body);
    planted(&site, "b", "depends_on('zlib', type='biuld')");
    planted(&site, "c", "depend_on('zlib')");
    planted(&site, "d", "depends_on('zlib@@1')");
    planted(&site, "e", "return");
    let bare = "from spack.package import *\nclass NAME(Package):\n    pass\n";
    site.write("repo/packages/f/package.py", bare.replace("NAME", "F"));
    site.write(
        "repo/packages/g/package.py",
        bare.replace("NAME", "G").replace("pass", "version('1')"),
    );
    site.write("repo/packages/h/package.py", bare.replace("NAME", "Other"));
    assert_snapshot!(check(&site, ""), @r#"
    a:10: `cmake_args` returns nothing; return a list
    a:11: a has no variant `openmp`
    a:12: a has no variant `colour`
    a:12: a has no variant `mip`; did you mean `mpi`?
    a:12: the variant `ink` of a has no value `green`
    a:13: `depends_on` has no effect in a method; move it to the class's body, with `when=` for its condition
    a:14: `hdf5` is not among the dependencies of a; add `depends_on("hdf5")`
    a:14: `sufix` is not defined, and no dependency defines it
    a:15: `configure_args` is never called: the build system is cmake
    a:16: `setup_run_enviroment` is never called; did you mean `setup_run_environment`?
    a:17: `setup_environment` is never called; write `setup_build_environment`
    a:18: `install` must take `(self, spec, prefix)`
    a:20: `helper` is defined again, and line 19 is lost; `@when(...)` chooses between definitions
    a:21: there is no phase `instal`; the phases are build, cmake, install
    b:10: `biuld` is not a dependency type: use build, link, run or test
    c:10: NameError: name 'depend_on' is not defined
    d:10: in `zlib@@1`: expected a version after `@`
    e:10: SyntaxError: 'return' outside function
    f:2: it declares no version
    g:2: it has no `install` method; write `def install(self, spec, prefix):`, or derive from a build system's class
    g:3: version 1 has no source: its recipe gives no `url` or `git`, and does not say `has_code = False`
    h:1: ImportError: h must define the package class H
    --- stderr
           Found 22 mistakes in 8 recipes
    --- exit 1
    "#);
    assert_eq!(
        site.run("recipe check --json c")
            .stdout
            .parse::<serde_json::Value>()
            .unwrap()[0]["line"],
        10
    );
}

#[test]
fn what_only_looks_wrong_is_not_reported() {
    let gives = "def setup_dependent_package(self, module, spec):\n    module.gift = 1";
    let site = Site::new().with(recipe("giver").body(gives).depends_on("zlib"));
    let body = r#"depends_on("giver")
conflicts("@:0.5")
for old in ("0.1", "1.0"):
    depends_on("hwloc", when=f"@{old}")
def cmake_args(self):
    return [gift, make_jobs, self.spec["zlib-api"].prefix, self.define_from_variant("MPI")]
def other(self):
    for spec in self.spec.dependencies():
        print("+theirs" in spec)"#;
    planted(&site, "a", body);
    // As R's packages do, it has its `install` from a builder that a base class names.
    let inherits = "from spack.package import *
class Installer(GenericBuilder):
    def install(self, pkg, spec, prefix): pass
class Base(Package):
    GenericBuilder = Installer
class B(Base):
    has_code = False
    version('1')";
    site.write("repo/packages/b/package.py", inherits);
    assert_snapshot!(check(&site, "--repo core a b"), @"
    --- stderr
         Checked 23 recipes, and found no mistake
    ");
}

#[test]
fn a_malformed_checksum_is_named_also_where_only_mirrors_are_asked() {
    let site = Site::new();
    let text = "from spack.package import *
class Toy(Package):
    version('1', sha256='TODO', url='https://example.org/toy-1.tar.gz')";
    site.write("repo/packages/toy/package.py", text);
    assert_snapshot!(site.run("realise --mirrors-only toy"), @"
    --- stderr
    error: cannot fetch toy@1: [SITE]/repo/packages/toy/package.py:3: `TODO` is not a checksum: a SHA-256 sum has 64 hexadecimal digits
    hint: get the source yourself and use `--source`
    --- exit 1
    ");
}

#[test]
fn a_bundled_recipe_without_versions_does_not_hide_why_another_fails() {
    let source = format!(
        "url='https://example.org/a.tar.gz', sha256='{}'",
        "a".repeat(64)
    );
    let site = Site::new().with(recipe("openmpi").source("5.0", &source));
    assert_snapshot!(site.run("spec --mirrors-only openmpi"), @"
    --- stderr
    error: cannot solve `openmpi`
      no mirror has a source of openmpi
    hint: `hstore mirror add URL` adds a mirror
    --- exit 1
    ");
}
