//! The spec language, through the crate's public surface.

use hstore_spec::{
    DepTypes, Edge, EntryHash, EnvOp, Graph, Node, Spec, Value, Version, VersionSet, Vertex,
    join_arguments, parse_request, suggest, target,
};
use proptest::{prelude::*, test_runner::RngSeed};

fn spec(text: &str) -> Spec {
    text.parse().unwrap()
}

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

#[test]
fn versions_sort_as_in_spack() {
    let ascending = "foo 1 1.a 1.2alpha 1.2alpha1 1.2beta2 1.2rc9 1.2rc10 1.2 1.2.0-rc.1 1.2.0 \
        1.2.0-preview.1 1.2.0.1 1.9 1.10 1.develop 99999999999999999999999 stable master develop";
    let ascending: Vec<_> = ascending.split(' ').map(version).collect();
    assert!(ascending.is_sorted_by(|a, b| a < b), "{ascending:?}");
    assert_eq!(version("1.02"), version("1_2"));
}

#[test]
fn ranges_admit_the_right_versions() {
    for (range, candidate, admitted) in [
        ("1.2", "1.2.9", true),
        ("1.2", "1.20", false),
        ("=1.2", "1.2.0", false),
        (":1.2", "1.2.9", true),
        (":1.2", "1.3rc1", false),
        ("1.2.0:", "1.2.0-rc.1", false),
        ("1.2:", "1.2.0-rc.1", true),
        ("1.2.5:1.2", "1.2.7", true),
        (":1,3:", "2", false),
        ("2:", "develop", true),
    ] {
        let set: VersionSet = range.parse().unwrap();
        assert_eq!(
            set.contains(&version(candidate)),
            admitted,
            "{candidate} in {range}"
        );
    }
}

#[test]
fn specs_print_in_one_form() {
    for (typed, printed) in [
        ("hdf5 @ 1.8 , 1.10:  -cxx + mpi", "hdf5@1.8,1.10:~cxx+mpi"),
        ("a@1:3,2:5", "a@1:5"),
        ("a@1.2:shared=true", "a@1.2:+shared"),
        (
            "a fabrics = ucx,ofi x:=b,a ++debug mode==fast",
            "a++debug fabrics=ofi,ucx mode==fast x:=a,b",
        ),
        (
            "core.mpich%clang@15 ^zlib%gcc",
            "core.mpich %llvm@15 ^zlib %gcc",
        ),
        (
            "a ^[virtuals=lapack,blas] openblas ^mpi=mpich",
            "a ^blas,lapack=openblas ^mpi=mpich",
        ),
        (
            "a %c,cxx=gcc@12 %fortran=gcc@13",
            "a %c,cxx=gcc@12 %fortran=gcc@13",
        ),
        ("a ^b@1: ^b+x", "a ^b@1:+x"),
        (
            "a %%[when='%c' deptypes=build] gcc",
            "a %%[deptypes=build when=%c] gcc",
        ),
        (
            "a arch=linux-rhel8-zen3",
            "a platform=linux os=rhel8 target=zen3",
        ),
        ("a@git.feature/x=2.0+b", "a@git.feature/x=2.0+b"),
        (
            "a cflags='-g  -O2' /abc ^/def",
            "a cflags=\"-g -O2\" /abc ^/def",
        ),
    ] {
        assert_eq!(spec(typed).to_string(), printed);
        assert_eq!(spec(printed), spec(typed));
    }
}

#[test]
fn a_mistake_is_underlined() {
    for (typed, message) in [
        ("a@", "expected a version after `@`\na@\n ^"),
        (
            "a@2:1",
            "the range `2:1` is empty: put the older version first\na@2:1\n ^^^^",
        ),
        ("a+x ~x", "`+x` contradicts `~x`\na+x ~x\n    ^^"),
        ("a x=\"b", "this quote is never closed\na x=\"b\n    ^^"),
        ("a ^", "expected a package after `^`\na ^\n  ^"),
        ("'a'", "unexpected `'`\n'a'\n^"),
        ("a é", "unexpected `é`\na é\n  ^"),
        (
            "a b",
            "expected one spec; put `^` before a dependency\na b\n  ^",
        ),
    ] {
        assert_eq!(typed.parse::<Spec>().unwrap_err().to_string(), message);
    }
}

#[test]
fn a_huge_spec_is_refused() {
    for (start, item, end) in [
        ("a", " ^p", ""),
        ("a@0", ",", ""),
        ("a x=v", ",v", ""),
        ("a target=v", ",v", ""),
        ("a cflags='", " -D", "'"),
        ("a ^v", ",v", "=b"),
        ("a ^[virtuals=v", ",v", "] b"),
    ] {
        let items: String = (0..5000).map(|number| format!("{item}{number}")).collect();
        let error = format!("{start}{items}{end}").parse::<Spec>().unwrap_err();
        assert_eq!(error.message, "a spec may have at most 4096 parts");
    }
}

#[test]
fn flags_that_the_shell_unquoted_stay_one_value() {
    let request = join_arguments(&["toy", "cflags=-g -O -DX=0", "+debug"]);
    assert_eq!(
        parse_request(&request).unwrap(),
        [spec("toy+debug cflags='-g -O -DX=0'")]
    );
    let parsed = spec(&request);
    assert_eq!(parsed.flags[0].flags, ["-g", "-O", "-DX=0"]);
    assert_eq!(spec(&parsed.to_string()), parsed);
}

#[test]
fn a_version_after_a_dash_is_pointed_out() {
    assert_eq!(
        parse_request("a ^hdf5-1.10").unwrap_err().to_string(),
        "put `@` between a package and its version\na ^hdf5-1.10\n   ^^^^^^^^^"
    );
}

#[test]
fn pasted_text_is_understood() {
    let pasted = parse_request("HDF5\u{a0}–cxx cflags=“–g –O” ^MPICH zlib‑ng").unwrap();
    assert_eq!(
        pasted,
        [spec("hdf5~cxx cflags='-g -O' ^mpich"), spec("zlib-ng")]
    );
}

#[test]
fn capitals_hide_neither_an_old_compiler_name_nor_a_repeat() {
    assert_eq!(
        parse_request("a %Clang ^B@1 ^b+x").unwrap(),
        [spec("a %llvm ^b@1+x")]
    );
}

#[test]
fn a_git_reference_joins_an_exact_version_and_no_range() {
    assert_eq!(spec("a ^b@git.main ^b@=2"), spec("a ^b@git.main=2"));
    for text in ["a ^b@git.main ^b@2:", "a@1,git.main", "a@1:git.main"] {
        assert_eq!(
            parse_request(text).unwrap_err().message,
            "a git reference takes no range; write `@git.REF=VERSION`"
        );
    }
}

#[test]
fn abstract_specs_compare() {
    assert!(
        spec("a@1.2+x y=p,q target=zen3 %gcc@12").satisfies(&spec("@1 y=p target=x86_64: ^gcc"))
    );
    assert!(!spec("a ^gcc").satisfies(&spec("%gcc")));
    assert!(!spec("a").satisfies(&spec("+x")));
    assert!(spec("a").intersects(&spec("+x")));
    assert!(!spec("a y:=p").intersects(&spec("y=q")));
    assert!(!spec("target=aarch64:").intersects(&spec("target=x86_64:")));
}

/// app links lib, which links zlib and is built by cmake. lib is app's `mpi`.
fn graph() -> Graph {
    let vertex = |name: &str, deps: &[(usize, DepTypes, &[&str])]| Vertex {
        node: Node::new("toy", name, version("1.0")),
        hash: Some(EntryHash::from_digest(&[name.as_bytes()[0]; 32])),
        deps: Vec::from_iter(deps.iter().map(|&(node, types, virtuals)| Edge {
            node,
            types,
            virtuals: virtuals.iter().map(|&name| name.into()).collect(),
        })),
    };
    let mut nodes = vec![
        vertex("app", &[(1, DepTypes::LINK, &["mpi"])]),
        vertex(
            "lib",
            &[(2, DepTypes::LINK, &[]), (3, DepTypes::BUILD, &[])],
        ),
        vertex("zlib", &[]),
        vertex("cmake", &[]),
    ];
    nodes[1]
        .node
        .provides
        .insert("mpi".into(), ":3".parse().unwrap());
    nodes[2]
        .node
        .variants
        .insert("shared".into(), Value::Bool(true));
    Graph {
        roots: vec![0],
        nodes,
    }
}

#[test]
fn concrete_graphs_match() {
    let graph = graph();
    for (text, matches) in [
        ("app@1 ^zlib+shared", true),
        ("%zlib", false),
        ("^cmake", false),
        ("^lib %cmake", true),
        ("^mpi@3", true),
        ("^mpi@4:", false),
        ("^blas=lib", false),
        ("++shared", true),
        ("~~shared", false),
        ("~shared", false),
        ("^[when=+absent] absent", true),
    ] {
        assert_eq!(graph.satisfies(0, &spec(text)), matches, "{text}");
    }
}

#[test]
fn an_edge_leads_to_its_package_and_to_the_virtuals_that_it_stands_for() {
    let graph = graph();
    let edge = &graph[0].deps[0];
    let reached = ["lib", "mpi", "app", "zlib"].map(|name| graph.leads_to(edge, name));
    assert_eq!(reached, [true, true, false, false]);
}

#[test]
fn builds_join_into_the_graph_that_they_came_from() {
    let graph = graph();
    let mut builds: Vec<_> = graph
        .bottom_up()
        .into_iter()
        .map(|at| graph.build(at))
        .collect();
    let roots = [graph[0].entry_hash()];
    assert_eq!(Graph::from_builds(&roots, &builds).unwrap(), graph);
    assert!(Graph::from_builds(&roots, &builds[1..]).is_err());

    builds[0].deps = graph.build(0).deps;
    assert!(
        Graph::from_builds(&roots, &builds).is_err(),
        "a cycle was accepted"
    );
}

#[test]
fn the_default_target_is_generic_and_at_most_v3() {
    let defaults = ["zen4", "ivybridge", "nocona", "x86_64_v4"].map(target::default_for);
    assert_eq!(defaults, ["x86_64_v3", "x86_64_v2", "x86_64", "x86_64_v3"]);
    let defaults = ["neoverse_v2", "a64fx", "thunderx2", "cortex_a72"].map(target::default_for);
    assert_eq!(defaults, ["armv8.1a", "armv8.1a", "armv8.1a", "aarch64"]);
    assert_eq!(
        target::compiler_flags("zen3", "gcc", &version("12.2.0")).unwrap(),
        "-march=znver3 -mtune=znver3"
    );
    assert_eq!(
        target::compiler_flags("zen3", "gcc", &version("8.5.0")),
        None
    );
}

#[test]
fn environment_changes_apply_in_order() {
    let changes: Vec<EnvOp> = serde_json::from_str(
        r#"[{"append": {"name": "P", "value": "b", "separator": ":"}},
            {"prepend": {"name": "P", "value": "a:c", "separator": ":"}},
            {"append": {"name": "P", "value": "a", "separator": ":"}},
            {"remove": {"name": "P", "value": "c", "separator": ":"}},
            {"dedupe": {"name": "P", "separator": ":"}},
            {"set": {"name": "Q", "value": ""}}, {"unset": {"name": "R"}}]"#,
    )
    .unwrap();
    let mut variables = [("R".into(), "1".into())].into();
    changes
        .iter()
        .for_each(|change| change.apply(&mut variables));
    assert_eq!(
        variables,
        [("P".into(), "a:b".into()), ("Q".into(), String::new())].into()
    );
}

#[test]
fn only_close_names_are_suggested() {
    assert_eq!(
        suggest::nearest("mpihc", ["mpich", "mpi", "zlib"]),
        Some("mpich")
    );
    assert_eq!(suggest::nearest("petsc", ["mpich", "zlib"]), None);
}

const VERSION: &str = "[0-2](\\.[0-2]){0,2}(rc[12]?|a|\\.main)?";

fn version_set() -> impl Strategy<Value = VersionSet> {
    let range = format!("(=?{VERSION}|({VERSION})?:({VERSION})?)");
    let text = proptest::string::string_regex(&format!("{range}(,{range}){{0,2}}")).unwrap();
    text.prop_filter_map("an empty range", |text| text.parse().ok())
}

fn spec_like_text() -> impl Strategy<Value = String> {
    let pieces = "a|b|n.c|*| | | |@|1.2|git.x|:|=|=|,|+|~|-|^|%|/|[|]|'|\"|\\|é|cflags=|target=|os=|\
        arch=|namespace=|when=|virtuals=|deptypes=link|true";
    let piece = proptest::sample::select(pieces.split('|').collect::<Vec<_>>());
    proptest::collection::vec(piece, 0..10).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn set_operations_agree_with_membership(a in version_set(), b in version_set(), text in VERSION) {
        let version = version(&text);
        let (in_a, in_b) = (a.contains(&version), b.contains(&version));
        let both = a.intersection(&b);
        prop_assert_eq!(both.is_some(), a.intersects(&b));
        prop_assert_eq!(both.is_some_and(|both| both.contains(&version)), in_a && in_b);
        prop_assert_eq!(a.union(&b).contains(&version), in_a || in_b);
        prop_assert!(!(a.satisfies(&b) && in_a) || in_b);
    }

    #[test]
    fn any_text_is_refused_or_prints_back_equal(texts in proptest::collection::vec(spec_like_text(), 10)) {
        for text in texts {
            match text.parse::<Spec>() {
                Ok(spec) => prop_assert_eq!(spec.to_string().parse(), Ok(spec), "{}", text),
                Err(error) => prop_assert!(error.to_string().ends_with('^')),
            }
        }
    }
}
