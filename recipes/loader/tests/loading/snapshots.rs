//! The copy of a recipe that a store entry keeps.

use std::path::Path;

use hstore_loader::Snapshot;

use crate::Bench;

fn files(dir: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    files
        .map(|file| file.path().strip_prefix(dir).unwrap().display().to_string())
        .collect()
}

#[test]
fn it_holds_what_is_imported_even_by_a_method() {
    let bench = Bench::new();
    bench.recipe(
        "toy",
        "def install(self, spec, prefix):\n    from ..lib.package import Lib",
    );
    bench.recipe("lib", "patch('fix.patch')");
    bench.recipe("other", "pass");
    bench.write("repo/packages/lib/fix.patch", "");
    bench.write("repo/packages/toy/Makefile", "");
    let copy = bench
        .get("toy")
        .snapshot
        .copy_to(&bench.path("copy"))
        .unwrap();
    let expected = [
        "snapshot.json",
        "toy/packages/lib/package.py",
        "toy/packages/toy/Makefile",
        "toy/packages/toy/package.py",
    ];
    assert_eq!(files(&bench.path("copy")), expected);
    assert_eq!(Snapshot::open(&bench.path("copy")).unwrap(), copy);
}

#[test]
fn code_that_changed_after_hashing_is_not_copied() {
    let bench = Bench::new();
    bench.recipe("toy", "parallel = True");
    let recipe = bench.get("toy");
    bench.recipe("toy", "parallel = True  # A comment.");
    recipe.snapshot.copy_to(&bench.path("one")).unwrap();
    bench.recipe("toy", "parallel = False");
    let error = recipe.snapshot.copy_to(&bench.path("two")).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("has changed since this build was planned"),
        "{error}"
    );
}

#[test]
fn format_1_opens_and_a_newer_one_is_refused() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/snapshot");
    let bench = Bench::new();
    Snapshot::open(&fixture)
        .unwrap()
        .copy_to(&bench.path("copy"))
        .unwrap();
    let recipe = |folder: &std::path::Path| {
        fs_err::read(folder.join("toy/packages/toy/package.py")).unwrap()
    };
    assert_eq!(recipe(&bench.path("copy")), recipe(&fixture));

    let manifest = fs_err::read_to_string(fixture.join("snapshot.json")).unwrap();
    for (old, new, cause) in [
        ("\"format\":1", "\"format\":2", "it has format 2"),
        ("packages/toy", "../toy", "outside itself"),
    ] {
        bench.write("copy/snapshot.json", &manifest.replace(old, new));
        let error = Snapshot::open(&bench.path("copy")).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
