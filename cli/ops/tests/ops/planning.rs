//! What the planner makes of a request.

use std::process::Command;
use std::sync::Arc;

use hstore_builder::plan::{Error, PinnedPlan, PlanRequest, Planner, Reuse};
use hstore_ops::plan::{SolveOptions, planner, request};
use hstore_ops::realise::{BuildOptions, RootOptions, realise};

use crate::{Fixture, specs, steps};

fn open(fixture: &Fixture, text: &str) -> (Planner, PlanRequest) {
    let (session, options) = (fixture.session(), SolveOptions::default());
    (
        planner(&session, &options).unwrap(),
        request(&session, &specs(text), &options).unwrap(),
    )
}

#[test]
fn one_request_leaves_no_trace_on_the_next() {
    let fixture = Fixture::with_app();
    let (planner, plain) = open(&fixture, "app");
    let old = planner.plan(&plain.with_specs(&specs("lib@1"))).unwrap();
    let mut with_old = plain.clone();
    with_old.planned.push(Arc::new(old.graph.build(0)));
    assert_eq!(
        steps(&planner.plan(&with_old).unwrap()),
        ["build app@1", "build lib@1"]
    );
    assert_eq!(
        steps(&planner.plan(&plain).unwrap()),
        ["build app@1", "build lib@2"]
    );
}

#[test]
fn an_excluded_version_stays_out_of_later_plans() {
    let fixture = Fixture::with_app();
    let (planner, request) = open(&fixture, "app");
    let newest = "2".parse().unwrap();
    assert!(planner.exclude_version("lib", &newest));
    assert!(!planner.exclude_version("lib", &newest));
    assert_eq!(
        steps(&planner.plan(&request).unwrap()),
        ["build app@1", "build lib@1"]
    );
}

#[test]
fn what_is_reused_follows_the_request_and_the_recipes() {
    let fixture = Fixture::with_app();
    let (solve, build) = (SolveOptions::default(), BuildOptions::default());
    realise(
        &fixture.session(),
        &specs("app ^lib@1"),
        &solve,
        &build,
        RootOptions::default(),
    )
    .unwrap();
    let plan = |reuse| {
        let (planner, request) = open(&fixture, "app");
        steps(&planner.plan(&PlanRequest { reuse, ..request }).unwrap())
    };
    assert_eq!(plan(Reuse::Current), ["installed app@1", "installed lib@1"]);
    assert_eq!(plan(Reuse::Never), ["build app@1", "build lib@2"]);

    fixture.recipe(
        "lib",
        &["has_code = False", "version('1')", "parallel = False"],
    );
    assert_eq!(plan(Reuse::Current), ["build app@1", "build lib@1"]);
    assert_eq!(plan(Reuse::Any), ["installed app@1", "installed lib@1"]);
}

#[test]
fn a_plan_above_a_branch_cannot_be_carried_out_until_it_is_pinned() {
    let fixture = Fixture::with_app();
    let script = "git init -q tree && cd tree && git symbolic-ref HEAD refs/heads/main &&
        git -c user.name=t -c user.email=t@test commit -q --allow-empty -m first";
    let made = Command::new("sh")
        .args(["-c", script])
        .current_dir(fixture.path(""))
        .env("HOME", fixture.path(""))
        .status();
    assert!(made.unwrap().success());
    let git = format!("git = 'file://{}'", fixture.path("tree").display());
    fixture.recipe("lib", &[&git, "version('main', branch='main')"]);

    let (planner, request) = open(&fixture, "app");
    let preview = planner.plan(&request).unwrap();
    let pinned = planner.plan_pinned(&request).unwrap();
    assert_ne!(pinned.graph[0].hash, preview.graph[0].hash);
    assert!(
        matches!(PinnedPlan::try_from(preview), Err(Error::Unpinned(node)) if node == "lib@main")
    );
}
