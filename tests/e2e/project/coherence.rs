//! Stacks with several compilers, MPIs and targets.

use insta::assert_snapshot;

use super::mpi;
use crate::site::{Recipe, Site, recipe};

fn compiled(name: &str) -> Recipe {
    recipe(name).needs("c", "build")
}

/// Has the compilers toycc@13 and toycc@14, which are scripts around gcc.
fn site() -> Site {
    let site = Site::new()
        .with(
            recipe("toycc")
                .version("14")
                .version("13")
                .body("provides('c')"),
        )
        .with(mpi("mpich").needs("c", "build"))
        .with(mpi("openmpi").needs("c", "build"))
        .with(compiled("lib"))
        .with(compiled("serial").depends_on("lib"))
        .with(compiled("app").depends_on("mpi").depends_on("lib"));
    let mut settings = String::new();
    for version in ["13", "14"] {
        let program = site.write(
            &format!("cc{version}/bin/toycc"),
            "#!/bin/sh\nexec /usr/bin/gcc \"$@\"\n",
        );
        fs_err::set_permissions(
            &program,
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        let prefix = site.path(&format!("cc{version}"));
        settings += &format!(
            "[[packages.toycc.externals]]\nspec = 'toycc@{version}'\nprefix = {prefix:?}\ncompilers.c = {program:?}\n"
        );
    }
    site.write("home/config.toml", settings);
    site
}

/// The lines of a table without their hashes, nor the system's own packages.
fn rows(table: &str) -> String {
    let noise = regex::Regex::new(r"/\w{7} +| build_system=\w+|  pinned|  [0-9.]+ (Ki)?B").unwrap();
    let own = table.lines().filter(|line| !line.starts_with("external"));
    own.map(|line| noise.replace_all(line, "") + "\n").collect()
}

/// Each root of a lock, with the compiler of each package that it links.
fn locked(site: &Site) -> String {
    let graph = site.json("lock --json");
    let nodes = graph["nodes"].as_array().unwrap();
    let beneath = |node: &serde_json::Value| -> Vec<&serde_json::Value> {
        let edges = node["deps"].as_array().unwrap().iter();
        edges
            .map(|edge| &nodes[edge["node"].as_u64().unwrap() as usize])
            .collect()
    };
    let describe = |node: &serde_json::Value| {
        let compiler = beneath(node)
            .into_iter()
            .find(|other| other["name"] == "toycc");
        let version = compiler.map_or("gcc", |compiler| compiler["version"].as_str().unwrap());
        format!("{}%{version}", node["name"].as_str().unwrap())
    };
    let line = |root: &serde_json::Value| {
        let root = &nodes[root.as_u64().unwrap() as usize];
        let own = beneath(root)
            .into_iter()
            .filter(|node| node["namespace"] == "toy" && node["name"] != "toycc");
        [root]
            .into_iter()
            .chain(own)
            .map(describe)
            .collect::<Vec<_>>()
            .join(" ")
            + "\n"
    };
    graph["roots"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn builds_of_the_same_compiler_and_target_are_reused_and_told_apart() {
    let site = site().env("HSTORE_TARGET", "x86_64");
    for build in ["%toycc@13", "%toycc@14", "target=x86_64_v2 %toycc@14"] {
        site.realise(&format!("--fresh lib {build}"));
    }
    assert_snapshot!(rows(&site.ok("spec serial %toycc@13")), @r"
    build      serial@1.0
    installed  ├─ lib@1.0
    ");
    let reused = |request: &str| {
        let graph = site.json(&format!("spec --json {request}"));
        let lib = graph["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .find(|node| node["name"] == "lib");
        lib.unwrap()["path"].as_str().unwrap().to_owned()
    };
    for build in ["%toycc@13", "%toycc@14", "target=x86_64_v2 %toycc@14"] {
        assert_eq!(
            reused(&format!("serial {build}")),
            site.ok(&format!("realise --fresh lib {build}"))
        );
    }
    let mut listed: Vec<_> = rows(&site.ok("list lib"))
        .lines()
        .map(str::to_owned)
        .collect();
    listed.sort();
    assert_snapshot!(listed.join("\n"), @r"
    lib@1.0  target=x86_64 %toycc@13
    lib@1.0  target=x86_64 %toycc@14
    lib@1.0  target=x86_64_v2 %toycc@14
    ");
    assert_snapshot!(rows(&site.ok("spec lib %toycc@13")), @"installed  lib@1.0 target=x86_64 %toycc@13");
}

#[test]
fn a_graph_that_mixes_compilers_gets_a_note() {
    let outcome = site().run("spec serial %toycc@14 ^lib %toycc@13");
    let text = outcome.to_string();
    assert!(
        text.contains("note: serial mixes compilers: toycc@14 for serial; toycc@13 for lib; `%%toycc@14` prefers one throughout"),
        "{text}"
    );
    assert_snapshot!(rows(&outcome.success()), @r"
    build     serial@1.0 %toycc@14
    build     ├─ lib@1.0 %toycc@13
    ");
}

#[test]
fn a_root_links_the_mpi_that_its_own_compiler_builds() {
    let site = site();
    let roots = "roots = ['mpich %toycc@14', 'mpich %toycc@13', 'app %toycc@13', 'app %toycc@14']";
    site.write(
        "hstore.toml",
        format!("view = false\nunify = 'when_possible'\n{roots}"),
    );
    assert_snapshot!(locked(&site), @r"
    mpich%14
    mpich%13
    app%13 lib%gcc mpich%13
    app%14 lib%gcc mpich%14
    ");
    site.ok("sync");
    let history = site.ok("profile history -p .");
    let mut changes: Vec<_> = history.lines().skip(1).map(str::trim).collect();
    changes.sort_unstable();
    assert_snapshot!(changes.join("\n"), @r"
    added app@1.0 %toycc@13
    added app@1.0 %toycc@14
    added mpich@1.0 %toycc@13
    added mpich@1.0 %toycc@14
    ");
}

#[test]
fn a_hierarchy_gives_the_roots_compiler_to_all_that_no_core_compiler_builds() {
    let site = site();
    site.write(
        "spack.yaml",
        "spack:
  specs: [{matrix: [[app], ['%toycc@13', '%toycc@14'], [^mpich]]}]
  view: false
  concretizer: {unify: when_possible}
  modules: {default: {enable: [lmod], lmod: {core_compilers: [toycc@13]}}}",
    );
    assert_snapshot!(locked(&site), @r"
    app%13 lib%13 mpich%13
    app%14 lib%14 mpich%14
    ");
}

#[test]
fn compiler_mixing_can_be_forbidden() {
    let site = site();
    let project = |mixing: &str| {
        site.write(
            "spack.yaml",
            format!(
                "spack:\n  specs: [app %toycc@13]\n  concretizer:\n    compiler_mixing: {mixing}"
            ),
        );
        locked(&site)
    };
    assert_eq!(project("true"), "app%13 lib%gcc openmpi%gcc\n");
    assert_eq!(project("false"), "app%13 lib%13 openmpi%13\n");
    assert_eq!(project("[lib]"), "app%13 lib%gcc openmpi%13\n");
}

#[test]
fn the_mpi_is_listed_where_builds_differ_in_it() {
    let site = super::site();
    site.realise("app ^mpich");
    assert_snapshot!(rows(&site.ok("list app")), @"app@1.0");
    site.realise("app ^openmpi");
    let mut listed: Vec<_> = rows(&site.ok("list app"))
        .lines()
        .map(str::to_owned)
        .collect();
    listed.sort();
    assert_eq!(listed, ["app@1.0  ^mpich@1.0", "app@1.0  ^openmpi@1.0"]);
}

#[test]
fn a_package_that_declares_no_language_keeps_its_hash_when_what_it_links_is_reused() {
    let site = Site::new()
        .with(compiled("lib"))
        .with(recipe("plain").depends_on("lib"));
    let program = site.write("gcc/bin/gcc", "#!/bin/sh\nexec /usr/bin/gcc \"$@\"\n");
    fs_err::set_permissions(
        &program,
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let external = format!(
        "{{spec: 'gcc@99 languages:=c', prefix: gcc, compilers: {{c: {}}}}}",
        program.display()
    );
    let hash = |specs: &str| {
        site.write(
            "spack.yaml",
            format!("spack:\n  specs: {specs}\n  packages: {{gcc: {{externals: [{external}]}}}}"),
        );
        let graph = site.json("lock --upgrade --json");
        let plain = graph["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .find(|node| node["name"] == "plain");
        plain.unwrap()["hash"].clone()
    };
    assert_eq!(
        hash(
            "[{group: first, specs: [lib %gcc@99]}, {group: second, needs: [first], specs: [plain]}]"
        ),
        hash("[plain ^lib %gcc@99]")
    );
}
