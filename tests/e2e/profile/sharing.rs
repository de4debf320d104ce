//! What the packages of a profile must share, and what they need not.

use insta::assert_snapshot;

use super::{profile, program, run_all, without_builds};
use crate::site::Site;

#[test]
fn unrelated_tools_may_link_different_builds_of_a_library() {
    let site = Site::new().with(program("lib", &[]).version("1").version("2"));
    let site = site
        .with(program("old", &["lib"]).depends_on("lib@1"))
        .with(program("new", &["lib"]).depends_on("lib@2"));
    site.ok("install old new");
    site.ok("upgrade");
    assert_eq!(
        run_all(&site, &profile(&site)),
        "lib 2 < new 1.0, lib 1 < old 1.0"
    );
}

#[test]
fn a_new_package_takes_the_dependency_that_the_profile_has() {
    let site = Site::new().with(program("lib", &[]).version("1").version("2"));
    let site = site
        .with(program("first", &["lib"]))
        .with(program("second", &["lib"]));
    site.realise("lib@2");
    site.ok("install first ^lib@1");
    site.ok("install second");
    assert_eq!(
        run_all(&site, &profile(&site)),
        "lib 1 < first 1.0, lib 1 < second 1.0"
    );
}

#[test]
fn a_run_dependency_is_shared_even_if_a_root_must_be_built_again() {
    let site = Site::new().with(program("helper", &[]).version("1").version("2"));
    let site = site.with(program("app", &[]).needs("helper", "run").version("1"));
    site.ok("install app");
    site.add(
        program("app", &[])
            .needs("helper", "run")
            .version("1")
            .version("2"),
    );
    assert_snapshot!(without_builds(&site, "install helper@1"), @r"
    --- stderr
         Changed app@1 to another build
           Added helper@1
        Switched `default` to generation 2
    ");
    assert_eq!(run_all(&site, &profile(&site)), "app 1, helper 1");
}

#[test]
fn a_profile_holds_one_mpi() {
    let mpi = |name| program(name, &[]).body(r#"provides("mpi")"#);
    let site = Site::new()
        .with(mpi("ma"))
        .with(mpi("mb"))
        .with(program("solver", &["mpi"]))
        .with(program("viewer", &["mpi"]));
    site.write("site.toml", "[packages.all.providers]\nmpi = [\"ma\"]\n");
    site.ok("install solver");
    assert_snapshot!(without_builds(&site, "install mb"), @r"
    --- stderr
           Added mb@1.0
         Changed solver@1.0 to another build
        Switched `default` to generation 2
    ");
    site.ok("install viewer");
    assert_snapshot!(site.run("install ma"), @r"
    --- stderr
    error: a profile holds one `mpi`
      ma@1.0 is one
      mb@1.0 is one
      solver@1.0 needs mb@1.0
      viewer@1.0 needs mb@1.0
    hint: remove what is in the way, or use another profile with `-p NAME`
    --- exit 1
    ");
    assert_eq!(site.run("install viewer ^ma").code, Some(1));
    assert_eq!(
        run_all(&site, &profile(&site)),
        "mb 1.0, mb 1.0 < solver 1.0, mb 1.0 < viewer 1.0"
    );
}
