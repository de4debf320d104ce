//! Which graph is chosen among those that the recipes allow.

use insta::assert_snapshot;

use crate::world::World;

const MPI: &str = "
app:
  versions 1
  variant ~modern
  links mpi
  links mpi@4: when +modern
openmpi:
  versions 5
  provides mpi@:3.1
mpich:
  versions 4 3
  variant ~cuda
  provides mpi@:4.0
  provides mpi@:3.0 when @:3";

const TOOLS: &str = "
app:
  versions 1
  builds cmake@4:
  links old
old:
  versions 1
  builds cmake@:3
plugin:
  versions 1
  builds cmake@4:
  links embedder
embedder:
  versions 1
  links cmake@:3
cmake:
  versions 4 3 2
  tool";

#[test]
fn a_release_outranks_candidates_and_branches() {
    let world = World::new(
        "
        toy:
          versions develop 1.2.0 1.2.0-rc.1
        next:
          versions 1.2.0-preview.1 1.2.0
        liked:
          versions 3 2* 1",
    );
    assert_snapshot!(world.solve("toy"), @"toy@1.2.0");
    assert_snapshot!(world.solve("toy@:1.2.0-rc.1"), @"toy@1.2.0-rc.1");
    assert_snapshot!(world.solve("toy@2:"), @"toy@develop");
    assert_snapshot!(world.solve("next"), @"next@1.2.0-preview.1");
    assert_snapshot!(world.solve("liked"), @"liked@2");
}

#[test]
fn a_version_is_given_up_when_it_holds_others_further_back() {
    let world = World::new(
        "
        app:
          versions 1
          links middle
          links base
        middle:
          versions 2 1
          links base@1 when @2
        base:
          versions 4 3 2 1",
    );
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> base@4 middle@1
    base@4
    middle@1
    ");
}

#[test]
fn a_condition_on_a_dependency_does_not_bring_it_in() {
    let world = World::new(
        "
        app:
          versions 1
          variant ~with
          links lib when +with
          links lib+extra when ^lib
        lib:
          versions 1
          variant ~extra",
    );
    assert_snapshot!(world.solve("app"), @"app@1~with");
    assert_snapshot!(world.solve("app+with"), @r"
    app@1+with -> lib@1
    lib@1+extra
    ");
    assert_snapshot!(world.solve("app~with ^lib"), @r"
    cannot solve `app~with ^lib`
      you asked for `app~with`
      you asked for `app ^lib`
      app would not depend on lib, directly or through what it links or runs
    hint: `app~with` solves
    ");
}

#[test]
fn conditions_in_recipes_see_direct_dependencies_only() {
    let world = World::new(
        "
        app:
          versions 1
          links middle
          conflicts ^base
          tests absent
        middle:
          versions 1
          links base
        base:
          versions 2 1",
    );
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> middle@1
    middle@1 -> base@2
    base@2
    ");
    assert_snapshot!(world.solve("app ^base@1"), @r"
    app@1 -> middle@1
    middle@1 -> base@1
    base@1
    ");
}

#[test]
fn a_requested_dependency_is_sought_behind_variants() {
    let world = World::new(
        "
        app:
          versions 1
          variant ~one
          links first when +one
        first:
          versions 1
          variant ~two
          links second when +two
        second:
          versions 1
          links goal
        goal:
          versions 1",
    );
    assert_snapshot!(world.solve("app ^goal"), @r"
    app@1+one -> first@1
    first@1+two -> second@1
    second@1 -> goal@1
    goal@1
    ");
}

#[test]
fn virtuals_go_to_the_first_provider_that_fits() {
    let world = World::new(MPI);
    assert_snapshot!(world.solve("app"), @r"
    app@1~modern -> mpi=openmpi@5
    openmpi@5
    ");
    assert_snapshot!(world.solve("app+modern"), @r"
    app@1+modern -> mpi=mpich@4
    mpich@4~cuda
    ");
    assert_snapshot!(world.solve("app ^mpich@3"), @r"
    app@1~modern -> mpi=mpich@3
    mpich@3~cuda
    ");
    assert_snapshot!(world.solve("mpi"), @"openmpi@5");
    assert_snapshot!(world.solve("mpi@4+cuda"), @"mpich@4+cuda");
    assert_snapshot!(world.solve("app mpich"), @r"
    app@1~modern -> mpi=mpich@4
    mpich@4~cuda
    ");
}

#[test]
fn virtuals_that_are_provided_together_are_taken_together() {
    let world = World::new(
        "
        app:
          versions 1
          links blas
          links lapack
        openblas:
          versions 1
          provides blas lapack
        blis:
          versions 1
          provides blas
        flame:
          versions 1
          provides lapack",
    );
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> blas,lapack=openblas@1
    openblas@1
    ");
    assert_snapshot!(world.solve("app ^blas=blis"), @r"
    app@1 -> blas=blis@1 lapack=flame@1
    blis@1
    flame@1
    ");
}

#[test]
fn a_build_tool_has_two_nodes_only_where_no_build_sees_both() {
    let mut world = World::new(TOOLS);
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> cmake@4 old@1
    cmake@4
    old@1 -> cmake@3
    cmake@3
    ");
    assert_snapshot!(world.solve("plugin"), @r"
    cannot solve `plugin`
      plugin depends on `cmake@4:` (plugin.py:3)
      plugin depends on `embedder` (plugin.py:4)
      embedder depends on `cmake@:3` (embedder.py:3)
      one build cannot use two different builds of cmake
    ");
    world.policy.duplicates.clear();
    assert_snapshot!(world.solve("app"), @r"
    cannot solve `app`
      app depends on `cmake@4:` (app.py:3)
      app depends on `old` (app.py:4)
      old depends on `cmake@:3` (old.py:3)
    ");
}

#[test]
fn a_tool_can_be_built_with_a_plainer_copy_of_itself() {
    let world = World::new(
        "
        gmake:
          versions 4
          variant ~guile
          links guile when +guile
          tool
        guile:
          versions 3
          builds gmake",
    );
    assert_snapshot!(world.solve("gmake+guile"), @r"
    gmake@4+guile -> guile@3
    guile@3 -> gmake@4
    gmake@4~guile
    ");
}

#[test]
fn cycles_are_avoided() {
    let world = World::new(
        "
        curl:
          versions 2 1
          builds ninja when @2
        ninja:
          versions 1
          links curl",
    );
    assert_snapshot!(world.solve("curl"), @"curl@1");
    assert_snapshot!(world.solve("curl@2"), @r"
    cannot solve `curl@2`
      you asked for `curl@2`
      curl depends on `ninja` when `@2` (curl.py:3)
      ninja depends on `curl` (ninja.py:3)
      dependencies cannot form a cycle: curl -> ninja -> curl
    hint: `curl@1` solves
    ");
}

#[test]
fn a_git_reference_stands_for_a_version() {
    let world = World::new(
        "
        app:
          versions 2 1
          links lib when @2:
        lib:
          versions 1",
    );
    assert_snapshot!(world.solve("app@git.fix=1.5"), @"app@git.fix=1.5");
    assert_snapshot!(world.solve("app@git.topic"), @r"
    app@git.topic=2 -> lib@1
    lib@1
    ");
}
