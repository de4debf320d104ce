//! Finding the database of an install tree. Nothing here writes, and none of Spack's locks is
//! taken: Spack replaces the file in one step.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use data_encoding::BASE32;
use hstore_diagnostic::{Context as _, Result, diagnostic};
use serde::Deserialize;
use sha1::{Digest, Sha1};

const DATABASE: &str = ".spack-db/index.json";

/// What `padded_length` repeats, and cuts short to fit.
const PADDING: &str = "__spack_path_placeholder__";

/// More folders of padding than fit in a path.
const MAX_DEPTH: usize = 160;

/// The database of the tree at `root`, which may lie beneath padding, or in a Spack's `opt/spack`.
pub fn database(root: &Path) -> Result<PathBuf> {
    fs_err::read_dir(root)?;
    let mut found = Vec::new();
    for top in [root.to_owned(), root.join("opt/spack")] {
        search(&top, MAX_DEPTH, &mut found);
    }
    // A tree whose padding was changed has several, and the last that was written is in use.
    let modified = |path: &PathBuf| path.metadata().and_then(|it| it.modified()).ok();
    found.into_iter().max_by_key(modified).with_context(|| {
        diagnostic!(
            "{} is no install tree of Spack's: it has no {DATABASE}",
            root.display(),
            hint = "give the `install_tree` that `spack config get config` shows"
        )
    })
}

fn search(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    found.extend(Some(folder.join(DATABASE)).filter(|path| path.is_file()));
    for name in hstore_fs::names(folder).unwrap_or_default() {
        // Padding that would end on a slash ends on one more underscore.
        if depth > 0 && format!("{PADDING}_").starts_with(&name) {
            search(&folder.join(name), depth - 1, found);
        }
    }
}

/// What stands for the state of an open database.
pub(crate) fn stamp(file: &fs_err::File) -> Result<String> {
    let it = file.metadata()?;
    let (seconds, nanoseconds) = (it.mtime(), it.mtime_nsec());
    Ok(format!("{} {} {seconds}.{nanoseconds}", it.ino(), it.len()))
}

/// The script through which Spack runs those in `prefix` whose first lines are too long.
pub fn sbang(prefix: &Path) -> Option<PathBuf> {
    let mut places = prefix.ancestors().skip(1).map(|top| top.join("bin/sbang"));
    places.find(|path| path.is_file())
}

/// The first file of `prefix` that is no longer as Spack installed it, by the checksums that Spack
/// keeps there. Without them, and for what one may not read, nothing can be told.
pub fn changed_file(prefix: &Path) -> Option<PathBuf> {
    #[derive(Deserialize)]
    struct Installed {
        hash: Option<String>,
        dest: Option<PathBuf>,
    }
    let file = fs_err::File::open(prefix.join(".spack/install_manifest.json")).ok()?;
    let manifest: BTreeMap<PathBuf, Installed> =
        serde_json::from_reader(BufReader::new(file)).ok()?;
    manifest.into_iter().find_map(|(path, installed)| {
        let inside = path.strip_prefix(prefix).ok()?;
        // Spack writes its logs after the checksums, and Python its bytecode at any time.
        if inside.starts_with(".spack") || inside.iter().any(|name| name == "__pycache__") {
            return None;
        }
        let is_same = match (installed.hash, installed.dest) {
            (Some(hash), _) if path.is_file() && !path.is_symlink() => checksum(&path)? == hash,
            (_, Some(target)) => fs_err::read_link(&path).is_ok_and(|found| found == target),
            _ => path.symlink_metadata().is_ok(),
        };
        (!is_same).then(|| inside.to_owned())
    })
}

fn checksum(path: &Path) -> Option<String> {
    let mut file = BufReader::with_capacity(1 << 16, fs_err::File::open(path).ok()?);
    let mut hasher = Sha1::new();
    while let chunk @ [_, ..] = file.fill_buf().ok()? {
        let length = chunk.len();
        hasher.update(chunk);
        file.consume(length);
    }
    Some(BASE32.encode(&hasher.finalize()))
}
