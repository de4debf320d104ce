//! Every write to stored state goes through `hstore_store::disk`, where the fault points are.

use std::{collections::BTreeSet, path::Path};

use regex::Regex;
use walkdir::WalkDir;

const SOURCES: [&str; 4] = ["builder", "cli", "recipes", "store"];

/// The ways to change a filesystem that the standard library and our dependencies offer.
const WRITES: &str = r"(?x)
    \b(fs|fs_err)::(write|copy|rename|hard_link|symlink\b|set_permissions|create_dir|remove_)
  | \buse\ (std::fs|fs_err)::\{?[a-z]
  | \bFile::create | \bDirBuilder | \.(write|append|create|create_new)\(true\)
  | \b(unistd|fcntl|stat|libc)::(mkdir|unlink|rename|symlink|link|mknod|mkfifo|f?chmod|utime|truncate)
  | \bfs_extra::(file|copy|move|remove) | \.persist";

/// Where such calls may stand, and why what they write is not stored state.
const EXCEPTIONS: [(&str, &str); 9] = [
    ("store/fs/src/", "this is the module"),
    (
        "recipes/loader/",
        "the index, the Python package and checkouts are made again if lost",
    ),
    (
        "builder/sandbox/",
        "it writes inside the sandbox's own namespaces",
    ),
    (
        "builder/fetch/src/unpack/",
        "it fills a build's private directory",
    ),
    (
        "builder/src/host/files/layers.rs",
        "it fills a `PendingDir`",
    ),
    (
        "builder/src/build/wrapper/",
        "it fills a build's private directory",
    ),
    (
        "builder/src/build/saved.rs",
        "it fills a build's private directory",
    ),
    ("builder/src/build/jobserver.rs", "it opens a pipe"),
    (
        "builder/src/build/logs.rs",
        "a log is written by the build as it runs, and nothing relies on it",
    ),
];

#[test]
fn only_the_disk_module_writes_stored_state() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let writes = Regex::new(WRITES).unwrap();
    let files = SOURCES
        .iter()
        .flat_map(|directory| WalkDir::new(top.join(directory)));
    let (mut offences, mut excused) = (Vec::new(), BTreeSet::new());
    for file in files.map(|found| found.unwrap().into_path()) {
        let name = file.strip_prefix(top).unwrap().to_string_lossy();
        if !name.ends_with(".rs") || !name.contains("/src/") || name.contains("tests") {
            continue;
        }
        let text = fs_err::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let is_trait_import =
            |line: &str| line.contains("fs_err::os::unix::fs::") && line.ends_with("Ext;");
        for (line, number) in code
            .lines()
            .zip(1..)
            .filter(|(line, _)| writes.is_match(line) && !is_trait_import(line))
        {
            match EXCEPTIONS.iter().find(|(place, _)| name.starts_with(place)) {
                Some((place, _)) => excused.extend([*place]),
                None => offences.push(format!("{name}:{number}: {}", line.trim())),
            }
        }
    }
    assert!(
        excused.contains("store/fs/src/"),
        "the search finds nothing, even where there are writes"
    );
    assert!(
        offences.is_empty(),
        "write through `hstore_store::disk`:\n{}",
        offences.join("\n")
    );
}
