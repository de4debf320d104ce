//! `-v`, `-vv` and `HSTORE_LOG`.

use crate::site::{Recipe, Site, recipe};

fn saying(name: &str, word: &str) -> Recipe {
    recipe(name).shell(&format!("echo {word} | tr a-z A-Z | tee $out/word"))
}

/// The hash in the name of an entry.
fn hash(site: &Site, spec: &str) -> String {
    site.realise(spec).file_name().unwrap().to_str().unwrap()[..32].to_owned()
}

/// The messages of the log's lines that hold `word`.
fn logged(site: &Site, arguments: &str, word: &str) -> Vec<String> {
    let outcome = site.run(arguments);
    outcome.success();
    let start = regex::Regex::new(r"^ *[0-9.]+s +[A-Z]+ (hstore\S*: )?").unwrap();
    let lines = outcome
        .stderr
        .lines()
        .filter(|line| start.is_match(line) && line.contains(word));
    lines.map(|line| start.replace(line, "").into()).collect()
}

#[test]
fn an_entry_that_is_passed_over_is_named_with_the_reason() {
    let site = Site::new().with(saying("lib", "old"));
    let app = |word| {
        saying("app", word)
            .depends_on("lib")
            .body("variant('fast', default=False)")
    };
    site.add(app("old"));
    let old = hash(&site, "app");
    let passed_over = |arguments| logged(&site, arguments, "not reusing app");
    let because = |reason: &str| [format!("not reusing app@1.0 /{old} (installed): {reason}")];
    assert!(passed_over("-vv spec app").is_empty());

    let other = passed_over("spec app +fast -vv");
    assert!(
        other[0].contains(&old) && other[0].contains("variant fast"),
        "{other:?}"
    );

    site.add(app("new"));
    assert_eq!(
        passed_over("-vv spec app"),
        because("its recipe or source has changed")
    );
    assert!(passed_over("-v spec app").is_empty());
    assert_eq!(
        passed_over("-vv spec --fresh app"),
        because("reuse is off, as with `--fresh`")
    );

    site.add(app("old"));
    site.add(saying("lib", "new"));
    assert_eq!(
        passed_over("-vv spec app"),
        because("it was built with lib, whose recipe or source has changed")
    );
}

#[test]
fn verbose_shows_decisions_and_the_output_of_builds() {
    let site = Site::new().with(saying("app", "hello"));
    assert_eq!(
        logged(&site, "-v realise app", "| HELLO"),
        ["app@1.0 | HELLO"]
    );
    let decision = format!("app@1.0 /{} is installed", hash(&site, "app"));
    assert_eq!(logged(&site, "-v realise app", ""), [decision]);
    assert!(logged(&site, "realise app", "").is_empty());
}

#[test]
fn very_verbose_shows_programs_and_times() {
    let site = Site::new().with(recipe("app"));
    let log = logged(&site, "-vv realise app", "").join("\n");
    for part in [
        "running ",
        "solving took",
        "app@1.0 took",
        "the command took",
    ] {
        assert!(log.contains(part), "{part}: {log}");
    }
}

#[test]
fn the_variable_chooses_what_is_logged() {
    let site = Site::new()
        .with(recipe("app"))
        .env("HSTORE_LOG", "hstore_builder::plan=debug");
    let log = logged(&site, "-vv spec app", "").join("\n");
    assert!(
        log.contains("solving took") && !log.contains("the command took"),
        "{log}"
    );

    let outcome = site.env("HSTORE_LOG", "hstore=loud").run("list");
    assert_eq!(outcome.code, Some(1));
    assert!(
        outcome.stderr.starts_with("error: cannot use HSTORE_LOG\n"),
        "{}",
        outcome.stderr
    );
}
