//! Mistakes on the command line, and the commands that change nothing.

use insta::assert_snapshot;

use crate::site::{Site, recipe};

fn told(site: &Site, commands: &[&str]) -> String {
    let told = |command: &&str| format!("$ {command}\n{}", site.run(command));
    commands
        .iter()
        .map(told)
        .collect::<String>()
        .replace("--- stderr\n", "")
}

#[test]
fn bad_usage_ends_with_2_and_prints_no_result() {
    let site = Site::new();
    for command in [
        "",
        "nonsense",
        "spec",
        "spec @1",
        "list a@@",
        "info a@@",
        "list --sandbox=tight",
        "realise -j0 a",
        "run a b",
    ] {
        let outcome = site.run(command);
        assert_eq!((outcome.code, &*outcome.stdout), (Some(2), ""), "{command}");
    }
}

#[test]
fn what_does_not_exist_is_named_with_the_next_step() {
    let site = Site::new().with(recipe("toy"));
    site.write("hstore.toml", "root = ['toy']");
    let commands = [
        "spec toy --recipe repo",
        "spec toy --source toy=tree",
        "host import packages.yaml",
        "profile history -p wrok",
        "lock --roots",
    ];
    assert_snapshot!(told(&site, &commands), @"
    $ spec toy --recipe repo
    warning: hstore.toml is not used: hstore.toml has the unknown key `root`
    hint: did you mean `roots`?
    error: repo is not a file
    hint: `--recipe` takes one package.py, and `hstore repo add` a folder of them
    --- exit 1
    $ spec toy --source toy=tree
    warning: hstore.toml is not used: hstore.toml has the unknown key `root`
    hint: did you mean `roots`?
    error: tree does not exist
    hint: `--source toy=PATH` takes a folder or an archive
    --- exit 1
    $ host import packages.yaml
    error: packages.yaml does not exist
    hint: a user's own is usually ~/.spack/packages.yaml
    --- exit 1
    $ profile history -p wrok
    error: there is no profile `wrok`
    hint: `hstore profile list` shows them
    --- exit 1
    $ lock --roots
    error: hstore.toml has the unknown key `root`
    hint: did you mean `roots`?
    --- exit 1
    ");
}

#[test]
fn a_setting_that_its_component_refuses_is_reported_at_once_and_by_doctor() {
    let commands = [
        "config set executor pbs",
        "doctor",
        "config unset executor",
        "config set slurm.cpu 4",
    ];
    assert_snapshot!(told(&Site::new(), &commands), @r"
    $ config set executor pbs
    warning: the `executor` setting is `pbs`
    hint: it may be `local` or `slurm`
    $ doctor
    error  settings  the `executor` setting is `pbs`
                     hint: it may be `local` or `slurm`
    --- exit 1
    $ config unset executor
    $ config set slurm.cpu 4
    warning: cannot use [SITE]/home/config.toml:2
      caused by: unknown field `cpu`, expected one of `partition`, `account`, `time`, `memory`, `cpus`, `options`, `max_jobs`
      cpu = 4
      ^^^
    ");
}

#[test]
fn a_dry_run_changes_nothing() {
    let site = Site::new().with(recipe("toy")).with(recipe("other"));
    site.ok("install toy");
    site.write("hstore.toml", "roots = ['other']");
    let commands = [
        "remove --dry-run toy",
        "sync --dry-run",
        "list",
        "profile list",
    ];
    assert_snapshot!(told(&site, &commands), @"
    $ remove --dry-run toy
    removed toy@1.0
    note: this is about the profile `default`; `hstore drop` changes the project in hstore.toml
    note: this is a dry run, so the profile is as it was
    $ sync --dry-run
    build  /[HASH]  other@1.0 build_system=generic
            Plan 1 to build
    $ list
    /[HASH]  toy@1.0  [SIZE]
    $ profile list
    default, generation 1
      /[HASH]  toy@1.0  asked for as `toy`
    ");
    assert!(!site.path("hstore.lock").exists());
}

#[test]
fn a_file_url_names_a_plain_folder_of_recipes_too() {
    let site = Site::new();
    site.write("more/repo.yaml", "repo: {namespace: more, api: v2.2}");
    site.write("more/packages/toy/package.py", recipe("toy").text());
    site.ok(&format!("repo add file://{}", site.path("more").display()));
    assert_eq!(site.json("info --json toy")["namespace"], "more");
}

#[test]
fn pruning_the_host_says_what_it_freed() {
    let site = Site::new().env("HSTORE_BASE_DIR", "");
    site.ok("host list");
    site.write("home/host/layers/0123/file", [0; 2048]);
    assert!(
        site.run("host prune")
            .stderr
            .contains("Freed 2.00 KiB, and kept ")
    );
}

#[test]
fn a_name_from_another_tool_leads_to_ours() {
    let names = ["jump", "py-numpy", "pgplot", "r-ggplot2", "r-data-table"];
    let site = names.into_iter().map(recipe).fold(Site::new(), Site::with);
    let advice = |command| {
        let told = site.run(command).stderr;
        let is_advice = |line: &&str| line.contains("did you mean") || line.contains("tip:");
        let line = told.lines().find(is_advice).expect(&told);
        format!("{command}: {}\n", line.trim())
    };
    let commands = [
        "spec numpy",
        "spec ggplot2",
        "info data_table",
        "load zlib",
        "-q find",
    ];
    assert_snapshot!(commands.map(advice).concat(), @r"
    spec numpy: hint: did you mean `py-numpy`?
    spec ggplot2: hint: did you mean `r-ggplot2`?
    info data_table: hint: did you mean `r-data-table`?
    load zlib: tip: a similar subcommand exists: 'shell'
    -q find: tip: a similar subcommand exists: 'list'
    ");
}
