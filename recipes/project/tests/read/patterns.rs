use std::path::PathBuf;

use hstore_project::Subject;
use hstore_project::modules::{Autoload, System, Tree};
use hstore_spec::{DepTypes, Edge, EntryHash, EnvOp, Graph, Node, Value, VersionSet, Vertex};
use insta::assert_snapshot;

use crate::{Folder, yaml};

/// `py-app@1.2.3+gui %gcc@12.1 ^mpich@4.0`
pub(crate) fn graph() -> Graph {
    let vertex = |name, version: &str, number| Vertex {
        node: Node::new("toy", name, version.parse().unwrap()),
        hash: Some(EntryHash::from_digest(&[number; 32])),
        deps: Vec::new(),
    };
    let mut nodes = vec![
        vertex("py-app", "1.2.3", 0),
        vertex("gcc", "12.1", 1),
        vertex("mpich", "4.0", 2),
    ];
    nodes[0]
        .node
        .variants
        .insert("gui".into(), Value::Bool(true));
    nodes[2]
        .node
        .provides
        .insert("mpi".into(), VersionSet::any());
    nodes[0].deps = vec![
        Edge {
            node: 1,
            types: DepTypes::BUILD,
            virtuals: vec!["c".into()],
        },
        Edge {
            node: 2,
            types: DepTypes::BUILD | DepTypes::LINK,
            virtuals: vec!["mpi".into()],
        },
    ];
    Graph {
        roots: vec![0],
        nodes,
    }
}

fn with_subject<T>(use_it: impl FnOnce(Subject<'_>) -> T) -> T {
    let prefixes = ["/s/app", "/usr", "/s/mpich"].map(PathBuf::from);
    use_it(Subject {
        graph: &graph(),
        prefixes: &prefixes,
        position: 0,
    })
}

fn tcl(folder: &Folder) -> Tree {
    folder
        .read()
        .modules
        .into_iter()
        .find(|tree| tree.system == System::Tcl)
        .unwrap()
}

#[test]
fn every_field_is_filled_in() {
    let patterns = [
        "{name}/{version}-{compiler.name}-{compiler.version}",
        "{NAME}{@version}{%compiler.name}{/hash:4}",
        "{^mpi.name}-{^mpi.version.up_to_1}/{version.up_to_2}/{version.joined}",
        "{architecture}/{architecture.target}/{os}/{namespace}",
        "{variants}/{variants.gui.value}",
        "${PACKAGE}/${VERSION}-${COMPILERNAME}-${HASH:3}",
        "/$os/./{name}//",
        "{^lapack.name}",
        "../{name}",
    ];
    let name = |pattern| {
        let folder = yaml(&format!("modules:\n  tcl:\n    naming_scheme: '{pattern}'"));
        let name = with_subject(|subject| {
            tcl(&folder)
                .projections
                .find(subject)
                .unwrap()
                .name(subject)
        });
        name.unwrap_or_else(|error| folder.steady(crate::shown(&error)))
    };
    assert_snapshot!(patterns.map(name).join("\n"), @r"
    py-app/1.2.3-gcc-12.1
    py-app@1.2.3%gcc/aaaa
    mpich-4/1.2/123
    linux-unknown-x86_64/x86_64/unknown/toy
    +gui/True
    py-app/1.2.3-gcc-aaa
    rhel8/py-app
    spack.yaml:3: `{^lapack.name}` has no value for py-app@1.2.3
    hint: mend the field, or give the pattern a key that only such packages match, as `^mpi`
    spack.yaml:3: `../py-app`, the name for py-app@1.2.3, leads out of its tree
    ");
}

#[test]
fn the_first_projection_that_matches_wins_and_all_is_last() {
    let tree = tcl(&yaml(
        "modules:\n  default:\n    tcl:\n      projections: {all: any, ^mpi: parallel, py-app: own}",
    ));
    let name = |position| {
        with_subject(|top| {
            tree.projections
                .find(top.at(position))
                .unwrap()
                .name(top)
                .unwrap()
        })
    };
    assert_eq!([0, 2].map(name), ["parallel", "any"]);
}

#[test]
fn rules_add_up_until_one_replaces_them() {
    let tree = tcl(&yaml(
        "modules:
  default:
    tcl:
      whitelist: [py-app]
      blacklist: ['%gcc', gcc]
      mpich::
        load: [fabric]
      ^mpi:
        suffixes: {+gui: gui, '^mpich@4:': '{^mpi.name}', ~gui: plain}
      all:
        conflict: ['{name}']
        filter: {environment_blacklist: [CPATH]}
        environment:
          set: {'{name}_root': '{prefix.bin} ${HOME} \\{name\\}'}",
    ));
    let [app, mpich] =
        [0, 2].map(|position| with_subject(|top| tree.content(top.at(position)).unwrap()));
    assert_eq!(
        (app.autoload, app.suffixes, app.conflicts),
        (
            Autoload::Direct,
            vec!["gui".into(), "mpich".into()],
            vec!["py-app".into()]
        )
    );
    assert_eq!(app.excluded_variables, ["CPATH"]);
    assert_eq!(
        app.environment,
        [EnvOp::Set {
            name: "PY_APP_root".into(),
            value: "/s/app/bin ${HOME} {name}".into()
        }]
    );
    assert_eq!(
        (mpich.load, mpich.environment),
        (vec!["fabric".into()], vec![])
    );
    assert_eq!(
        [0, 1, 2].map(|position| with_subject(|top| tree.admits(top.at(position), false))),
        [true, false, true]
    );
}

#[test]
fn inspections_add_to_the_defaults_unless_they_replace_them() {
    let count = |text| tcl(&yaml(text)).inspections.len();
    assert_eq!(
        count("modules: {prefix_inspections: {bin: [PATH], lib: [LD_LIBRARY_PATH]}}"),
        count("") + 1
    );
    assert_eq!(
        count("modules:\n  prefix_inspections::\n    bin: [PATH]"),
        1
    );
    assert_eq!(
        count("modules:\n  default:\n    prefix_inspections::\n      bin: [PATH]"),
        1
    );
}

#[test]
fn roots_from_before_there_were_sets() {
    let tree = tcl(&yaml(
        "config: {module_roots: {tcl: /opt/modules}}\nmodules: {enable: [tcl]}",
    ));
    assert_eq!(
        (tree.root, tree.enabled, tree.arch_folder),
        (Some("/opt/modules".into()), true, true)
    );
}
