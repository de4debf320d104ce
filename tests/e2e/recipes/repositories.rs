//! `hstore repo`.

use insta::assert_snapshot;

use crate::site::{Recipe, Site, recipe};

fn write_repository(site: &Site, folder: &str, namespace: &str, toy: &Recipe) {
    site.write(
        &format!("{folder}/repo.yaml"),
        format!("repo: {{namespace: {namespace}, api: v2.0}}"),
    );
    site.write(&format!("{folder}/packages/toy/package.py"), toy.text());
}

fn version(site: &Site) -> String {
    site.json("info --json toy")["versions"][0]
        .as_str()
        .unwrap()
        .into()
}

/// Commits `toy` to the git repository `upstream`, and returns the commit.
fn commit(site: &Site, toy: &Recipe) -> String {
    site.write(
        "upstream/spack-repo-index.yaml",
        "repo_index: {paths: [repos/site]}",
    );
    write_repository(site, "upstream/repos/site", "site", toy);
    let script = "cd upstream && git init -q && git add -A && \
                  git -c user.name=a -c user.email=a@example.invalid commit -qm edit && git rev-parse HEAD";
    site.finish(site.program("sh").args(["-c", script]))
        .success()
}

#[test]
fn the_last_repository_added_shadows_the_others_and_spacks_never_does() {
    let site = Site::new();
    for (namespace, number) in [("first", "1"), ("second", "2"), ("builtin", "3")] {
        write_repository(&site, namespace, namespace, &recipe("toy").version(number));
        site.ok(&format!("repo add {namespace}"));
    }
    assert_snapshot!(site.run("repo add ./first/"), @r"
    --- stderr
           Added first: 1 recipe
    ");
    assert_snapshot!(site.run("repo list"), @r"
    second   second   v2  [SITE]/second
    first    first    v2  [SITE]/first
    toy      toy      v2  [SITE]/repo
    builtin  builtin  v2  [SITE]/builtin
    core     core     v2  bundled
    ");
    assert_eq!(version(&site), "2");
    site.ok("repo remove second");
    assert_eq!(version(&site), "1");
}

#[test]
fn a_git_repository_stays_at_its_commit_until_it_is_updated() {
    let site = Site::new();
    let first = commit(&site, &recipe("toy").version("1"));
    site.ok(&format!(
        "repo add file://{}",
        site.path("upstream").display()
    ));
    let path = site.realise("toy");
    let second = commit(
        &site,
        &recipe("toy")
            .version("2")
            .version("1")
            .shell("touch $out/new"),
    );
    assert_eq!(version(&site), "1");

    let update = site.run("repo update").to_string();
    assert_snapshot!(update.replace(&first[..12], "FIRST").replace(&second[..12], "SECOND"), @r"
    --- stderr
        Fetching file://[SITE]/upstream at HEAD
         Updated site from FIRST to SECOND
         Checked site: 1 recipe
         Checked toy: 0 recipes
    note: 1 installed entry has a newer recipe
    hint: `hstore upgrade` and `--fresh` build with the newer ones
    ");
    assert_eq!(version(&site), "2");
    assert_eq!(site.realise("toy"), path);

    site.ok(&format!("repo update site --rev {}", &first[..8]));
    assert_eq!(site.json("repo list --json")[0]["commit"], first);
    fs_err::remove_dir_all(site.home().join("repos")).unwrap();
    assert_eq!(version(&site), "1");
}

#[test]
fn what_is_no_repository_is_refused_and_not_recorded() {
    let site = Site::new();
    site.write("empty/README", "");
    site.write("future/repo.yaml", "repo: {namespace: future, api: v3.0}");
    site.write("garbled/repo.yaml", "repo:\n  namespace: [a\n");
    site.write(
        "outside/repo.yaml",
        "repo: {namespace: outside, subdirectory: ../repo}",
    );
    write_repository(&site, "twin", "toy", &recipe("toy"));
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap().to_string();
    let remote = format!("http://{address}/recipes.git --offline");
    let refusals = [
        "absent",
        "empty",
        "future",
        "garbled",
        "outside",
        "twin --name twin",
        &remote,
    ];
    assert_snapshot!(refusals.map(|what| site.run(&format!("repo add {what}")).to_string()).concat().replace(&address, "SERVER"), @r"
    --- stderr
    error: the repository [SITE]/absent does not exist
    --- exit 1
    --- stderr
    error: [SITE]/empty is not a recipe repository: it has no repo.yaml
    hint: give it one that says `repo: {namespace: NAME, api: v2.0}`, and put each recipe in packages/NAME/package.py
    --- exit 1
    --- stderr
    error: cannot use [SITE]/future/repo.yaml: it needs Package API v3.0, and this hstore has v1 and v2
    --- exit 1
    --- stderr
    error: cannot use [SITE]/garbled/repo.yaml: expected string scalar at line 2, column 14
    --- exit 1
    --- stderr
    error: cannot use [SITE]/outside/repo.yaml: `../repo` leads out of the repository
    --- exit 1
    --- stderr
    error: the repositories [SITE]/twin and [SITE]/repo both have the namespace `toy`
    hint: remove one with `hstore repo remove`, or change the namespace in its repo.yaml
    --- exit 1
    --- stderr
    error: fetching http://SERVER/recipes.git needs the network, and `offline` is set
    hint: clone it elsewhere, and add the clone's folder
    --- exit 1
    ");
    assert!(!site.home().join("config.toml").exists());
}

#[test]
fn a_repository_that_has_vanished_can_be_listed_and_removed() {
    let site = Site::new();
    write_repository(&site, "gone", "gone", &recipe("toy").body("oops"));
    assert_snapshot!(site.run("repo add gone"), @r"
    --- stderr
    warning: the recipe for toy does not load: [SITE]/gone/packages/toy/package.py:5: NameError: name 'oops' is not defined
           Added gone: 1 recipe, of which 1 does not load
    ");
    fs_err::remove_dir_all(site.path("gone")).unwrap();
    assert_snapshot!(site.run("info zlib"), @r"
    --- stderr
    error: cannot use the repository `gone`
      caused by: the repository [SITE]/gone does not exist
    hint: `hstore repo remove gone` forgets it
    --- exit 1
    ");
    assert_snapshot!(site.run("repo list"), @r"
    gone            the repository [SITE]/gone does not exist
    toy   toy   v2  [SITE]/repo
    core  core  v2  bundled
    ");
    site.ok("repo remove gone");
    assert_snapshot!(site.run("repo remove toy"), @r"
    --- stderr
    error: the repository `toy` is set in [SITE]/user/.config/hstore/config.toml
    hint: remove it there
    --- exit 1
    ");
}

#[test]
fn a_recipe_may_be_linked_into_a_repository() {
    let site = Site::new();
    site.write("elsewhere/package.py", recipe("toy").version("7").text());
    fs_err::os::unix::fs::symlink(site.path("elsewhere"), site.path("repo/packages/toy")).unwrap();
    assert_eq!(version(&site), "7");
}

#[test]
fn an_index_is_followed_past_a_stale_repo_yaml() {
    let site = Site::new();
    site.write("moved/repo.yaml", "repo: {namespace: site}");
    site.write(
        "moved/spack-repo-index.yaml",
        "repo_index: {paths: [./spack_repo/site]}",
    );
    let toy = recipe("toy").version("4");
    write_repository(&site, "moved/spack_repo/site", "site", &toy);
    assert_snapshot!(site.run("repo add moved"), @r"
    --- stderr
           Added site: 1 recipe
    ");
    assert_eq!(version(&site), "4");

    write_repository(&site, "moved", "outer", &recipe("toy").version("5"));
    assert_eq!(site.json("info --json outer.toy")["versions"][0], "5");
    assert_eq!(site.json("info --json site.toy")["versions"][0], "4");
}

#[test]
fn a_repository_with_no_recipe_is_refused() {
    let site = Site::new();
    site.write("bare/repo.yaml", "repo: {namespace: bare}");
    site.write("bare/packages/toy/README", "");
    assert_snapshot!(site.run("repo add bare"), @r"
    --- stderr
    error: there is no recipe in [SITE]/bare/packages
    hint: put each in NAME/package.py there, or name their folder as `subdirectory` in repo.yaml
    --- exit 1
    ");
    assert!(!site.home().join("config.toml").exists());
}
