//! Preferences and requirements from settings.

use hstore_solver::Sourced;
use insta::assert_snapshot;

use crate::world::{World, setting, spec};

const STACK: &str = "
app:
  versions 1
  links lib
  links mpi
lib:
  versions 3 2 1
  variant +shared
  multi fabrics=a of a b c
  links extra when fabrics=c
extra:
  versions 1
openmpi:
  versions 5
  provides mpi
mpich:
  versions 4 3
  provides mpi";

#[test]
fn preferences_reorder_versions_and_providers() {
    let mut world = World::new(STACK);
    world.package("lib").versions = vec!["2".parse().unwrap(), "1".parse().unwrap()];
    world
        .policy
        .providers
        .insert("mpi".into(), vec![spec("mpich")]);
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> lib@2 mpi=mpich@4
    lib@2+shared fabrics:=a
    mpich@4
    ");
    assert_snapshot!(world.solve("lib@1,3"), @"lib@1+shared fabrics:=a");
}

#[test]
fn preferred_values_hold_whether_or_not_the_package_is_the_root() {
    let mut world = World::new(STACK);
    world.package("lib").variants = spec("fabrics=a,b,c");
    world.policy.all.variants = spec("~shared +absent");
    assert_snapshot!(world.solve("lib"), @r"
    lib@3~shared fabrics:=a,b,c -> extra@1
    extra@1
    ");
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> lib@3 mpi=openmpi@5
    lib@3~shared fabrics:=a,b,c -> extra@1
    openmpi@5
    extra@1
    ");
}

#[test]
fn a_requirement_binds_and_is_cited() {
    let mut world = World::new(STACK);
    world.package("lib").require.push(setting("@1 | @2"));
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> lib@1 mpi=openmpi@5
    lib@1+shared fabrics:=a
    openmpi@5
    ");
    assert_snapshot!(world.solve("app ^lib@2:"), @r"
    app@1 -> lib@2 mpi=openmpi@5
    lib@2+shared fabrics:=a
    openmpi@5
    ");
    assert_snapshot!(world.solve("app ^lib@3"), @r"
    cannot solve `app ^lib@3`
      you asked for `app ^lib@3`
      a setting requires of lib `@1` or `@2` (config.toml)
    hint: `app ^lib@1` solves
    ");
}

#[test]
fn a_requirement_for_all_skips_packages_that_lack_the_variant() {
    let mut world = World::new(STACK);
    world.policy.all.require.push(setting("~shared"));
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> lib@3 mpi=openmpi@5
    lib@3~shared fabrics:=a
    openmpi@5
    ");
    world.package("lib").require.push(setting("@2"));
    assert_snapshot!(world.solve("lib"), @"lib@2+shared fabrics:=a");
}

#[test]
fn a_requirement_on_a_virtual_picks_its_provider() {
    let mut world = World::new(STACK);
    world.package("mpi").require.push(setting("mpich@3"));
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> lib@3 mpi=mpich@3
    lib@3+shared fabrics:=a
    mpich@3
    ");
    assert_snapshot!(world.solve("app ^mpi=openmpi"), @r"
    cannot solve `app ^mpi=openmpi`
      you asked for `app ^mpi=openmpi`
      mpi comes from one provider: openmpi or mpich
      a setting requires of mpi `mpich@3` (config.toml)
    hint: `app` solves
    ");
}

#[test]
fn a_strong_preference_beats_reuse_and_yields_to_the_request() {
    let mut world = World::new(STACK);
    world.install("lib@3");
    world.package("lib").prefer.push(setting("@1"));
    assert_snapshot!(world.solve("lib"), @"lib@1+shared fabrics:=a");
    assert_snapshot!(world.solve("lib@2:"), @"installed: lib@3+shared fabrics:=a");
}

#[test]
fn a_conflict_in_settings_is_avoided() {
    let mut world = World::new(STACK);
    world
        .package("lib")
        .conflict
        .push(setting("+shared when @2:"));
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> lib@1 mpi=openmpi@5
    lib@1+shared fabrics:=a
    openmpi@5
    ");
    assert_snapshot!(world.solve("lib@3+shared"), @r"
    cannot solve `lib@3+shared`
      you asked for `lib@3`
      you asked for `lib+shared`
      a setting forbids lib to be `+shared` when `@2:` (config.toml)
    hint: `lib@3~shared` solves
    ");
}

#[test]
fn a_virtual_that_is_not_buildable_leaves_its_externals() {
    let mut world = World::new(STACK).external("mpich@3");
    world.package("mpi").buildable = Some(Sourced {
        value: false,
        source: "config.toml".into(),
    });
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> lib@3 mpi=mpich@3
    lib@3+shared fabrics:=a
    /opt/0: mpich@3
    ");
    assert_snapshot!(world.solve("app ^mpich@4"), @r"
    cannot solve `app ^mpich@4`
      you asked for `app ^mpich@4`
      mpich is never built, which leaves the external `mpich@=3` (config.toml)
    hint: if the host has it, `hstore host add mpich` declares it
    hint: `app ^mpich@3` solves
    ");
}

#[test]
fn a_supplied_source_may_have_any_version() {
    let mut world = World::new(STACK);
    world.policy.own_source.insert("lib".into());
    assert_snapshot!(world.solve("lib@=9"), @"lib@9+shared fabrics:=a");
}
