//! Externals, installed builds and cached ones.

use hstore_solver::Provider;
use insta::assert_snapshot;

use crate::world::World;

const STACK: &str = "
app:
  versions 2 1
  variant ~extra
  links lib
  links mpi when +extra
  builds maker
lib:
  versions 3 2 1
  variant +shared
maker:
  versions 1
openmpi:
  versions 5
  provides mpi
mpich:
  versions 4
  provides mpi";

#[test]
fn an_installed_build_is_reused_even_when_old() {
    let mut world = World::new(STACK);
    world.install("app@1 ^lib@1");
    assert_snapshot!(world.solve("app"), @r"
    installed: app@1~extra -> lib@1
    installed: lib@1+shared
    ");
    assert_snapshot!(world.solve("app@2"), @r"
    app@2~extra -> lib@1 maker@1
    installed: lib@1+shared
    installed: maker@1
    ");
    assert_snapshot!(world.solve("app ^lib@2:"), @r"
    app@2~extra -> lib@3 maker@1
    lib@3+shared
    installed: maker@1
    ");
}

#[test]
fn a_new_build_keeps_its_defaults() {
    let mut world = World::new(
        "
        app:
          versions 1
          variant +big
          links lib when +big
        lib:
          versions 1
        other:
          versions 1",
    );
    world.install("other");
    assert_snapshot!(world.solve("app"), @r"
    app@1+big -> lib@1
    lib@1
    ");
}

#[test]
fn the_best_of_several_builds_is_reused() {
    let mut world = World::new(STACK);
    for request in ["lib@1", "lib@3~shared", "lib@2"] {
        world.install(request);
    }
    assert_snapshot!(world.solve("lib"), @"installed: lib@3~shared");
    assert_snapshot!(world.solve("app"), @r"
    app@2~extra -> lib@2 maker@1
    installed: lib@2+shared
    maker@1
    ");
}

#[test]
fn an_installed_provider_beats_the_preferred_one() {
    let mut world = World::new(STACK);
    world.install("mpich");
    assert_snapshot!(world.solve("app+extra"), @r"
    app@2+extra -> lib@3 maker@1 mpi=mpich@4
    lib@3+shared
    maker@1
    installed: mpich@4
    ");
}

#[test]
fn externals_come_before_the_store_and_that_before_caches() {
    let mut world = World::new(STACK);
    world.supply("lib@3", false);
    assert_snapshot!(world.solve("lib"), @"cached: lib@3+shared");
    world.install("lib@2");
    assert_snapshot!(world.solve("lib"), @"installed: lib@2+shared");
    let world = world.external("lib@0.9");
    assert_snapshot!(world.solve("lib"), @"/opt/0: lib@0.9");
    assert_snapshot!(world.solve("lib@1"), @"lib@1+shared");
}

#[test]
fn of_equal_externals_the_first_declared_wins() {
    let world = World::new(STACK)
        .external("lib@2")
        .external("lib@2")
        .external("lib@1");
    let first = world.solve("app");
    assert!((0..20).all(|_| world.solve("app") == first));
    assert_snapshot!(first, @r"
    app@2~extra -> lib@2 maker@1
    /opt/0: lib@2
    maker@1
    ");
}

#[test]
fn a_build_whose_dependency_is_gone_is_not_reused() {
    let mut world = World::new(STACK);
    world.install("app");
    world.builds.retain(|offer| offer.build.node.name != "lib");
    assert_snapshot!(world.solve("app"), @r"
    app@2~extra -> lib@3 maker@1
    lib@3+shared
    installed: maker@1
    ");
}

#[test]
fn a_build_outlives_its_recipe_and_its_source() {
    let mut world = World::new(STACK);
    world.install("app");
    world.recipes.remove("lib");
    world.lost.push("app@2".into());
    assert_snapshot!(world.solve("app"), @r"
    installed: app@2~extra -> lib@3
    installed: lib@3+shared
    ");
}

#[test]
fn a_kept_build_stays_until_the_request_forces_it_out() {
    let mut world = World::new(STACK);
    world.install("lib@3");
    world.policy.keep = vec![world.install("lib@1")[0].entry_hash()];
    assert_snapshot!(world.solve("app"), @r"
    app@2~extra -> lib@1 maker@1
    installed: lib@1+shared
    maker@1
    ");
    assert_snapshot!(world.solve("app ^lib@2:"), @r"
    app@2~extra -> lib@3 maker@1
    installed: lib@3+shared
    maker@1
    ");
}

#[test]
fn a_hash_names_one_build() {
    let mut world = World::new(STACK);
    world.install("lib@3");
    let hash = world.install("lib@1")[0].entry_hash().short();
    assert_snapshot!(world.solve(&format!("app ^lib/{hash}")), @r"
    app@2~extra -> lib@1 maker@1
    installed: lib@1+shared
    maker@1
    ");
    assert_snapshot!(world.solve("lib/zzzz"), @r"
    cannot solve `lib /zzzz`
      you asked for `lib /zzzz`
      no build that can be reused has the hash /zzzz
    hint: `lib` solves
    ");
}

#[test]
fn a_build_for_a_cpu_that_this_is_not_is_used_only_when_asked_for() {
    let mut world = World::new(STACK);
    world.install("lib@2 target=icelake");
    assert_snapshot!(world.solve("lib"), @"lib@3+shared");
    assert_snapshot!(world.solve("lib target=icelake"), @"installed: lib@2+shared target=icelake");
}

#[test]
fn hundreds_of_builds_can_be_offered() {
    let mut world = World::new("app:\nversions 1\nlinks lib\nlib:\nversions 2 1\nopen size=0");
    for size in 1..=300 {
        world.install(&format!("app ^lib@{} size={size}", 1 + size % 2));
    }
    assert_snapshot!(world.solve("app ^lib size=124"), @r"
    installed: app@1 -> lib@1
    installed: lib@1 size=124
    ");
    assert_snapshot!(world.solve("app ^lib@1 size=123"), @r"
    app@1 -> lib@1
    lib@1 size=123
    ");
}

#[test]
fn of_many_rebuilds_of_one_graph_the_first_listed_root_is_taken_with_little_search() {
    let libraries = || (0..20).map(|number| format!("lib{number}"));
    let links: String = libraries().map(|name| format!("links {name}\n")).collect();
    let recipes = libraries().map(|name| format!("{name}:\nversions 1\nopen night=0\n"));
    let recipes: String = recipes.collect();
    let mut world = World::new(&format!("{recipes}app:\nversions 1\n{links}"));
    for night in 1..=40 {
        let pins = libraries().map(|name| format!(" ^{name} night={night}"));
        world.install(&format!("app{}", pins.collect::<String>()));
    }
    // A store lists by hash, so one package's order says nothing of another's.
    world.builds.sort_by_key(|offer| offer.build.hash);
    world.policy.budget = 500;

    let first = world.builds("app")[0].build.hash;
    assert_eq!(world.graph("app").unwrap()[0].hash, Some(first));
}
