//! An install tree that is used in place.

use insta::assert_snapshot;

use super::toy::{contents, text};
use super::{site, spack};

const ADD: &str = "cache add spack/opt/spack --spack --in-place --name old";

#[test]
fn a_tree_is_run_built_upon_and_never_written() {
    let site = site();
    let spack = spack(&site, true);
    let before = contents(&site.path("spack"));
    assert_snapshot!(site.run(ADD), @"
    --- stderr
           Added the cache `old`
           Found 2 builds of Spack's
    ");
    assert_snapshot!(site.run("spec user app"), @"
    build      /[HASH]  user@1.0 build_system=generic target=x86_64_v3 %gcc@[VERSION]
    external   /[HASH]  ├─ gcc@[VERSION] (for building, in /usr)
    build      /[HASH]  ├─ gcc-runtime@[VERSION] build_system=generic languages:=c
    external   /[HASH]  ├─ glibc@[VERSION] (in /usr)
    installed  /[HASH]  └─ lib@1.0 +fast target=x86_64 %gcc@[VERSION]
    installed  /[HASH]  app@1.0 target=x86_64 %gcc@[VERSION]
    external   /[HASH]  └─ glibc@[VERSION] (in /usr)
    --- stderr
    note: user mixes compilers: gcc@[VERSION] for user; gcc@[VERSION] for lib; `%%gcc@[VERSION]` prefers one throughout
            Plan 2 to build, 2 installed, 3 external
    ");

    let (lib, app) = (spack.prefix("lib"), spack.prefix("app"));
    assert_eq!(site.realise("app"), app);
    assert_eq!(
        site.ok("run app -- script"),
        format!("prefix={}", lib.display())
    );
    site.ok("install app");
    site.ok("install user");
    let answer = site.finish(&mut site.program(site.path("home/profiles/default/bin/user")));
    assert_eq!(answer.success(), format!("{}/share/answer", lib.display()));
    site.ok("module refresh");
    let modules = contents(&site.path("home/modules"));
    let sets_home = |(_, bytes): &(_, Vec<u8>)| {
        let mut lines = std::str::from_utf8(bytes).unwrap().lines();
        lines.any(|line| line.contains("APP_HOME") && line.contains(app.to_str().unwrap()))
    };
    assert!(modules.iter().any(sets_home));
    assert_snapshot!(site.run("list lib app user"), @"
    /[HASH]  app@1.0   [SIZE]      pinned,spack  target=x86_64 %gcc@[VERSION]
    /[HASH]  lib@1.0   [SIZE]      spack         +fast target=x86_64 %gcc@[VERSION]
    /[HASH]  user@1.0  [SIZE]                target=x86_64_v3 %gcc@[VERSION]
    ");
    assert_snapshot!(site.run("why lib user"), @"
    lib@1.0 is in the graph because
      user depends on `lib` ([SITE]/repo/packages/user/package.py:6)
    2.0 is possible, but the graph as a whole would rank lower.
    With 2.0:
      lib os: centos7 -> debian12
      lib target: x86_64 -> x86_64_v3
      lib variant build_system: generic is new
      lib variant fast: true -> false
      gcc node: 12.2.0 is new
    ");
    assert_snapshot!(site.run("diff lib lib@2"), @"
    lib /[HASH] -> /[HASH]
      version: 1.0 -> 2.0
      os: centos7 -> debian12
      target: x86_64 -> x86_64_v3
      variant build_system: generic is new
      variant fast: true -> false
      built by: Spack (/[HASH], in place) -> hstore
      dependency: gcc-runtime@[VERSION] is new
      built with another glibc, gcc
    glibc /[HASH] -> /[HASH]
      version: 2.17 -> 2.36
    gcc /[HASH] -> /[HASH]
      version: 4.8.5 -> 12.2.0
    ");
    assert_snapshot!(site.run("profile rollback"), @"
    --- stderr
         Removed user@1.0
        Switched `default` to generation 1
    ");
    assert_snapshot!(site.run("verify"), @"
    --- stderr
        Verified 4 entries and 2 generations
    ");

    let export = site.run("export app --format tar -o app.tar.gz");
    assert!(
        export.stderr.contains("it lies in a tree of Spack's"),
        "{export}"
    );

    site.ok("profile delete default");
    site.ok("pin remove --all");
    site.ok("gc");
    assert_eq!(site.ok("list"), "");
    assert!(contents(&site.path("spack")) == before);
}

#[test]
fn upstreams_in_the_sites_settings_are_trees_and_spacks_hashes_name_their_builds() {
    let site = site();
    let mut spack = spack(&site, false);
    site.write(
        "site.toml",
        "[upstreams.centre]\ninstall_tree = 'spack/opt/spack'",
    );
    let hash = format!("/{:.7}", text(&spack.node("app")["hash"]));
    assert_eq!(site.realise(&hash), spack.prefix("app"));
    assert_snapshot!(site.run("cache list"), @"centre  [SITE]/spack/opt/spack  Spack's, in place");
    assert_snapshot!(site.run("cache remove centre"), @"
    --- stderr
    error: the cache `centre` is set in [SITE]/site.toml
    hint: `hstore config set upstreams.centre.enabled false` switches it off for you
    --- exit 1
    ");
    assert_snapshot!(site.run("cache push centre app"), @"
    --- stderr
    error: `centre` is Spack's, and hstore only reads it
    hint: give hstore a cache of its own, in another folder or bucket
    --- exit 1
    ");

    site.ok("config set upstreams.centre.enabled false");
    assert_snapshot!(site.run("spec app"), @"
    build     /[HASH]  app@1.0 build_system=generic target=x86_64_v3 %gcc@[VERSION]
    external  /[HASH]  ├─ gcc@[VERSION] (for building, in /usr)
    build     /[HASH]  ├─ gcc-runtime@[VERSION] build_system=generic languages:=c
    external  /[HASH]  ├─ glibc@[VERSION] (in /usr)
    build     /[HASH]  └─ lib@2.0 ~fast build_system=generic target=x86_64_v3 %gcc@[VERSION]
    --- stderr
            Plan 3 to build, 2 external
    ");
}

#[test]
fn what_spack_uninstalls_is_traced_to_who_needs_it_and_replaced() {
    let site = site();
    let mut spack = spack(&site, false);
    site.ok(ADD);
    site.ok("install user");
    site.ok("realise user");
    site.write("project/hstore.toml", "roots = ['app']");
    site.ok("sync project");
    spack.uninstall("app");
    spack.uninstall("lib");

    let steady = |arguments| {
        let name = regex::Regex::new("project-[0-9a-f]{8}").unwrap();
        name.replace_all(&site.run(arguments).to_string(), "project")
            .into_owned()
    };
    assert_snapshot!(steady("verify"), @"
    app@1.0 /[HASH]: Spack has uninstalled it, and it is needed by app@1.0 in the profile `project`
    lib@1.0 /[HASH]: Spack has uninstalled it, and it is needed by the pin of user@1.0, user@1.0 in the profile `default`, app@1.0 in the profile `project`
    --- stderr
    error: found 2 problems
    hint: `hstore verify --repair` mends what it can
    --- exit 1
    ");
    assert_snapshot!(site.run("profile list -p default"), @"
    default, generation 1
      /[HASH]  user@1.0  asked for as `user`
    --- stderr
    warning: Spack has uninstalled lib@1.0
    hint: `hstore verify --repair` makes a generation that does without
    ");
    site.ok("verify --repair");
    let answer = site.finish(&mut site.program(site.path("home/profiles/default/bin/user")));
    assert_eq!(answer.success(), "hstore's 1.0");
    assert_eq!(site.ok("run -p project/ -- app"), "hstore's 1.0");
    assert_snapshot!(site.run("profile rollback"), @"
    --- stderr
         Changed user@1.0 to another build
         Changed lib@1.0 to another build (dependency)
        Switched `default` to generation 1
    warning: Spack has uninstalled lib@1.0
    hint: `hstore verify --repair` makes a generation that does without
    ");
}

#[test]
fn a_file_that_changes_in_the_tree_is_found_and_left_to_spack() {
    let site = site();
    let spack = spack(&site, false);
    site.ok(ADD);
    site.ok("realise app");
    fs_err::write(spack.prefix("lib").join("share/lib.pc"), "changed").unwrap();
    assert_snapshot!(site.run("verify --repair"), @"
    lib@1.0 /[HASH]: share/lib.pc is not as Spack installed it
    --- stderr
    error: lib@1.0 is in a tree of Spack's, where hstore never writes
    hint: the tree's owner can mend it with `spack install --overwrite /[HASH]`
    error: 1 problem could not be mended
    --- exit 1
    ");
}

#[test]
fn a_database_that_cannot_be_read_is_refused_and_the_solve_goes_on() {
    let site = site();
    let spack = spack(&site, false);
    assert_snapshot!(site.run("cache add repo --spack --in-place"), @"
    --- stderr
    error: cannot use [SITE]/repo
      caused by: [SITE]/repo is no install tree of Spack's: it has no .spack-db/index.json
    hint: give the `install_tree` that `spack config get config` shows
    --- exit 1
    ");
    site.ok(ADD);
    let sound = fs_err::read_to_string(spack.database()).unwrap();
    fs_err::write(spack.database(), &sound[..40]).unwrap();
    assert_snapshot!(site.run("spec lib"), @"
    build     /[HASH]  lib@2.0 ~fast build_system=generic
    external  /[HASH]  ├─ gcc@[VERSION] (for building, in /usr)
    build     /[HASH]  ├─ gcc-runtime@[VERSION] build_system=generic languages:=c
    external  /[HASH]  └─ glibc@[VERSION] (in /usr)
    --- stderr
    warning: cannot use the cache `old`: its index is damaged: EOF while parsing a string at line 1 column 40
    hint: the tree's owner can write it again with `spack reindex`
            Plan 2 to build, 2 external
    ");
    fs_err::write(spack.database(), sound.replace(r#""8""#, r#""99""#)).unwrap();
    assert_snapshot!(site.run(ADD), @"
    --- stderr
    error: cannot use [SITE]/spack/opt/spack
      caused by: its index has format 99, and this hstore reads Spack's up to format 8
    hint: upgrade hstore
    --- exit 1
    ");
}

#[test]
fn a_build_that_cannot_run_here_is_passed_over_with_the_reason() {
    let site = site();
    let mut spack = spack(&site, false);
    site.ok(ADD);
    spack.node("glibc")["version"] = "99.0".into();
    spack.write_database();
    assert_snapshot!(site.run("spec app").stderr, @"
    note: not using Spack's app@1.0: it needs glibc 99.0, and this machine's is older
            Plan 3 to build, 2 external
    ");

    spack.node("glibc")["version"] = "2.17".into();
    spack.node("lib")["external"] = serde_json::json!({"path": "/opt/no-such-lib"});
    spack.write_database();
    assert_snapshot!(site.run("spec app").stderr, @"
    note: not using Spack's app@1.0: it needs the external lib@1.0, which is not in /opt/no-such-lib
            Plan 3 to build, 2 external
    ");
}
