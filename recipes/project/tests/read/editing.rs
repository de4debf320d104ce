//! Adding and dropping roots in a file's text.

use std::path::Path;

use hstore_project::RootEditor;
use hstore_spec::Spec;
use proptest::prelude::*;

/// `+SPEC` adds an item, `-N` removes one, and `N=SPEC` replaces one.
fn edited(file: &str, text: &str, steps: &[&str]) -> Result<String, hstore_project::Error> {
    let mut editor = RootEditor::new(Path::new(file), text)?;
    for step in steps {
        match step.split_at(1) {
            ("+", spec) => editor.push(&spec.parse().unwrap())?,
            ("-", position) => editor.remove(position.parse().unwrap())?,
            (position, spec) => {
                editor.replace(position.parse().unwrap(), &spec[1..].parse().unwrap())?;
            }
        }
    }
    Ok(editor.into_text())
}

/// A text, some steps, and the text after them.
type Case = (&'static str, &'static [&'static str], &'static str);

const TOML: [Case; 8] = [
    ("", &["+a"], "roots = [\"a\"]\n"),
    (
        "# jobs\njobs = 1",
        &["+a"],
        "roots = [\"a\"]\n# jobs\njobs = 1\n",
    ),
    ("roots = ['a'] # x", &["+b"], "roots = ['a', \"b\"] # x"),
    ("roots = ['a', 'b', 'c']", &["-2", "-0"], "roots = ['b']"),
    (
        "roots = [\r\n]\r\n",
        &["+a"],
        "roots = [\r\n    \"a\",\r\n]\r\n",
    ),
    (
        "roots = [\n  # it's [old]\n  'a', # why\n  'b'\n]",
        &["+c", "-0", "0=d"],
        "roots = [\n  # it's [old]\n  # why\n  \"d\",\n  \"c\",\n]",
    ),
    (
        "specs = [\n  'a',\n  'b',\n]",
        &["-1"],
        "specs = [\n  'a',\n]",
    ),
    (
        "roots = [{ matrix = [['a', 'b']] }]",
        &["+c"],
        "roots = [{ matrix = [['a', 'b']] }, \"c\"]",
    ),
];

const YAML: [Case; 6] = [
    ("spack:\n", &["+a"], "spack:\n  specs:\n  - a\n"),
    (
        "spack:\n    view: true\n",
        &["+a@1:"],
        "spack:\n    specs:\n    - \"a@1:\"\n    view: true\n",
    ),
    (
        "spack:\n  specs: [a, b]\n",
        &["-0", "+c"],
        "spack:\n  specs: [b, c]\n",
    ),
    (
        "spack:\n  specs:\n    - a # why\n    - matrix:\n      - [b]\n  # views\n  view: true\n",
        &["+c", "-0"],
        "spack:\n  specs:\n    # why\n    - matrix:\n      - [b]\n    - c\n  # views\n  view: true\n",
    ),
    (
        "spack:\n  specs:\n  - 'a-b +x'\n  view: true",
        &["-0"],
        "spack:\n  specs: []\n  view: true",
    ),
    (
        "env:\n  specs:\n  - a # why",
        &["0=b"],
        "env:\n  specs:\n  - b # why",
    ),
];

fn cases() -> Vec<(&'static str, Case)> {
    let toml = TOML.map(|case| ("hstore.toml", case));
    [&toml[..], &YAML.map(|case| ("spack.yaml", case))].concat()
}

#[test]
fn only_the_item_changes() {
    for (file, (before, steps, after)) in cases() {
        assert_eq!(edited(file, before, steps).expect(before), after);
    }
}

#[test]
fn what_is_not_a_plain_list_is_left_alone() {
    for (file, text) in [
        ("hstore.toml", "roots = 'a'"),
        ("hstore.toml", "[[roots]]\ngroup = 'g'\nroots = ['a']"),
        ("spack.yaml", "x: &x [a]\nspack:\n  specs: *x"),
    ] {
        let error = edited(file, text, &["+b"]).expect_err(text);
        assert!(error.cause.contains("cannot edit them"), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_edits_keep_every_comment(
        (file, (text, ..)) in proptest::sample::select(cases()),
        steps in proptest::collection::vec((0..3, 0..4_usize), 1..8),
    ) {
        let specs = ["x", "y@1:2 +z", "w cflags='-O3 -g'", "v k=a,b"];
        let mut editor = RootEditor::new(Path::new(file), text).unwrap();
        let mut expected = editor.specs();
        for (kind, at) in steps {
            let spec: Spec = specs[at].parse().unwrap();
            match (kind, expected.get(at)) {
                (0, Some(Some(_))) => {
                    editor.remove(at).unwrap();
                    expected.remove(at);
                }
                (1, Some(Some(_))) => {
                    editor.replace(at, &spec).unwrap();
                    expected[at] = Some(spec);
                }
                _ => {
                    editor.push(&spec).unwrap();
                    expected.push(Some(spec));
                }
            }
        }
        prop_assert_eq!(editor.specs(), expected);
        let comments = |text: &str| -> Vec<String> {
            text.lines().filter_map(|line| Some(line.split_once('#')?.1.to_owned())).collect()
        };
        prop_assert_eq!(comments(&editor.into_text()), comments(text));
    }
}
