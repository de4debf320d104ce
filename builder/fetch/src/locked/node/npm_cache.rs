//! A cache from which npm installs offline.
//!
//! `npm ci` needs only the archives. But `npm install --global`, which most recipes run, ignores the
//! lock file and asks a registry which versions there are. So the cache also holds a registry's
//! answers, and they list just the locked versions.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use hstore_loader::{Algorithm, Checksum};
use serde_json::{Map, Value, json};

use super::archive_path;
use crate::checksum::Hasher;
use crate::locked::Package;
use crate::locked::pin::to_integrity;
use crate::unpack::{Limits, Tree, UnpackError};

/// The registry that a build is told to ask. No host can have this name.
const REGISTRY: &str = "http://locked.invalid/";

/// The two forms in which npm asks for a package's versions. An answer serves only its own.
const ACCEPTED: [&str; 2] = [
    "application/json",
    "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*",
];

pub(super) fn write<'a>(
    packages: impl Iterator<Item = (&'a Package, &'a Path)>,
    directory: &Path,
) -> Result<(), UnpackError> {
    let mut tree = Tree::new(directory, Limits::SOURCE)?;
    let mut versions = BTreeMap::<&str, Map<String, Value>>::new();
    for (package, file) in packages {
        let Some(sum) = package.pin.checksum() else {
            continue;
        };
        tree.file(
            &content_path(sum),
            false,
            None,
            &mut fs_err::File::open(file)?,
        )?;
        let address = format!("{REGISTRY}{}", archive_path(package));
        index(
            &address,
            &["*/*"],
            sum,
            fs_err::metadata(file)?.len(),
            &mut tree,
        )?;
        let mut manifest = manifest_in(file)?;
        manifest.extend([
            ("name".into(), package.name.as_str().into()),
            ("version".into(), package.version.as_str().into()),
            (
                "dist".into(),
                json!({"tarball": address, "integrity": to_integrity(sum)}),
            ),
        ]);
        let listed = versions.entry(&package.name).or_default();
        listed.insert(package.version.clone(), manifest.into());
    }
    for (name, versions) in versions {
        let latest = versions.keys().next_back();
        let answer = json!({"name": name, "dist-tags": {"latest": latest}, "versions": versions});
        let address = format!("{REGISTRY}{}", name.replace('/', "%2f"));
        let answer = answer.to_string();
        let sum = Hasher::sum(Algorithm::Sha512, &answer);
        tree.text(&content_path(&sum), &answer)?;
        index(&address, &ACCEPTED, &sum, answer.len() as u64, &mut tree)?;
    }
    Ok(())
}

/// Where a cache keeps the file that has this sum.
pub(super) fn content_path(sum: &Checksum) -> PathBuf {
    spread(&format!("content-v2/{}", sum.algorithm()), sum)
}

fn spread(folder: &str, sum: &Checksum) -> PathBuf {
    let hex = sum.hex();
    PathBuf::from_iter(["_cacache", folder, &hex[..2], &hex[2..4], &hex[4..]])
}

/// Records that a request for `address` was answered with the file that has this sum and size.
fn index(
    address: &str,
    accepted: &[&str],
    sum: &Checksum,
    size: u64,
    tree: &mut Tree,
) -> Result<(), UnpackError> {
    let key = format!("make-fetch-happen:request-cache:{address}");
    let lines = accepted.iter().map(|accept| {
        let metadata = json!({
            "time": 1,
            "url": address,
            "reqHeaders": {"accept": accept},
            "resHeaders": {},
            "options": {"compress": true},
        });
        let entry = json!({
            "key": key,
            "integrity": to_integrity(sum),
            "time": 1,
            "size": size,
            "metadata": metadata,
        });
        let entry = entry.to_string();
        format!("\n{}\t{entry}", Hasher::sum(Algorithm::Sha1, &entry))
    });
    let bucket = spread("index-v5", &Hasher::sum(Algorithm::Sha256, &key));
    tree.text(&bucket, &String::from_iter(lines))
}

/// The `package.json` in an archive's one folder.
fn manifest_in(archive: &Path) -> io::Result<Map<String, Value>> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(fs_err::File::open(archive)?));
    for member in archive.entries()? {
        let member = member?;
        let path = crate::unpack::normalise(&member.path()?);
        if path.ends_with("package.json") && path.components().count() == 2 {
            // npm reads it again from the archive, and says what is wrong with it.
            return Ok(serde_json::from_reader(io::BufReader::new(member)).unwrap_or_default());
        }
    }
    Ok(Map::new())
}
