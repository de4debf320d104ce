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
