//! The loop that builds, and the operations on top of it.

use hstore_builder::schedule;
use hstore_ops::install::{InstallOptions, install, remove};
use hstore_ops::plan::SolveOptions;
use hstore_ops::project::{self, SyncOptions};
use hstore_ops::realise::{BuildOptions, Realised, RootOptions, realise};
use hstore_ops::{Usage, profile, query, repair};

use crate::{Fixture, specs, steps};

/// The SHA-256 of the empty file.
const EMPTY: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

fn try_realise(fixture: &Fixture, text: &str) -> hstore_diagnostic::Result<Realised> {
    let (solve, build) = (SolveOptions::default(), BuildOptions::default());
    realise(
        &fixture.session(),
        &specs(text),
        &solve,
        &build,
        RootOptions::default(),
    )
}

/// The mirror has `lib@1`, and a wrong file for `lib@2`.
fn with_damaged_mirror() -> Fixture {
    let fixture = Fixture::with_app();
    let version = |number, sum: &str| format!("version('{number}', sha256='{sum}', expand=False)");
    let url = "url = 'http://127.0.0.1:1/lib-1.txt'";
    fixture.recipe(
        "lib",
        &[url, &version(2, &"2".repeat(64)), &version(1, EMPTY)],
    );
    fixture.write("mirror/lib/lib-1.txt", "");
    fixture.write("mirror/lib/lib-2.txt", "damaged");
    fixture
}

#[test]
fn a_source_that_is_not_delivered_leads_to_another_plan() {
    let fixture = with_damaged_mirror();
    let realised = try_realise(&fixture, "app").unwrap();
    assert_eq!(steps(&realised.plan), ["build app@1", "build lib@1"]);
    assert!(realised.roots[0].path().join("app").is_file());
    assert_eq!(
        fixture.reported(),
        [
            "warning: no mirror delivers lib@2",
            "Changed lib from 2 to 1"
        ]
    );
}

#[test]
fn a_new_lock_gives_way_to_such_a_source_and_an_existing_one_does_not() {
    let fixture = with_damaged_mirror();
    fixture.write("hstore.toml", "roots = ['app']");
    let project = project::read(&fixture.session(), Some(&fixture.path(""))).unwrap();
    let sync = || project::sync(&fixture.session(), &project, &SyncOptions::default());
    let locked = project::lock(&fixture.session(), &project, &Default::default())
        .unwrap()
        .plan;
    assert_eq!(steps(&locked), ["build app@1", "build lib@2"]);
    let error = sync().err().unwrap();
    assert!(
        matches!(error.downcast_ref(), Some(schedule::Error::Fetch(_))),
        "{error:?}"
    );

    fs_err::remove_file(fixture.path("hstore.lock")).unwrap();
    assert_eq!(steps(&sync().unwrap().plan), ["build app@1", "build lib@1"]);
    assert_eq!(
        steps(&sync().unwrap().plan),
        ["installed app@1", "installed lib@1"]
    );
}

#[test]
fn a_failed_build_comes_back_as_data() {
    let fixture = Fixture::with_app();
    let failing = "def setup_build_environment(self, env): raise InstallError('a\\nhint: b')";
    fixture.recipe("lib", &["has_code = False", "version('1')", failing]);
    let error = try_realise(&fixture, "app").err().unwrap();
    let Some(schedule::Error::Failed {
        failures,
        others,
        left,
    }) = error.downcast_ref()
    else {
        panic!("{error:?}");
    };
    assert_eq!((failures[0].package(), others.len(), *left), ("lib", 0, 1));
    assert!(error.hints().is_empty(), "{error:?}");
}

#[test]
fn install_and_remove_make_generations() {
    let fixture = Fixture::with_app();
    let profile = profile::open(&fixture.session(), None).unwrap();
    let add = |text| {
        install(
            &fixture.session(),
            &profile,
            &specs(text),
            &InstallOptions::default(),
        )
    };
    let roots = || {
        let generation = profile::current(&profile).unwrap();
        let names = generation
            .roots
            .iter()
            .map(|root| hstore_ops::words::label(&root.id));
        (generation.number(), names.collect::<Vec<_>>().join(" "))
    };
    add("lib@1").unwrap();
    add("app").unwrap();
    assert_eq!(roots(), (2, "app@1 lib@1".into()));
    assert!(add("lib@1 lib@2").err().unwrap().is::<Usage>());
    remove(&fixture.session(), &profile, &specs("lib"), false).unwrap();
    assert_eq!(roots(), (3, "app@1".into()));
}

#[test]
fn repair_builds_a_lost_entry_again() {
    let fixture = Fixture::with_app();
    try_realise(&fixture, "app").unwrap();
    let lib = query::installed(&fixture.session(), &specs("lib")[0])
        .unwrap()
        .remove(0);
    hstore_store::disk::remove_tree(lib.path()).unwrap();
    assert_eq!(
        repair::verify(&fixture.session(), &[]).unwrap().flaws.len(),
        1
    );
    let left = repair::repair(&fixture.session(), &[], &BuildOptions::default()).unwrap();
    assert!(left.flaws.is_empty());
    assert_eq!(fixture.reported(), ["Repaired lib@2"]);
    assert!(lib.path().join("lib").is_file());
}
