//! A centre's stack: the system's compiler and one that it builds, two MPIs and a matrix.

use insta::assert_snapshot;

use super::mpi;
use crate::site::{Recipe, Site, recipe};

/// Whatever it is given, its programs say who made them.
const TOYCC: &str = r#"mkdir $out/bin; cat > $out/bin/toycc <<'END'
#!/bin/sh
while [ "$1" != -o ]; do shift; done
printf '#!/bin/sh\necho %s by toycc\n' "${2##*/}" > "$2"; chmod +x "$2"
END
chmod +x $out/bin/toycc"#;

fn compiled(name: &str) -> Recipe {
    let source = format!(r#"int puts(const char *); int main(void) {{ puts("{name} by gcc"); }}"#);
    recipe(name).needs("c", "build").shell(&format!(
        "mkdir $out/bin; echo '{source}' > main.c; $CC main.c -o $out/bin/{name}"
    ))
}

pub(super) fn site() -> Site {
    let toycc = "provides('c')\ncc = property(lambda self: self.prefix.bin.toycc)";
    Site::new()
        .with(recipe("toycc").body(toycc).shell(TOYCC))
        .with(mpi("mpich").needs("c", "build"))
        .with(mpi("openmpi").needs("c", "build"))
        .with(compiled("serial").version("2.0").version("1.0"))
        .with(compiled("parallel").depends_on("mpi").depends_on("serial"))
}

/// The stack with one version of `serial`. Both systems get a hierarchy.
pub(super) fn project(serial: &str) -> String {
    format!(
        "spack:
  definitions:
  - compilers: [gcc, toycc]
  specs:
  - matrix:
    - [parallel]
    - [$%compilers]
    - [^mpich, ^openmpi]
    exclude: ['%gcc ^openmpi']
  - matrix: [[mpich, openmpi], [$%compilers]]
    exclude: ['openmpi%gcc']
  - toycc
  packages:
    serial: {{require: '@{serial}'}}
  concretizer: {{unify: false}}
  view: false
  modules:
    default:
      enable: [lmod, tcl]
      arch_folder: false
      roots: {{lmod: lua, tcl: tcl}}
      tcl: {{hierarchical: true, hierarchy: [mpi]}}
"
    )
}

#[test]
fn a_compiler_that_is_a_root_is_built_first() {
    let site = site();
    site.write("spack.yaml", project("2.0"));
    site.ok("sync");
    assert_snapshot!(site.files_under("lua"), @r"
    Core/mpich/1.0.lua
    Core/serial/2.0.lua
    Core/toycc/1.0.lua
    mpich/1.0-[HASH]/Core/parallel/1.0.lua
    mpich/1.0-[HASH]/toycc/1.0/parallel/1.0.lua
    openmpi/1.0-[HASH]/toycc/1.0/parallel/1.0.lua
    toycc/1.0/mpich/1.0.lua
    toycc/1.0/openmpi/1.0.lua
    ");
}

#[test]
fn a_group_uses_what_it_needs() {
    let site = site();
    site.write(
        "spack.yaml",
        "spack:
  specs:
  - {group: apps, needs: [compiler], specs: [serial], override: {packages: {c: {prefer: [toycc]}}}}
  - {group: compiler, specs: [toycc]}
  view: {apps: {root: apps, group: apps}}",
    );
    site.ok("sync");
    assert_eq!(site.output_of("apps/bin/serial"), "serial by toycc");
    assert!(!site.path("apps/bin/toycc").exists());
}

#[test]
fn a_required_compiler_is_exempt_from_itself() {
    let site = site();
    site.add(
        recipe("toycc")
            .body("provides('c')\ncc = property(lambda self: self.prefix.bin.toycc)")
            .needs("serial", "build")
            .shell(TOYCC),
    );
    site.write(
        "spack.yaml",
        "spack:\n  specs: [parallel, toycc]\n  packages:\n    c: {require: toycc}",
    );
    site.ok("sync");
    assert_eq!(
        site.output_of(".spack-env/view/bin/serial"),
        "serial by toycc"
    );
}

#[test]
fn a_package_and_its_mpi_under_two_compilers_cannot_be_reached() {
    let site = site().with(
        recipe("othercc")
            .body("provides('c')\ncc = property(lambda self: self.prefix.bin.toycc)")
            .shell(TOYCC),
    );
    site.write(
        "hstore.toml",
        "roots = ['toycc', 'othercc', 'parallel %toycc ^mpich %othercc']\nunify = false\nview = false\nmodules.enable = ['lmod']",
    );
    assert_snapshot!(site.told("lock"), @r"
    --- stderr
    error: nobody could load the lmod module parallel/1.0: it needs toycc/1.0, and mpich@1.0 appears only with othercc/1.0
      parallel@=1.0 build_system=generic %toycc@1.0
    hint: build both with the same compiler, or list mpich under `core_specs`
    --- exit 1
    ");
}
