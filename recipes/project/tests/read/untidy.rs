use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{files, texts, yaml};

#[test]
fn versions_stay_as_typed() {
    let in_yaml = yaml("packages:\n  a:\n    version: [1.10, 2018-12-19, 2, 1e3]");
    let in_toml = files(&[(
        "hstore.toml",
        "packages.a.version = [1.10, 2018-12-19, 2, 1e3]",
    )]);
    for folder in [in_yaml, in_toml] {
        assert_eq!(
            texts(&folder.policy().packages["a"].versions),
            ["1.10", "2018-12-19", "2", "1e3"]
        );
    }
}

#[test]
fn a_list_that_is_commented_out_is_empty() {
    let folder = yaml(
        "spack:\n  definitions:\n  - apps:\n    # - a\n  packages:\n  include:\n  specs:\n  # - b\n  - $apps\n  -\n",
    );
    assert!(folder.roots().is_empty());
    assert!(yaml("").roots().is_empty());
}

#[test]
fn files_from_other_editors_read_the_same() {
    let plain = "spack:\n  specs:\n  - zlib ~pic\n  - bzip2\n";
    let others = [
        plain.replace('\n', "\r\n"),
        format!("\u{feff}{plain}"),
        format!("---\n{plain}...\n"),
        plain.replace('\n', "  \t\n"),
        plain.replace("zlib ~", "Zlib\u{a0}˜"),
        plain.replace("spack:", "env: # café"),
        plain.replace("zlib ~pic", "“zlib ~pic”"),
    ];
    for text in others {
        assert_eq!(yaml(&text).roots(), ["zlib~pic", "bzip2"], "{text:?}");
    }
}

#[test]
fn common_slips_are_explained() {
    let texts = [
        "packages:\n  a: {}\n  b: {}\n  a::\n    version: [1]",
        "modules:\n  tcl:\n    projections:\n      all: {name}/{version}",
        "modules:\n  tcl:\n    projections:\n      all: {name}",
        "spack:\n  specs:\n  - %gcc",
        "spack:\n\tspecs: []",
        "mirrors:\n  near: file://~bob/mirror",
        "spack: {}\n---\nspack: {}",
        "- zlib",
    ];
    assert_snapshot!(texts.map(|text| yaml(text).error()).join("\n"), @r"
    spack.yaml:4: `a` is given twice, first at spack.yaml:2
    hint: merge the two, or remove one
    spack.yaml:4: while parsing a block mapping, did not find expected key
    hint: check the indentation, and put quotes around text that starts with `{`, `%`, `@` or `*`
    spack.yaml:4: expected text, found keys with values
    hint: put quotes around text that starts with `{`, ends with `:` or holds `: `
    spack.yaml:3: unexpected character: `%'
    hint: check the indentation, and put quotes around text that starts with `{`, `%`, `@` or `*`
    spack.yaml:2: tabs disallowed within this context (block indentation)
    hint: YAML is indented with spaces, never tabs
    spack.yaml:2: cannot tell which home `file://~bob/mirror` means
    hint: write the path out; only `~/` is expanded, from $HOME
    spack.yaml:3: a second YAML document starts here
    hint: remove the `---` above it
    spack.yaml:1: expected keys with values, found a list
    ");
}

#[test]
fn what_looks_right_and_is_not_is_pointed_out() {
    let pasted = [
        ("hstore.toml", "roots = []\nunify =\u{a0}false"),
        ("hstore.toml", "roots = [“zlib”]"),
        ("spack.yaml", "spack:\n  specs:\n  – zlib\n"),
        ("spack.yaml", "spack:\n\u{a0}\u{a0}specs: [zlib]"),
        ("spack.yaml", "spack:\n  concretizer:\n    unify:\u{a0}true"),
    ];
    assert_snapshot!(pasted.map(|file| files(&[file]).error()).join("\n").replace('\u{a0}', " "), @r"
    hstore.toml:2: string values must be quoted, expected literal string
    hint: line 2 holds a no-break or invisible space; type an ordinary one
    hstore.toml:1: string values must be quoted, expected literal string
    hint: line 1 holds a curly quote; type a straight one
    spack.yaml:3: simple key expected ':'
    hint: line 3 holds a typographic dash; type a plain `-`
    spack.yaml:2: this key is not indented with ordinary spaces
    hint: line 2 holds a no-break or invisible space; type an ordinary one
    spack.yaml:3: expected keys with values, found `unify: true`
    hint: line 3 holds a no-break or invisible space; type an ordinary one
    ");
}

#[test]
fn any_spelling_of_true_keeps_a_lock_current() {
    let fingerprints = |word| {
        yaml(&format!("concretizer:\n  unify: {word}"))
            .read()
            .fingerprints
    };
    assert_eq!(fingerprints("True"), fingerprints("yes"));
    assert_ne!(fingerprints("True"), fingerprints("False"));
}

#[test]
fn aliases_cannot_multiply_without_end() {
    let level = |n: usize| {
        format!(
            "a{}: &a{} [{}]\n",
            n + 1,
            n + 1,
            format!("*a{n},").repeat(10)
        )
    };
    let text = format!("a0: &a0 x\n{}", (0..12).map(level).collect::<String>());
    assert_eq!(
        yaml(&text).error(),
        "spack.yaml:6: the file passes the limit of 200000 values, with its aliases written out"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    /// Any tree of known keys is read, or refused with its file.
    #[test]
    fn no_shape_of_file_panics(text in tree()) {
        let folder = yaml(&format!("spack: {text}"));
        if let Err(error) = folder.try_read() {
            prop_assert!(folder.steady(error).starts_with("spack.yaml"));
        }
    }
}

fn tree() -> impl Strategy<Value = String> {
    let keys = "specs|definitions|matrix|exclude|group|needs|override|packages|all|require|externals|spec|view|modules|\
                default|lmod|projections|repos|develop|compilers|compiler|toolchains|concretizer|reuse|a";
    let leaf = prop_oneof![
        "'(|a|\\$a|\\$%a|%a|true|é|@1:|\\{|~)'",
        Just("null".to_owned())
    ];
    leaf.prop_recursive(5, 40, 4, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(", "))),
            3 => prop::collection::btree_map(keys, inner, 0..4).prop_map(|pairs| {
                format!("{{{}}}", texts(pairs.iter().map(|(key, value)| format!("{key}: {value}"))).join(", "))
            }),
        ]
    })
}

#[test]
fn an_external_needs_a_place() {
    let folder = yaml("packages:\n  cmake:\n    externals:\n    - spec: cmake@3.25\n      prefix:");
    assert_eq!(
        folder.error(),
        "spack.yaml:4: nothing says where `cmake@3.25` is\nhint: give the external a `prefix`, or `modules`"
    );
}
