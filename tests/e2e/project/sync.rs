use insta::assert_snapshot;

use super::{site, tool};
use crate::site::recipe;

#[test]
fn a_project_is_synced_run_and_kept() {
    let site = site();
    site.write(
        "hstore.toml",
        "roots = ['app']\nenv_vars.set.GREETING = 'hello'",
    );
    assert_snapshot!(site.run("run -- app"), @r"
    --- stderr
    error: hstore.toml has not been synced
    hint: run `hstore sync`
    --- exit 1
    ");
    assert_snapshot!(site.told("sync"), @r"
    [SITE]/home/profiles/[PROFILE]
    --- stderr
          Locked 1 root and 3 packages in hstore.lock
          Synced 1 root in generation 1 of [PROFILE]
    ");
    assert_snapshot!(site.told("sync --locked"), @r"
    [SITE]/home/profiles/[PROFILE]
    --- stderr
       Unchanged 1 root in generation 1 of [PROFILE]
    ");
    site.ok("gc");
    assert_eq!(
        site.ok("run -- sh -c 'app; lib; echo $GREETING'"),
        "app 1.0\nlib 2.0\nhello"
    );
}

#[test]
fn locked_refuses_a_lock_that_is_missing_or_out_of_date() {
    let site = site();
    site.write("hstore.toml", "roots = ['lib']");
    assert_snapshot!(site.run("sync --locked"), @r"
    --- stderr
    error: there is no hstore.lock
    hint: run `hstore lock`, or leave out `--locked`
    --- exit 1
    ");
    site.ok("lock");
    site.write("hstore.toml", "roots = ['lib@1']\nunify = false");
    assert_snapshot!(site.run("sync --locked"), @r"
    --- stderr
    error: hstore.lock is out of date:
      `lib@1` was added
      `lib` was removed
      `unify` has changed
    hint: run `hstore lock`, or leave out `--locked`
    --- exit 1
    ");
}

#[test]
fn views_select_project_and_roll_back() {
    let site = site();
    let project = |specs: &str| {
        let views = "
    default: {root: view, link: roots, select: [app]}
    all: {root: views/all, exclude: [mpi], projections: {lib: '{name}-{version}'}}";
        site.write(
            "spack.yaml",
            format!("spack:\n  specs: {specs}\n  view:{views}"),
        );
        site.ok("sync");
    };
    project("[app]");
    assert_eq!(site.output_of("view/bin/app"), "app 1.0");
    assert_eq!(site.output_of("views/all/lib-2.0/bin/lib"), "lib 2.0");
    assert!(!site.path("view/bin/lib").exists() && !site.path("views/all/bin/openmpi").exists());

    project("[app ^lib@1]");
    assert!(!site.path("views/all/lib-2.0").exists());
    site.ok("profile rollback -p ./spack.yaml");
    assert_eq!(site.output_of("views/all/lib-2.0/bin/lib"), "lib 2.0");
}

#[test]
fn two_builds_of_a_root_need_a_stack() {
    let site = site();
    site.write("hstore.toml", "roots = ['lib@1', 'lib@2']\nunify = false");
    assert_snapshot!(site.told("sync"), @r"
    --- stderr
          Locked 2 roots and 2 packages in hstore.lock
    error: the view `default` cannot hold two builds of lib
    hint: set `view` to false and use modules, or part them with the view's `select` or `projections`
    --- exit 1
    ");
    site.write(
        "hstore.toml",
        "roots = ['lib@1', 'lib@2']\nunify = false\nview = false",
    );
    site.ok("sync");
    site.ok("gc");
    assert_eq!(site.json("list --json lib").as_array().unwrap().len(), 2);
}

#[test]
fn a_root_never_replaces_files() {
    let site = site();
    site.write("spack.yaml", "spack:\n  specs: [lib]\n  view: precious");
    site.write("precious/thesis", "");
    assert_snapshot!(site.run("sync"), @r"
    --- stderr
    error: [SITE]/precious must become a link, so that it rolls back with the rest, but holds other files
    hint: move it aside, or name another root
    --- exit 1
    ");
    site.write("spack.yaml", "spack:\n  specs: [lib]\n  view: $UNSET/view");
    assert_snapshot!(site.run("sync"), @r"
    --- stderr
    error: [SITE]/$UNSET/view holds a variable that is not set
    hint: set it, or write the path out
    --- exit 1
    ");
}

#[test]
fn a_tree_under_development_is_built_again_with_its_dependents() {
    let site = site();
    let source = site.archive("lib-1.0", &[("lib", "#!/bin/sh\necho released")]);
    site.add(
        recipe("lib")
            .source("1.0", &source)
            .shell("mkdir $out/bin; install lib $out/bin"),
    );
    site.write(
        "spack.yaml",
        "spack:\n  specs: [app]\n  develop:\n    lib: {spec: lib@=working}",
    );
    let app_after = |text: &str| {
        site.write("lib/lib", format!("#!/bin/sh\necho {text}"));
        site.ok("sync");
        assert_eq!(site.output_of(".spack-env/view/bin/lib"), text);
        (
            fs_err::canonicalize(site.path(".spack-env/view/bin/app")).unwrap(),
            site.lock_text(),
        )
    };
    let (first, second) = (app_after("first"), app_after("second"));
    assert_ne!(first.0, second.0);
    assert_eq!(first.1, second.1);
}

#[test]
fn a_mended_recipe_takes_effect_on_what_is_not_built_yet() {
    let site = site().with(recipe("needy").shell("lib > $out/made"));
    site.write("hstore.toml", "roots = ['needy']");
    assert_eq!(site.run("sync").code, Some(1));
    site.add(
        recipe("needy")
            .needs("lib", "build")
            .shell("lib > $out/made"),
    );
    assert_snapshot!(site.told("sync"), @r"
    [SITE]/home/profiles/[PROFILE]
    --- stderr
    warning: hstore.lock cannot be followed exactly here:
      needy@1.0 now needs lib@2.0
        Recorded this machine's graph in hstore.lock
          Synced 1 root in generation 1 of [PROFILE]
    ");
}

#[test]
fn a_branch_stays_at_its_locked_commit() {
    let site = site().env("HSTORE_MIRRORS_ONLY", "");
    let commit = |text: &str| {
        site.write("upstream/text", text);
        let script = "cd upstream; git init -q; git checkout -qB main; git add .; git -c user.name=a -c user.email=a@b commit -qm.";
        site.finish(site.program("sh").args(["-ec", script]))
            .success();
    };
    let git = format!(
        "git = 'file://{}'\nversion('main', branch='main')",
        site.path("upstream").display()
    );
    site.add(tool("moving").body(&git).shell("cp text $out"));
    site.write("spack.yaml", "spack:\n  specs: [moving]");
    assert_snapshot!(site.run("lock"), @r"
    --- stderr
    warning: a git repository cannot be reached, so the lock holds no commit for moving@main
    hint: run `hstore lock` again where it can be; until then `sync --locked` refuses
          Locked 1 root and 1 package in hstore.lock
    ");
    commit("first");
    site.ok("lock");
    commit("second");
    site.ok("sync --locked");
    assert_eq!(
        fs_err::read_to_string(site.path(".spack-env/view/text")).unwrap(),
        "first"
    );
}
