//! `info`, `search` and `repo`, and recipes as sites keep them.

mod authoring;
mod checking;
mod imports;
mod leniency;
mod repositories;
mod tools;

use insta::assert_snapshot;

use crate::site::{Site, recipe};

fn site() -> Site {
    let body = r#""""Draws toys,
quickly."""
homepage = "https://example.invalid"
tags = ["graphics"]
license("MIT")
version("main")
version("1.9", preferred=True)
version("1.10")
version("0.1", deprecated=True)
variant("mpi", default=True, description="Draw in parallel")
variant("ink", default="red", values=("red", "blue"), when="@1:")
depends_on("mpi@3:", when="+mpi")
provides("canvas@2")"#;
    Site::new().with(recipe("toy-draw").body(body))
}

#[test]
fn info_shows_a_recipe() {
    let site = site();
    assert_snapshot!(site.run("info toy-draw"), @r"
    toy-draw: Draws toys, quickly.

    recipe      [SITE]/repo/packages/toy_draw/package.py
    homepage    https://example.invalid
    licence     MIT
    versions    main, 1.10, 1.9 (preferred)
    deprecated  0.1

    Variants
      build_system=generic  The build system
      +mpi                  Draw in parallel
      ink=red               [red, blue] (when @1:)

    Dependencies
      mpi@3:  build,link  when +mpi

    Provides
      canvas@2
    ");
    let json = site.json("info --json toy.toy-draw");
    assert_snapshot!(["versions", "variants", "dependencies", "provides"].map(|key| json[key].to_string()).join("\n"), @r#"
    ["main","1.10","1.9","0.1"]
    ["build_system","ink","mpi"]
    ["mpi"]
    ["canvas"]
    "#);
}

#[test]
fn info_explains_a_name_that_is_no_recipe() {
    let site = site();
    assert_snapshot!(site.run("info canvas"), @"canvas is a virtual, provided by toy-draw");
    assert_snapshot!(site.run("info toy-drew"), @r"
    --- stderr
    error: there is no recipe `toy-drew`
    hint: did you mean `toy-draw`?
    --- exit 1
    ");
    assert_snapshot!(site.run("info core.toy-draw"), @r"
    --- stderr
    error: there is no recipe `core.toy-draw`
    hint: `toy-draw` is in toy
    --- exit 1
    ");
}

#[test]
fn search_looks_at_names_first() {
    let site = site()
        .with(recipe("quick"))
        .with(recipe("toy-broken").body("oops"));
    assert_snapshot!(site.run("search Quick"), @r"
    quick     1.0
    toy-draw  1.9  Draws toys, quickly.
    ");
    assert_snapshot!(site.run("search toy-*"), @r"
    toy-broken       (does not load)
    toy-draw    1.9  Draws toys, quickly.
    ");
    assert_eq!(
        site.json("search --json graphics canvas")[0]["name"],
        "toy-draw"
    );
    assert_snapshot!(site.run("search unheard-of"), @r"
    --- stderr
    note: no recipe matches `unheard-of`
    hint: `hstore repo add spack` adds Spack's recipes
    ");
}

#[test]
fn a_repository_shadows_core_which_stays_within_reach() {
    let site = Site::new().with(recipe("zlib").version("9"));
    assert_eq!(site.json("info --json zlib")["versions"][0], "9");
    assert_eq!(site.json("info --json core.zlib")["namespace"], "core");
}

#[test]
fn evaluation_cannot_write_or_see_the_users_variables() {
    let site = Site::new()
        .env("TOKEN", "secret")
        .env("CRAY_CPU_TARGET", "milan");
    let mark = site.path("repo/mark");
    site.add(recipe("writer").body(&format!("open({mark:?}, 'w')")));
    site.add(
        recipe("reader")
            .body("import os\nversion(os.getenv('TOKEN', 'none') + os.environ['CRAY_CPU_TARGET'])"),
    );
    assert_eq!(site.run("info writer").code, Some(1));
    assert!(!mark.exists());
    assert_eq!(site.json("info --json reader")["versions"][0], "nonemilan");
}
