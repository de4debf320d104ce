//! What a refusal says.

use insta::assert_snapshot;

use crate::world::World;

const HDF5: &str = "
hdf5:
  versions 1.14 1.12 1.8!
  variant ~cxx
  variant +mpi
  variant ~subfiling when @1.14: +mpi
  variant api=default of default v112 v18
  multi fabrics=none of none / ofi ucx
  conflicts +cxx when +mpi
  links zlib@1.3: when @1.14:
  links zlib
  builds maker
zlib:
  versions 1.3 1.2
maker:
  versions 1
  links helper
helper:
  versions 1";

#[test]
fn a_conflict_names_both_sides_and_nothing_else() {
    let world = World::new(HDF5);
    assert_snapshot!(world.solve("hdf5@1.12+cxx+mpi api=v18"), @r"
    cannot solve `hdf5@1.12+cxx+mpi api=v18`
      you asked for `hdf5+cxx`
      you asked for `hdf5+mpi`
      hdf5 conflicts with `+cxx` when `+mpi` (hdf5.py:8)
    hint: `hdf5@1.12+cxx~mpi api=v18` solves
    ");
}

#[test]
fn an_undeclared_version_has_one_reason() {
    let world = World::new(HDF5);
    assert_snapshot!(world.solve("hdf5@4:"), @r"
    cannot solve `hdf5@4:`
      you asked for `hdf5@4:`
      the versions of hdf5 are 1.14, 1.12 and 1.8 (hdf5.py)
    hint: `hdf5@1.14` solves
    ");
    assert_snapshot!(world.solve("hdf5@=1.13"), @r"
    cannot solve `hdf5@=1.13`
      you asked for `hdf5@=1.13`
      the versions of hdf5 are 1.14, 1.12 and 1.8 (hdf5.py)
    hint: `hdf5@1.14` solves
    ");
}

#[test]
fn a_chain_of_dependencies_is_cited_line_by_line() {
    let world = World::new(HDF5);
    assert_snapshot!(world.solve("hdf5+subfiling ^zlib@1.2"), @r"
    cannot solve `hdf5+subfiling ^zlib@1.2`
      you asked for `hdf5+subfiling`
      you asked for `hdf5 ^zlib@1.2`
      hdf5 has the variant `subfiling` only when `@1.14:+mpi` (hdf5.py:5)
      hdf5 depends on `zlib@1.3:` when `@1.14:` (hdf5.py:9)
    hint: `hdf5+subfiling ^zlib@1.3` solves
    ");
}

#[test]
fn misspellings_are_underlined() {
    let world = World::new(HDF5);
    assert_snapshot!(world.solve("hfd5"), @r"
    cannot solve `hfd5`
        hfd5
        ^^^^
      no repository has a package named hfd5
    hint: did you mean `hdf5`?
    ");
    assert_snapshot!(world.solve("hdf5+mip"), @r"
    cannot solve `hdf5+mip`
        hdf5+mip
             ^^^
      you asked for `hdf5+mip`
      hdf5 has no variant `mip` (hdf5.py)
    hint: did you mean `mpi`?
    hint: `hdf5` solves
    ");
    assert_snapshot!(world.solve("broken"), @r"
    cannot solve `broken`
      the recipe of broken does not load: invalid syntax on line 3
    ");
}

#[test]
fn bad_values_are_told_apart() {
    let world = World::new(HDF5);
    assert_snapshot!(world.solve("hdf5 api=v99"), @r"
    cannot solve `hdf5 api=v99`
      you asked for `hdf5 api=v99`
      hdf5's `api` can be default, v112 or v18 (hdf5.py:6)
    hint: `hdf5 api=default` solves
    ");
    assert_snapshot!(world.solve("hdf5 api=v18,v112"), @r"
    cannot solve `hdf5 api=v112,v18`
      you asked for `hdf5 api=v112,v18`
      hdf5's `api` takes one value (hdf5.py:6)
    hint: `hdf5 api=default` solves
    ");
    assert_snapshot!(world.solve("hdf5 fabrics=none,ucx"), @r"
    cannot solve `hdf5 fabrics=none,ucx`
      you asked for `hdf5 fabrics=none,ucx`
      hdf5's `fabrics` takes its values from only one of (none) or (ofi and ucx) (hdf5.py:7)
    hint: `hdf5 fabrics:=none` solves
    ");
}

#[test]
fn a_tools_own_dependency_cannot_be_constrained() {
    let world = World::new(HDF5);
    assert_snapshot!(world.solve("hdf5 ^helper"), @r"
    cannot solve `hdf5 ^helper`
      you asked for `hdf5 ^helper`
      hdf5 would not depend on helper, directly or through what it links or runs
    hint: `hdf5` solves
    ");
}

#[test]
fn deprecated_versions_need_permission() {
    let mut world = World::new(HDF5);
    assert_snapshot!(world.solve("hdf5@1.8"), @r"
    cannot solve `hdf5@1.8`
      you asked for `hdf5@1.8`
      hdf5 1.8 is deprecated (hdf5.py:2)
    hint: `--allow-deprecated` allows deprecated versions
    hint: `hdf5@1.14` solves
    ");
    world.policy.allow_deprecated = true;
    assert_snapshot!(world.solve("hdf5@1.8"), @r"
    hdf5@1.8~cxx+mpi api=default fabrics:=none -> maker@1 zlib@1.3
    maker@1 -> helper@1
    zlib@1.3
    helper@1
    ");
}

#[test]
fn only_sources_at_hand_are_built() {
    let mut world = World::new(HDF5);
    world.lost.push("zlib@1.3".into());
    assert_snapshot!(world.solve("hdf5"), @r"
    hdf5@1.12~cxx+mpi api=default fabrics:=none -> maker@1 zlib@1.2
    maker@1 -> helper@1
    zlib@1.2
    helper@1
    ");
    assert_snapshot!(world.solve("hdf5@1.14"), @r"
    cannot solve `hdf5@1.14`
      you asked for `hdf5@1.14`
      hdf5 depends on `zlib@1.3:` when `@1.14:` (hdf5.py:9)
      the source of zlib is available only for 1.2
    hint: `hstore mirror add URL` adds a mirror
    hint: `hdf5@1.12` solves
    ");
    assert!(world.graph("hdf5@1.14").unwrap_err().lacks_source());
}

#[test]
fn roots_that_clash_are_both_named() {
    let world = World::new(HDF5);
    assert_snapshot!(world.solve("hdf5@1.14 zlib@1.2"), @r"
    cannot solve `hdf5@1.14 zlib@1.2`
      you asked for `hdf5@1.14`
      you asked for `zlib@1.2`
      hdf5 depends on `zlib@1.3:` when `@1.14:` (hdf5.py:9)
    hint: `hdf5@1.14 zlib@1.3` solves
    ");
}

#[test]
fn the_search_gives_up_when_its_budget_is_spent() {
    let mut world = World::new(
        "
        knot:
          versions 1
          variant +a
          variant +b
          conflicts +a+b
          conflicts +a~b
          conflicts ~a+b
          conflicts ~a~b",
    );
    world.policy.budget = 0;
    assert_snapshot!(world.solve("knot"), @r"
    cannot solve `knot`
      the search met too many dead ends, and gave up
    hint: narrow the search by naming versions and providers, or solve fewer specs at once
    ");
}

#[test]
fn two_providers_of_one_virtual_are_named_as_such() {
    let world = World::new(
        "
app:
  versions 1
  links mpi
mpich:
  versions 4
  provides mpi
openmpi:
  versions 5
  provides mpi",
    );
    assert_snapshot!(world.solve("app ^mpich ^openmpi"), @"
    cannot solve `app ^mpich ^openmpi`
      you asked for `app ^mpich`
      you asked for `app ^openmpi`
      mpich and openmpi are two providers of mpi, and a graph has one
    hint: `app ^mpich` solves
    ");
}

#[test]
fn of_many_versions_only_those_that_bear_on_the_request_are_named() {
    let world = World::new(
        "
app:
  versions 1
  links lib
lib:
  versions 14 13 12 11 10 9 8 6 5 4.2! 4.1! 3! 2! 1!",
    );
    assert_snapshot!(world.solve("app ^lib@7"), @"
    cannot solve `app ^lib@7`
      you asked for `app ^lib@7`
      lib has no version 7; the nearest are 9, 8, 6 and 5 (lib.py)
    hint: `hstore info lib` lists its versions
    hint: `app ^lib@14` solves
    ");
    assert_snapshot!(world.solve("app ^lib@4"), @"
    cannot solve `app ^lib@4`
      you asked for `app ^lib@4`
      lib 4.2 and 4.1 are deprecated (lib.py:2)
    hint: `--allow-deprecated` allows deprecated versions
    hint: `app ^lib@14` solves
    ");
}
