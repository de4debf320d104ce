use proptest::{prelude::*, test_runner::RngSeed};

use super::{Digest, normal_form};

const RECIPE: &str = r#"from spack.package import *

class Toy(Package):
    url = "https://example.invalid/toy-1.0.tar.gz"
    version("1.0", sha256="00")
    parallel = False

    def install(self, spec, prefix):
        for name in ("a",):
            make("install", name)
        touch(prefix.done)
"#;

fn changes(old: &str, new: &str) -> bool {
    assert!(RECIPE.contains(old), "{old}");
    Digest::of_code(RECIPE.replacen(old, new, 1).as_bytes()) != Digest::of_code(RECIPE.as_bytes())
}

/// Store paths rest on this. If it must change, every entry is rebuilt.
#[test]
fn the_normal_form_is_pinned() {
    insta::assert_snapshot!(String::from_utf8_lossy(&normal_form(RECIPE.as_bytes())).replace(" \n", "\n").replace('\t', "> "), @r#"
    from spack . package import *
    class Toy ( Package ) :
    > parallel = False
    > def install ( self , spec , prefix ) :
    > > for name in ( "1:a , ) :
    > > > make ( "7:install , name )
    > > touch ( prefix . done )
    "#);
}

#[test]
fn words_layout_and_declarations_change_nothing() {
    let class_body = "    parallel";
    let edits = [
        ("from", "\u{feff}# A comment, with a quote: '\nfrom"),
        (
            "(Package):",
            "(Package):\n    \"\"\"A docstring.\n\n# Not a comment.\"\"\"",
        ),
        (
            "make(\"install\", name)",
            "make(\n    'install',  # Why.\n    name,\n)",
        ),
        ("touch(prefix.done)", "touch(prefix \\\n.done)\n\n\n"),
        ("toy-1.0", "moved/toy-1.0"),
        (
            class_body,
            "    version('2.0')\n    depends_on('zlib', when='@2:')\n    parallel",
        ),
        (
            class_body,
            "    with when('@2'):\n        for x in 'ab':\n            variant(x)\n    parallel",
        ),
        (
            class_body,
            "    if linux:\n        patch('a')\n    else:\n        patch('b')\n    parallel",
        ),
        (
            class_body,
            "    @when('@2')\n    def url_for_version(self, v):\n        return self.url\n    parallel",
        ),
    ];
    for (old, new) in edits {
        assert!(!changes(old, new), "{new}");
    }
    for saved in [RECIPE.replace('\n', "\r\n"), RECIPE.replace("    ", "\t")] {
        assert_eq!(
            Digest::of_code(saved.as_bytes()),
            Digest::of_code(RECIPE.as_bytes())
        );
    }
}

#[test]
fn whatever_a_build_can_notice_changes_it() {
    let class_body = "    parallel";
    let edits = [
        ("False", "True"),
        ("\"install\"", "\"install \""),
        ("\"install\"", "f\"install\""),
        ("(\"a\",)", "(\"a\")"),
        ("        touch", "            touch"),
        ("        touch", "        patch('-p1')\n        touch"),
        (class_body, "    version('2'); jobs = 1\n    parallel"),
        (
            class_body,
            "    if linux:\n        patch('a')\n    else:\n        jobs = 1\n    parallel",
        ),
        (
            class_body,
            "    filter_compiler_wrappers('mpicc')\n    parallel",
        ),
    ];
    for (old, new) in edits {
        assert!(changes(old, new), "{new}");
    }
}

#[test]
fn a_url_counts_if_the_build_reads_it() {
    let digest = |url| {
        Digest::of_code(
            RECIPE
                .replace("prefix.done", "self.url")
                .replace("toy-1.0", url)
                .as_bytes(),
        )
    };
    assert_ne!(digest("one"), digest("two"));
}

#[test]
fn a_hash_sign_in_a_nested_string_hides_nothing() {
    let digest =
        |end| Digest::of_code(format!("x = f\"{{y[\"#\"]}} {{z:'>8}} {{{{\" + {end}\n").as_bytes());
    assert_ne!(digest("1"), digest("2"));
    assert_eq!(digest("1"), digest("1  # A comment."));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_has_a_digest_that_a_leading_comment_keeps(text in r#"(class |def |if |url|f|[ \t\r\n"'\\#(){}\[\],:=@.é]){0,60}"#) {
        prop_assert_eq!(Digest::of_code(text.as_bytes()), Digest::of_code(format!("# A comment.\n{text}").as_bytes()));
    }
}
