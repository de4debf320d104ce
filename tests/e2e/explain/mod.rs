//! `why`, `diff`, `graph`, and refusals as the binary prints them.

use insta::assert_snapshot;

use crate::site::{Site, recipe};

fn stack() -> Site {
    let lib = recipe("lib").version("3.0").version("2.0").version("1.0");
    let app = recipe("app")
        .depends_on("middle")
        .depends_on("net")
        .needs("maker", "build");
    Site::new()
        .with(app.body("variant('old', default=False)\ndepends_on('lib@1', when='+old')"))
        .with(recipe("middle").depends_on("lib@:2"))
        .with(recipe("maker").depends_on("middle"))
        .with(recipe("wire").body("provides('net')"))
        .with(lib.body("variant('shared', default=True)\nconflicts('~shared', when='@2.0', msg='it needs dlopen')"))
}

#[test]
fn a_refusal_cites_lines_and_suggests_a_request() {
    assert_snapshot!(stack().run("spec app ^lib@2:~shared"), @r"
    --- stderr
    error: cannot solve `app ^lib@2:~shared`
      you asked for `app ^lib@2:`
      you asked for `app ^lib~shared`
      app depends on `middle` ([SITE]/repo/packages/app/package.py:5)
      lib conflicts with `~shared` when `@2.0`: it needs dlopen ([SITE]/repo/packages/lib/package.py:9)
      middle depends on `lib@:2` ([SITE]/repo/packages/middle/package.py:5)
    hint: `app ^lib@2:+shared` solves
    --- exit 1
    ");
}

#[test]
fn why_gives_the_path_and_what_holds_a_version_back() {
    let site = stack();
    assert_snapshot!(site.run("why lib app"), @r"
    lib@2.0 is in the graph because
      app depends on `middle` ([SITE]/repo/packages/app/package.py:5)
      middle depends on `lib@:2` ([SITE]/repo/packages/middle/package.py:5)
    No newer release, up to 3.0, is possible:
      app depends on `middle` ([SITE]/repo/packages/app/package.py:5)
      middle depends on `lib@:2` ([SITE]/repo/packages/middle/package.py:5)
    ");
    assert_snapshot!(site.run("why net app"), @r"
    wire@1.0 is in the graph because
      app depends on `net` ([SITE]/repo/packages/app/package.py:6)
      wire provides net
    Its recipe has no newer release.
    ");
    assert_snapshot!(site.run("why lbi app"), @r"
    --- stderr
    error: lbi is not in the graph of `app`
    hint: did you mean `lib`?
    --- exit 1
    ");
    let answer = &site.json("why --json lib app")["nodes"][0];
    assert_eq!(answer["chain"][1]["dependent"], "middle");
    assert_eq!(answer["newer"]["possible"], false);
}

#[test]
fn why_says_what_a_newer_version_would_cost() {
    let lib = recipe("lib").version("2.0").version("1.0");
    let site = Site::new()
        .with(recipe("app").depends_on("lib"))
        .with(lib.body("variant('shared', default=True)\nconflicts('+shared', when='@2.0')"))
        .with(recipe("tool").version("2.0").version("1.0"));
    assert_snapshot!(site.run("why lib app"), @r"
    lib@1.0 is in the graph because
      app depends on `lib` ([SITE]/repo/packages/app/package.py:5)
    2.0 is possible, but the graph as a whole would rank lower.
    With 2.0:
      lib variant shared: true -> false
    ");
    site.realise("tool@1.0");
    assert_snapshot!(site.run("why tool"), @r"
    tool@1.0 is what you asked for
    2.0 is possible, but this one exists already; `--fresh` ignores that.
    ");
}

#[test]
fn diff_follows_a_change_down_to_its_cause() {
    let site = stack();
    assert_snapshot!(site.run("diff app app+old"), @r"
    app /[HASH] -> /[HASH]
      variant old: false -> true
      dependency: lib@1.0 is new
      built with another maker, middle
    maker /[HASH] -> /[HASH]
      built with another middle
    middle /[HASH] -> /[HASH]
      built with another lib
    lib /[HASH] -> /[HASH]
      version: 2.0 -> 1.0
    ");
    assert_snapshot!(site.run("diff app 'app ~old'"), @"both are app@1.0 /[HASH]");
    assert_eq!(
        site.json("diff --json lib lib~shared")["differences"][0]["changes"][0]["what"],
        "variant shared"
    );
}

#[test]
fn diff_sees_an_edit_between_an_entry_and_todays_recipe() {
    let site = Site::new().with(recipe("toy").shell("touch $out/a"));
    let before = site.realise("toy");
    site.add(recipe("toy").shell("touch $out/b"));
    let diff = site.json(&format!("diff --json {} toy", before.display()));
    let changes = diff["differences"][0]["changes"].as_array().unwrap();
    assert_eq!(changes.len(), 1);
    assert!(changes[0]["what"].as_str().unwrap().starts_with("code of"));
}

#[test]
fn graph_draws_a_tree_dot_and_svg() {
    let site = stack();
    assert_snapshot!(site.run("graph app"), @r"
    app@1.0
    ├─ maker@1.0 [for building]
    │  └─ middle@1.0
    │     └─ lib@2.0
    ├─ middle@1.0 (*)
    └─ wire@1.0 [net]
    ");
    assert_snapshot!(site.run("graph --runtime --format dot app"), @r#"
    digraph hstore {
      rankdir=LR
      node [shape=box, fontname="sans-serif"]
      n0 [label="app@1.0"]
      n0 -> n1
      n0 -> n2 [label="net"]
      n1 [label="middle@1.0"]
      n1 -> n3
      n2 [label="wire@1.0"]
      n3 [label="lib@2.0"]
    }
    "#);
    assert_eq!(
        site.json("graph --json --runtime app")["nodes"]
            .as_array()
            .unwrap()
            .len(),
        4
    );

    let svg = site.ok("graph --svg app cflags=-DX='<&>'");
    let file = site.write("graph.svg", &svg);
    let count = "import sys, xml.dom.minidom as dom; svg = dom.parse(sys.argv[1]); \
        print(*(len(svg.getElementsByTagName(tag)) for tag in ('text', 'path')))";
    // The edge from app to middle is implied by the path through maker. One text is the key.
    assert_eq!(
        site.finish(site.program("python3").args(["-c", count]).arg(file))
            .success(),
        "6 4"
    );
}

#[test]
fn no_edge_of_an_svg_runs_behind_a_node() {
    let site = stack().with(recipe("top").depends_on("app").depends_on("side"));
    site.add(recipe("side").depends_on("lib"));
    let svg = site.ok("graph --format svg top");
    let numbers = |pattern: &str| -> Vec<[u32; 3]> {
        let pattern = regex::Regex::new(pattern).unwrap();
        let found = pattern.captures_iter(&svg).map(|found| found.extract().1);
        found
            .map(|texts| texts.map(|text| text.parse().unwrap()))
            .collect()
    };
    let boxes = numbers(r#"<rect x="(\d+)" y="(\d+)" width="\d+" height="(\d+)""#);
    // The edge from side to lib passes the columns of maker and middle.
    let lanes = numbers(r" (\d+) (\d+)h([1-9]\d*)");
    assert_eq!((boxes.len(), lanes.len()), (7, 2));
    for [x, y, _] in lanes {
        let covers =
            |&[left, top, height]: &[u32; 3]| left == x && (top..=top + height).contains(&y);
        assert!(!boxes.iter().any(covers), "{svg}");
    }
}

#[test]
fn the_checker_accepts_a_solved_graph() {
    assert_eq!(
        stack().json("check-solve app"),
        serde_json::json!({"verdict": "valid", "nodes": 5})
    );
}
