//! Which values variants take.

use insta::assert_snapshot;

use crate::world::World;

#[test]
fn a_default_variant_outranks_a_dependencys_version() {
    let world = World::new(
        "
        app:
          versions 1
          links lib
        lib:
          versions 2 1
          variant +shared
          conflicts +shared when @2",
    );
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> lib@1
    lib@1+shared
    ");
    assert_snapshot!(world.solve("lib"), @"lib@2~shared");
}

#[test]
fn a_value_that_a_dependent_sets_costs_nothing() {
    let world = World::new(
        "
        app:
          versions 1
          links middle
        middle:
          versions 2 1
          links lib+extra when @2
        lib:
          versions 1
          variant ~extra",
    );
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> middle@2
    middle@2 -> lib@1
    lib@1+extra
    ");
}

#[test]
fn the_last_definition_that_applies_is_in_force() {
    let world = World::new(
        "
        toy:
          versions 3 2 1
          variant device=ch3 of ch3 ch4 when @2:
          variant device=ch4 of ch4 ucx?+fast when @3:
          variant ~fast",
    );
    assert_snapshot!(world.solve("toy"), @"toy@3~fast device=ch4");
    assert_snapshot!(world.solve("toy@2"), @"toy@2~fast device=ch3");
    assert_snapshot!(world.solve("toy@1"), @"toy@1~fast");
    assert_snapshot!(world.solve("toy device=ch3"), @"toy@2~fast device=ch3");
    assert_snapshot!(world.solve("toy device=ucx"), @"toy@3+fast device=ucx");
}

#[test]
fn a_request_replaces_the_defaults_of_a_multi_valued_variant_and_a_recipe_adds_to_them() {
    let world = World::new(
        "
        app:
          versions 1
          links lib libs=static
        lib:
          versions 1
          multi libs=shared of shared static",
    );
    assert_snapshot!(world.solve("lib libs=static"), @"lib@1 libs:=static");
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> lib@1
    lib@1 libs:=shared,static
    ");
    assert_snapshot!(world.solve("app ^lib libs:=static"), @r"
    app@1 -> lib@1
    lib@1 libs:=static
    ");
}

#[test]
fn an_open_variant_takes_what_the_recipe_accepts() {
    let world = World::new(
        "
        toy:
          versions 1
          open threads=4",
    );
    assert_snapshot!(world.solve("toy"), @"toy@1 threads=4");
    assert_snapshot!(world.solve("toy threads=64"), @"toy@1 threads=64");
    assert_snapshot!(world.solve("toy threads=many"), @r"
    cannot solve `toy threads=many`
      you asked for `toy threads=many`
      toy's `threads` does not accept that value (toy.py:3)
    hint: `toy threads=4` solves
    ");
}

#[test]
fn a_sticky_variant_changes_only_when_a_spec_sets_it() {
    let world = World::new(
        "
        toy:
          versions 2 1
          sticky ~unsafe
          conflicts ~unsafe when @2
        app:
          versions 1
          variant ~daring
          links toy@2
          links setter when +daring
        setter:
          versions 1
          links toy+unsafe",
    );
    assert_snapshot!(world.solve("toy"), @"toy@1~unsafe");
    assert_snapshot!(world.solve("toy+unsafe"), @"toy@2+unsafe");
    assert_snapshot!(world.solve("toy@2"), @r"
    cannot solve `toy@2`
      you asked for `toy@2`
      toy conflicts with `~unsafe` when `@2` (toy.py:4)
      toy's `unsafe` keeps its default unless you set it (toy.py:3)
    hint: give `unsafe` a value in the request; `hstore info toy` lists them
    hint: `toy@1` solves
    ");
    assert_snapshot!(world.solve("app"), @r"
    app@1+daring -> setter@1 toy@2
    setter@1 -> toy@2
    toy@2+unsafe
    ");
}

#[test]
fn requirements_prefer_their_first_alternative() {
    let world = World::new(
        "
        toy:
          versions 1
          variant ~a
          variant +b
          one_of +a | +b",
    );
    assert_snapshot!(world.solve("toy"), @"toy@1+a~b");
    assert_snapshot!(world.solve("toy~a"), @"toy@1~a+b");
    assert_snapshot!(world.solve("toy+a+b"), @r"
    cannot solve `toy+a+b`
      you asked for `toy+a`
      you asked for `toy+b`
      toy requires exactly one of `+a` or `+b` (toy.py:5)
    hint: `toy+a~b` solves
    ");
}

#[test]
fn an_unknown_package_or_variant_rules_out_only_its_branch() {
    let world = World::new(
        "
        app:
          versions 4 3 2 1
          links absent when @4
          links broken when @3
          links lib+gone when @2
          links lib
        lib:
          versions 1",
    );
    assert_snapshot!(world.solve("app"), @r"
    app@1 -> lib@1
    lib@1
    ");
}

#[test]
fn variants_and_flags_propagate_to_what_is_linked() {
    let world = World::new(
        "
        app:
          versions 1
          links middle
          builds maker
        middle:
          versions 1
          links base
        base:
          versions 1
          variant ~debug
        maker:
          versions 1
          variant ~debug",
    );
    assert_snapshot!(world.solve("app++debug"), @r"
    app@1 -> maker@1 middle@1
    maker@1~debug
    middle@1 -> base@1
    base@1+debug
    ");
    assert_snapshot!(world.solve(r#"app cflags=="-g -O" ldflags=-s"#), @r#"
    app@1 cflags="-g -O" ldflags=-s -> maker@1 middle@1
    maker@1~debug
    middle@1 cflags="-g -O" -> base@1
    base@1~debug cflags="-g -O"
    "#);
    assert_snapshot!(world.solve("app++debug ^base~debug"), @r"
    cannot solve `app++debug ^base~debug`
      you asked for `app++debug`
      you asked for `app ^base~debug`
      app depends on `middle` (app.py:3)
      middle depends on `base` (middle.py:3)
    hint: `app++debug ^base+debug` solves
    ");
}
