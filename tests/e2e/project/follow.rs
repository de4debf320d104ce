//! A lock that was made in one home, synced in another.

use insta::assert_snapshot;

use super::{mpi, site, tool};
use crate::site::Site;

fn locked_site() -> Site {
    let site = site().with(
        tool("app")
            .needs("c", "build")
            .depends_on("lib")
            .depends_on("mpi"),
    );
    site.write("hstore.toml", "roots = ['app ^mpich']");
    site.ok("lock");
    site
}

/// The same files with an empty home, in which `lib` has a newer version and another default.
fn elsewhere(site: Site) -> Site {
    site.add(
        tool("lib")
            .version("3.0")
            .version("2.0")
            .body("variant('fast', default=True)"),
    );
    let home = site.path("elsewhere");
    site.env("HSTORE_HOME", home)
}

#[test]
fn a_cache_alone_is_enough() {
    let site = locked_site();
    site.ok("sync");
    let key = site.ok("key generate centre");
    let cache = site.path("cache");
    site.ok(&format!("cache push {} app --key centre", cache.display()));
    let lock = site.lock_text();

    let site = elsewhere(site);
    fs_err::remove_dir_all(site.path("repo/packages")).unwrap();
    fs_err::create_dir(site.path("repo/packages")).unwrap();
    site.ok(&format!("cache add {} --key {key}", cache.display()));
    site.ok("sync --locked --no-build");
    assert_eq!(site.ok("run -- lib"), "lib 2.0");
    assert_eq!(site.lock_text(), lock);
}

#[test]
fn new_versions_and_defaults_leave_a_lock_alone() {
    let site = elsewhere(locked_site());
    let lock = site.lock_text();
    site.ok("sync --locked");
    assert_eq!(site.ok("run -- lib"), "lib 2.0");
    assert_eq!(site.lock_text(), lock);
}

#[test]
fn an_external_mpi_takes_the_place_of_a_built_one() {
    let site = elsewhere(locked_site());
    site.write("vendor/bin/mpich", "");
    let external = format!(
        "{{ spec = 'mpich@4.2', prefix = {:?} }}",
        site.path("vendor")
    );
    site.write(
        "elsewhere/config.toml",
        format!("[packages.mpich]\nbuildable = false\nexternals = [{external}]"),
    );
    assert_snapshot!(site.told("sync --locked"), @r"
    --- stderr
    error: hstore.lock cannot be followed here:
      the external mpich@4.2 in [SITE]/vendor in place of mpich@1.0
    hint: add a cache that has its builds, or leave out `--locked`
    --- exit 1
    ");
    assert_snapshot!(site.told("sync"), @r"
    [SITE]/elsewhere/profiles/[PROFILE]
    --- stderr
    warning: hstore.lock cannot be followed exactly here:
      the external mpich@4.2 in [SITE]/vendor in place of mpich@1.0
        Recorded this machine's graph in hstore.lock
          Synced 1 root in generation 1 of [PROFILE]
    ");
    assert_eq!(
        site.locked(),
        ["app@1.0", "app@1.0", "lib@2.0", "mpich@1.0", "mpich@4.2"]
    );

    // Each home now finds its own graph in the lock.
    site.ok("sync --locked");
    let home = site.path("home");
    let site = site.env("HSTORE_HOME", home);
    site.ok("sync --locked");
    assert_eq!(site.ok("run -- mpich"), "mpich 1.0");
}

#[test]
fn another_compiler_keeps_the_versions() {
    let site = site().with(tool("app").needs("c", "build").depends_on("lib"));
    site.write("hstore.toml", "roots = ['app']");
    let external = format!(
        "{{ spec = 'gcc@99', prefix = {:?}, compilers.c = '/usr/bin/gcc' }}",
        site.path("user")
    );
    site.write(
        "home/config.toml",
        format!("packages.gcc.externals = [{external}]\npackages.c.require = 'gcc@99'"),
    );
    site.ok("lock");

    let site = elsewhere(site);
    assert_snapshot!(site.told("sync --locked"), @"
    --- stderr
    warning: the lock uses the external gcc@[VERSION] in [SITE]/user, which is not declared here
    hint: `hstore host add 'gcc@=[VERSION]' --prefix [SITE]/user --compiler 'c=/usr/bin/gcc'` declares it
    error: hstore.lock cannot be followed here:
      the external gcc@[VERSION] in /usr in place of the external gcc@[VERSION] in [SITE]/user
    hint: add a cache that has its builds, or leave out `--locked`
    --- exit 1
    ");
    site.ok("sync");
    assert_eq!(site.ok("run -- lib"), "lib 2.0");
    assert!(!site.lock_text().contains("fast = true"));
}

#[test]
fn a_version_that_has_gone_is_named() {
    let site = locked_site();
    site.add(mpi("mpich").version("1.1").shell("touch $out/news"));
    assert_snapshot!(site.told("sync --locked"), @r"
    --- stderr
    error: hstore.lock cannot be followed here:
      mpich@1.1 in place of mpich@1.0
    hint: add a cache that has its builds, or leave out `--locked`
    --- exit 1
    ");
}
