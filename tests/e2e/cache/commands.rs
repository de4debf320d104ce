//! `realise`, `install`, `sync` and `develop` treat sources and caches alike.

use insta::assert_snapshot;

use super::{complaints, files_in, found, listing, publisher, server::DeadEnd, user};
use crate::site::{Site, recipe};

#[test]
fn develop_builds_a_branch_under_the_hash_of_its_commit() {
    let site = Site::new();
    site.commit("project", "echo one > file");
    let lib = listing("lib").body(&site.git_attribute("project"));
    site.add(lib.body("version('main', branch='main')"));
    site.add(recipe("app").depends_on("lib"));
    site.ok("develop app -- true");
    assert_eq!(
        found(&site.realise("--no-build --fresh lib")),
        "./file:one\n"
    );

    site.commit("project", "echo two > file");
    site.ok("install --fresh lib");
    assert_eq!(found(site.ok("profile path").as_ref()), "./file:two\n");
}

#[test]
fn develop_needs_no_source_of_the_package_itself() {
    let site = Site::new();
    let resource = format!(
        "resource(name='data', {}, branch='main')",
        site.git_attribute("nowhere")
    );
    site.add(recipe("app").body(&resource));
    assert_eq!(site.ok("develop app -- echo inside"), "inside");
}

#[test]
fn a_wrong_file_in_the_only_mirror_ends_every_command_on_the_checksum() {
    let (site, dead) = (Site::new(), DeadEnd::new());
    site.add(listing("toy").source(
        "1",
        &site.archive_at(&dead.url(), "toy-1", &[("file", "1")]),
    ));
    site.add(recipe("app").depends_on("toy"));
    site.write("mirror/toy/toy-1.tar.gz", "damaged");
    site.write("hstore.toml", "roots = ['toy']");
    site.ok("mirror add mirror");
    let expected = complaints(&site.run("realise toy"));
    assert_snapshot!(expected, @r"
    warning: no mirror delivers toy@1
      [SITE]/mirror/toy/toy-1.tar.gz has the wrong checksum
        expected [SUM]
        found    [SUM]
    error: no mirror delivers toy@1
      [SITE]/mirror/toy/toy-1.tar.gz has the wrong checksum
        expected [SUM]
        found    [SUM]
    hint: `hstore mirror create` fills a mirror on a machine with internet
    ");
    for command in [
        "sync",
        "install -p default toy",
        "run toy -- true",
        "develop app -- true",
    ] {
        let outcome = site.run(command);
        assert_eq!(
            (outcome.code, complaints(&outcome)),
            (Some(1), expected.clone()),
            "{command}"
        );
    }
}

#[test]
fn a_projects_mirrors_are_tried_in_the_order_of_its_file() {
    let (site, dead) = (Site::new(), DeadEnd::new());
    site.add(listing("toy").source(
        "1",
        &site.archive_at(&dead.url(), "toy-1", &[("file", "1")]),
    ));
    let archive = fs_err::read(site.path("sources/toy-1.tar.gz")).unwrap();
    site.write("z/toy/toy-1.tar.gz", &archive);
    site.write("a/toy/toy-1.tar.gz", &archive);
    site.write(
        "spack.yaml",
        "spack:\n  specs: [toy]\n  mirrors: {z: z, a: a}\n",
    );
    let outcome = site.run("sync");
    outcome.success();
    let fetches = outcome
        .stderr
        .lines()
        .filter(|line| line.contains("Fetching"));
    assert_eq!(
        Vec::from_iter(fetches.map(|line| outcome.steady(line.trim()))),
        ["Fetching toy@1 from [SITE]/z/toy/toy-1.tar.gz"]
    );
}

#[test]
fn a_failed_build_and_a_failed_download_are_both_shown() {
    let (ada, key) = publisher();
    ada.ok("cache push cache lib");
    let mut files = files_in(&ada.path("cache/entries/lib")).into_iter();
    let archive = files.find(|file| file.extension().is_some_and(|end| end == "zst"));
    let archive = archive.unwrap();
    let mut bytes = fs_err::read(&archive).unwrap();
    bytes[40] ^= 1;
    fs_err::write(archive, bytes).unwrap();
    let bob = user().with(recipe("bad").install("raise InstallError('no luck')"));
    bob.trust(ada.path("cache"), &key);
    let outcome = bob.run("realise bad lib");
    assert_eq!(outcome.code, Some(1));
    assert_snapshot!(complaints(&outcome), @r"
    error: cannot build bad@1.0: its install phase failed
      [SITE]/repo/packages/bad/package.py:8: InstallError: no luck
      the whole log is [SITE]/home/logs/[HASH]-bad-1.0.log
    hint: `hstore enter bad` opens a shell in the failed build
    error: cannot take lib@1.0/[HASH] from its cache
      caused by: cannot use lib@1.0/[HASH] from the cache `shared`: its archive was altered after it was signed
    hint: the cache's owner can mend it with `hstore cache push --force`
    ");
}
