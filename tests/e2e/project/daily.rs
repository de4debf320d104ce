//! Living in a project: `init`, `add`, `drop`, and what `run` does when it has changed.

use insta::assert_snapshot;

use super::{site, tool};
use crate::site::{Site, recipe};

impl Site {
    pub(super) fn session(&self, commands: &[&str]) -> String {
        let told = |command: &&str| format!("$ {command}\n{}", self.told(command));
        let told: String = commands.iter().map(told).collect();
        told.replace("--- stderr\n", "")
    }

    fn text(&self, file: &str) -> String {
        fs_err::read_to_string(self.path(file)).unwrap()
    }
}

#[test]
fn add_and_drop_edit_the_file_and_sync() {
    let site = site();
    let commands = [
        "init",
        "add app lib@1",
        "run -- lib",
        "add lib@2 app",
        "drop app",
        "run -- lib",
        "drop lbi",
        "init",
    ];
    assert_snapshot!(site.session(&commands), @"
    $ init
         Created hstore.toml
    note: in its folder, `hstore add SPEC` adds a package and `hstore run -- CMD` uses it
    $ add app lib@1
          Synced 2 roots in generation 1 of [PROFILE]
           Added `app` to hstore.toml
           Added `lib@1` to hstore.toml
          Locked 2 roots and 3 packages in hstore.lock
    $ run -- lib
    lib 1.0
    $ add lib@2 app
          Synced 2 roots in generation 2 of [PROFILE]
         Changed `lib@1` to `lib@2` in hstore.toml
          Locked 2 roots and 3 packages in hstore.lock
    note: these differ from the earlier lock:
      lib@2.0 in place of lib@1.0
    $ drop app
          Synced 1 root in generation 3 of [PROFILE]
         Dropped `app` from hstore.toml
          Locked 1 root and 1 package in hstore.lock
    $ run -- lib
    lib 2.0
    $ drop lbi
    error: `lbi` is not a root of hstore.toml
    hint: did you mean `lib`?
    --- exit 1
    $ init
    error: hstore.toml exists already
    hint: `hstore add SPEC` adds a package to it
    --- exit 1
    ");
    assert_snapshot!(site.text("hstore.toml"), @r#"
    # The packages that this project needs. `hstore add` and `hstore drop` edit the list.
    roots = [
        "lib@2",
    ]

    # `hstore run` and `hstore shell` sync first when the project has changed.
    auto_sync = true
    "#);
    assert_eq!(site.locked(), ["lib@2.0"]);
    site.ok("drop lib");
    assert_eq!(site.run("run -- lib").code, Some(127));
}

#[test]
fn an_add_that_fails_leaves_the_project_as_it_was() {
    let site = site().with(recipe("broken").shell("false"));
    let before = "spack:\n  specs:\n  - lib  # ours\n  - matrix: [[mpich]]\n";
    site.write("spack.yaml", before);
    site.ok("sync");
    let lock = site.lock_text();
    for command in ["add nothing", "add broken", "add lib@7"] {
        let outcome = site.run(command);
        assert_eq!(outcome.code, Some(1), "{outcome}");
        assert!(
            outcome.stderr.contains("spack.yaml stays as it was"),
            "{outcome}"
        );
    }
    let commands = ["add --dry-run app", "drop mpich", "run -- lib"];
    assert_snapshot!(site.session(&commands), @"
    $ add --dry-run app
    installed  /[HASH]  lib@2.0 ~fast build_system=generic
    installed  /[HASH]  mpich@1.0 build_system=generic
    build      /[HASH]  app@1.0 build_system=generic
            Plan 1 to build, 2 installed
    $ drop mpich
    error: `mpich` comes from a matrix, a group, a definition or an included file
    hint: edit spack.yaml:4, and run `hstore sync`
    --- exit 1
    $ run -- lib
    lib 2.0
    ");
    assert_eq!(
        (site.text("spack.yaml"), site.lock_text()),
        (before.into(), lock)
    );
    site.ok("add --no-sync broken");
    assert_eq!(site.text("spack.yaml"), format!("{before}  - broken\n"));
}

#[test]
fn run_warns_of_a_change_but_not_of_a_comment() {
    let site = site();
    site.write("hstore.toml", "roots = ['lib@1']\ninclude = ['more.toml']");
    site.write("more.toml", "");
    site.ok("sync");
    site.write(
        "hstore.toml",
        "# why\nroots = [\"lib@1\"]\ninclude = ['more.toml']",
    );
    assert_eq!(site.told("run -- lib"), "lib 1.0\n");
    site.write("more.toml", "env_vars.set.X = 'y'");
    assert_snapshot!(site.session(&["run -- lib", "run --no-sync -- lib"]), @"
    $ run -- lib
    lib 1.0
    warning: hstore.toml has changed since the last sync, so these are the earlier programs
    hint: run `hstore sync`; with `auto_sync = true`, that is done for you
    $ run --no-sync -- lib
    lib 1.0
    ");

    // An earlier release kept no record of its syncs.
    site.ok("sync");
    fs_err::remove_dir_all(site.path("home/synced")).unwrap();
    assert_eq!(site.told("run -- lib"), "lib 1.0\n");
    site.write("hstore.toml", "roots = ['lib@2']");
    assert!(site.told("run -p . -- lib").contains("has changed"));
}

#[test]
fn auto_sync_spares_batch_jobs_rollbacks_and_staged_generations() {
    let site = site();
    let want = |root: &str| {
        site.write(
            "hstore.toml",
            format!("auto_sync = true\nroots = ['{root}']"),
        )
    };
    want("lib@1");
    assert_eq!(site.ok("run -- lib"), "lib 1.0");
    want("lib@2");
    let in_job = site.finish(site.command("run -- lib").env("SLURM_JOB_ID", "7"));
    let mut told = in_job.to_string().replace("--- stderr\n", "");
    told += &site.session(&["run -- lib", "-q profile rollback -p .", "run -- lib"]);
    want("lib@2+fast");
    told += &site.session(&["run -- lib"]);
    site.ok("sync --stage");
    told += &site.session(&["run -- lib"]);
    want("lib@2~fast");
    told += &site.session(&["run -- lib"]);
    assert_snapshot!(told, @"
    lib 1.0
    warning: hstore.toml has changed since the last sync, so these are the earlier programs
    hint: nothing is built inside a batch job; run `hstore sync` before you submit
    $ run -- lib
    lib 2.0
         Syncing since hstore.toml has changed
          Locked 1 root and 1 package in hstore.lock
          Synced 1 root in generation 2 of [PROFILE]
    $ -q profile rollback -p .
    $ run -- lib
    lib 1.0
    $ run -- lib
    lib 1.0
    warning: hstore.toml has changed since the last sync, so these are the earlier programs
    hint: the project was rolled back, so only `hstore sync` moves on
    $ run -- lib
    lib 1.0
    $ run -- lib
    lib 1.0
    warning: hstore.toml has changed since the last sync, so these are the earlier programs
    hint: generation 3 is staged, so only `hstore sync` or `profile switch` moves on
    ");
}

#[test]
fn a_project_that_is_its_own_source_is_built_once_for_each_edit() {
    let site = Site::new();
    let app = recipe("app").source("1.0", &site.archive("app", &[]));
    site.add(app.shell("mkdir $out/bin; cp app $out/bin; chmod +x $out/bin/app"));
    let project = "auto_sync = true\nroots = ['app']\nview = 'out/view'\ndevelop.app.path = '.'";
    site.write("work/hstore.toml", project);
    let run = |text: &str| {
        site.write("work/app", format!("#!/bin/sh\necho {text}"));
        let outcome = site.finish(site.command("run -- app").current_dir(site.path("work")));
        assert_eq!(outcome.success(), text);
        outcome.stderr
    };
    assert!(run("one").contains("Built app"));
    assert!(!site.run("sync work").stderr.contains("Built"));
    assert_eq!(run("one"), "");
    assert!(run("two").contains("since the source of app has changed"));
}

#[test]
fn queries_follow_the_project_and_install_says_that_it_does_not() {
    let site = site();
    site.write("own/repo.yaml", "repo: {namespace: own, api: v2.2}");
    site.write(
        "own/packages/mine/package.py",
        tool("mine").depends_on("lib").text(),
    );
    let project = "roots = ['lib']\nrepos.own = 'own'\npackages.lib.require = '@1'";
    site.write("hstore.toml", project);
    assert_eq!(site.json("info --json mine")["namespace"], "own");
    assert_eq!(site.ok("develop mine -- lib"), "lib 1.0");
    let commands = ["spec mine", "spec lib@2 --no-project", "install lib@2"];
    assert_snapshot!(site.session(&commands), @r#"
    $ spec mine
    build      /[HASH]  mine@1.0 build_system=generic
    installed  /[HASH]  └─ lib@1.0 ~fast build_system=generic
           Using the settings of hstore.toml
            Plan 1 to build, 1 installed
    $ spec lib@2 --no-project
    build  /[HASH]  lib@2.0 ~fast build_system=generic (last took [TIME] and [SIZE])
            Plan 1 to build (about [TIME])
    $ install lib@2
    note: this is about the profile `default`; `hstore add` changes the project in hstore.toml
           Added lib@2.0
        Switched `default` to generation 1
    note: to use this profile, run `eval "$(hstore profile env)"`
    "#);
    site.write("hstore.toml", "roots = [");
    assert!(
        site.told("spec lib")
            .contains("warning: hstore.toml is not used")
    );
}

#[test]
#[ignore = "needs strace; run by .ci/run"]
fn run_in_an_unchanged_project_makes_few_calls_to_the_filesystem() {
    let site = site();
    site.ok("init");
    site.ok("add app");
    let mut strace = site.program("strace");
    strace.env("PATH", std::env::var_os("PATH").unwrap());
    strace.args([
        "-o",
        "calls",
        "-e",
        "trace=%file,getdents64",
        crate::site::HSTORE,
    ]);
    site.finish(strace.args(["run", "--", "app"])).success();
    let calls = site.text("calls");
    assert!((10..100).contains(&calls.lines().count()), "{calls}");
}
