//! Compilers and targets.

use hstore_solver::has_compiler;
use insta::assert_snapshot;

use crate::world::{COMPILERS, World, setting};

const STACK: &str = "
app:
  versions 1
  variant +fortran
  builds c
  builds fortran when +fortran
  links lib
  builds maker
lib:
  versions 2 1
  builds c
  conflicts %gcc@:11 when @2
maker:
  versions 1
  builds c
data:
  versions 1
legacy:
  versions 1
  assumes c
  assumes fortran
vector:
  versions 2 1
  conflicts target=:x86_64_v2 when @2";

fn stack(compilers: &[&str]) -> World {
    compilers.iter().fold(
        World::new(&[COMPILERS, STACK].concat()),
        |world, compiler| world.external(compiler),
    )
}

#[test]
fn fortran_is_left_out_when_no_compiler_has_it() {
    let world = stack(&["gcc@12 languages=c,c++"]);
    assert!(
        has_compiler(&world, &world.policy, "c") && !has_compiler(&world, &world.policy, "fortran")
    );
    assert_snapshot!(world.solve("app"), @r"
    app@1~fortran -> c=gcc@12 lib@2 maker@1
    /opt/0: gcc@12
    lib@2 -> c=gcc@12
    maker@1 -> c=gcc@12
    ");
    assert_snapshot!(world.solve("legacy"), @r"
    legacy@1 -> c=gcc@12
    /opt/0: gcc@12
    ");
    assert_snapshot!(world.solve("app+fortran"), @r"
    cannot solve `app+fortran`
      you asked for `app+fortran`
      app depends on `fortran` when `+fortran` (app.py:5)
      no Fortran compiler was found
    hint: install gfortran, or declare another compiler with `hstore host add`
    hint: `app~fortran` solves
    ");
}

#[test]
fn a_compiler_is_never_built_for_the_solve_that_uses_it() {
    let mut world = stack(&["gcc@12"]);
    assert_snapshot!(world.solve("gcc@14"), @r"
    gcc@14 languages:=c,c++,fortran -> c=gcc@12
    /opt/0: gcc@12
    ");
    assert_snapshot!(world.solve("lib %gcc@14"), @r"
    cannot solve `lib %gcc@14`
      you asked for `lib %gcc@14`
      the only C compiler is gcc@12
    hint: `lib %gcc@12` solves
    ");
    world.install("gcc@14");
    assert_snapshot!(world.solve("lib %gcc@14"), @r"
    lib@2 -> c=gcc@14
    installed: gcc@14 languages:=c,c++,fortran
    ");
}

#[test]
fn an_old_compiler_holds_a_package_back() {
    let world = stack(&["gcc@9"]);
    assert_snapshot!(world.solve("lib"), @r"
    lib@1 -> c=gcc@9
    /opt/0: gcc@9
    ");
}

#[test]
fn the_newest_preferred_compiler_is_used_unless_the_request_names_another() {
    let world = stack(&["llvm@18", "gcc@12", "gcc@13"]);
    assert_snapshot!(world.solve("lib"), @r"
    lib@2 -> c=gcc@13
    /opt/2: gcc@13
    ");
    assert_snapshot!(world.solve("app %c=clang"), @r"
    app@1+fortran -> fortran=gcc@13 lib@2 c=llvm@18 maker@1
    /opt/2: gcc@13
    lib@2 -> c=gcc@13
    /opt/0: llvm@18
    maker@1 -> c=gcc@13
    ");
    assert_snapshot!(world.solve("app %%c=clang"), @r"
    app@1+fortran -> fortran=gcc@13 lib@2 c=llvm@18 maker@1
    /opt/2: gcc@13
    lib@2 -> c=llvm@18
    /opt/0: llvm@18
    maker@1 -> c=gcc@13
    ");
}

#[test]
fn nothing_links_what_a_newer_gcc_compiled() {
    let world = stack(&["gcc@12", "gcc@13"]);
    assert_snapshot!(world.solve("app %gcc@12"), @r"
    app@1+fortran -> c,fortran=gcc@12 lib@2 maker@1
    /opt/0: gcc@12
    lib@2 -> c=gcc@12
    maker@1 -> c=gcc@13
    /opt/1: gcc@13
    ");
    assert_snapshot!(world.solve("app %gcc@12 ^lib %gcc@13"), @r"
    cannot solve `app %gcc@12 ^lib %gcc@13`
      you asked for `app %gcc@12`
      you asked for `app ^lib %gcc@13`
      app depends on `lib` (app.py:6)
      a package cannot link what a newer gcc than its own compiled
    hint: `app %gcc@12` solves
    ");
}

#[test]
fn a_required_compiler_is_asked_only_of_what_is_compiled() {
    let mut world = stack(&["llvm@18", "gcc@12"]).external("maker@1");
    world.policy.all.require.push(setting("%clang"));
    assert_snapshot!(world.solve("app~fortran data"), @r"
    app@1~fortran -> lib@2 c=llvm@18 maker@1
    data@1
    lib@2 -> c=llvm@18
    /opt/0: llvm@18
    /opt/2: maker@1
    ");
}

#[test]
fn a_requirement_on_a_language_binds_reused_builds_too() {
    let mut world = stack(&["llvm@18", "gcc@12"]);
    world.install("lib");
    assert_snapshot!(world.solve("lib %gcc"), @"installed: lib@2");
    world.package("c").require.push(setting("llvm"));
    assert_snapshot!(world.solve("lib"), @r"
    lib@2 -> c=llvm@18
    /opt/0: llvm@18
    ");
}

#[test]
fn a_target_reaches_what_is_linked_and_not_the_tools() {
    let world = stack(&["gcc@12"]);
    assert_snapshot!(world.solve("app target=zen3"), @r"
    app@1+fortran target=zen3 -> c,fortran=gcc@12 lib@2 maker@1
    /opt/0: gcc@12
    lib@2 target=zen3 -> c=gcc@12
    maker@1 -> c=gcc@12
    ");
    assert_snapshot!(world.solve("vector target=x86_64"), @"vector@1 target=x86_64");
    assert_snapshot!(world.solve("vector target=aarch64"), @r"
    cannot solve `vector target=aarch64`
      you asked for `vector target=aarch64`
      builds here are for platform=linux os=rhel8 target=x86_64_v3
    hint: `vector` solves
    ");
}

#[test]
fn a_portable_build_does_not_reuse_a_less_portable_one() {
    let mut world = stack(&["gcc@12"]);
    world.install("lib");
    assert_snapshot!(world.solve("app target=x86_64"), @r"
    app@1+fortran target=x86_64 -> c,fortran=gcc@12 lib@2 maker@1
    /opt/0: gcc@12
    lib@2 target=x86_64 -> c=gcc@12
    maker@1 -> c=gcc@12
    ");
    assert_snapshot!(world.solve("app target=zen3"), @r"
    app@1+fortran target=zen3 -> c,fortran=gcc@12 lib@2 maker@1
    /opt/0: gcc@12
    installed: lib@2
    maker@1 -> c=gcc@12
    ");
}

#[test]
fn a_node_does_not_link_another_build_of_its_own_compiler() {
    let recipes = "
        app:
          versions 2 1
          builds c
          links kit when @2
        kit:
          versions 1
          runs gcc@14";
    let world = World::new(&[COMPILERS, recipes].concat()).external("gcc@12");
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> c=gcc@12
    /opt/0: gcc@12
    ");
    assert_snapshot!(world.solve("kit"), @r"
    kit@1 -> gcc@14
    gcc@14 languages:=c,c++,fortran -> c=gcc@12
    /opt/0: gcc@12
    ");
}
