//! The layers of settings, and `hstore config`.

use insta::assert_snapshot;

use crate::site::Site;

#[test]
fn stronger_layers_win_and_tables_merge() {
    let site = Site::new()
        .env("HSTORE_BASE_DIR", "")
        .env("HSTORE_TARGET", "zen3");
    site.write(
        "site.toml",
        "jobs = 2\ntarget = 'x86_64'\n[packages.a]\nversion = ['1']\nvariants = '+x'",
    );
    site.write(
        "home/config.toml",
        "jobs = 3\nbuild_dir = 'scratch'\n[packages.a]\nversion = ['2']",
    );
    assert_snapshot!(site.ok("config get jobs"), @"3");
    assert_snapshot!(site.run("config get target"), @"zen3");
    assert_snapshot!(site.run("config get build_dir"), @"[SITE]/home/scratch");
    assert_snapshot!(site.run("config get packages.a"), @r#"
    variants = "+x"
    version = ["2"]
    "#);
    assert_snapshot!(site.run("config get offline --offline"), @"true");
    let listed = site.json("config list --json");
    let jobs = listed
        .as_array()
        .unwrap()
        .iter()
        .find(|setting| setting["key"] == "jobs")
        .unwrap();
    assert_eq!(
        jobs["origin"],
        site.path("home/config.toml").to_str().unwrap()
    );
}

#[test]
fn an_edit_keeps_comments_and_a_second_changes_nothing() {
    let site = Site::new();
    let file = site.write(
        "home/config.toml",
        "# Ours.\njobs = 2 # the login node is small\n\n# The end.\n",
    );
    let [first, second] = [(); 2].map(|()| {
        site.ok("config set jobs 4");
        site.ok("config set packages.a.variants +x");
        fs_err::read_to_string(&file).unwrap()
    });
    assert_eq!(first, second);
    assert_snapshot!(first, @r#"
    # Ours.
    jobs = 4 # the login node is small

    [packages.a]
    variants = "+x"

    # The end.
    "#);
}

#[test]
fn files_are_read_as_editors_save_them() {
    let site = Site::new();
    site.write("home/config.toml", "\u{feff}# Réglages\r\n\tjobs\t=\t7\r\n");
    assert_eq!(site.ok("config get jobs"), "7");
    site.ok("config set jobs 8");
    assert_eq!(site.ok("config get jobs"), "8");
}

#[test]
fn a_mistake_in_a_file_is_shown_with_its_line() {
    let site = Site::new();
    let files = [
        "\njbos = 2",
        "jobs = 'many'",
        "jobs = 1\n\njobs = 2",
        "target = zen3",
        "format = 2",
    ];
    let outcomes = files.map(|text| {
        site.write("home/config.toml", text);
        site.run("config").to_string()
    });
    assert_snapshot!(outcomes.concat(), @r#"
    --- stderr
    error: cannot use [SITE]/home/config.toml:2
      caused by: there is no setting `jbos`
    hint: did you mean `jobs`?
    --- exit 1
    --- stderr
    error: cannot use [SITE]/home/config.toml:1
      caused by: `jobs` must be a whole number from 1 to 65536, not "many"
    --- exit 1
    --- stderr
    error: cannot use [SITE]/home/config.toml:3
      caused by: this key is already set on line 1
      jobs = 2
      ^^^^
    --- exit 1
    --- stderr
    error: cannot use [SITE]/home/config.toml:1
      caused by: string values must be quoted, expected literal string
      target = zen3
               ^^^^
    --- exit 1
    --- stderr
    error: [SITE]/home/config.toml has format 2, and this hstore reads format 1
    hint: upgrade hstore
    --- exit 1
    "#);
}

#[test]
fn a_bad_value_is_refused_and_not_written() {
    let site = Site::new();
    assert_snapshot!(site.run("config set jobs 0"), @r"
    --- stderr
    error: `jobs` must be a whole number from 1 to 65536, not 0
    --- exit 2
    ");
    assert!(!site.path("home/config.toml").exists());
    assert_snapshot!(site.env("HSTORE_OFFLINE", "perhaps").run("config"), @r#"
    --- stderr
    error: cannot use HSTORE_OFFLINE
      caused by: `offline` must be true or false, not "perhaps"
    --- exit 1
    "#);
}

#[test]
fn concurrent_edits_lose_nothing() {
    let site = Site::new();
    let spawn = |number| {
        site.command(&format!("config set packages.p{number}.variants +x"))
            .spawn()
            .unwrap()
    };
    let children: Vec<_> = (0..12).map(spawn).collect();
    assert!(
        children
            .into_iter()
            .all(|mut child| child.wait().unwrap().success())
    );
    assert_eq!(
        site.json("config get packages --json")["value"]
            .as_object()
            .unwrap()
            .len(),
        12
    );
}
