//! The manual says what the binary does.

use std::path::Path;

use crate::site::{HSTORE, Site, recipe};

/// Runs `script` in bash, with the binary under test on `PATH`.
fn bash(site: &Site, script: &str) -> String {
    let path = format!(
        "{}:/usr/bin:/bin",
        Path::new(HSTORE).parent().unwrap().display()
    );
    site.finish(site.program("bash").env("PATH", path).args(["-ec", script]))
        .success()
}

#[test]
fn the_command_reference_is_current() {
    let page = include_str!("../../../docs/commands.md");
    assert!(
        Site::new().ok("manual") == page.trim_end(),
        "run `cargo run -- manual > docs/commands.md`"
    );
}

#[test]
fn each_command_has_a_manual_page() {
    let site = Site::new();
    site.ok("manual --pages man");
    let page = fs_err::read_to_string(site.path("man/hstore-profile-rollback.1")).unwrap();
    assert!(page.contains(".TH hstore-profile-rollback 1"), "{page}");
}

#[test]
fn bash_completes_the_names_of_packages() {
    let site = Site::new().with(recipe("toy-one")).with(recipe("toy-two"));
    let script = r#"eval "$(hstore completions bash)"
        COMP_WORDS=(hstore install toy-one ^toy-t) COMP_CWORD=3 COMP_TYPE=9
        compopt() { :; }
        _clap_complete_hstore hstore ^toy-t toy-one
        echo "${COMPREPLY[@]}""#;
    assert_eq!(bash(&site, script), "^toy-two");
}

#[test]
fn versions_variants_and_what_is_installed_complete() {
    let variants =
        "variant('mpi', default=True); variant('api', default='v1', values=('v1', 'v2'))";
    let toy = recipe("toy").version("2.1").version("1.0").body(variants);
    let site = Site::new().with(toy).with(recipe("tool"));
    site.ok("install tool");
    site.write("hstore.toml", "roots = ['toy']");
    // Each line as bash hands it over, with the word at the cursor last.
    let offered = |words: &str| {
        let words = Vec::from_iter(words.split(' '));
        let mut command = site.program(HSTORE);
        command.env("HSTORE_COMPLETE", "bash").env("_CLAP_IFS", " ");
        command.env("_CLAP_COMPLETE_INDEX", words.len().to_string());
        let output = site
            .finish(command.args(["--", "hstore"]).args(words))
            .success();
        Vec::from_iter(output.split(' ').filter(|word| !word.starts_with('-'))).join(" ")
    };
    for (words, expected) in [
        ("install toy@", "toy@2.1 toy@1.0"),
        ("install toy @ @2", "@2.1"),
        ("install tool ^toy@1.0+", "^toy@1.0+mpi"),
        ("install toy ~m", "~mpi"),
        ("install toy ap", "api="),
        ("install toy api=", "api=v1 api=v2"),
        ("install toy api = v", "v1 v2"),
        ("install toy api ", "v1 v2"),
        ("remove ", "tool"),
        ("drop to", "toy"),
    ] {
        assert_eq!(offered(words), expected, "{words}");
    }
}

/// Each `sh` block runs in turn, in one shell. A `text` block holds lines that must have been printed.
#[test]
fn the_tutorial_works() {
    let blocks: Vec<_> = include_str!("../../../docs/tutorial.md")
        .split("```")
        .skip(1)
        .step_by(2)
        .collect();
    let of_kind = |kind: &'static str| {
        blocks
            .iter()
            .filter_map(move |block| block.strip_prefix(kind))
    };
    let output = bash(&Site::new(), &of_kind("sh\n").collect::<String>());
    let mut printed = output.lines();
    for expected in of_kind("text\n").flat_map(str::lines) {
        assert!(
            printed.any(|line| line == expected),
            "`{expected}` is not where it should be in:\n{output}"
        );
    }
}
