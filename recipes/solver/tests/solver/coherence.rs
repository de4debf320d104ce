//! Keeping a graph to one compiler and one target.

use hstore_solver::{Hierarchy, Sourced};
use insta::assert_snapshot;

use crate::world::{COMPILERS, World, spec};

const STACK: &str = "
app:
  versions 1
  builds c
  links io
  links math
  builds maker
io:
  versions 1
  builds c
  links mpi
math:
  versions 2 1
  builds c
maker:
  versions 1
  builds c
mpich:
  versions 4
  builds c
  provides mpi";

fn stack() -> World {
    let world = World::new(&[COMPILERS, STACK].concat());
    world
        .external("gcc@13")
        .external("gcc@14")
        .external("llvm@18")
}

/// Each package with its C compiler, and its target if that is not the default.
fn compilers(world: &World, request: &str) -> String {
    let graph = world.graph(request).unwrap();
    let built = graph
        .nodes
        .iter()
        .filter(|vertex| vertex.node.external.is_none());
    let describe = |vertex: &hstore_spec::Vertex| {
        let compiles = |virtuals: &[hstore_spec::Name]| virtuals.iter().any(|name| name == "c");
        let offer = world
            .builds
            .iter()
            .find(|offer| Some(offer.build.hash) == vertex.hash);
        let compiler = match offer {
            Some(offer) => {
                let link = offer
                    .build
                    .deps
                    .iter()
                    .find(|link| compiles(&link.virtuals))
                    .unwrap();
                format!("reused {}@{}", link.name, link.version)
            }
            None => {
                let edge = vertex
                    .deps
                    .iter()
                    .find(|edge| compiles(&edge.virtuals))
                    .unwrap();
                graph[edge.node].node.to_string()
            }
        };
        let target =
            (vertex.node.target != world.policy.target).then(|| format!(" {}", vertex.node.target));
        format!(
            "{}: {compiler}{}",
            vertex.node.name,
            target.unwrap_or_default()
        )
    };
    built.map(describe).collect::<Vec<_>>().join(", ")
}

#[test]
fn builds_by_the_roots_compiler_are_reused() {
    let mut world = stack();
    for compiler in ["llvm", "gcc@13", "gcc@14"] {
        for package in ["io", "math", "maker"] {
            world.install(&format!("{package} %%{compiler}"));
        }
    }
    for compiler in ["gcc@13", "gcc@14", "llvm@18"] {
        let reused =
            ["io", "maker", "math", "mpich"].map(|name| format!("{name}: reused {compiler}"));
        assert_eq!(
            compilers(&world, &format!("app %{compiler}")),
            format!("app: {compiler}, {}", reused.join(", "))
        );
    }
    assert_eq!(compilers(&world, "math"), "math: reused gcc@14");
}

#[test]
fn the_same_compiler_counts_for_more_than_a_newer_version_and_less_than_a_build() {
    let mut world = stack();
    world.install("math@2 %gcc@14");
    world.install("math@1 %llvm");
    world.install("io %%gcc@13");
    world.install("maker %llvm");
    assert_snapshot!(compilers(&world, "app %llvm"), @"app: llvm@18, io: reused gcc@13, maker: reused llvm@18, math: reused llvm@18, mpich: reused gcc@13");
}

#[test]
fn builds_for_the_roots_target_are_reused() {
    let mut world = stack();
    for target in ["x86_64_v3", "zen3", "x86_64_v2"] {
        world.install(&format!("io target={target}"));
        world.install(&format!("math target={target}"));
    }
    assert_snapshot!(compilers(&world, "app target=zen3"), @"app: gcc@14 zen3, io: reused gcc@14 zen3, maker: gcc@14, math: reused gcc@14 zen3, mpich: reused gcc@14 zen3");
    world.policy.all.targets = vec!["zen3".into()];
    assert_eq!(compilers(&world, "math"), "math: reused gcc@14 zen3");
}

#[test]
fn the_newer_compiler_counts_for_more_than_the_same_target() {
    let mut world = stack();
    world.install("mpich %gcc@13");
    world.install("mpich target=x86_64_v2 %gcc@14");
    assert_eq!(
        compilers(&world, "io"),
        "io: gcc@14, mpich: reused gcc@14 x86_64_v2"
    );
}

#[test]
fn a_preferred_target_that_this_machine_cannot_run_needs_leave() {
    let mut world = stack();
    world.policy.all.targets = vec!["neoverse_v2".into(), "zen4".into()];
    assert_eq!(compilers(&world, "math"), "math: gcc@14");
    world.policy.host_compatible = false;
    assert_eq!(compilers(&world, "math"), "math: gcc@14 zen4");
    world.install("math@1");
    assert_eq!(compilers(&world, "math"), "math: reused gcc@14 zen4");
}

#[test]
fn without_mixing_what_is_linked_has_the_roots_compiler() {
    let mut world = stack();
    world.install("math %gcc@14");
    let exempting = |names: &[&str]| Sourced {
        value: names.iter().map(|&name| name.into()).collect(),
        source: "spack.yaml:4".into(),
    };
    world.policy.one_compiler = Some(exempting(&[]));
    assert_snapshot!(compilers(&world, "app %llvm"), @"app: llvm@18, io: llvm@18, maker: gcc@14, math: llvm@18, mpich: llvm@18");
    assert_snapshot!(world.solve("io %llvm ^mpich %gcc"), @r"
    cannot solve `io %llvm ^mpich %gcc`
      you asked for `io %llvm`
      you asked for `io ^mpich %gcc`
      io depends on `mpi` (io.py:4)
      mpi comes from one provider: mpich
      a package and what it links or runs must have the same compilers (spack.yaml:4)
    hint: `compiler_mixing` may list the packages that can have another compiler
    hint: `io %llvm` solves
    ");
    world.policy.one_compiler = Some(exempting(&["io"]));
    assert_snapshot!(compilers(&world, "app %llvm"), @"app: llvm@18, io: gcc@14, maker: gcc@14, math: llvm@18, mpich: llvm@18");
}

#[test]
fn in_a_hierarchy_only_a_core_compiler_serves_beside_the_roots() {
    let mut world = stack();
    world.install("io %%gcc@13");
    world.policy.hierarchy = Some(Hierarchy {
        levels: vec!["mpi".into()],
        ..Hierarchy::default()
    });
    assert_snapshot!(compilers(&world, "app %llvm"), @"app: llvm@18, io: llvm@18, maker: gcc@14, math: llvm@18, mpich: llvm@18");
    world.policy.hierarchy.as_mut().unwrap().core_compilers = vec![spec("gcc@13")];
    assert_snapshot!(compilers(&world, "app %llvm"), @"app: llvm@18, io: llvm@18, maker: gcc@14, math: gcc@13, mpich: llvm@18");
    assert_snapshot!(compilers(&world, "io mpich%gcc@13"), @"io: reused gcc@13, mpich: reused gcc@13");
}

#[test]
fn a_compiler_is_kept_though_the_recipe_asks_for_gccs_libraries_under_it() {
    let recipe = "
        sim:
          versions 2 1
          builds c
          builds cxx
          links gcc-runtime@11: when @2 %llvm";
    let world = World::new(&[COMPILERS, recipe].concat());
    assert_snapshot!(world.external("gcc@12").external("llvm@18").solve("sim %llvm"), @r"
    sim@2 -> c,cxx=llvm@18
    /opt/1: llvm@18
    ");
}

#[test]
fn a_language_that_the_roots_compiler_may_not_compile_does_not_take_the_others_with_it() {
    let recipes = "
        sim:
          versions 1
          builds c
          links mpi
        openmpi:
          versions 5
          builds c
          builds fortran
          provides mpi";
    let world = World::new(&[COMPILERS, recipes].concat());
    let mut world = world.external("gcc@12").external("llvm@18");
    world.policy.hierarchy = Some(Hierarchy::default());
    assert_snapshot!(world.solve("sim %llvm"), @r"
    sim@1 -> c=llvm@18 mpi=openmpi@5
    /opt/1: llvm@18
    openmpi@5 -> fortran=gcc@12 c=llvm@18
    /opt/0: gcc@12
    ");
}
