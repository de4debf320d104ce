//! Embeds the Python package and the bundled recipes, and fingerprints them, so that no run has to.

#![expect(
    clippy::disallowed_methods,
    reason = "it writes to cargo's output directory"
)]

use std::{
    env,
    fmt::Write,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
};

/// Each embedded folder, and the name under which it is unpacked.
const EMBEDDED: [(&str, &str); 2] = [("python", ""), ("../core", "core")];

/// The Rust that decides what an index holds. A change to any of it starts a new index, as does a
/// change to anything embedded.
const SHAPES_INDEX: [&str; 3] = ["src", "../solver/src/rules.rs", "../spec/src"];

fn main() -> io::Result<()> {
    let mut code = String::from("const FILES: &[(&str, &[u8])] = &[\n");
    for (folder, unpacked) in EMBEDDED {
        for file in files(Path::new(folder))? {
            let name =
                Path::new(unpacked).join(file.strip_prefix(folder).expect("found beneath it"));
            let source = std::path::absolute(&file)?;
            writeln!(code, "({name:?}, include_bytes!({source:?})),").expect("strings grow");
        }
    }
    code.push_str("];\n");
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs_err::write(output.join("embedded.rs"), code)?;
    export_fingerprint(
        "HSTORE_RUNTIME_FINGERPRINT",
        &EMBEDDED.map(|(folder, _)| folder),
    )?;
    export_fingerprint("HSTORE_INDEX_FINGERPRINT", &SHAPES_INDEX)
}

fn export_fingerprint(variable: &str, paths: &[&str]) -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for path in paths {
        println!("cargo::rerun-if-changed={path}");
        for file in files(Path::new(path))? {
            (&file, fs_err::read(&file)?).hash(&mut hasher);
        }
    }
    println!("cargo::rustc-env={variable}={:016x}", hasher.finish());
    Ok(())
}

/// The files at or beneath `path`, sorted, without what tools leave behind.
///
/// A missing path is an error: a fingerprint that left it out would keep stale indexes in use.
fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !fs_err::metadata(path)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in fs_err::read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name();
        if name != "__pycache__" && !name.as_encoded_bytes().starts_with(b".") {
            found.extend(files(&entry.path())?);
        }
    }
    found.sort();
    Ok(found)
}
