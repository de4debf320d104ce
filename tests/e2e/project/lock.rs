use insta::assert_snapshot;

use super::{site, tool};
use crate::site::Site;

#[test]
fn roots_need_no_recipes_and_conditions_see_the_environment() {
    let site = Site::new();
    site.write(
        "spack.yaml",
        r#"spack:
  definitions:
  - mpis: [mpich]
  - mpis: [openmpi]
    when: env.get("BOTH") == "1" and re.match("lin", platform) and arch.satisfies("platform=linux")
  specs:
  - matrix: [[unheard-of], [$^mpis]]
  container: {format: docker}
  config: {build_jobs: 4}
"#,
    );
    assert_snapshot!(site.run("lock --roots"), @r"
    unheard-of ^mpich
    --- stderr
    warning: ignoring `container`
    ");
    assert_eq!(
        site.env("BOTH", "1").json("lock --roots --json")[1]["spec"],
        "unheard-of ^openmpi"
    );
}

#[test]
fn a_condition_cannot_write() {
    let site = Site::new();
    let attempt = format!("__import__('os').mkdir('{}')", site.path("made").display());
    site.write(
        "spack.yaml",
        format!("spack:\n  definitions:\n  - a: [a]\n    when: {attempt:?}\n  specs: [$a]"),
    );
    site.run("lock --roots");
    assert!(!site.path("made").exists());
}

#[test]
fn a_project_cannot_say_whom_to_trust() {
    let site = site();
    site.write(
        "hstore.toml",
        "roots = ['lib']\n[caches.theirs]\nurl = '/anywhere'",
    );
    assert_snapshot!(site.run("lock"), @r"
    --- stderr
    error: cannot use hstore.toml
      caused by: a project may not set `caches`
    hint: if you trust the value, move it to your own config.toml
    --- exit 1
    ");
}

#[test]
fn an_unsupported_key_bars_a_solve_but_not_the_roots() {
    let site = site();
    site.write(
        "spack.yaml",
        "spack:\n  specs: [lib]\n  concretizer: {reuse: {from: [{type: moon}]}}",
    );
    assert_eq!(site.ok("lock --roots"), "lib");
    assert_snapshot!(site.run("lock"), @"
    --- stderr
    error: spack.yaml:3: this reuse of `moon` is not supported, and would change what is built
    hint: the types are `local`, `buildcache` and `external`
    --- exit 1
    ");
}

#[test]
fn settings_steer_every_solve() {
    let site = site();
    site.write("home/config.toml", "[packages.all.providers]\nmpi = ['mpich']\n[packages.lib]\nversion = ['1.0']\nvariants = '+fast'");
    let nodes = site.json("spec --json app")["nodes"].clone();
    let find = |name| {
        nodes
            .as_array()
            .unwrap()
            .iter()
            .find(|node| node["name"] == name)
            .unwrap()
    };
    assert_eq!(
        (&find("lib")["version"], &find("lib")["variants"]["fast"]),
        (&"1.0".into(), &true.into())
    );
    assert_eq!(find("mpich")["version"], "1.0");

    site.write("home/config.toml", "[packages.lib]\nversion = [1.10]");
    assert_snapshot!(site.run("spec app"), @r"
    --- stderr
    error: setting `packages.lib.version`: 1.1 was read as a number, which drops zeros at its end
    hint: put it in quotes
    --- exit 1
    ");
}

#[test]
fn unify_decides_how_much_is_shared() {
    let site = site().with(tool("old").depends_on("lib@1"));
    let locked = |unify: &str, roots: &str| {
        site.write("hstore.toml", format!("unify = {unify}\nroots = {roots}"));
        site.ok("lock --upgrade");
        site.locked().join(" ")
    };
    assert_eq!(
        locked("true", "['app', 'old']"),
        "app@1.0 lib@1.0 old@1.0 openmpi@1.0"
    );
    assert_eq!(
        locked("false", "['app', 'old']"),
        "app@1.0 lib@1.0 lib@2.0 old@1.0 openmpi@1.0"
    );
    assert_eq!(
        locked("'when_possible'", "['app', 'old']"),
        "app@1.0 lib@1.0 old@1.0 openmpi@1.0"
    );
    assert_eq!(
        locked("'when_possible'", "['app ^openmpi', 'old', 'app ^mpich']"),
        "app@1.0 app@1.0 lib@1.0 mpich@1.0 old@1.0 openmpi@1.0"
    );
}

#[test]
fn a_refusal_points_at_the_root_or_at_unify() {
    let site = site();
    site.write("spack.yaml", "spack:\n  specs:\n  - app\n  - lib@3");
    assert_snapshot!(site.run("lock"), @r"
    --- stderr
    error: cannot lock the root at spack.yaml:4
      caused by: cannot solve `lib@3`
      you asked for `lib@3`
      the versions of lib are 2.0 and 1.0 ([SITE]/repo/packages/lib/package.py)
    hint: `lib@2.0` solves
    --- exit 1
    ");
    site.write("spack.yaml", "spack:\n  specs:\n  - lib@1\n  - lib@2");
    assert_snapshot!(site.run("lock"), @r"
    --- stderr
    error: the roots cannot share one build of each package
      caused by: cannot solve `lib@1 lib@2`
      you asked for `lib@1`
      you asked for `lib@2`
    hint: `lib@1 lib@1.0` solves
    hint: if they need not, set `unify` to `when_possible`
    --- exit 1
    ");
}

#[test]
fn what_is_locked_stays_until_an_upgrade() {
    let site = site().with(tool("other"));
    site.write("hstore.toml", "roots = ['app']");
    assert_snapshot!(site.run("lock"), @r"
    --- stderr
          Locked 1 root and 3 packages in hstore.lock
    ");
    let first = site.lock_text();
    assert_snapshot!(site.run("lock"), @r"
    --- stderr
       Unchanged hstore.lock
    ");
    assert_eq!(site.lock_text(), first);

    site.add(
        tool("lib")
            .version("3.0")
            .version("2.0")
            .body("variant('fast', default=True)"),
    );
    site.write("hstore.toml", "roots = ['other', 'app']");
    site.ok("lock");
    assert_eq!(
        site.locked(),
        ["app@1.0", "lib@2.0", "openmpi@1.0", "other@1.0"]
    );
    assert!(site.lock_text().contains("fast = false"));

    assert_snapshot!(site.run("lock --upgrade"), @r"
    --- stderr
          Locked 2 roots and 4 packages in hstore.lock
    note: these differ from the earlier lock:
      lib@3.0 in place of lib@2.0
    ");
}

#[test]
fn a_changed_preference_takes_effect_on_its_package_alone() {
    let site = site();
    site.write("hstore.toml", "roots = ['app']");
    site.ok("sync");
    site.add(super::mpi("openmpi").version("5.0").version("1.0"));
    site.write(
        "hstore.toml",
        "roots = ['app']\npackages.lib.version = ['1.0']",
    );
    site.ok("lock");
    assert_eq!(site.locked(), ["app@1.0", "lib@1.0", "openmpi@1.0"]);
}

#[test]
fn what_follows_a_compiler_goes_to_the_package() {
    let site = site().with(
        tool("solver")
            .needs("c", "build")
            .body("variant('fast', default=False)"),
    );
    site.write(
        "spack.yaml",
        "spack:\n  specs: ['solver%gcc+fast cflags=-O1', 'lib%gcc']",
    );
    assert_snapshot!(site.run("lock"), @r"
    --- stderr
    note: `+fast cflags=-O1` after `%gcc` is taken to be about solver; to say so, write it before the `%`
    note: lib compiles nothing, so its `%gcc` is left out
          Locked 2 roots and 5 packages in hstore.lock
    ");
    assert!(site.lock_text().contains("fast = true"));
}

#[test]
fn a_projects_repository_comes_first() {
    let site = site();
    site.write("own/repo.yaml", "repo:\n  namespace: own\n  api: v2.2\n");
    site.write(
        "own/packages/lib/package.py",
        tool("lib").version("9").text(),
    );
    site.write(
        "spack.yaml",
        "spack:\n  specs: [lib]\n  repos: [./own, $spack/var/spack/repos/builtin]",
    );
    site.ok("lock");
    assert_eq!(site.locked(), ["lib@9"]);
}
