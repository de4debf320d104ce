//! How requests are typed, and how their answers are shown.

use insta::assert_snapshot;

use crate::site::{Site, recipe};

fn site() -> Site {
    Site::new()
        .with(
            recipe("app")
                .depends_on("lib")
                .needs("tool", "build")
                .body(r#"variant("hydra", default=True)"#),
        )
        .with(
            recipe("lib")
                .version("2.0")
                .version("1.0")
                .body(r#"variant("mode", default="a", values=("a", "b"))"#),
        )
        .with(recipe("tool").depends_on("lib"))
}

#[test]
fn the_tree_says_what_each_node_needs() {
    let site = site();
    assert_snapshot!(site.run("spec app ^lib@1"), @r"
    build  /[HASH]  app@1.0 +hydra build_system=generic
    build  /[HASH]  ├─ lib@1.0 build_system=generic mode=a
    build  /[HASH]  └─ tool@1.0 build_system=generic (for building)
    --- stderr
            Plan 3 to build
    ");
    site.realise("tool");
    assert_snapshot!(site.run("realise --dry-run app"), @r"
    build      /[HASH]  app@1.0 +hydra build_system=generic
    installed  /[HASH]  ├─ lib@2.0 build_system=generic mode=a
    installed  /[HASH]  └─ tool@1.0 build_system=generic (for building)
    --- stderr
            Plan 1 to build, 2 installed
    ");
    site.realise("app");
    assert_snapshot!(site.run("spec app"), @r"
    installed  /[HASH]  app@1.0 +hydra build_system=generic
    installed  /[HASH]  └─ lib@2.0 build_system=generic mode=a
    --- stderr
            Plan 2 installed
    ");
}

#[test]
fn json_has_the_roots_first() {
    let outcome = site()
        .env("HSTORE_TARGET", "x86_64")
        .run("spec --json tool");
    let mut graph: serde_json::Value = serde_json::from_str(&outcome.success()).unwrap();
    for node in graph["nodes"].as_array_mut().unwrap() {
        node["os"] = "[OS]".into();
        node["path"] = node["path"].as_str().unwrap().rsplit('/').next().into();
    }
    assert_snapshot!(outcome.steady(&format!("{graph:#}")), @r#"
    {
      "nodes": [
        {
          "deps": [
            {
              "node": 1,
              "types": [
                "build",
                "link"
              ],
              "virtuals": []
            }
          ],
          "download_size": null,
          "external": false,
          "flags": {},
          "git_ref": null,
          "hash": "[HASH]",
          "name": "tool",
          "namespace": "toy",
          "older_recipe": false,
          "os": "[OS]",
          "patches": [],
          "path": "[HASH]-tool-1.0",
          "platform": "linux",
          "provisional": false,
          "spliced_from": null,
          "status": "build",
          "target": "x86_64",
          "variants": {
            "build_system": [
              "generic"
            ]
          },
          "version": "1.0"
        },
        {
          "deps": [],
          "download_size": null,
          "external": false,
          "flags": {},
          "git_ref": null,
          "hash": "[HASH]",
          "name": "lib",
          "namespace": "toy",
          "older_recipe": false,
          "os": "[OS]",
          "patches": [],
          "path": "[HASH]-lib-2.0",
          "platform": "linux",
          "provisional": false,
          "spliced_from": null,
          "status": "build",
          "target": "x86_64",
          "variants": {
            "build_system": [
              "generic"
            ],
            "mode": [
              "a"
            ]
          },
          "version": "2.0"
        }
      ],
      "roots": [
        0
      ]
    }
    "#);
}

#[test]
fn a_dash_turns_a_variant_off_and_flags_may_follow() {
    let graph = site().json("spec APP -hydra 'cflags=-g -O -DX=0' --json");
    assert_eq!(graph["nodes"][0]["variants"]["hydra"], false);
    assert_eq!(
        graph["nodes"][0]["flags"],
        serde_json::json!({"cflags": ["-g", "-O", "-DX=0"]})
    );
}

#[test]
fn mistakes_are_underlined() {
    let site = site();
    let requests = [
        "app@",
        "aap",
        "app+hydro",
        "+hydra",
        "/zzzzzzz",
        "app --source nope=repo",
    ];
    assert_snapshot!(requests.map(|request| site.run(&format!("spec {request}")).to_string()).concat(), @r"
    --- stderr
    error: expected a version after `@`
      app@
         ^
    hint: a spec looks like `hdf5@1.10 +mpi ~cxx ^mpich`
    --- exit 2
    --- stderr
    error: cannot solve `aap`
        aap
        ^^^
      no repository has a package named aap
    hint: did you mean `app`?
    --- exit 1
    --- stderr
    error: cannot solve `app+hydro`
        app+hydro
            ^^^^^
      you asked for `app+hydro`
      app has no variant `hydro` ([SITE]/repo/packages/app/package.py)
    hint: did you mean `hydra`?
    hint: `app` solves
    --- exit 1
    --- stderr
    error: `+hydra` names no package
    hint: put the name first; `hstore search` finds names
    --- exit 2
    --- stderr
    error: no installed entry has a hash that starts with `zzzzzzz`
    hint: `hstore list` shows the hashes
    --- exit 1
    --- stderr
    error: `--source` names `nope`, which is not built for this request
    hint: `hstore spec` shows the names in the graph
    --- exit 1
    ");
}

#[test]
fn an_entry_can_be_asked_for_by_its_hash() {
    let site = site();
    let old = site.realise("lib@1 mode=b");
    let hash = &old.file_name().unwrap().to_str().unwrap()[..7];
    site.realise("lib@2");
    assert_eq!(site.realise(&format!("/{hash}")), old);
    let graph = site.json(&format!("spec --json --fresh tool ^/{hash}"));
    assert_eq!(graph["nodes"][1]["path"], old.to_str().unwrap());
}

#[test]
fn each_root_gets_a_line() {
    let paths = site().ok("realize tool lib");
    let names: Vec<_> = paths
        .lines()
        .map(|path| &path.rsplit('/').next().unwrap()[33..])
        .collect();
    assert_eq!(names, ["tool-1.0", "lib-2.0"]);
}

#[test]
fn only_a_request_makes_a_file_an_input() {
    let site = Site::new();
    let file = site.write("site.conf", "first");
    site.add(
        recipe("toy")
            .body(&format!(r#"variant("config", default={file:?})"#))
            .install(r#"install(spec.variants["config"].value, join_path(prefix, "copy"))"#),
    );
    assert_eq!(site.run("realise toy").code, Some(1));

    for text in ["first", "second"] {
        site.write("site.conf", text);
        let outcome = site.run("realise toy config=site.conf");
        assert_eq!(
            fs_err::read_to_string(outcome.success() + "/copy").unwrap(),
            text
        );
        assert!(
            outcome
                .to_string()
                .contains("note: [SITE]/site.conf is hashed and shown to the build of toy\n")
        );
    }
}
