//! A recipe that misbehaves fails alone.

use std::time::Duration;

use insta::assert_snapshot;

use crate::Bench;

#[test]
fn each_kind_of_failure_names_its_place_and_spares_the_rest() {
    let mut bench = Bench::new();
    bench.limits.processor_time = Duration::from_millis(500);
    bench.limits.memory = 200 << 20;
    let faults = [
        ("busy", "while True: sum(range(9))"),
        ("crash", "import os; os._exit(7)"),
        ("exit", "exit('no')"),
        ("float", "version(1.10)"),
        ("greedy", "data = bytes(1 << 32)"),
        ("huge", &format!("# {}", "x".repeat(3 << 20))),
        ("kind", "depends_on('zlib', type='linked')"),
        ("private", "import spack.store; spack.store.reindex()"),
        ("spec", "depends_on('zlib@@1')"),
    ];
    faults
        .iter()
        .for_each(|(name, body)| bench.recipe(name, body));
    bench.write("repo/packages/nameless/package.py", "");
    bench.recipe("noisy", "print('{}' * 100000)\nversion('1')");
    let names = faults.iter().map(|(name, _)| *name).chain(["nameless"]);
    assert_snapshot!(names.map(|name| bench.failure(name)).collect::<Vec<_>>().join("\n"), @r"
    the recipe for busy does not load: busy/package.py:3: LimitError: it has used its 0.5 s of processor time
    the recipe for crash does not load: crash/package.py: Python ended unexpectedly (exit status: 7)
    hint: `hstore repo update` tries it again
    the recipe for exit does not load: exit/package.py:3: SystemExit: no
    the recipe for float does not load: float/package.py:3: TypeError: write the version 1.1 in quotes: as a number, 1.10 is 1.1
    the recipe for greedy does not load: greedy/package.py:3: MemoryError: it needs more memory than it may have
    the recipe for huge does not load: ValueError: huge/package.py is over the limit of 2 MiB
    the recipe for kind does not load: kind/package.py:3: `linked` is not a dependency type: use build, link, run or test
    the recipe for private does not load: private/package.py:3: UnsupportedError: the recipe uses spack.store.reindex, which hstore does not have
    the recipe for spec does not load: spec/package.py:3: in `zlib@@1`: expected a version after `@`
    the recipe for nameless does not load: ImportError: nameless/package.py must define the package class Nameless
    ");
    assert_eq!(bench.get("noisy").rules.versions.len(), 1);
}

#[test]
fn a_recipe_that_waits_is_ended() {
    let mut bench = Bench::new();
    bench.limits.time = Duration::from_secs(1);
    bench.recipe("idle", "import time; time.sleep(600)");
    assert_snapshot!(bench.failure("idle"), @r"
    the recipe for idle does not load: idle/package.py: Python did not answer within 1 s
    hint: `hstore repo update` tries it again
    ");
}

#[test]
fn a_file_outside_the_repository_is_not_taken_in() {
    let bench = Bench::new();
    bench.write("notes", "private");
    bench.recipe("linked", "pass");
    fs_err::os::unix::fs::symlink(bench.path("notes"), bench.path("repo/packages/linked/data"))
        .unwrap();
    bench.recipe("named", "patch('../../../notes')");
    for name in ["linked", "named"] {
        assert!(
            bench
                .failure(name)
                .ends_with("leads out of the recipe's repository")
        );
    }
}
