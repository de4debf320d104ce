//! What a lock file says of a package's contents, and the check of a file against that.

use std::io::{self, Read};
use std::path::Path;

use data_encoding::{BASE64, HEXLOWER};
use hstore_loader::Checksum;
use serde::{Deserialize, Serialize};

use crate::checksum::Hasher;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Pin {
    /// The sum of a file's bytes.
    File(Checksum),
    /// Go's `h1:` sum of the files in a module's zip.
    GoArchive(Checksum),
    /// Go's `h1:` sum of a `go.mod` alone.
    GoManifest(Checksum),
    /// A commit of a git repository, which is fetched as a recipe's is.
    Commit { url: String, commit: String },
}

impl Pin {
    pub(super) fn checksum(&self) -> Option<&Checksum> {
        match self {
            Self::File(sum) | Self::GoArchive(sum) | Self::GoManifest(sum) => Some(sum),
            Self::Commit { .. } => None,
        }
    }

    /// Whether `file` has the pinned contents.
    pub(super) fn matches(&self, file: &Path) -> io::Result<bool> {
        let mut file = fs_err::File::open(file)?;
        Ok(match self {
            Self::File(sum) => Hasher::new(sum.algorithm()).read_all(&mut file)? == *sum,
            Self::GoManifest(sum) => {
                let manifest = Hasher::sha256().read_all(&mut file)?;
                go_sum(vec![("go.mod".into(), manifest)]) == *sum
            }
            // What is no zip at all is one more way of having other contents.
            Self::GoArchive(sum) => members(file).is_ok_and(|files| go_sum(files) == *sum),
            Self::Commit { .. } => false,
        })
    }
}

pub(super) fn from_base64(text: &str) -> Option<Checksum> {
    let bytes = BASE64.decode(text.as_bytes()).ok()?;
    HEXLOWER.encode(&bytes).parse().ok()
}

/// The strongest sum of a Subresource Integrity value, such as `sha1-... sha512-...`.
pub(super) fn from_integrity(text: &str) -> Option<Checksum> {
    let sums = text.split_whitespace();
    sums.filter_map(|sum| from_base64(sum.split_once('-')?.1))
        .max_by_key(|sum| sum.hex().len())
}

pub(super) fn to_integrity(sum: &Checksum) -> String {
    let bytes = HEXLOWER.decode(sum.hex().as_bytes());
    let bytes = bytes.expect("a checksum is hexadecimal");
    format!("{}-{}", sum.algorithm(), BASE64.encode(&bytes))
}

/// The sum of what `sha256sum` would print for these files.
fn go_sum(mut files: Vec<(String, Checksum)>) -> Checksum {
    files.sort_by(|one, other| one.0.cmp(&other.0));
    let mut hasher = Hasher::sha256();
    for (name, sum) in files {
        hasher.update(format!("{sum}  {name}\n").as_bytes());
    }
    hasher.finish()
}

fn members(file: fs_err::File) -> io::Result<Vec<(String, Checksum)>> {
    /// Go refuses a module whose files hold more.
    const MAX_SIZE: u64 = 500 << 20;
    let mut archive = zip::ZipArchive::new(io::BufReader::new(file))?;
    let (mut sums, mut left) = (Vec::new(), MAX_SIZE);
    for position in 0..archive.len() {
        let member = archive.by_index(position)?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let mut contents = member.take(left);
        sums.push((name, Hasher::sha256().read_all(&mut contents)?));
        left = contents.limit();
    }
    Ok(sums)
}
