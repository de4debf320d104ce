//! `spack.lock`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::toy::{depend, lock, node};
use super::{site, spack};
use crate::site::{Site, recipe};

/// `app` needs `lib` and an MPI. Left to itself, a solve takes `lib@2.0~fast` and mpich.
fn project() -> Site {
    let lib = recipe("lib").version("2.0").version("1.0");
    let site = Site::new()
        .with(recipe("app").depends_on("lib").depends_on("mpi"))
        .with(lib.body("variant('fast', default=False)"))
        .with(recipe("mpich").body("provides('mpi')"))
        .with(recipe("openmpi").body("provides('mpi')"));
    site.write(
        "user/.config/hstore/config.toml",
        format!(
            "repos.toy.path = {:?}\npackages.all.providers.mpi = ['mpich']",
            site.path("repo")
        ),
    );
    site.write("spack.yaml", "spack: {specs: [app]}");
    site
}

fn graph(lib: Value) -> [Value; 3] {
    let (mpi, mut app) = (
        node("openmpi", "1.0", json!({})),
        node("app", "1.0", json!({})),
    );
    depend(&mut app, &lib, &["build", "link"], &[]);
    depend(&mut app, &mpi, &["build", "link"], &["mpi"]);
    [lib, mpi, app]
}

fn old_graph() -> [Value; 3] {
    graph(node("lib", "1.0", json!({"fast": true, "cflags": []})))
}

/// The packages that a command locks.
fn locked(site: &Site, command: &str) -> String {
    let describe = |node: &Value| {
        let fast = if node["variants"]["fast"] == true {
            "+fast"
        } else {
            ""
        };
        format!("{}@{}{fast}", node["name"], node["version"]).replace('"', "")
    };
    let graph = site.json(&format!("{command} --json"));
    let mut nodes = Vec::from_iter(graph["nodes"].as_array().unwrap().iter().map(describe));
    nodes.sort();
    nodes.join(" ")
}

const OLD: &str = "app@1.0 lib@1.0+fast openmpi@1.0";
const NEW: &str = "app@1.0 lib@2.0 mpich@1.0";

#[test]
fn a_lock_of_every_version_keeps_its_versions_variants_and_providers() {
    let site = project();
    for version in 1..=7 {
        let text = lock(version, "app", &old_graph());
        let file = site.write("spack.lock", &text);
        assert_eq!(locked(&site, "lock"), OLD, "version {version}");
        assert_eq!(fs_err::read_to_string(file).unwrap(), text);
        fs_err::remove_file(site.path("hstore.lock")).unwrap();
    }
    assert_snapshot!(site.run("lock").stderr, @"
    note: 3 of 3 packages stay as spack.lock has them
          Locked 1 root and 3 packages in hstore.lock
    ");
    assert_eq!(locked(&site, "lock --upgrade"), NEW);
    assert_eq!(locked(&site, "lock"), NEW);
}

#[test]
fn what_cannot_be_kept_is_listed_with_the_reason() {
    let site = project();
    let losses = |lib| {
        site.write("spack.lock", lock(6, "app", &graph(lib)));
        let stderr = site.run("lock").stderr;
        fs_err::remove_file(site.path("hstore.lock")).unwrap();
        site.run("--version").steady(&stderr)
    };
    assert_snapshot!(losses(node("lib", "0.9", json!({"fast": true}))), @"
    note: 2 of 3 packages stay as spack.lock has them
      lib@0.9 became lib@2.0: its recipe no longer has that version
          Locked 1 root and 3 packages in hstore.lock
    ");
    assert_snapshot!(losses(node("lib", "1.0", json!({"fast": true, "gone": "x"}))), @"
    note: 2 of 3 packages stay as spack.lock has them
      lib@1.0 is without `gone=x`: its recipe no longer has the variant `gone`
          Locked 1 root and 3 packages in hstore.lock
    ");
    site.add(recipe("app").depends_on("lib@2:").depends_on("mpi"));
    site.write("spack.yaml", "spack: {specs: [app, openmpi]}");
    assert_snapshot!(losses(node("lib", "1.0", json!({}))), @"
    note: 2 of 3 packages stay as spack.lock has them
      `openmpi` is not among its roots
      lib@1.0 became lib@2.0: app depends on `lib@2:` ([SITE]/repo/packages/app/package.py:5)
          Locked 2 roots and 3 packages in hstore.lock
    ");
}

#[test]
fn no_variant_is_given_up_to_escape_what_cannot_be_kept_beneath_it() {
    let site = project();
    let mut lib = node("lib", "1.0", json!({"fast": true}));
    let mut nodes = Vec::new();
    let mut rules = recipe("lib").body("variant('fast', default=False)");
    for name in ["one", "two", "three"] {
        site.add(recipe(name));
        rules = rules.body(&format!("depends_on('{name}', when='+fast')"));
        nodes.push(node(name, "0.9", json!({})));
        depend(&mut lib, nodes.last().unwrap(), &["build", "link"], &[]);
    }
    site.add(rules);
    nodes.extend(graph(lib));
    site.write("spack.lock", lock(6, "app", &nodes));
    assert_eq!(
        locked(&site, "lock"),
        "app@1.0 lib@1.0+fast one@1.0 openmpi@1.0 three@1.0 two@1.0"
    );
}

#[test]
fn what_a_root_has_come_to_need_stays_as_another_root_had_it() {
    let site = project().with(recipe("top").depends_on("lib"));
    site.write("spack.yaml", "spack: {specs: [top]}");
    let mut nodes = old_graph().to_vec();
    nodes.push(node("top", "1.0", json!({})));
    let mut both: Value = serde_json::from_str(&lock(6, "top", &nodes)).unwrap();
    let app = json!({"hash": nodes[2]["hash"], "spec": "app"});
    both["roots"].as_array_mut().unwrap().push(app);
    site.write("spack.lock", both.to_string());
    assert_eq!(locked(&site, "lock"), "lib@1.0+fast top@1.0");
}

#[test]
fn a_lock_that_cannot_be_read_is_refused_and_the_solve_goes_on() {
    let site = project();
    site.write("spack.lock", lock(99, "app", &old_graph()));
    assert_snapshot!(site.run("lock --dry-run").stderr, @"
    warning: solving without Spack's lock: spack.lock: it has format 99, and this hstore reads Spack's locks up to format 7
    hint: upgrade hstore
    note: this is a dry run, so hstore.lock is not written
    ");
    site.write("spack.lock", lock(6, "app", &old_graph()[1..]));
    assert_snapshot!(site.run("lock --dry-run").stderr, @r#"
    warning: solving without Spack's lock: spack.lock: it is damaged: it lacks the "lib" that app@1.0 needs
    hint: restore it, or have `spack concretize --force` write it again
    note: this is a dry run, so hstore.lock is not written
    "#);
    let mut circle = old_graph();
    let app = circle[2].clone();
    depend(&mut circle[0], &app, &["link"], &[]);
    site.write("spack.lock", lock(6, "app", &circle));
    assert_snapshot!(site.run("lock --dry-run").stderr, @"
    warning: solving without Spack's lock: spack.lock: it is damaged: app@1.0 leads to a circle of dependencies
    hint: restore it, or have `spack concretize --force` write it again
    note: this is a dry run, so hstore.lock is not written
    ");
    assert_eq!(locked(&site, "lock"), NEW);
}

#[test]
fn a_branch_stays_at_the_commit_that_spack_locked() {
    let site = Site::new();
    let script = "git init -qb main git; cd git; for n in 1 2; do echo $n > n; git add n
        git -c user.name=a -c user.email=a@example.org commit -qm $n; done; git rev-parse HEAD~";
    let first = site
        .finish(site.program("sh").args(["-ec", script]))
        .success();
    let git = format!(
        "git = 'file://{}'\nversion('main', branch='main')",
        site.path("git").display()
    );
    site.add(recipe("tool").body(&git).shell("cp n $out"));
    site.write("spack.yaml", "spack: {specs: [tool], view: view}");
    site.write(
        "spack.lock",
        lock(6, "tool", &[node("tool", "main", json!({"commit": first}))]),
    );
    site.ok("sync");
    assert_eq!(fs_err::read_to_string(site.path("view/n")).unwrap(), "1\n");
}

#[test]
fn a_locks_own_builds_are_taken_from_the_tree() {
    let site = site();
    let mut spack = spack(&site, false);
    site.write("spack.lock", lock(6, "app", &spack.nodes));
    spack.install(node("lib", "2.0", json!({})), &[], "true");
    site.write(
        "spack.yaml",
        "spack: {specs: [app], concretizer: {reuse: false}}",
    );
    site.ok("cache add spack --spack --in-place");
    site.ok("sync --no-build");
    assert_eq!(site.ok("run -- app"), "spack");
    site.ok("sync --locked --no-build");
}

#[test]
fn include_concrete_brings_in_roots_and_answers_and_follows_their_changes() {
    for include in ["include_concrete: [base]", "include: [base/spack.lock]"] {
        let site = project().with(recipe("top").depends_on("lib"));
        site.write("spack.yaml", format!("spack: {{specs: [top], {include}}}"));
        site.write("base/spack.lock", lock(5, "app", &old_graph()));
        assert_eq!(locked(&site, "lock"), format!("{OLD} top@1.0"));
        assert_eq!(
            locked(&site, "lock --upgrade").matches("lib@1.0").count(),
            1
        );

        site.write(
            "base/spack.lock",
            lock(5, "app", &graph(node("lib", "2.0", json!({})))),
        );
        assert!(
            site.run("sync --locked")
                .stderr
                .contains("`include_concrete` has changed")
        );
        assert!(locked(&site, "lock").contains("lib@2.0 openmpi@1.0"));
    }
    let site = project();
    site.write("top/hstore.toml", "include_concrete = ['..']");
    assert_snapshot!(site.run("lock top"), @"
    --- stderr
    error: top/hstore.toml:1: there is no lock in [SITE]/top/..
    hint: give the environment's folder, and run `hstore lock` there if it has no lock
    --- exit 1
    ");
    site.write("spack.yaml", "spack: {specs: [app ^lib@1 ^openmpi]}");
    site.ok("lock");
    assert_eq!(locked(&site, "lock top"), "app@1.0 lib@1.0 openmpi@1.0");
}
