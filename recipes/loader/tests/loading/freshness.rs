//! The index answers without Python, and never with what is out of date.

use std::fs::File;

use crate::Bench;

fn versions(bench: &Bench, name: &str) -> String {
    let rules = bench.open().rules(name).unwrap().unwrap();
    rules
        .versions
        .iter()
        .map(|rule| rule.version.as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn python_runs_only_for_what_has_changed() {
    let bench = Bench::new();
    bench.recipe("toy", r#"version("1")"#);
    assert_eq!((versions(&bench, "toy"), bench.starts()), ("1".into(), 1));
    bench.recipe("toy", r#"version("1")"#);
    assert_eq!((versions(&bench, "toy"), bench.starts()), ("1".into(), 0));

    // The same size and the same time.
    let path = bench.path("repo/packages/toy/package.py");
    let time = fs_err::metadata(&path).unwrap().modified().unwrap();
    bench.recipe("toy", r#"version("2")"#);
    File::set_modified(fs_err::File::open(path).unwrap().file(), time).unwrap();
    assert_eq!((versions(&bench, "toy"), bench.starts()), ("2".into(), 1));
}

#[test]
fn an_import_is_followed_when_it_appears_and_when_it_changes() {
    let bench = Bench::new();
    bench.recipe(
        "toy",
        "from spack_repo.toy.build_systems.shared import NEWEST\nversion(NEWEST)",
    );
    assert!(
        bench
            .failure("toy")
            .contains("has no build_systems/shared.py")
    );
    for newest in ["1", "2"] {
        bench.write(
            "repo/build_systems/shared.py",
            &format!("NEWEST = '{newest}'"),
        );
        assert_eq!(versions(&bench, "toy"), newest);
    }
}

#[test]
fn a_path_that_a_recipe_tests_is_tested_again() {
    let bench = Bench::new();
    bench.recipe(
        "toy",
        &format!(
            "import os\nversion('2' if os.path.exists({:?}) else '1')",
            bench.path("mark")
        ),
    );
    assert_eq!(versions(&bench, "toy"), "1");
    bench.write("mark", "");
    assert_eq!(versions(&bench, "toy"), "2");
}

#[test]
fn the_digest_covers_files_beside_the_recipe_but_for_patches_and_litter() {
    let bench = Bench::new();
    bench.recipe("toy", r#"patch("fix.patch", when="@0")"#);
    let before = bench.get("toy");
    bench.write("repo/packages/toy/fix.patch", "one");
    bench.write("repo/packages/toy/package.py~", "old");
    assert_eq!(bench.get("toy").digest, before.digest);
    assert_ne!(bench.get("toy").declarations, before.declarations);

    let digests = ["one", "two"].map(|text| {
        bench.write("repo/packages/toy/files/Makefile", text);
        bench.get("toy").digest
    });
    assert!(digests[0] != before.digest && digests[0] != digests[1]);
}

#[test]
fn a_large_repository_is_checked_as_far_as_it_is_reached() {
    let bench = Bench::new();
    (0..300).for_each(|number| bench.recipe(&format!("p{number}"), r#"version("1")"#));
    std::thread::scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(|| assert_eq!(versions(&bench, "p7"), "1"))));
    });
    // Until its folder's time can be trusted, a repository is swept like a small one.
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(versions(&bench, "p7"), "1");

    bench.recipe("p7", "version('2')\nprovides('api')");
    bench.starts();
    assert_eq!((versions(&bench, "p8"), bench.starts()), ("1".into(), 0));
    assert_eq!((versions(&bench, "p7"), bench.starts()), ("2".into(), 1));
    assert_eq!((versions(&bench, "p7"), bench.starts()), ("2".into(), 0));
    bench.recipe("new", "provides('api')");
    assert_eq!(bench.open().providers("api").unwrap(), ["new", "p7"]);
}

#[test]
fn a_damaged_index_is_rebuilt() {
    let bench = Bench::new();
    bench.recipe("toy", "version('1')\nprovides('api')");
    let check = || {
        assert_eq!(
            (
                versions(&bench, "toy"),
                bench.open().providers("api").unwrap()
            ),
            ("1".into(), vec!["toy".into()])
        )
    };
    check();
    let indexes = fs_err::read_dir(bench.path("home/index"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pack = indexes
        .filter(|path| path.to_string_lossy().contains("/toy-"))
        .last()
        .unwrap()
        .join("pack");
    let whole = fs_err::read(&pack).unwrap();
    let zeroed = [&whole[..100], &vec![0; whole.len() - 100]].concat();
    for damaged in [&whole[..0], &whole[..whole.len() / 2], &zeroed] {
        fs_err::write(&pack, damaged).unwrap();
        check();
        bench.starts();
        check();
        assert_eq!(bench.starts(), 0);
    }
}

#[test]
fn an_index_that_cannot_be_written_is_no_obstacle() {
    let bench = Bench::new();
    bench.recipe("toy", "version('1')");
    bench.write("home/index", "not a folder");
    assert_eq!(versions(&bench, "toy"), "1");
}
