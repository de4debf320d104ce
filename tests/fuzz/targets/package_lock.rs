//! The lock files of Cargo, Go, npm and yarn. A manifest may follow, after a form feed.

use hstore_fetch::locked::{Tool, scan};

const TOOLS: [(Tool, &str, &str); 4] = [
    (Tool::Cargo, "Cargo.lock", "Cargo.toml"),
    (Tool::Go, "go.sum", "go.mod"),
    (Tool::Npm, "package-lock.json", "package.json"),
    (Tool::Yarn, "yarn.lock", "package.json"),
];

pub(crate) fn check(bytes: &[u8]) {
    let mut parts = bytes.splitn(2, |byte| *byte == b'\x0c');
    let [lock, manifest] = [(); 2].map(|()| parts.next().unwrap_or_default());
    for (tool, lock_name, manifest_name) in TOOLS {
        let (source, _) = crate::scratch_file(lock_name, lock);
        fs_err::write(source.path().join(manifest_name), manifest).unwrap();
        match scan(source.path(), ("toy", "1"), &[tool], "", "x86_64") {
            Ok(found) => assert!(found.locks.len() <= 1),
            Err(error) => assert!(error.to_string().contains("toy"), "{error}"),
        }
    }
}
