//! Keys of a site's file that steer targets, externals, recipes and builds.

use insta::assert_snapshot;

use super::{site, tool};
use crate::site::{Site, recipe};

fn node(site: &Site, arguments: &str, name: &str) -> serde_json::Value {
    let graph = site.json(arguments);
    let mut nodes = graph["nodes"].as_array().unwrap().iter();
    nodes.find(|node| node["name"] == name).unwrap().clone()
}

#[test]
fn a_target_that_this_machine_cannot_run_needs_host_compatible_off() {
    let site = site().env("HSTORE_TARGET", "x86_64");
    // No machine that runs these tests is a Xeon Phi.
    let project = |compatible: bool| {
        let concretizer = format!("{{targets: {{host_compatible: {compatible}}}}}");
        site.write("spack.yaml", format!("spack:\n  specs: [lib]\n  concretizer: {concretizer}\n  packages: {{all: {{target: [mic_knl]}}}}"));
    };
    project(true);
    assert_snapshot!(site.told("lock"), @r"
    --- stderr
    note: this machine cannot run mic_knl, so builds are for x86_64; to build for it anyway, set `concretizer.targets.host_compatible` to false
          Locked 1 root and 1 package in hstore.lock
    ");
    project(false);
    assert_eq!(node(&site, "lock --json", "lib")["target"], "mic_knl");
    site.ok("sync --locked");
}

const EXTERNALS: &str = "packages:
  io:
    externals:
    - {spec: io@1.0, prefix: io, dependencies: [{spec: mpich, deptypes: link, virtuals: mpi}, {id: second}]}
  mpich:
    externals: [{spec: mpich@1.0, prefix: mpich}]
  lib:
    externals: [{spec: lib@2.0, prefix: lib}, {spec: lib@1.0, prefix: old, id: second}]
";

fn with_externals() -> Site {
    let script = r#"echo '#include <io.h>' > main.c; echo 'int main(void) { return MPI + OLD; }' >> main.c; $CC main.c -o $out/reader"#;
    let site = site()
        .with(tool("io").depends_on("mpi").depends_on("lib"))
        .with(
            recipe("reader")
                .needs("c", "build")
                .depends_on("io")
                .shell(script),
        );
    site.write("io/include/io.h", "#include <mpi.h>\n#include <old.h>\n");
    site.write("mpich/include/mpi.h", "#define MPI 0\n");
    site.write("old/include/old.h", "#define OLD 0\n");
    site.write("packages.yaml", EXTERNALS);
    site
}

#[test]
fn the_dependencies_of_an_external_are_in_the_graph() {
    let site = with_externals();
    site.write(
        "spack.yaml",
        "spack:\n  specs: [reader, app]\n  include: [packages.yaml]",
    );
    site.ok("sync");
    assert_eq!(
        site.locked(),
        ["app@1.0", "io@1.0", "lib@1.0", "mpich@1.0", "reader@1.0"]
    );
    site.ok("sync --locked");

    site.write(
        "packages.yaml",
        EXTERNALS.replace("{id: second}", "{spec: lib}"),
    );
    assert_snapshot!(site.told("lock"), @r"
    --- stderr
    error: [SITE]/packages.yaml:4: more than one external is `lib`
    hint: give the one that is meant an `id` of its own, and name that here
    --- exit 1
    ");
    site.write(
        "packages.yaml",
        EXTERNALS.replace("{id: second}", "{spec: io}"),
    );
    assert!(
        site.told("lock")
            .contains("the external `io@1.0` depends on itself")
    );
}

#[test]
fn an_import_keeps_the_dependencies_of_externals() {
    let site = with_externals();
    site.ok("host import packages.yaml");
    assert_eq!(node(&site, "spec --json reader", "lib")["version"], "1.0");
    site.realise("reader");
}

#[test]
fn package_attributes_reach_the_source_the_build_and_its_dependents() {
    let site = Site::new();
    let archive = site.archive("lib-1.0", &[("file", "moved")]);
    let sha256 = archive.split_once(", ").unwrap().1;
    let body = "url = 'file:///nowhere/lib-1.0.tar.gz'\nlevel = 1\nlabel = 'plain'";
    let install = "open(join_path(prefix, 'said'), 'w').write(repr((self.level, self.label, open('file').read())))";
    site.add(
        recipe("lib")
            .body(body)
            .source("1.0", sha256)
            .install(install),
    );
    let install = "open(join_path(prefix, 'heard'), 'w').write(repr(spec['lib'].package.level))";
    site.add(recipe("app").depends_on("lib").install(install));
    let synced = |attributes: &str| {
        let attributes = format!("{{url: 'file://$env/sources/lib-1.0.tar.gz', {attributes}}}");
        site.write(
            "spack.yaml",
            format!(
                "spack:\n  specs: [app]\n  packages: {{lib: {{package_attributes: {attributes}}}}}"
            ),
        );
        site.ok("sync");
        ["said", "heard"]
            .map(|file| fs_err::read_to_string(site.path(".spack-env/view").join(file)).unwrap())
    };
    assert_eq!(synced("level: 2, label: '3'"), ["(2, '3', 'moved')", "2"]);
    assert_eq!(
        synced("level: [true, 1.5]"),
        ["([True, 1.5], 'plain', 'moved')", "[True, 1.5]"]
    );
}

#[test]
fn build_jobs_limits_the_jobs() {
    let install = "open(join_path(prefix, 'jobs'), 'w').write(str(make_jobs))";
    let site = Site::new().with(recipe("lib").install(install));
    site.write("home/config.toml", "jobs = 7");
    site.write(
        "spack.yaml",
        "spack:\n  specs: [lib]\n  config: {build_jobs: 1}",
    );
    site.ok("sync");
    assert_eq!(
        fs_err::read_to_string(site.path(".spack-env/view/jobs")).unwrap(),
        "1"
    );
}

#[test]
fn builds_run_in_the_first_usable_stage_of_the_users_settings() {
    let site = Site::new()
        .with(recipe("lib").shell("false"))
        .env("USER", "ada");
    site.write("file", "");
    let stages = format!(
        "['$NO_SUCH_SCRATCH/stage', '{0}/file/stage', '{0}/scratch/$user']",
        site.path("").display()
    );
    site.write("config.yaml", format!("config:\n  build_stage: {stages}"));
    site.ok("host import config.yaml");
    site.run("realise --keep-failed lib");
    let folders = fs_err::read_dir(site.path("scratch/ada")).unwrap();
    let folders: Vec<_> = folders.map(|entry| entry.unwrap().path()).collect();
    assert!(
        matches!(folders.as_slice(), [own] if own.join("lib-1").is_dir()),
        "{folders:?}"
    );

    site.ok("config set build_stage '$NO_SUCH_SCRATCH'");
    assert_snapshot!(site.told("realise lib"), @r"
    --- stderr
    error: no place in the `build_stage` setting can be used:
      $NO_SUCH_SCRATCH: a variable in it is not set
    hint: add one that you can write, or set `build_dir`
    --- exit 1
    ");
    site.write("hstore.toml", "roots = ['lib']\nbuild_stage = 'here'");
    assert!(
        site.told("lock")
            .contains("a project may not set `build_stage`")
    );
}
